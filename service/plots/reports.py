"""Plots of what training recorded: the confusion matrix, the search, and convergence."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import NullFormatter

from service.models.artifact import Artifact
from service.models.metadata import decision_functions
from service.plots.canvas import INK, MUTED, caption, colour, label, legend
from svm_engine.arrays import FloatArray

_MOST_TICKS, _MOST_WRITTEN_SIDE = 30, 14
_ERRORS = ("rmse", "mae", "log_loss")


def draw_confusion(axes: Axes, artifact: Artifact) -> None:
    metrics, names = artifact.notes.metrics or {}, list(map(label, artifact.classes or []))
    counts = np.array(metrics["confusion_matrix"], np.float64).reshape(len(names), len(names))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    _heat_map(axes, shares, counts, "{:,.0f}", names, names, vmin=0, vmax=1)
    axes.set(xlabel="predicted", ylabel="true class")
    note = f"{counts.sum():,.0f} held-out rows, shaded by their share of each true class"
    caption(axes, "Confusion matrix", note)


def draw_precision_recall(axes: Axes, artifact: Artifact) -> None:
    metrics: dict[str, Any] = artifact.notes.metrics or {}
    curve, positive = metrics["precision_recall"], artifact.notes.positive
    recall, precision = (np.array(curve[name], np.float64) for name in ("recall", "precision"))
    (line,) = axes.plot(recall, precision, color=colour(0))
    entries: list[tuple[Any, str]] = [(line, "any threshold")]
    own = metrics if positive is None else metrics["per_class"][positive]
    if own["recall"]:
        (dot,) = axes.plot(
            float(own["recall"]), float(own["precision"]), "o", color=colour(1), clip_on=False
        )
        entries.append((dot, "as the model predicts"))
    if "baseline" in metrics:
        chance = float(metrics["baseline"]["average_precision"])
        entries.append((axes.axhline(chance, color=MUTED, linestyle="--", linewidth=1), "a guess"))
    axes.set(
        xlabel="recall: the share that is found",
        ylabel="precision: the share of finds that is right",
        xlim=(0, 1),
        ylim=(0, 1.02),
    )
    legend(axes, entries)
    note = f"Held-out rows; the average precision is {float(metrics['average_precision']):.3f}"
    sought = f"the class {label(metrics['positive'])}" if "positive" in metrics else "novel rows"
    caption(axes, f"Finding {sought}", note)


def draw_tuning(axes: Axes, artifact: Artifact) -> None:
    """Where a third setting was searched, each cell has its best score over that."""
    tuning = artifact.notes.tuning
    assert tuning is not None
    table: list[Any] = [point for point in tuning.table if point["score"] is not None]
    best: Any = tuning.best
    searched = [name for name in ("C", "gamma", "nu", "epsilon") if name in best]
    up, across = (*searched, "", "")[:2]
    rows = sorted({_setting(point, up) for point in table}, reverse=True)
    columns = sorted({_setting(point, across) for point in table})

    def cell(point: dict[str, float]) -> tuple[int, int]:
        return rows.index(_setting(point, up)), columns.index(_setting(point, across))

    is_error, scores = tuning.metric in _ERRORS, np.full((len(rows), len(columns)), np.nan)
    for point in sorted(table, key=lambda point: point["score"], reverse=is_error):
        scores[cell(point)] = point["score"]
    row_names, column_names = ([f"{value:.3g}" for value in values] for values in (rows, columns))
    # The few bad corners of a grid would otherwise take up all the shades.
    merits = -scores if is_error else scores
    shades = {"vmin": np.nanquantile(merits, 0.15), "vmax": np.nanmax(merits)}
    _heat_map(axes, merits, scores, "{:.3g}", row_names, column_names if across else [""], **shades)
    axes.set_facecolor("#eceef1")  # since the worst cells are white
    row, column = cell(best)
    axes.add_patch(
        Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color=colour(1), lw=3, clip_on=False)
    )
    axes.set(xlabel=across, ylabel=up)
    caption(
        axes,
        f"Cross-validated {label(tuning.metric)}",
        "The chosen settings are framed; grey cells were not tried",
    )


def _setting(point: dict[str, float], name: str) -> float:
    """Rounded, since a search by factors may reach one value by two paths."""
    return float(f"{point.get(name, 0):.10g}")


def _heat_map(
    axes: Axes,
    shades: FloatArray,
    figures: FloatArray,
    form: str,
    rows: list[str],
    columns: list[str],
    **range_of_shades: Any,
) -> None:
    image = axes.imshow(shades, "Blues", aspect="auto", interpolation="none", **range_of_shades)
    is_crowded = len(columns) * max(map(len, columns)) > 60
    tilt: dict[str, Any] = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    )
    for axis, names, style in ((axes.xaxis, columns, tilt), (axes.yaxis, rows, {})):
        step = -(-len(names) // _MOST_TICKS)
        axis.set_ticks(range(0, len(names), step), names[::step], fontsize=9, **style)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if max(shades.shape) <= _MOST_WRITTEN_SIDE:
        for row, column in np.argwhere(~np.isnan(figures)).tolist():
            ink = "white" if np.asarray(image.norm(shades[row, column])) > 0.55 else INK
            text = form.format(figures[row, column])
            axes.text(column, row, text, color=ink, ha="center", va="center", fontsize=9)


def draw_convergence(axes: Axes, artifact: Artifact) -> None:
    functions, tol = decision_functions(artifact), float(artifact.model.tol)
    entries: list[tuple[Any, str]] = []
    for function, curve in zip(functions, artifact.notes.convergence or [], strict=False):
        gaps = np.maximum(curve.gaps, tol / 100)  # a gap of 0 has no place on this scale
        (line,) = axes.plot(curve.steps, gaps, ".-", color=colour(curve.function))
        other = "the rest" if function.negative is None else label(function.negative)
        entries.append(
            (line, f"{label(function.positive)} / {other}" if len(functions) > 1 else "gap")
        )
    entries.append((axes.axhline(tol, color=MUTED, linestyle="--", linewidth=1), "tol"))
    axes.set(xlabel="SMO steps", ylabel="KKT gap", yscale="log", xlim=(0, None))
    axes.yaxis.set_major_formatter("{x:g}")  # the default is written as a formula
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", color="#e6e9ee")
    legend(axes, entries)
    n_drawn = len(entries) - 1
    part = f", for {n_drawn} of {len(functions):,} functions" if n_drawn < len(functions) else ""
    caption(axes, "Convergence", f"The largest violation of optimality{part}")
