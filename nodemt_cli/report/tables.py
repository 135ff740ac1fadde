"""The report's tables, as plain text cells that the page and the terminal both show."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any

from nodemt_cli.metrics.scoring import LABELS
from nodemt_cli.report.runs import Run, by_test_set, seed_groups
from nodemt_cli.report.text import display_width, printable
from nodemt_cli.runs.logs import is_number

MISSING = "–"
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])")
_ROUGE = ("rouge1", "rouge2", "rougeL")


@dataclass(frozen=True)
class Column:
    """A column, with a cell for each run. `best` holds the rows with the best score on their test set."""

    title: str
    cells: list[str]
    numeric: bool = True
    best: frozenset[int] = frozenset()


def summary_table(runs: Sequence[Run]) -> list[Column]:
    return quality_table(runs) + cost_table(runs)[1:]


def quality_table(runs: Sequence[Run]) -> list[Column]:
    return _table(
        runs,
        Column("Architecture", [str(run.description.get("arch", MISSING)) for run in runs], numeric=False),
        *_test_sets(runs),
        _numbers("Parameters", [run.description.get("parameters") for run in runs], _count),
        *[_score_column(runs, scale, metric) for scale, metric in _scores_to_show(runs)],
    )


def cost_table(runs: Sequence[Run]) -> list[Column]:
    decodings = [run.translations.decoding if run.translations else None for run in runs]
    speeds = [_rate(decoding.words, decoding.seconds) if decoding else None for decoding in decodings]
    return _table(
        runs,
        _numbers("Training time", [run.latest("seconds") for run in runs], _duration),
        _numbers("Training tokens/s", [_training_speed(run) for run in runs], "{:,.0f}".format),
        _numbers("Beam", [decoding and decoding.beam for decoding in decodings], str),
        _numbers("Decoding time", [decoding and decoding.seconds for decoding in decodings], _duration),
        _numbers("Decoding words/s", speeds, "{:,.0f}".format),
    )


def seeds_table(runs: Sequence[Run]) -> list[Column]:
    """Give the mean and standard deviation of the scores of runs that differ only in seed."""
    groups = seed_groups(runs)

    def spread(group: list[Run], scale: str, metric: str) -> str:
        values = [_score(run, scale, metric) for run in group]
        form = _score_format(metric).format
        return f"{form(mean(values))} ± {form(stdev(values))}" if all(map(is_number, values)) else MISSING

    columns = [
        Column("Runs", [", ".join(run.name for run in group) for group in groups], numeric=False),
        Column("Seeds", [str(len(group)) for group in groups]),
        *(
            Column(_title(scale, metric, ""), [spread(group, scale, metric) for group in groups])
            for scale, metric in _scores_to_show(runs)
        ),
    ]
    return [column for column in columns if set(column.cells) - {MISSING}]


def rouge_tables(runs: Sequence[Run]) -> list[list[Column]]:
    """Give ROUGE precision, recall and F in a table for each scale."""
    parts = ("precision", "recall", "fmeasure")
    return [
        _table(runs, *[_score_column(runs, scale, kind, part) for kind in _ROUGE for part in parts])
        for scale, metric in _scores_to_show(runs)
        if metric == "rouge1"
    ]


def differing_options(runs: Sequence[Run]) -> dict[str, list[str]]:
    """Map each option on which the runs disagree to its value in every run."""
    options = [{**run.description.get("model", {}), **run.description.get("training", {})} for run in runs]
    return {
        "--" + key.replace("_", "-"): [_option_text(own.get(key)) for own in options]
        for key in sorted(set().union(*options) - {"save_dir"})
        if len({str(own[key]) for own in options if key in own}) > 1
    }


def signatures(runs: Sequence[Run]) -> list[str]:
    """List the signatures of the scores in the summary."""
    found = [
        f"{_title(scale, metric, '')}: {entry['signature']}"
        for scale, metric in _scores_to_show(runs)
        for run in runs
        if "signature" in (entry := run.scores.get(scale, {}).get(metric, {}))
    ]
    return list(dict.fromkeys(found))


def caveats(runs: Sequence[Run]) -> list[str]:
    notes = []
    if len(by_test_set(runs)) > 1:
        notes.append("The runs translated different test sets. Compare scores only within one set.")
    if any(scale != "standard" for scale, _ in _scores_to_show(runs)):
        notes.append("A column with a label in brackets is on another scale than the columns without one.")
    for run in runs:
        if run.translations is None:
            notes.append(f"{run.name} has no translations yet: run nodemt generate with its checkpoint.")
        elif run.translations.trained_since:
            notes.append(f"{run.name} has trained further since it made the translations scored here.")
        if run.translations and (flags := run.translations.decoding.flags):
            notes.append(f"{run.name} was decoded with {flags}.")
    return notes


def as_markdown(columns: Sequence[Column]) -> str:
    padded = []
    for column in columns:
        cells = [_MARKDOWN_SYNTAX.sub(r"\\\g<0>", printable(cell)) for cell in (column.title, *column.cells)]
        width = max(3, *map(display_width, cells))
        gaps = [" " * (width - display_width(cell)) for cell in cells]
        title, *body = [
            gap + cell if column.numeric else cell + gap for cell, gap in zip(cells, gaps, strict=True)
        ]
        padded.append([title, "-" * (width - 1) + (":" if column.numeric else "-"), *body])
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))


def _duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.1f} s"


def _table(runs: Sequence[Run], *columns: Column) -> list[Column]:
    """Return a column of run names, followed by the columns that are not empty."""
    names = Column("Run", [run.name for run in runs], numeric=False)
    return [names, *(column for column in columns if set(column.cells) != {MISSING})]


def _test_sets(runs: Sequence[Run]) -> list[Column]:
    groups = by_test_set(runs)
    labels = {
        run.name: f"{number}: {texts.decoding.subset} ({len(texts.sources):,})"
        for number, group in enumerate(groups, 1)
        for run, texts in group
    }
    cells = [labels.get(run.name, MISSING) for run in runs]
    return [Column("Test set", cells, numeric=False)] if len(groups) > 1 else []


def _scores_to_show(runs: Sequence[Run]) -> list[tuple[str, str]]:
    """List the (scale, metric) pairs of any run, except those that repeat the standard scale."""
    scales = dict.fromkeys(scale for run in runs for scale in run.scores)
    return [
        (scale, metric)
        for scale in scales
        for metric in LABELS
        if any(metric in run.scores.get(scale, {}) for run in runs)
        and (scale in ("standard", "fra-eng") or metric in ("bleu", "ter"))
    ]


def _score_column(runs: Sequence[Run], scale: str, metric: str, part: str | None = None) -> Column:
    values = {run.name: _score(run, scale, metric, part) for run in runs}
    leaders = set()
    for group in by_test_set(runs):
        rivals = {run.name: values[run.name] for run, _ in group if is_number(values[run.name])}
        if len(set(rivals.values())) > 1:
            top = (min if metric == "ter" else max)(rivals.values())
            leaders |= {name for name, value in rivals.items() if value == top}
    form = _score_format(metric)
    return Column(
        _title(scale, metric, f" {part[0].upper()}" if part else ""),
        [form.format(value) if is_number(value) else MISSING for value in values.values()],
        best=frozenset(row for row, run in enumerate(runs) if run.name in leaders),
    )


def _score(run: Run, scale: str, metric: str, part: str | None = None) -> Any:
    return (
        run.scores.get(scale, {}).get(metric, {}).get(part or ("fmeasure" if metric in _ROUGE else "score"))
    )


def _score_format(metric: str) -> str:
    return "{:.3f}" if metric in _ROUGE else "{:.2f}"


def _title(scale: str, metric: str, suffix: str) -> str:
    return LABELS[metric] + suffix + ("" if scale == "standard" else f" ({scale})")


def _numbers(title: str, values: Sequence[float | None], form: Callable[[float], str]) -> Column:
    return Column(title, [form(value) if value is not None else MISSING for value in values])


def _count(parameters: float) -> str:
    return f"{parameters / 1e6:.3f} M" if parameters >= 100_000 else f"{parameters:,}"


def _rate(amount: float | None, seconds: float | None) -> float | None:
    return amount / seconds if amount is not None and seconds else None


def _training_speed(run: Run) -> float | None:
    return _rate(run.latest("tokens"), run.latest("seconds")) or run.latest("tokens_per_second")


def _option_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return MISSING if value is None else str(value)
