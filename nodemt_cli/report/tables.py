"""The report's tables, as plain text that the page and the terminal both show."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from statistics import mean, stdev
from typing import Any

from nodemt_cli.core.options import flag
from nodemt_cli.metrics.scoring import LABELS
from nodemt_cli.report.formats import MISSING, Column, Table
from nodemt_cli.report.runs import Run, System, by_test_set
from nodemt_cli.report.seeds import seed_groups
from nodemt_cli.runs.logs import is_number
from nodemt_cli.runs.results import Decoding, Translations

_ROUGE = ("rouge1", "rouge2", "rougeL")


def summary_table(systems: Sequence[System]) -> Table:
    return quality_table(systems) + cost_table(systems)[1:]


def quality_table(systems: Sequence[System]) -> Table:
    descriptions = [system.run.description for system in systems]
    return table(
        systems,
        Column("Architecture", [str(own.get("arch", MISSING)) for own in descriptions], numeric=False),
        *test_set_column(systems),
        numbers("Parameters", [own.get("parameters") for own in descriptions], parameter_count),
        *[_score_column(systems, scale, metric) for scale, metric in scores_to_show(systems)],
    )


def cost_table(systems: Sequence[System]) -> Table:
    speeds = [_rate(system.trained("tokens"), system.trained("seconds")) for system in systems]
    return table(
        systems,
        numbers("Training time", [system.trained("seconds") for system in systems], duration),
        numbers("Training tokens/s", speeds, "{:,.0f}".format),
        numbers("Beam", _of_decodings(systems, lambda decoding: decoding.beam or None), str),
        numbers("Decoding time", _of_decodings(systems, lambda decoding: decoding.seconds or None), duration),
        numbers(
            "Decoding words/s",
            _of_decodings(systems, lambda decoding: _rate(decoding.words, decoding.seconds)),
            "{:,.0f}".format,
        ),
    )


def seeds_table(systems: Sequence[System]) -> Table:
    """Give the mean and standard deviation of the scores of runs that differ only in seed."""
    groups = [group.systems for group in seed_groups(systems) if len(group.systems) > 1]

    columns = [
        Column("Runs", [", ".join(system.name for system in group) for group in groups], numeric=False),
        Column("Seeds", [str(len(group)) for group in groups]),
        *(
            Column(
                score_title(scale, metric),
                [spread(seed_scores(group, scale, metric), metric) for group in groups],
            )
            for scale, metric in scores_to_show(systems)
        ),
    ]
    return [column for column in columns if set(column.cells) - {MISSING}]


def rouge_tables(systems: Sequence[System]) -> list[Table]:
    """Give ROUGE precision, recall and F in a table for each scale."""
    parts = ("precision", "recall", "fmeasure")
    return [
        table(systems, *[_score_column(systems, scale, kind, part) for kind in _ROUGE for part in parts])
        for scale, metric in scores_to_show(systems)
        if metric == "rouge1"
    ]


def provenance_table(systems: Sequence[System]) -> Table:
    """Say which checkpoint, data, options and code made each result."""

    def files(checksums: dict[str, str]) -> str:
        return ", ".join(f"{PurePath(path).name} ({checksum[:8]})" for path, checksum in checksums.items())

    def data(decoding: Decoding) -> str:
        made = decoding.provenance
        return f"{decoding.subset} of {made.data} ({made.fingerprint[:8]})" if made.data else decoding.subset

    cells: dict[str, Callable[[Decoding], str]] = {
        "Checkpoint": lambda decoding: files(decoding.provenance.checkpoints),
        "Split": data,
        "Options": lambda decoding: f"--beam {decoding.beam} {decoding.flags}".strip(),
        "Other files": lambda decoding: files(decoding.provenance.files),
        "nodemt": lambda decoding: decoding.provenance.nodemt,
    }
    translated = [system for system in systems if system.result and system.result.decoding.beam]
    columns = [
        Column(title, [text or MISSING for text in _of_decodings(translated, cell)], numeric=False)
        for title, cell in cells.items()
    ]
    return table(translated, *columns) if translated else []


def options_table(runs: Sequence[Run]) -> Table:
    """Give a row to each option or version of code on which the runs disagree, and a column to each run."""
    settings = [_settings(run) for run in runs]
    names = [
        name
        for name in sorted(set().union(*settings) - {"--save-dir"})
        if len({own[name] for own in settings if name in own}) > 1
    ]
    values = [
        Column(run.name, [own.get(name, MISSING) for name in names], numeric=False)
        for run, own in zip(runs, settings, strict=True)
    ]
    return [Column("Option", names, numeric=False), *values] if names else []


def signatures(systems: Sequence[System]) -> list[str]:
    """List the signatures of the scores in the summary."""
    found = [
        f"{score_title(scale, metric)}: {entry['signature']}"
        for scale, metric in scores_to_show(systems)
        for system in systems
        if "signature" in (entry := system.scores.get(scale, {}).get(metric, {}))
    ]
    return list(dict.fromkeys(found))


def table(systems: Sequence[System], *columns: Column) -> Table:
    """Return a column of the systems' names, followed by the columns that are not empty."""
    names = Column("Run", [system.name for system in systems], numeric=False)
    return [names, *(column for column in columns if set(column.cells) != {MISSING})]


def _settings(run: Run) -> dict[str, str]:
    code = dict(run.description.get("code") or {})
    plugins = {name: checksum[:8] for name, checksum in code.pop("plugins", {}).items()}
    return {flag(name): option_text(value) for name, value in run.options.items()} | code | plugins


def _of_decodings(systems: Sequence[System], value: Callable[[Decoding], Any]) -> list[Any]:
    return [value(system.result.decoding) if system.result else None for system in systems]


def test_set_column(systems: Sequence[System]) -> list[Column]:
    groups = by_test_set(systems)
    directions = {result.decoding.provenance.direction for group in groups for _, result in group} - {""}

    def direction(result: Translations) -> str:
        return f"{result.decoding.provenance.direction} ".lstrip() if len(directions) > 1 else ""

    labels = {
        system.name: f"{number}: {direction(result)}{result.decoding.subset} ({len(result.sources):,})"
        for number, group in enumerate(groups, 1)
        for system, result in group
    }
    cells = [labels.get(system.name, MISSING) for system in systems]
    return [Column("Test set", cells, numeric=False)] if len(groups) > 1 else []


def scores_to_show(systems: Sequence[System]) -> list[tuple[str, str]]:
    """List the (scale, metric) pairs of any system, except those that repeat the standard scale."""
    scales = dict.fromkeys(scale for system in systems for scale in system.scores)
    return [
        (scale, metric)
        for scale in scales
        for metric in LABELS
        if any(metric in system.scores.get(scale, {}) for system in systems)
        and (scale in ("standard", "fra-eng") or metric in ("bleu", "ter"))
    ]


def _score_column(systems: Sequence[System], scale: str, metric: str, part: str | None = None) -> Column:
    values = [score_of(system, scale, metric, part) for system in systems]
    best = set[int]()
    for group in by_test_set(systems):
        names = {system.name for system, _ in group}
        rows = [row for row, system in enumerate(systems) if system.name in names and is_number(values[row])]
        best |= leaders({row: values[row] for row in rows}, metric)
    return Column(
        score_title(scale, metric, f" {part[0].upper()}" if part else ""),
        [score_format(metric).format(value) if is_number(value) else MISSING for value in values],
        best=frozenset(best),
    )


def leaders(scores: Mapping[int, float], metric: str) -> set[int]:
    """Return the rows with the best score, as it is printed. If all are equal, none leads."""
    shown = {row: float(score_format(metric).format(score)) for row, score in scores.items()}
    rivals, best = set(shown.values()), min if metric == "ter" else max
    return {row for row in shown if len(rivals) > 1 and shown[row] == best(rivals)}


def seed_scores(seeds: Sequence[System], scale: str, metric: str) -> list[float]:
    """Return the score of each seed, or nothing unless all have it."""
    values = [score_of(system, scale, metric) for system in seeds]
    return values if all(map(is_number, values)) else []


def spread(values: Sequence[float], metric: str) -> str:
    """Show the mean of some scores, with the standard deviation if there are several."""
    form = score_format(metric).format
    deviation = f" ± {form(stdev(values))}" if len(values) > 1 else ""
    return form(mean(values)) + deviation if values else MISSING


def score_of(system: System, scale: str, metric: str, part: str | None = None) -> Any:
    entry = system.scores.get(scale, {}).get(metric, {})
    return entry.get(part or ("fmeasure" if metric in _ROUGE else "score"))


def score_format(metric: str) -> str:
    return "{:.3f}" if metric in _ROUGE else "{:.2f}"


def score_title(scale: str, metric: str, suffix: str = "") -> str:
    return LABELS[metric] + suffix + ("" if scale == "standard" else f" ({scale})")


def numbers(title: str, values: Sequence[float | None], form: Callable[[float], str]) -> Column:
    return Column(title, [form(value) if value is not None else MISSING for value in values])


def parameter_count(parameters: float) -> str:
    return f"{parameters / 1e6:.3f} M" if parameters >= 100_000 else f"{parameters:,}"


def duration(seconds: float) -> str:
    if seconds >= 2 * 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.1f} s"


def _rate(amount: float | None, seconds: float | None) -> float | None:
    return amount / seconds if amount is not None and seconds else None


def option_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return MISSING if value is None else str(value)
