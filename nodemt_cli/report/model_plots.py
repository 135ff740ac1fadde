"""Figures of a model's internals: the solver's evaluation times, word trajectories and attention."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from nodemt_cli.report.curves import Array
from nodemt_cli.report.plotting import INK, Plot, colour, new_panel, to_plot
from nodemt_cli.report.runs import Run, System
from nodemt_cli.report.text import label
from nodemt_cli.runs.logs import is_number
from nodemt_cli.runs.results import AttentionMap, Decoding

MAX_SOLVES = 12
MAX_MAPS, MAX_TOKENS = 3, 22  # more tokens would not fit a panel at a readable size


def solver_times_plot(runs: Sequence[Run]) -> Plot:
    panels = []
    for run in runs:
        if not (solves := [record for record in run.valid if record.get("solver_times")]):
            continue
        rows = np.unique(np.linspace(0, len(solves) - 1, MAX_SOLVES).round().astype(int))
        panels.append(panel := new_panel(height=2.8))
        panel.axvspan(0, 1, color="#f0f3f6", zorder=0)
        for y, row in enumerate(rows):
            times = sorted(set(filter(is_number, solves[row]["solver_times"])))
            panel.plot(times, [y] * len(times), "o", color=colour(run), markersize=3.5, markeredgewidth=0)
        panel.set_yticks(range(len(rows)), [f"{solves[row]['update']:,}" for row in rows])
        panel.set(title=label(run.name, 36), xlabel="t", ylabel="Update", ylim=(-0.7, len(rows) - 0.3))
        panel.grid(False, axis="x")
    caption = (
        "The times t at which one solve evaluated the field, at validations. The shaded band is t = 0 to 1."
    )
    return to_plot(panels, "solver-times", caption)


def word_paths_plot(systems: Sequence[System]) -> Plot:
    panels = []
    for system, decoding in _latest_decodings(systems):
        arrays = {word: np.array(path, dtype=np.float64) for word, path in decoding.word_paths.items()}
        paths = {word: path for word, path in arrays.items() if len(path) > 1 and np.isfinite(path).all()}
        if not paths:
            continue
        flat, shares = project(np.stack(list(paths.values())))
        panels.append(panel := new_panel(height=3.6))
        ink = colour(system.run)
        for points in flat:
            panel.plot(*points.T, color=ink, linewidth=1.1, alpha=0.8)
        panel.plot(*flat[:, 0].T, "o", color=ink, markerfacecolor="white")
        panel.plot(*flat[:, -1].T, "o", color=ink)
        panel.margins(0.22, 0.12)
        panel.set_title(label(system.name, 36))
        panel.set(xlabel=f"First component ({shares[0]:.0%})", ylabel=f"Second component ({shares[1]:.0%})")
        _name_points(panel, list(paths), flat)
    caption = (
        "Source words' vectors from t = 0 (hollow) to t = 1 (filled), on each run's first two principal "
        "components, with the share of the variance that each explains."
    )
    return to_plot(panels, "word-paths", caption)


def project(paths: Array) -> tuple[Array, Array]:
    """Project (words, times, size) to (words, times, 2) by PCA. Also return the explained variances."""
    centred = paths - paths.mean(axis=(0, 1))
    centred = np.pad(centred, ((0, 0), (0, 0), (0, 1)))  # so that even one dimension has two components
    _, singular_values, directions = np.linalg.svd(
        centred.reshape(-1, centred.shape[-1]), full_matrices=False
    )
    return centred @ directions[:2].T, singular_values[:2] ** 2 / ((singular_values**2).sum() or 1)


def attention_plots(systems: Sequence[System]) -> list[Plot]:
    plots = []
    for system, decoding in _latest_decodings(systems):
        maps = [attention for attention in decoding.attention if attention.source and attention.target]
        caption = f"Attention of {system.name}: each row is a target token's weights over the source."
        if any(
            max(len(attention.source), len(attention.target)) > MAX_TOKENS for attention in maps[:MAX_MAPS]
        ):
            caption += f" Long sentences show their first {MAX_TOKENS} tokens."
        panels = list(map(_attention_panel, maps[:MAX_MAPS]))
        plots.append(to_plot(panels, f"attention-{system.run.position + 1}", caption))
    return plots


def _latest_decodings(systems: Sequence[System]) -> list[tuple[System, Decoding]]:
    """Return the newest result of each run."""
    latest = {system.run.position: (system, system.result.decoding) for system in systems if system.result}
    return list(latest.values())


def _attention_panel(attention: AttentionMap) -> Axes:
    weights = np.array(attention.weights, dtype=np.float64)[:MAX_TOKENS, :MAX_TOKENS]
    sources, targets = (
        [label(token, 13) for token in side[:MAX_TOKENS]] for side in (attention.source, attention.target)
    )
    panel = new_panel(height=1.2 + 0.18 * max(len(targets), 6))
    image = panel.imshow(weights, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    panel.figure.colorbar(image, aspect=30, pad=0.02, ticks=[0, 1])
    angle = 50 if len(sources) <= 14 else 90
    panel.set_xticks(
        range(len(sources)), sources, rotation=angle, ha="right", va="center", rotation_mode="anchor"
    )
    panel.set_yticks(range(len(targets)), targets)
    panel.tick_params(length=0, pad=6, labelcolor=INK, labelsize=9)
    panel.spines[:].set_visible(False)
    panel.grid(False)
    return panel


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
        height = max([y, *(other_y + 0.055 for other_x, other_y in taken if abs(other_x - middle) < 0.18)])
        taken.append((middle, height))
        leader = {"arrowstyle": "-", "color": "#9aa5b1", "linewidth": 0.5, "relpos": (int(leftward), 0.5)}
        panel.annotate(
            label(words[index], 17),
            paths[index, -1],
            (x + step, height),
            textcoords="axes fraction",
            ha="right" if leftward else "left",
            va="center",
            fontsize=9,
            arrowprops=leader if height - y > 0.02 else None,
        )
