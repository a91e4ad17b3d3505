"""Scoring too few rows to fill a vector: the support vectors take the lanes instead."""

from typing import Any

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled
from svm_engine.kernels.layout import Layout, arrange_dense
from svm_engine.kernels.panels import Weights
from svm_engine.kernels.tiles import Formula, Panel, Rows, fill_tile
from svm_engine.simd import lanes, load, store


class Transposed:
    """Float64 rows, all in panels of full width."""

    def __init__(
        self, formula: Formula, rows: Rows, layout: Layout, weights: Weights, intercepts: FloatArray
    ) -> None:
        arrangement = layout.origin, layout.is_sparse, layout.l1_norms
        # Plain tuples, which Numba's dispatcher recognises several times faster than named ones.
        self._arguments: tuple[Any, ...] = (
            *_transpose(formula, rows),
            tuple(formula),
            *weights,
            intercepts,
            *arrangement,
        )

    def scores(self, X: FloatArray) -> FloatArray:
        """K(X, rows) @ weights.T + intercepts."""
        return _scores(X, *self._arguments)


@compiled
def _transpose(formula: Formula, rows: Rows) -> tuple[FloatArray, FloatArray]:
    """The panels, and their shifts."""
    count = lanes(rows.values)
    n_panels = -(-len(rows.norms) // count)
    panels, shifts = np.zeros((n_panels, rows.width * count)), np.zeros((n_panels, count))
    for row in range(len(rows.norms)):
        panel, lane = divmod(row, count)
        shifts[panel, lane] = formula.shift + formula.query_norm_weight * rows.norms[row]
        if len(rows.starts):
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                panels[panel, rows.columns[entry] * count + lane] = rows.values[entry]
        else:
            for column in range(rows.width):
                panels[panel, column * count + lane] = rows.values[row * rows.width + column]
    return panels, shifts


@compiled
def _scores(
    X: FloatArray,
    panels: FloatArray,
    shifts: FloatArray,
    formula: tuple[int, int, int, float, float, float, float],
    weights: FloatArray,
    positions: IndexArray,
    starts: IndexArray,
    intercepts: FloatArray,
    origin: FloatArray,
    is_sparse: bool,
    l1_norms: bool,
) -> FloatArray:
    count, sources = lanes(panels), np.arange(len(X))
    queries = arrange_dense(X, origin, is_sparse, l1_norms, intercepts)
    slots = np.empty(len(origin) * is_sparse, np.uint32)
    for column in range(len(slots)):
        slots[column] = column
    tile, values = np.empty((len(X) + 1) * count), np.empty((len(X), len(panels) * count))
    for p in range(len(panels)):
        fill_tile(Formula(*formula), queries, sources, Panel(panels[p], slots, shifts[p]), tile)
        for s in sources:
            store(values, (s * len(panels) + p) * count, load(tile, s * count))
    out = np.empty((len(X), len(intercepts)))
    for s in sources:
        for output in range(len(intercepts)):
            total = 0.0
            for entry in range(np.uint64(starts[output]), np.uint64(starts[output + 1])):
                total += weights[entry] * values[s, np.uint64(positions[entry])]
            out[s, output] = total + intercepts[output]
    return out
