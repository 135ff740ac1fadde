"""`nodemt score`."""

import json
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from nodemt_cli.commands.console import stdout
from nodemt_cli.core.errors import UsageError
from nodemt_cli.core.options import Options, flag, option
from nodemt_cli.formats.scored import name_parts
from nodemt_cli.metrics import Protocol, Scores, compare
from nodemt_cli.metrics.checks import Check, check
from nodemt_cli.metrics.inputs import read_aligned, refuse_long_lines
from nodemt_cli.metrics.protocols import scale_name
from nodemt_cli.metrics.scoring import (
    DEFAULT_METRICS,
    LABELS,
    MAX_WORD_ORDER,
    METRICS,
    RESAMPLES,
    stored_name,
)
from nodemt_cli.metrics.sentences import Ranking, worst_lines
from nodemt_cli.metrics.tokenizers import (
    ter_splits_characters,
    tokenizer_for,
    warn_if_tokenised,
    warn_if_unspaced,
)
from nodemt_cli.report.text import printable
from nodemt_cli.runs import results

logger = logging.getLogger(__name__)

WORST = 20


@dataclass(frozen=True)
class FileOptions(Options):
    """Files"""

    sys: tuple[Path, ...] = option((), "A system's translations. Repeat it to compare with the first.")
    ref: tuple[Path, ...] = option((), "The references. Repeat it for several references.")
    source: Path | None = option(None, "The text that was translated, for --check and --by-sentence.")
    results_path: Path = option(Path("results"), "Without --sys and --ref, score this folder from generate.")
    encoding: str | None = option(None, "The encoding of the files named, if it cannot be detected.")


@dataclass(frozen=True)
class MetricOptions(Options):
    """Metrics"""

    bleu: bool = option(False, "BLEU. With no metric named, BLEU and chrF are given.")
    chrf: bool = option(False, "chrF.")
    chrf_word_order: int = option(
        0, "Add word n-grams up to this length to chrF: 2 gives chrF++.", minimum=0, maximum=MAX_WORD_ORDER
    )
    ter: bool = option(False, "TER (lower is better).")
    rouge: bool = option(False, "ROUGE-1, -2 and -L: precision, recall and F.")
    protocol: Protocol = option("standard", "The scale: sacreBLEU's, or one of the two papers' own.")
    tokenize: str | None = option(
        None,
        "sacreBLEU's tokenizer: 13a, intl, zh, ja-mecab, char, none. "
        "Default: 13a, or what a results folder's language needs.",
    )
    confidence: bool = option(False, "Add 95% confidence intervals, as several --sys always do.")
    json: bool = option(False, "Print JSON.")

    def chosen(self) -> tuple[str, ...]:
        # The fra-eng scale is defined on ROUGE.
        default = (*DEFAULT_METRICS, "rouge") if self.protocol == "fra-eng" else DEFAULT_METRICS
        named = [name for name in METRICS if getattr(self, name)] or default
        return tuple(name for name in METRICS if name in named or (name == "chrf" and self.chrf_word_order))

    def label(self, metric: str) -> str:
        return LABELS[stored_name(metric, self.chrf_word_order)]

    def ranking_metric(self) -> str:
        """chrF suits single lines best, so it ranks them unless only other metrics were asked for."""
        return "chrf" if "chrf" in self.chosen() else self.chosen()[0]


@dataclass(frozen=True)
class LineOptions(Options):
    """Single lines"""

    check: bool = option(
        False, "List lost numbers, placeholders and tags, repeats and copies. It needs no reference."
    )
    by_sentence: bool = option(False, "List the worst lines, by the metric named, or else by chrF.")
    worst: int | None = option(
        None, f"How many lines --by-sentence lists; 0 is all. Default: {WORST}.", minimum=0
    )


@dataclass(frozen=True)
class _System:
    path: Path
    scores: Scores
    ranking: Ranking | None
    check: Check | None

    def listings(self) -> dict[str, Any]:
        found = {"by_sentence": self.ranking, "check": self.check}
        return {key: asdict(value) for key, value in found.items() if value}


def run(files: FileOptions, metrics: MetricOptions, lines: LineOptions) -> None:
    """Score translations with BLEU, chrF, TER or ROUGE, compare systems, and find faulty lines."""
    _check_flags(files, metrics, lines)
    paths = name_parts(files.sys, "hyp", files.encoding)
    references = name_parts(files.ref, "ref", files.encoding)
    source, digest = files.source and name_parts([files.source], "src", files.encoding)[0], None
    named = [*paths, *references, *filter(None, [source])]
    if not paths:
        hypotheses, reference = results.files_to_score(files.results_path)
        paths, references, digest = (hypotheses,), (reference,), results.folder_digest(files.results_path)
        if origin := results.describe_origin(files.results_path):
            logger.info("%s", origin)
        own = files.results_path / results.SOURCES
        if not source and (lines.check or (lines.by_sentence and own.exists())):
            source = own

    texts = read_aligned(
        list(filter(None, [*paths, *references, source])), dict.fromkeys(named, files.encoding)
    )
    if references:
        metrics = _choose_tokenizer(metrics, texts[references[0]], is_own=bool(digest))
    scored = _corpus_scores(texts, paths, references, metrics) if references else [{} for _ in paths]
    if digest:
        scale = scale_name(metrics.protocol, metrics.tokenize)
        stored = {stored_name(name, metrics.chrf_word_order): entry for name, entry in scored[0].items()}
        results.record_scores(files.results_path, digest, scale, stored)

    sources, targets = texts[source] if source else [], [texts[path] for path in references]
    count = WORST if lines.worst is None else lines.worst or None
    measure = (metrics.ranking_metric(), metrics.protocol, metrics.tokenize, metrics.chrf_word_order)
    systems = [
        _System(
            path,
            scores,
            worst_lines(texts[path], targets, sources, count, *measure) if lines.by_sentence else None,
            check(sources, texts[path]) if lines.check else None,
        )
        for path, scores in zip(paths, scored, strict=True)
    ]
    stdout().out(_as_json(systems) if metrics.json else _as_text(systems, metrics), highlight=False)


def is_done(files: FileOptions, metrics: MetricOptions, lines: LineOptions) -> bool:
    """Whether the results folder has these scores for its text already."""
    (references,) = read_aligned([files.results_path / results.REFERENCES]).values()
    scale = scale_name(metrics.protocol, _choose_tokenizer(metrics, references, is_own=True).tokenize)
    wanted = {
        "rouge1" if name == "rouge" else stored_name(name, metrics.chrf_word_order)
        for name in metrics.chosen()
    }
    return wanted <= results.recorded_scores(files.results_path).get(scale, {}).keys()


def _check_flags(files: FileOptions, metrics: MetricOptions, lines: LineOptions) -> None:
    """Refuse flags that lack what they need, and warn of those that change nothing."""
    if (files.ref and not files.sys) or (files.sys and not files.ref and not lines.check):
        raise UsageError(
            "Give both --sys and --ref, or neither to score the folder --results-path. "
            "With no references, use --sys FILE --source FILE --check."
        )
    if files.sys and lines.check and not files.source:
        raise UsageError("--check compares --sys with the text that was translated. Add --source FILE.")
    if files.source and not (lines.check or lines.by_sentence):
        raise UsageError("--source is read only by --check and --by-sentence. Add one, or leave it out.")
    if lines.worst is not None and not lines.by_sentence:
        raise UsageError("--worst says how many lines --by-sentence lists. Add that, or leave it out.")
    if files.sys and not files.ref:
        defaults = MetricOptions(json=metrics.json)
        asked = [name for name, value in vars(metrics).items() if value != getattr(defaults, name)]
        if given := asked + ["by_sentence"] * lines.by_sentence:
            raise UsageError(f"{flag(given[0])} needs references. Add --ref FILE, or leave it out.")

    if files.sys and files.results_path != FileOptions.results_path:
        logger.warning("--results-path is not read, since --sys names the translations.")
    if files.encoding and not (files.sys or files.source):
        logger.warning("--encoding is not used, since a results folder is always in UTF-8.")
    if metrics.protocol == "hw5" and "bleu" not in metrics.chosen():
        logger.warning("--protocol hw5 changes only BLEU, which was not asked for.")


def _choose_tokenizer(metrics: MetricOptions, references: list[str], is_own: bool) -> MetricOptions:
    """A results folder gets its language's tokenizer. Named files keep the default, as in sacreBLEU."""
    tokenize = metrics.tokenize or (tokenizer_for(references, metrics.protocol) if is_own else None)
    chosen = metrics.chosen()
    if "bleu" in chosen or ("ter" in chosen and ter_splits_characters(tokenize, references)):
        return replace(metrics, tokenize=tokenize)
    if metrics.tokenize:
        logger.warning("--tokenize is not used. It changes BLEU, and TER of Chinese and Japanese.")
    return metrics


def _corpus_scores(
    texts: dict[Path, list[str]], systems: Sequence[Path], references: Sequence[Path], metrics: MetricOptions
) -> list[Scores]:
    chosen, tokenize, first = metrics.chosen(), metrics.tokenize, texts[references[0]]
    files = [(path, texts[path]) for path in dict.fromkeys([*systems, *references])]
    asian = ter_splits_characters(tokenize, first)
    refuse_long_lines([(str(path), lines) for path, lines in files], chosen, asian)
    # Under these two the user has said that the text is split, or will be split, at spaces.
    if metrics.protocol != "fra-eng" and tokenize != "none":
        for path, lines in files:
            warn_if_tokenised(path, lines)
    warn_if_unspaced(references[0], first, chosen, tokenize)
    return compare(
        [texts[path] for path in systems],
        [texts[path] for path in references],
        chosen,
        metrics.protocol,
        tokenize,
        RESAMPLES if metrics.confidence or len(systems) > 1 else 0,
        metrics.chrf_word_order,
    )


def _as_json(systems: list[_System]) -> str:
    if len(systems) == 1:
        return json.dumps(systems[0].scores | systems[0].listings(), indent=2)
    entries = [{"system": str(one.path), "scores": one.scores, **one.listings()} for one in systems]
    return json.dumps({"systems": entries}, indent=2)


def _as_text(systems: list[_System], metrics: MetricOptions) -> str:
    blocks: list[Iterable[str]] = []
    for system in systems:
        if len(systems) > 1 and (system.ranking or system.check):
            blocks.append([f"== {system.path} =="])
        if system.ranking:
            blocks.append(_show_ranking(system.ranking, metrics.label(system.ranking.metric)))
        if system.check:
            blocks.append(_show_check(system.check))
    if systems[0].scores:
        blocks.append(_show_scores(systems, metrics))
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _show_scores(systems: list[_System], metrics: MetricOptions) -> list[str]:
    protocol, label = metrics.protocol, metrics.label
    lines = (
        [] if protocol == "standard" else [f"On the {protocol} scale, not comparable with standard scores:"]
    )
    first = systems[0].scores
    if len(systems) == 1:
        return lines + [_line(label(name), entry, signed=True) for name, entry in first.items()]
    for index, system in enumerate(systems):
        lines.append(str(system.path) if index else f"{system.path} (baseline)")
        lines += [f"  {_line(label(name), entry, signed=False)}" for name, entry in system.scores.items()]
    lines += [
        "",
        "± is a 95% interval. * marks p < 0.05 against the baseline, by approximate randomisation.",
    ]
    return lines + [
        f"{label(name):<7} {entry['signature']}" for name, entry in first.items() if "score" in entry
    ]


def _line(label: str, entry: dict[str, Any], signed: bool) -> str:
    is_rouge = "fmeasure" in entry
    parts = [f"F {entry['fmeasure']:.4f}" if is_rouge else f"{entry['score']:6.2f}"]
    if "ci" in entry:
        parts[0] += f" ± {entry['ci']:.{4 if is_rouge else 2}f}"
    if is_rouge:
        parts.append(f"precision {entry['precision']:.4f}  recall {entry['recall']:.4f}")
    elif signed:
        parts.append(entry["signature"])
    if "p_value" in entry:
        parts.append(f"p = {entry['p_value']:.3f}" + (" *" if entry["p_value"] < 0.05 else ""))
    return f"{label:<8} " + "  ".join(parts)


def _show_ranking(ranking: Ranking, label: str) -> Iterator[str]:
    decimals = 4 if ranking.metric == "rougeL" else 2
    yield f"The worst lines by {label}:"
    for line in ranking.lines:
        yield f"line {line.line}: {label} {line.score:.{decimals}f}"
        yield from _texts(line.source, line.references, line.translation)


def _show_check(check: Check) -> Iterator[str]:
    """The counts come last, so that a long list does not scroll them away."""
    for line in check.flagged:
        yield f"line {line.line}: {'; '.join(map(str, line.problems))}"
        yield from _texts(line.source, [], line.translation)
    if check.flagged:
        yield ""
    yield f"Lines with problems: {len(check.flagged):,} of {check.lines:,}"
    yield from (f"  {kind:<22}{count:>6,}" for kind, count in check.counts.items() if count)


def _texts(source: str | None, references: Sequence[str], translation: str) -> Iterator[str]:
    if source is not None:
        yield f"  source       {source}"
    yield from (f"  reference    {reference}" for reference in references)
    yield f"  translation  {translation}"
