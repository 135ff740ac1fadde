"""Figures drawn from the training and validation logs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import NDArray

from nodemt_cli.report.plotting import Plot, add_legend, line_style, panels, to_plot
from nodemt_cli.report.runs import Run
from nodemt_cli.runs.logs import Record, is_number

Array = NDArray[np.float64]

MAX_POINTS = 300
_VALIDATION = {"loss": "loss", "bleu": "BLEU", "chrf": "chrF", "rouge1": "ROUGE-1 F", "rouge2": "ROUGE-2 F"}


def series(records: Sequence[Record], x: str, y: str) -> tuple[Array, Array]:
    """Return the finite points of y against x. A long log is averaged over neighbouring records."""
    pairs = [
        (record[x], record[y]) for record in records if is_number(record.get(x)) and is_number(record.get(y))
    ]
    points = np.array(pairs, dtype=np.float64).reshape(-1, 2)
    if len(points) > MAX_POINTS:
        points = np.array([part.mean(axis=0) for part in np.array_split(points, MAX_POINTS)])
    return points[:, 0], points[:, 1]


def runs_with(runs: Sequence[Run], log: str, *keys: str) -> list[tuple[int, Run]]:
    """Return the runs, with their positions, whose "train" or "valid" log has any of these keys."""
    return [
        (index, run)
        for index, run in enumerate(runs)
        if any(is_number(record.get(key)) for record in getattr(run, log) for key in keys)
    ]


def training_plot(runs: Sequence[Run]) -> Plot | None:
    drawn = runs_with(runs, "train", "loss", "ppl")
    if not drawn:
        return None
    longest = max(run.latest("seconds") or 0 for _, run in drawn)
    unit, seconds = (
        ("hours", 3600) if longest >= 7200 else ("minutes", 60) if longest >= 120 else ("seconds", 1)
    )
    figure, axes = panels(4, columns=2, height=2.7)
    grid = [
        (y, title, *x)
        for y, title in (("loss", "Training loss"), ("ppl", "Training perplexity"))
        for x in (("update", "Updates", 1), ("seconds", f"Training time ({unit})", seconds))
    ]
    for panel, (y, title, x, x_title, divisor) in zip(axes, grid, strict=True):
        for index, run in drawn:
            xs, ys = series(run.train, x, y)
            _draw(panel, xs / divisor, ys, index)
        panel.set(xlabel=x_title, ylabel=title)
        _from_zero(panel, whole=x == "update")
        if y == "ppl":
            _log_scale(panel)
    add_legend(figure, drawn)
    return to_plot(figure, "training", "Loss and perplexity on the training set, against updates and time.")


def validation_plot(runs: Sequence[Run]) -> Plot | None:
    metrics = [metric for metric in _VALIDATION if runs_with(runs, "valid", metric)]
    if not metrics:
        return None
    figure, axes = panels(len(metrics), columns=3 if len(metrics) == 3 else 2, height=2.8)
    for panel, metric in zip(axes, metrics, strict=True):
        for index, run in runs_with(runs, "valid", metric):
            updates, values = series(run.valid, "update", metric)
            _draw(panel, epochs_at(run, updates), values, index)
        panel.set(xlabel="Epochs", ylabel=f"Validation {_VALIDATION[metric]}")
        _from_zero(panel, whole=True)
    add_legend(figure, runs_with(runs, "valid", *metrics))
    return to_plot(figure, "validation", "Each validation, by epoch. A run's last epoch may be unfinished.")


def solver_plot(runs: Sequence[Run]) -> Plot | None:
    contents = [
        (log, key, title)
        for log, key, title in (
            ("train", "nfe_forward", "Forward evaluations"),
            ("train", "nfe_backward", "Backward evaluations"),
            ("valid", "solver_error", "Solver error"),
        )
        if runs_with(runs, log, key)
    ]
    if not runs_with(runs, "train", "nfe_forward") and runs_with(runs, "train", "nfe"):
        contents.insert(0, ("train", "nfe", "Evaluations"))
    if not contents:
        return None
    figure, axes = panels(len(contents), columns=max(2, len(contents)), height=2.8)
    drawn: dict[int, Run] = {}
    for panel, (log, key, title) in zip(axes, contents, strict=True):
        for index, run in runs_with(runs, log, key):
            _draw(panel, *series(getattr(run, log), "update", key), index)
            drawn[index] = run
        panel.set(xlabel="Updates", ylabel=title)
        _from_zero(panel, whole=True)
        if key == "solver_error":
            _log_scale(panel)
        else:
            panel.yaxis.set_major_locator(MaxNLocator(6, integer=True))
            panel.set_ylim(0, 1.1 * max(panel.dataLim.y1, 1))
    add_legend(figure, sorted(drawn.items()))
    caption = (
        "Function evaluations in one solve over training, and the solver's error against a much finer solve. "
        "Only the adjoint method evaluates the field in the backward pass."
    )
    return to_plot(figure, "solver", caption)


def epochs_at(run: Run, updates: Array) -> Array:
    """Convert updates to fractional epochs."""
    records = sorted(run.train + run.valid, key=lambda record: record["update"])
    ends = {0: 0} | {
        record["epoch"]: record["update"] for record in records if is_number(record.get("epoch"))
    }
    return np.asarray(np.interp(updates, list(ends.values()), list(ends)))


def _draw(panel: Axes, xs: Array, ys: Array, index: int) -> None:
    step = max(1, len(xs) // 7) if len(xs) > 20 else 1
    # Markers are staggered, so that a curve shows even where another lies on it.
    panel.plot(xs, ys, markevery=(index * step // 3 % step, step), **line_style(index))


def _from_zero(panel: Axes, whole: bool) -> None:
    panel.set_xlim(left=0)
    panel.xaxis.set_major_locator(MaxNLocator(6, integer=whole, steps=[1, 2, 5, 10]))
    panel.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _log_scale(panel: Axes) -> None:
    low, high = panel.dataLim.y0, panel.dataLim.y1
    if not 0 < low < high / 10:  # a narrow range reads better as it is
        return
    panel.set_yscale("log")
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 3) if high / low < 1000 else (1,)))
    panel.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    panel.yaxis.set_minor_formatter(NullFormatter())
