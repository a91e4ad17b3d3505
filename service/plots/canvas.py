"""The look that every plot shares, and turning a drawing into a file."""

import io
import threading
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from service.errors import InvalidError
from service.models.artifact import Artifact

INK, MUTED = "#1c2430", "#5b6675"
COLOURS = [
    "#2f6fd6", "#e8772e", "#1f9d78", "#b5489c", "#c9a400",
    "#6a55d8", "#d6425a", "#3aa6c9", "#7a8b2c", "#8a6350",
]  # fmt: skip
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # or a label with two $ would be read as a formula
    "svg.hashsalt": "fixed",
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#c5ccd6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
}
_LONGEST_LABEL = 28
# Matplotlib's settings and fonts are shared, and not safe for threads.
_ONE_AT_A_TIME = threading.Lock()

# It matches only this warning, which would copy users' text into the log.
warnings.filterwarnings("ignore", "Glyph .* missing from")


def render(paint: Callable[[Axes, Artifact], None], artifact: Artifact, format: str) -> bytes:
    with _ONE_AT_A_TIME, matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(7.2, 5.2), dpi=150, layout="constrained")
        try:
            paint(figure.subplots(), artifact)
            figure.savefig(file := io.BytesIO(), format=format, metadata={"Date": None})
        except (ValueError, OverflowError, LookupError, TypeError) as error:
            # Extreme numbers, or the reports of a bundle that someone has edited.
            message = f"This model's values cannot be drawn: {str(error)[:100]}"
            raise InvalidError(message, code="cannot_plot") from error
    return file.getvalue()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(value: Any) -> str:
    """A user's text, cut short and without the control characters that SVG cannot hold."""
    text = "".join(char if char.isprintable() else " " for char in str(value))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def caption(axes: Axes, title: str, subtitle: str) -> None:
    axes.set_title(title, loc="left", fontweight="bold", fontsize=12, pad=24)
    axes.annotate(
        subtitle, (0, 1), (0, 8), "axes fraction", "offset points", color=MUTED, fontsize=9
    )


def legend(axes: Axes, entries: list[tuple[Any, str]]) -> None:
    """Below the plot, where it hides nothing."""
    handles, labels = zip(*entries, strict=True)
    n_columns = max(1, min(5, 80 // (8 + max(map(len, labels)))))
    axes.figure.legend(handles, labels, loc="outside lower center", ncols=n_columns, fontsize=9)
