"""The look that every plot shares, at any width."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from service.plots.fonts import OWN_FONT
from service.plots.labels import text_width, wrapped

INK, MUTED, FAINT = "#1c2430", "#5b6675", "#c5ccd6"
_HUES = [
    "#2f6fd6", "#e8772e", "#1f9d78", "#b5489c", "#c9a400",
    "#6a55d8", "#d6425a", "#3aa6c9", "#7a8b2c", "#8a6350",
]  # fmt: skip
_COLOURS = [
    *_HUES,
    *(to_hex([0.55 * part for part in to_rgb(hue)]) for hue in _HUES),  # type: ignore[arg-type]
    *(to_hex([0.4 + 0.6 * part for part in to_rgb(hue)]) for hue in _HUES),  # type: ignore[arg-type]
]
_MARKERS = "o^s"
MOST_COLOURS = len(_COLOURS)

PIXELS_PER_INCH = 100
# Of text in the usual size.
LETTER_INCHES, LINE_INCHES = 0.074, 0.19
_MARGIN_INCHES = 0.05
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or a label with two $ would be read as a formula
    "svg.hashsalt": "fixed",
    "svg.fonttype": "none",  # text stays text, which the viewer's fonts can draw in any script
    "font.family": "sans-serif",
    "font.sans-serif": [OWN_FONT],
    "font.size": 9,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
}

Entries = list[tuple[Any, str]]


def blank_figure(width: int) -> Figure:
    inches = width / PIXELS_PER_INCH
    return Figure(figsize=(inches, max(3.0, 0.6 * inches)), dpi=150, layout="constrained")


def colour(index: int) -> str:
    return _COLOURS[index % MOST_COLOURS]


def marker(index: int) -> str:
    """Shades of one hue are told apart by their shape."""
    return _MARKERS[index % MOST_COLOURS // len(_HUES)]


def letters_across(axes: Axes) -> int:
    return int(_figure_of(axes).get_figwidth() / LETTER_INCHES)


def add_height(axes: Axes, inches: float) -> None:
    figure = _figure_of(axes)
    figure.set_figheight(figure.get_figheight() + inches)


def caption(axes: Axes, title: str, subtitle: str) -> None:
    """Above the plot and its tick labels. It comes last, once the height is settled."""
    figure, room = _figure_of(axes), letters_across(axes)
    title, subtitle = wrapped(title, int(0.72 * room)), wrapped(subtitle, room)
    title_inches = _MARGIN_INCHES + 1.2 * LINE_INCHES * len(title.splitlines())
    inches = title_inches + 0.85 * LINE_INCHES * len(subtitle.splitlines()) + 2 * _MARGIN_INCHES
    add_height(axes, inches)
    height = figure.get_figheight()
    place: dict[str, Any] = {"transform": figure.dpi_scale_trans, "va": "top"}
    figure.text(_MARGIN_INCHES, height - _MARGIN_INCHES, title, weight="bold", size=11, **place)
    figure.text(_MARGIN_INCHES, height - title_inches, subtitle, color=MUTED, **place)
    figure.set_layout_engine(ConstrainedLayoutEngine(rect=(0, 0, 1, 1 - inches / height)))


def legend(axes: Axes, entries: Entries) -> None:
    """Below the plot, where it hides nothing."""
    handles, labels = zip(*entries, strict=True)
    n_columns = max(1, letters_across(axes) // (5 + max(map(text_width, labels))))
    add_height(axes, LINE_INCHES * -(-len(labels) // n_columns))
    _figure_of(axes).legend(handles, labels, loc="outside lower center", ncols=n_columns)


def _figure_of(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure
