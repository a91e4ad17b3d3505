"""Kernel matrices whose values come from the caller: as a matrix, or from a function."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.errors import FitError
from svm_engine.jit import compiled
from svm_engine.kernels.gram import Gram, pieces, product_rounding
from svm_engine.threads import Team

KernelFunction = Callable[[Any, Any], Any]


class _SuppliedGram(Gram):
    """Takes the values as exact, so only their sums round."""

    def __init__(self, n_rows: int, largest: float = 0.0) -> None:
        self._largest, self._shares = largest, np.ones(n_rows)

    @property
    def rounding_shares(self) -> FloatArray:
        return self._shares

    def rounding(self, queries: IndexArray, sources: IndexArray, weights: FloatArray) -> FloatArray:
        return np.full(len(queries), product_rounding(self.dtype, weights) * self._largest)

    @property
    def worst_rounding(self) -> float:
        return product_rounding(self.dtype, np.ones(1)) * self._largest


class PrecomputedGram(_SuppliedGram):
    nanoseconds = costs.PRECOMPUTED_VALUE
    is_worth_caching = False

    def __init__(self, matrix: FloatArray) -> None:
        if matrix.shape[0] != matrix.shape[1]:
            raise FitError(
                "A precomputed kernel must be a square matrix, with a row and a column for "
                f"each training row; this one is {matrix.shape[0]} x {matrix.shape[1]}."
            )
        self._matrix, self._flat = matrix, matrix.reshape(-1)
        super().__init__(len(matrix), max(float(matrix.max()), -float(matrix.min())))
        some = slice(None, None, -(-len(matrix) // 256))
        if np.abs(matrix[some, some] - matrix[some, some].T).max() > 1e-4 * self._largest:
            raise FitError("A precomputed kernel must be symmetric, and this matrix is not.")

    def fill(
        self,
        sources: IndexArray,
        queries: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        gather_rows(self._flat, sources * len(self._matrix), queries, out, offsets)

    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        starts, sums = sources * len(self._matrix), np.zeros(len(queries))

        def add_part(start: int, stop: int) -> None:
            _add_gathered(self._flat, starts, queries[start:stop], weights, sums[start:stop])

        team.split(add_part, len(queries), len(queries) * len(sources) * self.nanoseconds)
        return sums

    def _values(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        return self._matrix[np.ix_(rows, columns)]

    def typical_value(self) -> float:
        return float(np.abs(self._matrix.diagonal()).mean()) or 1.0


class CallableGram(_SuppliedGram):
    """Asks `function(A, B)` for pieces of the matrix. X need only be a sequence."""

    nanoseconds = costs.CALLABLE_VALUE

    def __init__(self, X: Any, function: KernelFunction) -> None:
        super().__init__(count_rows(X))
        self._X, self._function = X, function

    def _values(self, rows: IndexArray, columns: IndexArray) -> FloatArray:
        values = call_kernel(self._function, take(self._X, rows), take(self._X, columns))
        self._largest = max(self._largest, float(np.abs(values).max()))
        return values

    def fill(
        self,
        sources: IndexArray,
        queries: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        for piece in pieces(len(sources), len(queries), team):
            values = self._values(sources[piece], queries)
            for offset, row in zip(offsets[piece], values, strict=True):
                out[offset : offset + len(queries)] = row

    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        sums = np.zeros(len(queries))
        for piece in pieces(len(sources), len(queries), team):
            sums += weights[piece] @ self._values(sources[piece], queries)
        return sums

    def typical_value(self) -> float:
        first = np.arange(1)
        return abs(float(self._values(first, first)[0, 0])) or 1.0


def take(X: Any, rows: IndexArray) -> Any:
    """These rows of an array, sparse matrix, DataFrame or list."""
    if hasattr(X, "iloc"):
        return X.iloc[rows]
    return X[rows] if hasattr(X, "shape") else [X[row] for row in rows]


def count_rows(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def call_kernel(function: KernelFunction, A: Any, B: Any) -> FloatArray:
    values = function(A, B)
    values = np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)
    if values.shape != (expected := (count_rows(A), count_rows(B))):
        raise FitError(f"The kernel function must return shape {expected}, not {values.shape}.")
    if not np.isfinite(values).all():
        raise FitError("The kernel function returned NaN or infinity.")
    return np.asarray(values)


@compiled
def gather_rows(
    values: RealArray, starts: IndexArray, columns: IndexArray, out: RealArray, offsets: IndexArray
) -> None:
    """Set out[offsets[s] + t] = values[starts[s] + columns[t]]."""
    # Reading four rows at a time keeps more requests to memory under way. The last may repeat.
    last = len(starts) - 1
    for a in range(0, len(starts), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        row_a, out_a = values[starts[a] :], out[offsets[a] :]
        row_b, out_b = values[starts[b] :], out[offsets[b] :]
        row_c, out_c = values[starts[c] :], out[offsets[c] :]
        row_d, out_d = values[starts[d] :], out[offsets[d] :]
        for t in range(len(columns)):
            column = np.uint64(columns[t])
            out_a[t], out_b[t] = row_a[column], row_b[column]
            out_c[t], out_d[t] = row_c[column], row_d[column]


@compiled
def _add_gathered(
    values: FloatArray,
    starts: IndexArray,
    columns: IndexArray,
    weights: FloatArray,
    sums: FloatArray,
) -> None:
    for s in range(len(starts)):
        row = values[starts[s] :]
        for t in range(len(columns)):
            sums[t] += weights[s] * row[np.uint64(columns[t])]
