"""A classifier's or novelty detector's decision regions, margins and support vectors."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn.utils.extmath import randomized_svd

from service.models.artifact import Artifact
from service.plots.canvas import COLOURS, INK, caption, colour, label, legend
from service.plots.sample import Sample, feature_name, padded_range
from svm_engine.arrays import FloatArray, IndexArray, Matrix, stored_values, to_dense
from svm_engine.model import Model

_FINEST_GRID, _COARSEST_GRID = 260, 40
_GRID_NANOSECONDS, _GRID_CELLS = 4e8, 1e7
_MOST_FUNCTIONS_WITH_MARGINS = 10

_Entries = list[tuple[Any, str]]
_Style = dict[str, Any]
_SOLID: _Style = {"linestyle": "-", "linewidth": 1.3}
_DASHED: _Style = {"linestyle": "--", "linewidth": 0.7}


@dataclass(frozen=True)
class _Plane:
    points: FloatArray  # the sample's place in it
    lift: Callable[[FloatArray], Matrix]  # from places in it to scaled rows
    names: tuple[str, str]
    note: str


@dataclass(frozen=True)
class _Grid:
    across: FloatArray  # (side, side)
    up: FloatArray
    scores: FloatArray  # (side * side, functions)
    winners: IndexArray  # (side, side)


def draw_regions(axes: Axes, artifact: Artifact) -> None:
    sample, model = Sample.of(artifact), artifact.model
    plane = _choose_plane(artifact, sample)
    x, y = plane.points.T
    numbers_each = max(model.n_features, len(model.intercepts))
    side = math.sqrt(min(_GRID_NANOSECONDS / model.nanoseconds_per_row, _GRID_CELLS / numbers_each))
    note, lines = plane.note, []
    if side >= _COARSEST_GRID:
        lines = _shade(axes, artifact, plane, min(int(side), _FINEST_GRID))
    else:
        note = note.partition(";")[0] + "; the model is too large to shade its regions"

    if artifact.classes:
        groups, names = sample.y, list(map(label, artifact.classes))
    else:
        groups, names = (model.scores(sample.scaled)[:, 0] < 0).astype(int), ["usual", "novel"]
    axes.scatter(x, y, sample.dot_size, [colour(group) for group in groups], linewidths=0)
    entries: _Entries = [
        (Line2D([], [], marker="o", linestyle="", color=colour(index)), name)
        for index, name in enumerate(names if len(names) <= len(COLOURS) else [])
    ]
    legend(axes, [*entries, sample.ring_support_vectors(axes, x, y), *lines])
    axes.set(xlabel=plane.names[0], ylabel=plane.names[1])
    if model.n_features == 1:
        axes.set_yticks([])
    is_projection = model.n_features > 2
    caption(
        axes, "Decision regions, in a projection" if is_projection else "Decision regions", note
    )


def _choose_plane(artifact: Artifact, sample: Sample) -> _Plane:
    width, scaling = artifact.model.n_features, artifact.scaling
    if width > 2:
        return _principal_plane(sample.scaled)
    X, n_rows = to_dense(sample.X), artifact.notes.n_rows or 0
    note = f"{len(X):,} of {n_rows:,} training rows" if len(X) < n_rows else "Every training row"
    if width == 2:
        return _Plane(
            X, scaling.apply, (feature_name(artifact, 0), feature_name(artifact, 1)), note
        )
    spread = np.column_stack([X, np.random.default_rng(0).random(len(X))])
    names = feature_name(artifact, 0), "spread out at random"
    return _Plane(spread, lambda at: scaling.apply(at[:, :1].copy()), names, note)


def _principal_plane(X: Matrix) -> _Plane:
    mean = np.asarray(X.mean(axis=0)).ravel()
    # Centring would fill in sparse rows. Their first direction is near the mean's, and goes below.
    is_dense = isinstance(X, np.ndarray)
    *_, basis = randomized_svd(X - mean if is_dense else X, min(3, *X.shape), random_state=0)
    reduced = X @ basis.T - mean @ basis.T
    directions = np.zeros((2, len(mean)))
    directions[: len(basis)] = (np.linalg.svd(reduced, full_matrices=False)[2] @ basis)[:2]
    points = X @ directions.T - mean @ directions.T
    variance = np.square(stored_values(X)).sum() / X.shape[0] - mean @ mean
    first, second = points.var(axis=0) / (variance if variance > 0 else 1)
    names = (
        f"first principal component ({first:.0%} of the variance)",
        f"second component ({second:.0%})",
    )
    note = f"{X.shape[1]:,} features on a plane; shading is for rows that lie in that plane"
    return _Plane(points, lambda at: mean + at @ directions, names, note)


def _shade(axes: Axes, artifact: Artifact, plane: _Plane, side: int) -> _Entries:
    """Returns the legend's entries for the lines that were drawn."""
    model = artifact.model
    across, up = np.meshgrid(*(padded_range(values, side) for values in plane.points.T))
    scores = model.scores(plane.lift(np.column_stack([across.ravel(), up.ravel()])))
    winners = model.classes_of(scores) if artifact.classes else (scores[:, 0] < 0).astype(int)
    grid = _Grid(across, up, scores, winners.reshape(side, side))
    for winner in np.unique(winners).tolist():
        region = (grid.winners == winner).astype(float)
        axes.contourf(across, up, region, [0.5, 1.5], colors=[colour(winner)], alpha=0.14)
    if len(model.intercepts) > _MOST_FUNCTIONS_WITH_MARGINS:
        return []
    # Probabilities and thresholds move the boundary away from a score of 0.
    if model.sigmoids is None:
        _draw_levels(axes, model, grid, [0], _SOLID)
    else:
        _draw_boundaries(axes, model, grid)
    lines = [("score 0" if model.sigmoids is None else "boundary", _SOLID)]
    if artifact.classes and artifact.notes.algorithm == "svm":
        _draw_levels(axes, model, grid, [-1, 1], _DASHED)
        lines.append(("margin", _DASHED))
    return [(Line2D([], [], color=INK, **style), name) for name, style in lines]


def _draw_boundaries(axes: Axes, model: Model, grid: _Grid) -> None:
    """Where a class draws level with the best of the others."""
    preferences = 1.0 if model.preferences is None else model.preferences
    merits = model.probabilities_of(grid.scores) * preferences
    for winner in np.unique(grid.winners)[1:].tolist():  # the others' outlines include the first's
        lead = merits[:, winner] - np.delete(merits, winner, axis=1).max(axis=1)
        _contour(axes, grid, np.ma.masked_array(lead.reshape(grid.winners.shape)), [0], _SOLID)


def _draw_levels(axes: Axes, model: Model, grid: _Grid, levels: list[int], style: _Style) -> None:
    for function, values in enumerate(grid.scores.T):
        # A pair's lines mean something only where one of its classes wins.
        pair = None if model.pairs is None else model.pairs[function]
        hidden = pair is not None and pair[1] >= 0 and ~np.isin(grid.winners, pair)
        field = np.ma.masked_array(values.reshape(grid.winners.shape), hidden)
        _contour(axes, grid, field, levels, style)


def _contour(axes: Axes, grid: _Grid, field: Any, levels: list[int], style: _Style) -> None:
    if crossed := [at for at in levels if field.count() and field.min() < at < field.max()]:
        plural = {f"{name}s": value for name, value in style.items()}
        axes.contour(grid.across, grid.up, field, crossed, colors=INK, **plural)
