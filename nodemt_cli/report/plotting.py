"""The style of all figures, and their conversion to SVG."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from nodemt_cli.report.runs import Run
from nodemt_cli.report.text import label

WIDTH = 4.0  # inches, of one panel: about a phone's screen, or a column of a paper
INK, FAINT = "#1f2933", "#e4e7eb"
# Okabe and Ito's palette, without its yellow. Markers and dashes tell runs apart where colour cannot.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#333333")
_MARKERS = "osD^vPX<>p*h"
_DASHES = ("-", "--", ":", "-.")
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_STYLE = {
    "svg.fonttype": "none",  # text stays text, and the browser finds a font for every script
    "text.parse_math": False,
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#7b8794",
    "axes.titlesize": 10,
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
    """A figure of the page. Its panels are separate SVG images, so that they can wrap on a narrow screen."""

    name: str
    caption: str
    panels: list[str]


def colour(run: Run) -> str:
    return COLOURS[run.position % len(COLOURS)]


def line_style(run: Run) -> dict[str, Any]:
    dashes = _DASHES[run.position // len(COLOURS) % len(_DASHES)]
    return {"color": colour(run), "marker": _MARKERS[run.position % len(_MARKERS)], "linestyle": dashes}


@contextmanager
def report_style() -> Iterator[None]:
    """Apply the report's style, ignoring the user's matplotlibrc."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_panel(height: float) -> Axes:
    return Figure(figsize=(WIDTH, height), layout="constrained").add_subplot()


def add_legend(panel: Axes, runs: Sequence[Run]) -> None:
    figure, names = _figure_of(panel), [label(run.name, 40) for run in runs]
    columns = max(1, min(len(runs), 54 // (max(map(len, names)) + 8)))
    handles = [Line2D([], [], **line_style(run)) for run in runs]
    # The names are set afterwards, because matplotlib hides labels that start with an underscore.
    legend = figure.legend(handles, ["run"] * len(runs), loc="outside lower center", ncols=columns)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    figure.set_figheight(figure.get_figheight() + 0.1 + 0.22 * math.ceil(len(runs) / columns))


def to_plot(panels: Sequence[Axes], name: str, caption: str) -> Plot:
    return Plot(name, caption, [_to_svg(panel, f"{name}-{number}") for number, panel in enumerate(panels)])


def _figure_of(panel: Axes) -> Figure:
    return cast(Figure, panel.figure)


def _to_svg(panel: Axes, salt: str) -> str:
    buffer, metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.hashsalt": salt}):
        _figure_of(panel).savefig(buffer, format="svg", metadata=metadata)
    svg = buffer.getvalue()
    # Every figure numbers its groups from 1, and ids must be unique in a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r"""(<text [^>]*?)'DejaVu Sans'[^;"]*""", rf"\1{_FONTS}", svg)
