"""Figures of a model's internals: the solver's evaluation times, word trajectories and attention."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from nodemt_cli.report.curves import Array
from nodemt_cli.report.plotting import INK, Plot, colour, panels, to_plot
from nodemt_cli.report.runs import Run
from nodemt_cli.report.text import label
from nodemt_cli.runs.logs import is_number
from nodemt_cli.runs.results import AttentionMap

MAX_SOLVES = 12
MAX_MAPS = 3


def solver_times_plot(runs: Sequence[Run]) -> Plot | None:
    drawn = [
        (index, run, solves)
        for index, run in enumerate(runs)
        if (solves := [record for record in run.valid if record.get("solver_times")])
    ]
    if not drawn:
        return None
    figure, axes = panels(len(drawn), columns=_columns(len(drawn)), height=2.6)
    for panel, (index, run, solves) in zip(axes, drawn, strict=True):
        chosen = [
            solves[row] for row in np.unique(np.linspace(0, len(solves) - 1, MAX_SOLVES).round().astype(int))
        ]
        panel.axvspan(0, 1, color="#f0f3f6", zorder=0)
        for row, solve in enumerate(chosen):
            times = sorted(set(filter(is_number, solve["solver_times"])))
            panel.plot(times, [row] * len(times), "o", color=colour(index), markersize=3.5, markeredgewidth=0)
        panel.set_yticks(range(len(chosen)), [f"{solve['update']:,}" for solve in chosen], fontsize=8)
        panel.set(title=label(run.name, 36), xlabel="t", ylabel="Update", ylim=(-0.7, len(chosen) - 0.3))
        panel.grid(False, axis="x")
    caption = (
        "The times t at which one solve evaluated the field, at validations. The shaded band is t = 0 to 1."
    )
    return to_plot(figure, "solver-times", caption)


def word_paths_plot(runs: Sequence[Run]) -> Plot | None:
    drawn = [(index, run, paths) for index, run in enumerate(runs) if (paths := _finite_paths(run))]
    if not drawn:
        return None
    figure, axes = panels(len(drawn), columns=_columns(len(drawn)), height=3.5)
    for panel, (index, run, paths) in zip(axes, drawn, strict=True):
        flat, shares = project(np.stack(list(paths.values())))
        for points in flat:
            panel.plot(*points.T, color=colour(index), linewidth=1.1, alpha=0.8)
        panel.plot(*flat[:, 0].T, "o", color=colour(index), markerfacecolor="white")
        panel.plot(*flat[:, -1].T, "o", color=colour(index))
        panel.margins(0.16, 0.12)
        panel.set_title(label(run.name, 36))
        panel.set(xlabel=f"First component ({shares[0]:.0%})", ylabel=f"Second component ({shares[1]:.0%})")
        _name_points(panel, list(paths), flat)
    caption = (
        "Source words' vectors from t = 0 (hollow) to t = 1 (filled), on each run's first two principal "
        "components, with the share of the variance that each holds."
    )
    return to_plot(figure, "word-paths", caption)


def project(paths: Array) -> tuple[Array, Array]:
    """Project (words, times, size) to (words, times, 2) by PCA. Also return the explained variances."""
    centred = paths - paths.mean(axis=(0, 1))
    centred = np.pad(centred, ((0, 0), (0, 0), (0, 1)))  # so that even one dimension has two components
    _, singular_values, directions = np.linalg.svd(
        centred.reshape(-1, centred.shape[-1]), full_matrices=False
    )
    return centred @ directions[:2].T, singular_values[:2] ** 2 / ((singular_values**2).sum() or 1)


def attention_plots(runs: Sequence[Run]) -> list[Plot]:
    plots = []
    for index, run in enumerate(runs):
        kept = run.translations.decoding.attention if run.translations else []
        maps = [attention for attention in kept if attention.source and attention.target][:MAX_MAPS]
        if not maps:
            continue
        rows = max(len(attention.target) for attention in maps)
        figure, axes = panels(len(maps), columns=MAX_MAPS, height=min(1.3 + 0.2 * rows, 4.6))
        for panel, attention in zip(axes, maps, strict=True):
            _draw_attention(panel, attention)
        figure.colorbar(axes[0].images[0], ax=axes, shrink=0.8, aspect=25, pad=0.02, label="Weight")
        caption = f"Attention of {run.name}: each row is a target token's weights over the source."
        plots.append(to_plot(figure, f"attention-{index + 1}", caption))
    return plots


def _draw_attention(panel: Axes, attention: AttentionMap) -> None:
    weights = np.array(attention.weights, dtype=np.float64)
    panel.imshow(weights, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    size = float(np.clip(150 / max(len(attention.source), len(attention.target)), 3, 8.5))
    sources, targets = ([label(token, 17) for token in side] for side in (attention.source, attention.target))
    panel.set_xticks(
        range(len(sources)), sources, fontsize=size, rotation=50, ha="right", rotation_mode="anchor"
    )
    panel.set_yticks(range(len(targets)), targets, fontsize=size)
    panel.tick_params(length=0, labelcolor=INK)
    panel.spines[:].set_visible(False)
    panel.grid(False)


def _name_points(panel: Axes, words: Sequence[str], paths: Array) -> None:
    """Label the end of each path. A label that would cover another moves up, with a leader line."""
    (left, right), (bottom, top) = panel.get_xlim(), panel.get_ylim()
    ends = (paths[:, -1] - (left, bottom)) / (right - left, top - bottom)
    taken: list[tuple[float, float]] = []
    for index in np.argsort(ends[:, 1]):
        x, y = ends[index]
        leftward = bool(paths[index, -1, 0] < paths[index, -2, 0])
        step = -0.02 if leftward else 0.02
        middle = x + 3 * step
        height = max([y, *(other_y + 0.05 for other_x, other_y in taken if abs(other_x - middle) < 0.13)])
        taken.append((middle, height))
        leader = {"arrowstyle": "-", "color": "#9aa5b1", "linewidth": 0.5, "relpos": (int(leftward), 0.5)}
        panel.annotate(
            label(words[index], 17),
            paths[index, -1],
            (x + step, height),
            textcoords="axes fraction",
            ha="right" if leftward else "left",
            va="center",
            fontsize=8,
            arrowprops=leader if height - y > 0.02 else None,
        )


def _finite_paths(run: Run) -> dict[str, Array]:
    stored = run.translations.decoding.word_paths if run.translations else {}
    paths = {word: np.array(path, dtype=np.float64) for word, path in stored.items()}
    return {word: path for word, path in paths.items() if len(path) > 1 and np.isfinite(path).all()}


def _columns(count: int) -> int:
    return 2 if count in (1, 2, 4) else 3
