"""The table for a paper: a row for each experiment, with its mean over seeds and a significance test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from statistics import mean, stdev

from nodemt_cli.metrics.pooling import pooled_p_values
from nodemt_cli.report import formats, tables
from nodemt_cli.report.formats import MISSING, Column, Table
from nodemt_cli.report.notes import differences
from nodemt_cli.report.runs import Run, System, systems_of, with_scores
from nodemt_cli.report.seeds import Group, seed_groups
from nodemt_cli.runs.logs import is_number

SUFFIXES = (".csv", ".md", ".tex")
LEVEL = 0.05


@dataclass(frozen=True)
class _Fact:
    """A number beside the scores. A row has its mean over seeds."""

    title: str
    value: Callable[[System], float | None]
    show: Callable[[float], str]
    csv_title: str = ""  # where the unit must be named
    is_diagnostic: bool = False  # left out of the LaTeX, which must fit a page


def _validated(system: System, key: str) -> list[float]:
    """Return a key's values in the validation log, for the result's own direction if it has several."""
    direction = system.result and system.result.decoding.provenance.direction
    records = (record | record.get("directions", {}).get(direction, {}) for record in system.run.valid)
    return [record[key] for record in records if is_number(record.get(key))]


def _mean_evaluations(system: System) -> float | None:
    """Average over the whole run, since an adaptive solver's count changes as it trains."""
    records = [record for record in system.run.train if is_number(record.get("nfe"))]
    starts = [0, *(record["update"] for record in records)]
    total = sum(one["nfe"] * (one["update"] - start) for one, start in zip(records, starts, strict=False))
    return total / starts[-1] if starts[-1] else None


def _decoding_seconds(system: System) -> float | None:
    return (system.result.decoding.seconds or None) if system.result else None


_FACTS = (
    _Fact(
        "Parameters",
        lambda one: one.run.description.get("parameters"),
        lambda n: tables.parameter_count(round(n)),
    ),
    _Fact("Updates", lambda one: one.trained("update"), "{:,.0f}".format, is_diagnostic=True),
    _Fact(
        "Validation loss",
        lambda one: min(_validated(one, "loss"), default=None),
        "{:.3f}".format,
        is_diagnostic=True,
    ),
    _Fact("Training time", lambda one: one.trained("seconds"), tables.duration, "Training seconds"),
    _Fact("Decoding time", _decoding_seconds, tables.duration, "Decoding seconds"),
    _Fact("Solver evaluations", _mean_evaluations, "{:.1f}".format),
    _Fact(
        "Solver error",
        lambda one: [None, *_validated(one, "solver_error")][-1],
        "{:.2%}".format,
        is_diagnostic=True,
    ),
)


@dataclass(frozen=True)
class _Score:
    """One metric, for each row: its seeds' values, and its p-value against its test set's first row."""

    scale: str
    metric: str
    values: list[list[float]]  # empty unless every seed has the score
    p_values: list[float | None]

    @property
    def title(self) -> str:
        return tables.score_title(self.scale, self.metric)


class Comparison:
    """BLEU, chrF and whatever `score` has recorded, for runs grouped by all but their seed."""

    def __init__(self, runs: Sequence[Run]) -> None:
        runs = [with_scores(run, ("bleu", "chrf")) for run in runs]
        systems = systems_of(runs)
        self.groups = seed_groups(systems)
        self.systems = [system for group in self.groups for system in group.systems]
        self.scores = [self._score(*key) for key in tables.scores_to_show(self.systems)]
        shown = {system.run.name: system.run for system in self.systems}
        self.warnings = differences(list(shown.values()), self.systems) + self._omissions(systems)

    def render(self, suffix: str) -> str:
        if suffix == ".csv":
            return formats.as_csv(self._in_numbers())
        notes = [
            *self.warnings,
            *filter(None, [self._legend()]),
            *(f"Signature of {one}" for one in tables.signatures(self.systems)),
        ]
        facts = [fact for fact in _FACTS if suffix == ".md" or not fact.is_diagnostic]
        write = formats.as_markdown if suffix == ".md" else formats.as_latex
        return write(self._in_words(facts), notes) + "\n"

    def _score(self, scale: str, metric: str) -> _Score:
        values = [tables.seed_scores(group.systems, scale, metric) for group in self.groups]
        p_values: dict[int, float] = {}
        for first, *others in self._rows_by_test_set():
            if values[first] and (rows := [row for row in others if values[row]]):
                results = [
                    [one.result for one in self.groups[row].systems if one.result] for row in (first, *rows)
                ]
                texts = [[result.hypotheses for result in seeds] for seeds in results]
                p_values.update(
                    zip(rows, pooled_p_values(texts, results[0][0].references, scale, metric), strict=True)
                )
        return _Score(scale, metric, values, list(map(p_values.get, range(len(values)))))

    def _rows_by_test_set(self) -> list[list[int]]:
        rows = range(len(self.groups))
        return [list(same) for _, same in groupby(rows, lambda row: self.groups[row].test_set)]

    def _in_words(self, facts: Sequence[_Fact]) -> Table:
        columns = list(map(self._score_column, self.scores))
        for score in self.scores[:1]:
            columns.insert(
                1, tables.numbers("p", score.p_values, lambda p: f"{p:.3f}" if p >= 0.001 else "<0.001")
            )
        return self._table(
            *columns, *(tables.numbers(fact.title, self._means(fact), fact.show) for fact in facts)
        )

    def _score_column(self, score: _Score) -> Column:
        best = set[int]()
        for rows in self._rows_by_test_set():
            means = {row: mean(score.values[row]) for row in rows if score.values[row]}
            best |= tables.leaders(means, score.metric)
        cells = [tables.spread(row, score.metric) for row in score.values]
        starred = (row for row, p in enumerate(score.p_values) if p is not None and p < LEVEL)
        return Column(score.title, cells, best=frozenset(best), starred=frozenset(starred))

    def _in_numbers(self) -> Table:
        """Give each number a cell of its own, without a unit."""

        def column(title: str, values: Sequence[float | None]) -> Column:
            return tables.numbers(title, values, lambda value: f"{round(value, 4):.15g}")

        columns = []
        for score in self.scores:
            entries = (
                group.systems[0].scores.get(score.scale, {}).get(score.metric, {}) for group in self.groups
            )
            columns += [
                column(score.title, [mean(row) if row else None for row in score.values]),
                column(f"{score.title} SD", [stdev(row) if len(row) > 1 else None for row in score.values]),
                tables.numbers(f"{score.title} p", score.p_values, "{:.4g}".format),
                Column(f"{score.title} signature", [entry.get("signature", MISSING) for entry in entries]),
            ]
        columns += [column(fact.csv_title or fact.title, self._means(fact)) for fact in _FACTS]
        return self._table(*columns, Column("Notes", [" ".join(self.warnings) or MISSING] * len(self.groups)))

    def _table(self, *columns: Column) -> Table:
        firsts = [group.systems[0] for group in self.groups]
        seeds = Column("Seeds", [str(len(group.systems)) for group in self.groups])
        names, *rest = tables.table(firsts, *tables.test_set_column(firsts), seeds, *columns)
        return [replace(names, title="System", cells=_distinct_names(self.groups)), *rest]

    def _means(self, fact: _Fact) -> list[float | None]:
        rows = ([fact.value(system) for system in group.systems] for group in self.groups)
        return [None if None in row else mean(value or 0 for value in row) for row in rows]

    def _legend(self) -> str:
        parts, test_sets = [], self._rows_by_test_set()
        is_repeated = [len(group.systems) > 1 for group in self.groups]
        if any(is_repeated):
            parts.append("Figures are means over seeds, and ± is the standard deviation.")
        if pairs := [(first, row) for first, *others in test_sets for row in others]:
            first = "the first row" + " of its test set" * (len(test_sets) > 1)
            method = "a two-sided test that pairs the sentences and pools the seeds"
            parts.append(f"A star marks p < {LEVEL} against {first}, in {method}.")
            parts += [f"The column p is for {score.title}." for score in self.scores[:1]]
        if any(not (is_repeated[first] or is_repeated[row]) for first, row in pairs):
            parts.append("Between two rows of one seed each, p says nothing about other seeds.")
        return " ".join(parts)

    def _omissions(self, systems: Sequence[System]) -> list[str]:
        def reason(system: System) -> str:
            if system.result is None:
                return "it has no translations"
            return "its run has trained further" if system.is_outdated else "it repeats a seed"

        shown = {system.name for system in self.systems}
        return [f"Left out: {one.name}, since {reason(one)}." for one in systems if one.name not in shown]


def _distinct_names(groups: Sequence[Group]) -> list[str]:
    """List a group's runs where its short name is another's too."""
    keys = [(group.name, group.test_set) for group in groups]
    return [
        group.name if keys.count(key) == 1 else ", ".join(system.name for system in group.systems)
        for group, key in zip(groups, keys, strict=True)
    ]
