"""Arranging rows for the tiles: where the origin lies, and whether zeros are stored."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from svm_engine import costs
from svm_engine.arrays import (
    FloatArray,
    IndexArray,
    Matrix,
    RealArray,
    shift_sparse,
    stored_values,
    to_dense,
)
from svm_engine.jit import compiled
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.tiles import Rows

_SAMPLE_ROWS = 128
# A sample this small is copied sooner than SciPy picks its columns.
_CELLS_QUICKER_DENSE = 2**14
# Beyond this exponent, float64 cannot recover a distance from norms and a dot product.
_LARGEST_EXPANDED_EXPONENT = 1e9
_LARGEST_DENSIFIED_CELLS = 2**26
_SPREAD_EXPONENT = 20
# More dense cells than these come from main memory, however fast the multipliers are.
_CACHED_CELLS = 2**21


@dataclass(frozen=True)
class Layout:
    """How one set of rows, and any row compared with them, is stored.

    It follows from the values alone, whether they arrive dense or sparse.
    """

    origin: FloatArray
    is_sparse: bool
    l1_norms: bool
    is_spread: bool  # typical rows lie many kernel widths from the origin
    filled: float  # the values that a typical row stores

    @classmethod
    def choose(cls, X: Matrix, kernel: Kernel) -> Layout:
        n_rows, width = X.shape
        sample = X if n_rows <= _SAMPLE_ROWS else X[:: -(-n_rows // _SAMPLE_ROWS)]
        if sample.shape[0] * width <= _CELLS_QUICKER_DENSE:
            sample = to_dense(sample)
        origin, filled, others = np.zeros(width), 0.0, 0.0
        if not isinstance(sample, np.ndarray):
            counts = np.bincount(sample.indices, minlength=width)
            columns = np.flatnonzero(2 * counts >= sample.shape[0])
            rare = sample.data[2 * counts[sample.indices] < sample.shape[0]]
            filled = float(np.count_nonzero(rare))
            others = float(np.square(np.clip(rare, -1e100, 1e100)).sum())
            sample = sample[:, columns].toarray()
        else:
            columns = np.arange(width)
        if kernel.is_radial:
            # The median is a column's commonest value if it has one, so sparse rows stay sparse.
            origin[columns] = np.sort(sample, axis=0)[len(sample) // 2]
        shifted = sample - origin[columns]
        filled = (filled + np.count_nonzero(shifted != 0)) / len(sample)
        spread = np.square(np.minimum(np.abs(shifted), 1e100)).sum() + others
        is_spread = kernel.type == "rbf" and kernel.gamma * spread > _SPREAD_EXPONENT * len(sample)
        # Sparse rbf tiles go through norms, whose rounding would then need checks in float64.
        penalty = 1.5 if is_spread else 1
        dense = costs.streamed_row if n_rows * width > _CACHED_CELLS else costs.dense_value
        is_sparse = costs.sparse_value(filled) * penalty < dense(width)
        if is_sparse and kernel.is_radial and n_rows * width <= _LARGEST_DENSIFIED_CELLS:
            reach = float(
                np.abs(stored_values(X if sparse.issparse(X) else sample)).max(initial=0.0)
            )
            is_sparse = reach < math.sqrt(_LARGEST_EXPANDED_EXPONENT / max(kernel.gamma, 1e-300))
        return cls(
            origin,
            bool(is_sparse),
            kernel.type == "laplacian",
            bool(is_spread),
            filled if is_sparse else width,
        )

    @property
    def nanoseconds(self) -> float:
        """Roughly what one float32 kernel value costs."""
        return (costs.sparse_value if self.is_sparse else costs.dense_value)(self.filled)

    def arrange(self, X: Matrix, dtype: DTypeLike) -> Rows:
        """Copy X into this layout."""
        if self.is_sparse and sparse.issparse(X):
            return self._arrange_csr(X, dtype)
        like = np.empty(0, dtype)
        return arrange_dense(to_dense(X), self.origin, self.is_sparse, self.l1_norms, like)

    def _arrange_csr(self, X: sparse.csr_array, dtype: DTypeLike) -> Rows:
        if self.origin.any():
            X = shift_sparse(X, self.origin)
        starts = X.indptr.astype(np.int64)
        norms = _csr_norms(X.data, starts, self.l1_norms)
        with np.errstate(over="ignore"):  # the norms rule out float32 for such values
            values = X.data.astype(dtype)
        return Rows(values, X.indices.astype(np.uint32), starts, norms, X.shape[1])


@compiled
def arrange_dense(
    X: FloatArray, origin: FloatArray, is_sparse: bool, l1_norms: bool, like: RealArray
) -> Rows:
    """X - origin, in the precision of `like`."""
    n_rows, width = X.shape
    starts, size = np.zeros((n_rows + 1) * is_sparse, np.int64), X.size
    for row in range(n_rows * is_sparse):
        filled = 0
        for column in range(width):
            filled += X[row, column] != origin[column]
        starts[row + 1] = starts[row] + filled
        size = starts[row + 1] + 1  # the loop below may write one value past the last
    values, columns = np.empty(size, like.dtype), np.empty(size * is_sparse, np.uint32)
    entry, norms = np.uint64(0), np.empty(n_rows)
    for row in range(n_rows):
        first = entry
        for column in range(width):
            value = X[row, column] - origin[column]
            values[entry] = value
            if is_sparse:
                columns[entry] = column
            # A zero is overwritten by the next value, which is faster than a branch.
            entry += np.uint64(not is_sparse or value != 0)
        norms[row] = _norm(values[first:entry], l1_norms)
    return Rows(values, columns, starts, norms, width)


@compiled
def _csr_norms(values: FloatArray, starts: IndexArray, l1_norms: bool) -> FloatArray:
    norms = np.empty(len(starts) - 1)
    for row in range(len(norms)):
        norms[row] = _norm(values[starts[row] : starts[row + 1]], l1_norms)
    return norms


@compiled
def _norm(values: RealArray, l1_norm: bool) -> float:
    total = 0.0
    for value in values:
        size = abs(np.float64(value))
        total += size if l1_norm else size * size
    return float(total)
