"""The names that routes.py imports, until it calls `drawing.draw`."""

from service.plots.curves import draw_convergence, draw_precision_recall
from service.plots.grids import draw_confusion, draw_tuning

__all__ = ["draw_confusion", "draw_convergence", "draw_precision_recall", "draw_tuning"]
