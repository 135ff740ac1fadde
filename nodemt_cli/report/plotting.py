"""The style of all figures, and their conversion to SVG."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nodemt_cli.report.runs import Run
from nodemt_cli.report.text import label

WIDTH = 10.0  # inches
INK, FAINT = "#1f2933", "#e4e7eb"
# Okabe and Ito's palette, without its yellow. Markers and dashes tell runs apart where colour cannot.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
_MARKERS = "osD^vPX<>p*h"
_DASHES = ("-", "--", ":", "-.")
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, and the browser finds a font for every script
    "text.parse_math": False,
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#7b8794",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Plot:
    """A finished figure. `name` is unique in the page, and `share` is its part of the page's width."""

    name: str
    caption: str
    svg: str
    share: float


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def line_style(index: int) -> dict[str, Any]:
    """Return the colour, marker and dashes of the run at this position."""
    dashes = _DASHES[index // len(COLOURS) % len(_DASHES)]
    return {"color": colour(index), "marker": _MARKERS[index % len(_MARKERS)], "linestyle": dashes}


@contextmanager
def report_style() -> Iterator[None]:
    """Apply the report's style, ignoring the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def panels(count: int, columns: int, height: float) -> tuple[Figure, list[Axes]]:
    """Make a figure of `count` panels in rows, each `height` inches high."""
    width = WIDTH * min(1, 1.2 * count / columns)
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = Figure(figsize=(width, rows * height), layout="constrained")
    grid = figure.add_gridspec(rows, columns, wspace=0.05, hspace=0.06)
    return figure, [figure.add_subplot(grid[divmod(index, columns)]) for index in range(count)]


def add_legend(figure: Figure, runs: Sequence[tuple[int, Run]]) -> None:
    names = [label(run.name, 48) for _, run in runs]
    characters = int(13 * figure.get_figwidth())
    columns = max(1, min(len(runs), characters // (max(map(len, names)) + 8)))
    handles = [Line2D([], [], **line_style(index)) for index, _ in runs]
    # The names are set afterwards, because matplotlib hides labels that start with an underscore.
    placeholders = ["run"] * len(runs)
    legend = figure.legend(handles, placeholders, loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.22 * math.ceil(len(runs) / columns))


def to_plot(figure: Figure, name: str, caption: str) -> Plot:
    buffer = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :]
    # Every figure numbers its groups from 1, and ids must be unique in a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg)
    svg = re.sub(r"""(<text [^>]*?)'DejaVu Sans'[^;"]*""", rf"\1{_FONTS}", svg)
    return Plot(name, caption, svg, figure.get_figwidth() / WIDTH)
