"""Shaded grids of what training recorded: the confusion matrix, and the search."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from service.models.artifact import Artifact
from service.models.scores import LOWER_IS_BETTER
from service.plots.canvas import INK, LETTER_INCHES, add_height, caption, colour, letters_across
from service.plots.labels import distinct_labels, label, text_width, wrapped
from service.plots.scales import in_digits, target_name
from svm_engine.arrays import FloatArray, IndexArray

_MOST_CLASSES = 40
# Figures shrink to fit their cells, down to this share of the usual size.
_SMALLEST_FIGURES = 0.7
_FONT_SIZE, _LETTERS_FOR_AXIS = 9, 6


def draw_confusion(axes: Axes, artifact: Artifact) -> None:
    classes, room = artifact.classes or [], letters_across(axes)
    matrix: Any = (artifact.notes.metrics or {})["confusion_matrix"]
    counts = np.array(matrix, np.int64).reshape(len(classes), len(classes))
    side = max(14, room // 5)
    has_tall_cells = len(classes) <= room // 14
    names = distinct_labels(classes, 3 * side if has_tall_cells else side)
    names = [wrapped(name, side) for name in names]
    cell = _SMALLEST_FIGURES * (len(f"{counts.max():,}") + 1.5)
    shown = _most_confused(counts, min(_MOST_CLASSES, int(_letters_for_cells(axes, names) / cell)))

    part, names = counts[np.ix_(shown, shown)], [names[at] for at in shown]
    shares = part / np.maximum(counts[shown].sum(axis=1, keepdims=True), 1)
    # Among many cells, the zeros would drown the mistakes.
    texts = [[f"{n:,}" if n or len(shown) <= 5 else "" for n in row] for row in part.tolist()]
    _heat_map(axes, shares, texts, names, names, vmin=0, vmax=1)
    target = target_name(artifact, "class")
    axes.set(xlabel=f"predicted {target}", ylabel=f"true {target}")
    note = f"{counts.sum():,} held-out rows, shaded by their share of each true class."
    if len(shown) < len(classes):
        note += f" These are the {len(shown)} of {len(classes):,} classes that are confused most."
    caption(axes, "Confusion matrix", note)


def _most_confused(counts: IndexArray, how_many: int) -> IndexArray:
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    return np.sort(np.argsort(-mistakes, kind="stable")[: max(2, how_many)])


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

    is_error = tuning.metric in LOWER_IS_BETTER
    scores = np.full((len(rows), len(columns)), np.nan)
    for point in sorted(table, key=lambda point: point["score"], reverse=is_error):
        scores[cell(point)] = point["score"]
    row_names, column_names = (list(map(_four_digits, values)) for values in (rows, columns))
    # The few bad corners of a grid would otherwise take up all the shades.
    merits = -scores if is_error else scores
    shades = {"vmin": np.nanquantile(merits, 0.15), "vmax": np.nanmax(merits)}
    texts = [list(map(_four_digits, line)) for line in scores]
    _heat_map(axes, merits, texts, row_names, column_names if across else [""], **shades)
    axes.set_facecolor("#eceef1")  # since the worst cells are white
    row, column = cell(best)
    axes.add_patch(
        Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color=colour(1), lw=3, clip_on=False)
    )
    axes.set(xlabel=across, ylabel=up)
    caption(
        axes,
        f"Cross-validated {label(tuning.metric)}",
        "The chosen settings are framed. Grey cells were not tried.",
    )


def _setting(point: dict[str, float], name: str) -> float:
    """Rounded, since a search by factors may reach one value by two paths."""
    return float(f"{point.get(name, 0):.10g}")


def _letters_for_cells(axes: Axes, rows: list[str]) -> int:
    return letters_across(axes) - _LETTERS_FOR_AXIS - max(map(text_width, rows))


def _heat_map(
    axes: Axes,
    shades: FloatArray,
    texts: list[list[str]],
    rows: list[str],
    columns: list[str],
    **range_of_shades: Any,
) -> None:
    edges = (np.arange(len(names) + 1) - 0.5 for names in (columns, rows))
    mesh = axes.pcolormesh(*edges, shades, cmap="Blues", **range_of_shades)
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    cell, longest = _letters_for_cells(axes, rows) / len(columns), max(map(text_width, columns))
    is_upright = longest + 1 > cell
    axes.set_yticks(range(len(rows)), rows)
    axes.set_xticks(range(len(columns)), columns, rotation=90 if is_upright else 0)
    add_height(axes, LETTER_INCHES * (longest * is_upright + min(len(rows), _MOST_CLASSES) / 2))

    size = min(1.0, cell / (1 + max(len(text) for line in texts for text in line)))
    if size < _SMALLEST_FIGURES:
        return
    style: dict[str, Any] = {"ha": "center", "va": "center", "size": size * _FONT_SIZE}
    for row, column in np.argwhere(np.array(texts) != "").tolist():
        ink = "white" if np.asarray(mesh.norm(shades[row, column])) > 0.55 else INK
        axes.text(column, row, texts[row][column], color=ink, in_layout=False, **style)


def _four_digits(value: float) -> str:
    return "" if np.isnan(value) else in_digits(value, 4)
