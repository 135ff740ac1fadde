"""Chooses the sentences that the report shows: examples side by side, faulty lines and the worst lines."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sacrebleu.metrics import CHRF

from nodemt_cli.metrics.checks import KINDS, Check, check
from nodemt_cli.metrics.sentences import ScoredLine, worst_lines
from nodemt_cli.report.runs import Run
from nodemt_cli.report.tables import MISSING, Column
from nodemt_cli.runs.results import Translations
from nodemt_cli.text.normalize import normalize_unicode

EXAMPLES, WORST_LINES = 50, 10
_LENGTH_DAMPING = 10  # without it, two-word sentences would always lead


@dataclass(frozen=True)
class Output:
    """One run's translation. A piece is paired with True if the reference lacks its word."""

    run: Run
    pieces: list[tuple[str, bool]]
    chrf: float


@dataclass(frozen=True)
class Example:
    line: int
    source: str
    reference: str
    outputs: list[Output]


def pick_examples(group: Sequence[tuple[Run, Translations]]) -> list[Example]:
    """Return the sentences on which the runs differ most; for one run, those furthest from the reference."""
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
            [_output(run, texts.hypotheses[index], references[index]) for run, texts in group],
        )
        for index in sorted(range(len(sources)), key=interest, reverse=True)[:EXAMPLES]
    ]


def _output(run: Run, hypothesis: str, reference: str) -> Output:
    expected = _words(reference)
    pieces = [(piece, bool(_words(piece) - expected)) for piece in re.split(r"(\s+)", hypothesis)]
    composed = [normalize_unicode(text) for text in (hypothesis, reference)]
    return Output(run, pieces, CHRF().sentence_score(composed[0], composed[1:]).score)


def _words(text: str) -> Counter[str]:
    words = normalize_unicode(text).lower().split()
    return Counter(filter(None, (word.strip(".,;:!?¡¿\"'()«»“”„।。") for word in words)))


def _distance(first: Counter[str], second: Counter[str]) -> float:
    unshared = (first - second).total() + (second - first).total()
    return unshared / (first.total() + second.total() + _LENGTH_DAMPING)


@dataclass(frozen=True)
class Findings:
    """What `score --check --by-sentence` finds in one run's translations."""

    check: Check
    worst: list[ScoredLine]


def findings_by_run(runs: Sequence[Run]) -> dict[str, Findings]:
    return {
        run.name: Findings(
            check(texts.sources, texts.hypotheses),
            worst_lines(texts.hypotheses, [texts.references], texts.sources, WORST_LINES).lines,
        )
        for run in runs
        if (texts := run.translations)
    }


def counts_table(runs: Sequence[Run], findings: dict[str, Findings]) -> list[Column]:
    """Count the lines with problems, in a column for each kind that some run has."""
    checks = [findings[run.name].check if run.name in findings else None for run in runs]
    totals = [f"{len(result.flagged):,} of {result.lines:,}" if result else MISSING for result in checks]
    return [
        Column("Run", [run.name for run in runs], numeric=False),
        Column("Lines with problems", totals),
        *(
            Column(
                kind.capitalize(), [f"{result.counts[kind]:,}" if result else MISSING for result in checks]
            )
            for kind in KINDS
            if any(result and result.counts[kind] for result in checks)
        ),
    ]
