"""Curves that training recorded: precision against recall, and convergence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter, PercentFormatter

from service.models.artifact import Artifact
from service.models.functions import decision_functions
from service.plots.canvas import MUTED, Entries, caption, colour, legend, letters_across
from service.plots.labels import distinct_labels, label
from service.plots.scales import Scale, set_scales, target_name


def draw_precision_recall(axes: Axes, artifact: Artifact) -> None:
    metrics: dict[str, Any] = artifact.notes.metrics or {}
    curve, positive = metrics["precision_recall"], artifact.notes.positive
    recall, precision = (np.array(curve[name], np.float64) for name in ("recall", "precision"))
    (line,) = axes.plot(recall, precision, color=colour(0))
    entries: Entries = [(line, "any threshold")]
    own = metrics if positive is None else metrics["per_class"][positive]
    if own["recall"]:
        (dot,) = axes.plot(
            float(own["recall"]), float(own["precision"]), "o", color=colour(1), clip_on=False
        )
        entries.append((dot, "as the model predicts"))
    if "baseline" in metrics:
        chance = float(metrics["baseline"]["average_precision"])
        entries.append((axes.axhline(chance, color=MUTED, linestyle="--", linewidth=1), "a guess"))
    set_scales(
        axes, Scale("recall: the share that is found"), Scale("precision: the share that is right")
    )
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    legend(axes, entries)
    note = f"On held-out rows. The average precision is {float(metrics['average_precision']):.3f}."
    sought = "novel rows"
    if "positive" in metrics:
        sought = f"the {target_name(artifact, 'class')} “{label(metrics['positive'])}”"
    caption(axes, f"Finding {sought}", note)


def draw_convergence(axes: Axes, artifact: Artifact) -> None:
    functions, tol = decision_functions(artifact), float(artifact.model.tol)
    classes = artifact.classes or []
    room = int(0.38 * letters_across(axes))
    names = dict(zip(classes, distinct_labels(classes, room), strict=True))
    entries: Entries = []
    for function, curve in zip(functions, artifact.notes.convergence or [], strict=False):
        gaps = np.maximum(curve.gaps, tol / 100)  # a gap of 0 has no place on this scale
        (line,) = axes.plot(curve.steps, gaps, ".-", color=colour(curve.function))
        pair = (names.get(side, "the rest") for side in (function.positive, function.negative))
        entries.append((line, " / ".join(pair) if len(functions) > 1 else "gap"))
    entries.append((axes.axhline(tol, color=MUTED, linestyle="--", linewidth=1), "tol"))
    set_scales(axes, Scale("SMO steps"), Scale("KKT gap"))
    axes.set(yscale="log", xlim=(0, None))
    axes.yaxis.set_major_formatter("{x:g}")  # the default is written as a formula
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", color="#e6e9ee")
    legend(axes, entries)
    n_drawn = len(entries) - 1
    part = f", for {n_drawn} of {len(functions):,} functions" if n_drawn < len(functions) else ""
    caption(axes, "Convergence", f"The largest violation of optimality{part}.")
