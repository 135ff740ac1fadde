"""Figures drawn from the training and validation logs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from nodemt_cli.report.plotting import Plot, add_legend, line_style, new_panel, to_plot
from nodemt_cli.report.runs import Run
from nodemt_cli.report.text import label
from nodemt_cli.runs.logs import Record, is_number

Array = NDArray[np.float64]

MAX_POINTS = 300
_VALIDATION = {"loss": "loss", "bleu": "BLEU", "chrf": "chrF", "chrf++": "chrF++"}
_VALIDATION |= {"rouge1": "ROUGE-1 F", "rouge2": "ROUGE-2 F"}


def series(records: Sequence[Record], x: str, y: str) -> tuple[Array, Array]:
    """Return the finite points of y against x. A long log is averaged over neighbouring records."""
    pairs = [
        (record[x], record[y]) for record in records if is_number(record.get(x)) and is_number(record.get(y))
    ]
    points = np.array(pairs, dtype=np.float64).reshape(-1, 2)
    if len(points) > MAX_POINTS:
        points = np.array([part.mean(axis=0) for part in np.array_split(points, MAX_POINTS)])
    return points[:, 0], points[:, 1]


def training_plot(runs: Sequence[Run]) -> Plot:
    longest = max(run.latest("seconds") or 0 for run in runs)
    unit, seconds = (
        ("hours", 3600) if longest >= 7200 else ("minutes", 60) if longest >= 120 else ("seconds", 1)
    )
    panels = []
    for key, title in (("loss", "Training loss"), ("ppl", "Training perplexity")):
        by_time = [(run, *series(run.train, "seconds", key)) for run in runs]
        panels += _by_update(runs, key, title)
        panels += _panel(
            [(run, xs / seconds, ys) for run, xs, ys in by_time], f"Training time ({unit})", title
        )
    terms = (key for run in runs for last in run.train[-1:] for key in last if key.startswith("loss_"))
    for key in dict.fromkeys(terms):
        title = f"Loss term: {label(key.removeprefix('loss_'), 24)}"
        panels += _by_update(runs, key, title)
    for panel in panels:
        if "perplexity" in panel.get_ylabel():
            _log_scale(panel)
    return to_plot(panels, "training", "Loss and perplexity on the training set, against updates and time.")


def validation_plot(runs: Sequence[Run]) -> Plot:
    return to_plot(_validation_panels(runs, None), "validation", "The result of each validation.")


def directions_plot(runs: Sequence[Run]) -> Plot:
    names = dict.fromkeys(
        name for run in runs for record in run.valid for name in record.get("directions", {})
    )
    panels = [panel for name in names for panel in _validation_panels(runs, name)]
    caption = "Validation in each direction of the runs that have several. The figure above shows their mean."
    return to_plot(panels, "directions", caption)


def _validation_panels(runs: Sequence[Run], direction: str | None) -> list[Axes]:
    """Plot against epochs, or against updates if the length of some run's epoch is not known yet."""

    def records(run: Run) -> list[Record]:
        if direction is None:
            return run.valid
        return [
            {"update": one["update"], **one.get("directions", {}).get(direction, {})} for one in run.valid
        ]

    in_epochs = all(len(_epoch_ends(run)) > 1 for run in runs if run.valid)
    panels = []
    for metric, name in _VALIDATION.items():
        curves = [(run, *series(records(run), "update", metric)) for run in runs if run.valid]
        if in_epochs:
            curves = [(run, epochs_at(run, updates), values) for run, updates, values in curves]
        title = f"Validation {name}" + (f", {label(direction, 24)}" if direction else "")
        panels += _panel(curves, "Epochs" if in_epochs else "Updates", title)
    return panels


def solver_plot(runs: Sequence[Run]) -> Plot:
    panels = []
    for key, title in (("nfe_forward", "Forward evaluations"), ("nfe_backward", "Backward evaluations")):
        panels += _by_update(runs, key, title)
    panels = panels or _by_update(runs, "nfe", "Evaluations")
    for panel in panels:
        panel.yaxis.set_major_locator(MaxNLocator(6, integer=True))
        panel.set_ylim(0, 1.1 * max(panel.dataLim.y1, 1))
    errors = [(run, *series(run.valid, "update", "solver_error")) for run in runs]
    for panel in _panel(errors, "Updates", "Solver error"):
        _log_scale(panel)
        panels.append(panel)
    caption = (
        "Function evaluations in one solve over training, and the solver's error against a much finer solve. "
        "Only the adjoint method evaluates the field in the backward pass."
    )
    return to_plot(panels, "solver", caption)


def epochs_at(run: Run, updates: Array) -> Array:
    """Convert updates to fractional epochs. The last epoch is taken to be as long as the one before it."""
    ends = _epoch_ends(run)
    (before, start), (epoch, end) = list(ends.items())[-2:]
    ends[epoch + 1] = max(end + (end - start) / (epoch - before), *updates, 0)
    return np.asarray(np.interp(updates, list(ends.values()), list(ends)))


def _epoch_ends(run: Run) -> dict[int, float]:
    """Map epoch 0, and each epoch that another has followed, to its last update."""
    records = sorted(run.train + run.valid, key=lambda record: record["update"])
    ends = {record["epoch"]: record["update"] for record in records if is_number(record.get("epoch"))}
    return {0: 0} | dict(list(ends.items())[:-1])


def _by_update(runs: Sequence[Run], key: str, title: str) -> list[Axes]:
    """Plot a value of the training log against updates."""
    return _panel([(run, *series(run.train, "update", key)) for run in runs], "Updates", title)


def _panel(curves: Sequence[tuple[Run, Array, Array]], x_title: str, y_title: str) -> list[Axes]:
    """Draw the curves that have points on one panel. The list is empty if none has."""
    curves = [(run, xs, ys) for run, xs, ys in curves if len(xs)]
    if not curves:
        return []
    panel = new_panel(height=2.6)
    for run, xs, ys in curves:
        step = max(1, len(xs) // 7) if len(xs) > 20 else 1
        # Markers are staggered, so that a curve shows even where another lies on it.
        panel.plot(xs, ys, markevery=(run.position * step // 3 % step, step), **line_style(run))
    panel.set(xlabel=x_title, ylabel=y_title)
    panel.set_xlim(left=0)
    panel.xaxis.set_major_locator(MaxNLocator(5, integer=x_title == "Updates", steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    add_legend(panel, [run for run, _, _ in curves])
    return [panel]


def _log_scale(panel: Axes) -> None:
    low, high = panel.dataLim.y0, panel.dataLim.y1
    if not 0 < low < high / 10:  # a narrow range reads better as it is
        return
    panel.set_yscale("log")
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 1000 else (1,)))
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    panel.yaxis.set_minor_formatter(NullFormatter())
