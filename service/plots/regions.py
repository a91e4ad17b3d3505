"""A classifier's or novelty detector's decision regions, margins and support vectors."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from service.models.artifact import Artifact
from service.plots.canvas import (
    FAINT,
    INK,
    MOST_COLOURS,
    Entries,
    caption,
    colour,
    legend,
    letters_across,
    marker,
)
from service.plots.labels import distinct_labels
from service.plots.sample import Sample
from service.plots.scales import Scale, padded_range, set_scales, target_name
from service.plots.spaces import Space, in_own_units, principal_plane
from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.model import Model

_FINEST_GRID, _COARSEST_GRID = 260, 40
_GRID_NANOSECONDS, _GRID_CELLS = 4e8, 1e7
_MOST_FUNCTIONS_WITH_LINES = 10

_Style = dict[str, Any]
_SOLID: _Style = {"linestyle": "-", "linewidth": 1.3}
_DASHED: _Style = {"linestyle": "--", "linewidth": 0.7}


@dataclass(frozen=True)
class _Grid:
    across: FloatArray  # (side, side)
    up: FloatArray
    scores: FloatArray  # (side * side, functions)
    winners: IndexArray  # (side, side)


def draw_regions(axes: Axes, artifact: Artifact) -> None:
    sample, model = Sample.of(artifact), artifact.model
    own = in_own_units(artifact, sample)
    plane = _spread_out(own) if own else principal_plane(artifact, sample)
    groups = sample.y if artifact.classes else _novel(model.scores(sample.scaled))
    names = artifact.classes or ["usual", "novel"]
    shown = np.sort(np.argsort(-np.bincount(groups, minlength=len(names)))[:MOST_COLOURS])

    grid = _score_grid(artifact, plane)
    lines = _shade(axes, artifact, grid, shown) if grid else []
    dots = _draw_rows(axes, sample, plane, groups, names, shown)
    is_plain = len(model.intercepts) <= _MOST_FUNCTIONS_WITH_LINES
    rings = [sample.ring_support_vectors(axes, *plane.points.T)] if is_plain else []
    set_scales(axes, *plane.scales)
    if plane is not own and own:
        axes.set_yticks([])
    legend(axes, [*dots, *rings, *lines])

    notes = [sample.describe(artifact)]
    if not own:
        notes.append(f"Their {model.n_features:,} features are projected onto a plane.")
    if not grid:
        notes.append("The model is too large to shade its regions.")
    elif not own:
        notes.append("The shading holds only for rows that lie in it.")
    subject = target_name(artifact, "class") if artifact.classes else "novelty"
    caption(axes, f"Decision regions, by {subject}", " ".join(notes))


def _novel(scores: FloatArray) -> IndexArray:
    return (scores[:, 0] < 0).astype(np.int64)


def _spread_out(space: Space) -> Space:
    """Rows on a line would hide one another."""
    if len(space.scales) == 2:
        return space
    heights = np.random.default_rng(0).random(len(space.points))
    return replace(
        space,
        points=np.column_stack([space.points, heights]),
        scales=[*space.scales, Scale("spread out at random")],
        lift=lambda places: space.lift(places[:, :1].copy()),
    )


def _draw_rows(
    axes: Axes,
    sample: Sample,
    plane: Space,
    groups: IndexArray,
    names: list[Any],
    shown: IndexArray,
) -> Entries:
    """The classes in `shown` each get a colour, and any others share a grey."""
    labels = distinct_labels([names[at] for at in shown], min(48, letters_across(axes) - 8))
    series = [
        (groups == group, colour(at), marker(at), labels[at]) for at, group in enumerate(shown)
    ]
    if n_others := len(names) - len(shown):
        series.append((~np.isin(groups, shown), FAINT, "o", f"{n_others:,} others"))
    # The commonest go underneath, or they would hide a rare class.
    for rows, shade, shape, _ in sorted(series, key=lambda one: -one[0].sum()):
        x, y = plane.points[rows].T
        axes.scatter(x, y, sample.dot_size(axes), shade, marker=shape, linewidths=0)
    return [
        (Line2D([], [], color=shade, marker=shape, linestyle=""), name)
        for _, shade, shape, name in series
    ]


def _score_grid(artifact: Artifact, plane: Space) -> _Grid | None:
    """None if even a coarse one would take too long."""
    model = artifact.model
    numbers_each = max(plane.numbers_per_row, len(model.intercepts))
    n_places = min(_GRID_NANOSECONDS / model.nanoseconds_per_row, _GRID_CELLS / numbers_each)
    if (side := min(int(math.sqrt(n_places)), _FINEST_GRID)) < _COARSEST_GRID:
        return None
    across, up = np.meshgrid(*(padded_range(values, side) for values in plane.points.T))
    scores = model.scores(plane.lift(np.column_stack([across.ravel(), up.ravel()])))
    winners = model.classes_of(scores) if artifact.classes else _novel(scores)
    return _Grid(across, up, scores, winners.reshape(side, side))


def _shade(axes: Axes, artifact: Artifact, grid: _Grid, shown: IndexArray) -> Entries:
    """Returns the legend's entries for the lines that were drawn."""
    model = artifact.model
    for at, winner in enumerate(shown):
        if (region := grid.winners == winner).any():
            axes.contourf(grid.across, grid.up, region, [0.5, 1.5], colors=[colour(at)], alpha=0.14)
    if len(model.intercepts) > _MOST_FUNCTIONS_WITH_LINES:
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
