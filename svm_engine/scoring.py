"""Evaluating decision functions on new rows."""

from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, Matrix, take_columns, to_dense
from svm_engine.jit import brief
from svm_engine.kernels import panels, tiles
from svm_engine.kernels.computed import ComputedGram
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.precomputed import KernelFunction, call_kernel, count_rows
from svm_engine.kernels.transposed import Transposed
from svm_engine.simd import MAX_LANES

# Up to this many rows are scored against transposed support vectors, if those fit in the cells.
_FEW_ROWS, _MOST_TRANSPOSED_CELLS = 6, 2**24
# Float64 sums in different orders agree to far better than this share of their terms' size.
_ORDER_SHARE = 1e-10
_FEWEST_TERMS_TO_ESTIMATE = 500
# With more columns than these for each stored weight, the unused ones are left out.
_WIDE = 100


class Scorer(Protocol):
    # Roughly what one row costs.
    nanoseconds: float

    def scores(self, X: Any, tolerance: float, batch_rows: int) -> FloatArray:
        """(rows, functions). Each is within `tolerance` of the float64 value, and has its sign.

        X is a thread's part of a batch. The batch's size chooses the method, so that threads don't.
        """


class LinearScorer:
    """X @ weights.T + intercepts. With a precomputed kernel the weights are dual coefficients."""

    def __init__(self, weights: Matrix, intercepts: FloatArray) -> None:
        self._columns: IndexArray | None = None
        if not isinstance(weights, np.ndarray) and weights.shape[1] > _WIDE * (1 + weights.nnz):
            self._columns = np.unique(weights.indices)
            weights = take_columns(weights, self._columns)
        self._weights, self._intercepts = weights.T, intercepts
        if sparse.issparse(weights):
            self._weights = sparse.csr_array(weights.T)
        self.nanoseconds = costs.LINEAR_WEIGHT * weights.size
        # For a row on the boundary, the terms add up to minus the intercept or cancel each other.
        self._near_zero = _ORDER_SHARE * (1 + np.abs(intercepts))

    def scores(self, X: Matrix, tolerance: float, batch_rows: int) -> FloatArray:
        if self._columns is not None:
            X = take_columns(X, self._columns)
        scores = np.ascontiguousarray(to_dense(X @ self._weights))
        scores += self._intercepts
        if _count_near_zero(scores, self._near_zero):
            # BLAS adds in an order that depends on the batch, and a sparse product does not.
            rows = np.flatnonzero((np.abs(scores) < self._near_zero).any(axis=1))
            scores[rows] = to_dense(sparse.csr_array(X[rows]) @ self._weights) + self._intercepts
        return scores


class CallableScorer:
    def __init__(
        self,
        function: KernelFunction,
        vectors: Any,
        coefficients: sparse.csr_array,
        intercepts: FloatArray,
    ) -> None:
        self._function, self._vectors = function, vectors
        self._linear = LinearScorer(coefficients, intercepts)
        self.nanoseconds = costs.CALLABLE_VALUE_TO_SCORE * count_rows(vectors)

    def scores(self, X: Any, tolerance: float, batch_rows: int) -> FloatArray:
        values = call_kernel(self._function, X, self._vectors)
        return self._linear.scores(values, tolerance, batch_rows)


class TileScorer:
    """Scores in float32 where its rounding is harmless, and in float64 elsewhere."""

    def __init__(
        self,
        kernel: Kernel,
        vectors: Matrix,
        coefficients: sparse.csr_array,
        intercepts: FloatArray,
    ) -> None:
        self._exact, self._intercepts = ComputedGram(vectors, kernel), np.array(intercepts)
        self._weights = panels.Weights(
            np.array(coefficients.data),
            coefficients.indices.astype(np.int64),
            coefficients.indptr.astype(np.int64),
        )
        self._sources = np.arange(vectors.shape[0])
        self._can_transpose = vectors.shape[0] * vectors.shape[1] <= _MOST_TRANSPOSED_CELLS
        reduction = costs.COEFFICIENT * coefficients.nnz + costs.SCORE * len(intercepts)
        self.nanoseconds = len(self._sources) * self._exact.layout.nanoseconds + reduction

    def scores(self, X: Matrix, tolerance: float, batch_rows: int) -> FloatArray:
        if batch_rows <= _FEW_ROWS and self._can_transpose:
            scores = self._transposed.scores(to_dense(X))
            # It adds in another order than a batch does, which must not decide a sign.
            if not _count_near_zero(scores, self._near_zero):
                return scores
        is_one_panel = batch_rows <= MAX_LANES // 2  # in float64 too
        if is_one_panel or batch_rows * self.nanoseconds < costs.SCORING_WORTH_FLOAT32:
            return self._exact_scores(X)
        float32 = self._exact.in_float32() if tolerance else self._exact
        if float32 is self._exact or self._typical_error > min(tolerance, 0.1):
            return self._exact_scores(X)
        rows = float32.layout.arrange(X, float32.dtype)
        scores, errors = self._multiply(float32, rows), float32.sensitivities(rows.norms)[:, None]
        with np.errstate(invalid="ignore", over="ignore"):
            # Written so that a NaN from overflow counts as unsafe.
            is_safe = (np.abs(scores) > errors * self._roundings).all(axis=1)
            is_safe &= errors[:, 0] * self._roundings.max() <= tolerance
        if len(unsafe := np.flatnonzero(~is_safe)):
            scores[unsafe] = self._exact_scores(X[unsafe])
        return scores

    def _exact_scores(self, X: Matrix) -> FloatArray:
        return self._multiply(self._exact, self._exact.layout.arrange(X, np.float64))

    def _multiply(self, gram: ComputedGram, rows: tiles.Rows) -> FloatArray:
        queries = np.arange(len(rows.norms))
        out = np.empty((len(queries), len(self._intercepts)))
        panels.multiply(gram.formula, gram.rows, self._sources, self._weights, rows, queries, out)
        out += self._intercepts
        return out

    @cached_property
    def _transposed(self) -> Transposed:
        exact = self._exact
        return Transposed(exact.formula, exact.rows, exact.layout, self._weights, self._intercepts)

    @cached_property
    def _near_zero(self) -> FloatArray:
        exact, weights = self._exact, self._weights
        largest_value = exact.row_magnitudes.max() ** 2
        return np.asarray(_ORDER_SHARE * largest_value * weights.totals(np.abs(weights.values)))

    @cached_property
    def _roundings(self) -> FloatArray:
        """Each function's float32 error, for a row of sensitivity 1."""
        float32, weights = self._exact.in_float32(), self._weights
        # With few terms the worst case is not far off, and far quicker to know.
        roundings = float32.worst_unit_roundings(weights)
        for function in np.flatnonzero(np.diff(weights.starts) >= _FEWEST_TERMS_TO_ESTIMATE):
            part = slice(*weights.starts[function : function + 2])
            roundings[function] = float32.unit_rounding(
                weights.positions[part], weights.values[part]
            )
        return roundings

    @cached_property
    def _typical_error(self) -> float:
        float32 = self._exact.in_float32()
        return float(np.median(float32.row_sensitivities) * self._roundings.max())


@brief
def _count_near_zero(scores: FloatArray, limits: FloatArray) -> int:
    count = 0
    for row in range(len(scores)):
        for function in range(len(limits)):
            count += abs(scores[row, function]) < limits[function]
    return count
