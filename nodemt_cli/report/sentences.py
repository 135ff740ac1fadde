"""Chooses the sentences that the report shows: examples side by side, faulty lines and the worst lines."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import CHRF

from nodemt_cli.metrics.checks import KINDS, Check, check
from nodemt_cli.metrics.sentences import ScoredLine, worst_lines
from nodemt_cli.report.formats import MISSING, Column, Table
from nodemt_cli.report.runs import System
from nodemt_cli.report.tables import table
from nodemt_cli.runs.results import Translations
from nodemt_cli.text.normalize import normalize_unicode

EXAMPLES, WORST_LINES = 50, 10
_LENGTH_DAMPING = 10  # without it, two-word sentences would always lead


@dataclass(frozen=True)
class Output:
    """One translation. A piece is paired with True if the reference lacks its word."""

    system: System
    pieces: list[tuple[str, bool]]
    chrf: float


@dataclass(frozen=True)
class Example:
    line: int
    source: str
    reference: str
    outputs: list[Output]


def pick_examples(group: Sequence[tuple[System, Translations]]) -> list[Example]:
    """Return the sentences on which the systems differ most; for one, those furthest from the reference."""
    sources, references = group[0][1].sources, group[0][1].references

    def interest(index: int) -> tuple[float, float]:
        reference = _words(references[index])
        outputs = [_words(texts.hypotheses[index]) for _, texts in group]
        between = sum(itertools.starmap(_distance, itertools.combinations(outputs, 2)))
        return between, sum(_distance(output, reference) for output in outputs)

    return [
        Example(
            index + 1,
            sources[index],
            references[index],
            [_output(system, texts.hypotheses[index], references[index]) for system, texts in group],
        )
        for index in sorted(range(len(sources)), key=interest, reverse=True)[:EXAMPLES]
    ]


def _output(system: System, hypothesis: str, reference: str) -> Output:
    expected = _words(reference)
    pieces = [(piece, bool(_words(piece) - expected)) for piece in re.split(r"(\s+)", hypothesis)]
    composed = [normalize_unicode(text) for text in (hypothesis, reference)]
    return Output(system, pieces, CHRF().sentence_score(composed[0], composed[1:]).score)


def _words(text: str) -> Counter[str]:
    words = normalize_unicode(text).lower().split()
    return Counter(filter(None, (word.strip(".,;:!?¡¿\"'()«»“”„।。") for word in words)))


def _distance(first: Counter[str], second: Counter[str]) -> float:
    unshared = (first - second).total() + (second - first).total()
    return unshared / (first.total() + second.total() + _LENGTH_DAMPING)


@dataclass(frozen=True)
class Findings:
    """What `score --check --by-sentence` finds in one system's translations."""

    check: Check
    worst: list[ScoredLine]


def findings_by_system(systems: Sequence[System]) -> dict[str, Findings]:
    return {
        system.name: Findings(
            check(texts.sources, texts.hypotheses),
            worst_lines(texts.hypotheses, [texts.references], texts.sources, WORST_LINES).lines,
        )
        for system in systems
        if (texts := system.result)
    }


def counts_table(systems: Sequence[System], findings: dict[str, Findings]) -> Table:
    """Count the lines with problems, in a column for each kind that some system has."""
    checks = [findings[system.name].check if system.name in findings else None for system in systems]
    totals = [f"{len(found.flagged):,} of {found.lines:,}" if found else MISSING for found in checks]
    kinds = [
        Column(kind.capitalize(), [f"{found.counts[kind]:,}" if found else MISSING for found in checks])
        for kind in KINDS
        if any(found and found.counts[kind] for found in checks)
    ]
    return table(systems, Column("Lines with problems", totals), *kinds)
