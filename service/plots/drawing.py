"""From a model to a picture file."""

import io
import threading
from collections.abc import Callable

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from service.errors import InvalidError
from service.models.artifact import Artifact
from service.models.metadata import Plot
from service.plots.canvas import MUTED, STYLE, blank_figure
from service.plots.curves import draw_convergence, draw_precision_recall
from service.plots.fonts import choose_fonts
from service.plots.grids import draw_confusion, draw_tuning
from service.plots.regions import draw_regions
from service.plots.regression import draw_fit

# Matplotlib's settings and fonts are shared, and not safe for threads.
_ONE_AT_A_TIME = threading.Lock()
_NO_FONT = "The server has no font for some names. SVG shows them."


def draw(artifact: Artifact, kind: Plot, format: str, width: int = 720) -> bytes:
    """`width` is in CSS pixels. A PNG has one and a half times as many."""
    with _ONE_AT_A_TIME, matplotlib.rc_context(STYLE):
        try:
            figure = paint(artifact, kind, width)
            if format == "png" and not choose_fonts(figure):
                figure.text(1, 1, _NO_FONT, color=MUTED, size=6, ha="right", va="top")
            figure.savefig(file := io.BytesIO(), format=format, metadata={"Date": None})
        except (ValueError, OverflowError, LookupError, TypeError) as error:
            # Extreme numbers, or the reports of a bundle that someone has edited.
            message = f"This model's values cannot be drawn: {str(error)[:100]}"
            raise InvalidError(message, code="cannot_plot") from error
    return file.getvalue()


def paint(artifact: Artifact, kind: Plot, width: int) -> Figure:
    painters: dict[Plot, Callable[[Axes, Artifact], None]] = {
        "decision": draw_fit if artifact.task == "regression" else draw_regions,
        "confusion": draw_confusion,
        "precision_recall": draw_precision_recall,
        "tuning": draw_tuning,
        "convergence": draw_convergence,
    }
    figure = blank_figure(width)
    painters[kind](figure.subplots(), artifact)
    return figure
