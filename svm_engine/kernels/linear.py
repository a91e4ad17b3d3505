"""The linear kernel, whose products go through w = X'beta and never through K."""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.kernels.computed import ComputedGram
from svm_engine.kernels.tiles import Rows
from svm_engine.simd import lanes, load, splat, sum_of
from svm_engine.threads import Team


class LinearGram(ComputedGram):
    is_worth_caching = False

    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        return project(self.rows, queries, combine(self.rows, sources, weights))

    def extended_product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> RealArray:
        return np.asarray(self.X[queries] @ (weights.astype(np.longdouble) @ self.X[sources]))

    def in_float32(self) -> LinearGram:
        return self

    def blocks_in_float32(self) -> ComputedGram:
        return super().in_float32()

    def features(self) -> Rows:
        return self.rows


@inlined
def row_dot(rows: Rows, row: int, w: FloatArray) -> float:
    total = 0.0
    if len(rows.starts):
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            total += rows.values[entry] * w[rows.columns[entry]]
    else:
        start, count = row * rows.width, lanes(w)
        whole, sums = rows.width // count * count, splat(w, 0.0)
        if whole:
            for column in range(0, whole, count):
                sums = sums + load(rows.values, start + column) * load(w, column)
            total = sum_of(sums)
        for column in range(whole, rows.width):
            total += rows.values[np.uint64(start + column)] * w[np.uint64(column)]
    return total


@inlined
def add_row(rows: Rows, row: int, weight: float, w: FloatArray) -> None:
    if len(rows.starts):
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            w[rows.columns[entry]] += weight * rows.values[entry]
    else:
        values = rows.values[row * rows.width :]
        for column in range(rows.width):
            w[column] += weight * values[column]


@compiled
def combine(rows: Rows, sources: IndexArray, weights: FloatArray) -> FloatArray:
    """X[sources]' @ weights."""
    w = np.zeros(rows.width)
    for k in range(len(sources)):
        add_row(rows, sources[k], weights[k], w)
    return w


@compiled
def project(rows: Rows, queries: IndexArray, w: FloatArray) -> FloatArray:
    """X[queries] @ w."""
    out = np.empty(len(queries))
    for k in range(len(queries)):
        out[k] = row_dot(rows, queries[k], w)
    return out


@compiled
def dense_rows(rows: Rows, chosen: IndexArray, scales: FloatArray) -> FloatArray:
    """X[chosen] as an array, each row times its scale."""
    out = np.zeros((len(chosen), rows.width))
    for k in range(len(chosen)):
        add_row(rows, chosen[k], scales[k], out[k])
    return out
