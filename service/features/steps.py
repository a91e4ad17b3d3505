"""Features that are computed from several others, as a published pipeline's PCA does."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from service.formats.dataset import WIDE_COLUMNS
from svm_engine.arrays import FloatArray, IndexArray, Matrix, shift_sparse, to_dense
from svm_engine.model import matrix_from_plain, matrix_to_plain

Norm = Literal["l1", "l2", "max"]
# "clip" is to the range -1 to 1. A norm divides the row by its length in that norm.
Operation = Literal["none", "clip", "is_zero"] | Norm
SEVERAL = -1
# Each step copies the row.
MOST_STEPS = 200
# A row this short counts as zero, and is left as it is.
LEAST_NORM = 10 * float(np.finfo(np.float64).eps)
# Up to this many weights, a dense product is quicker than a sparse one's overhead.
_FEW_WEIGHTS = 2**14


def n_filled(offset: FloatArray) -> int:
    """How many columns of a sparse row `standardised` fills in. If that is many, it fills all."""
    count = int(np.count_nonzero(offset))
    return count if 4 * count < len(offset) else len(offset)


def standardised(X: Matrix, offset: FloatArray, scale: FloatArray) -> Matrix:
    """(X - offset) / scale. Sparse rows stay sparse if few columns have an offset."""
    if not isinstance(X, np.ndarray) and n_filled(offset) < len(offset):
        shifted = shift_sparse(X, offset)
        shifted.data /= scale[shifted.indices]
        shifted.sort_indices()
        return shifted
    scaled = to_dense(X) - offset
    scaled /= scale
    return scaled


def take_columns(X: Matrix, columns: IndexArray) -> Matrix:
    """X[:, columns] for rising columns, at a cost that does not grow with a sparse X's width."""
    if len(columns) == X.shape[1]:
        return X
    if isinstance(X, np.ndarray):
        return X.take(columns, axis=1)
    is_kept = np.isin(X.indices, columns, kind="sort")
    starts = np.concatenate([[0], np.cumsum(is_kept)])[X.indptr]
    parts = X.data[is_kept], np.searchsorted(columns, X.indices[is_kept]), starts
    return sparse.csr_array(parts, (X.shape[0], len(columns)))


@dataclass(frozen=True)
class Step:
    """new features = operation((row[inputs] @ weights - offset) / scale)."""

    inputs: IndexArray  # rising
    weights: Matrix  # (inputs, new features)
    offset: FloatArray
    scale: FloatArray
    operation: Operation = "none"

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Step:
        return cls(**plain | {"weights": matrix_from_plain(plain["weights"])})

    def to_plain(self) -> dict[str, Any]:
        arrays = {"inputs": self.inputs, "offset": self.offset, "scale": self.scale}
        return arrays | {"weights": matrix_to_plain(self.weights), "operation": self.operation}

    @property
    def width(self) -> int:
        return len(self.offset)

    @property
    def n_filled(self) -> int:
        """How many of its features it stores even for a sparse row that has few values."""
        is_dense = isinstance(self.weights, np.ndarray) or self.operation == "is_zero"
        return self.width if is_dense else n_filled(self.offset)

    def apply(self, X: Matrix) -> Matrix:
        new = standardised(self._product(take_columns(X, self.inputs)), self.offset, self.scale)
        if self.operation == "none":
            return new
        if self.operation == "is_zero":
            return np.asarray(to_dense(new) == 0, np.float64)
        if self.operation == "clip":
            values = new if isinstance(new, np.ndarray) else new.data
            np.clip(values, -1, 1, out=values)
            return new
        return _normalised(new, self.operation)

    def _product(self, X: Matrix) -> Matrix:
        if not isinstance(X, np.ndarray):
            return X @ self.weights
        if not isinstance(weights := self._for_dense_rows, np.ndarray):
            return np.ascontiguousarray((weights.T @ X.T).T)
        if len(X) == 1 and len(weights) >= WIDE_COLUMNS:  # one text has few of the words
            stored = np.flatnonzero(X[0] != 0)
            return np.asarray(X[:, stored] @ weights[stored])
        return np.asarray(X @ weights)

    @cached_property
    def _for_dense_rows(self) -> Matrix:
        is_small = len(self.inputs) * self.width <= _FEW_WEIGHTS
        return to_dense(self.weights) if is_small else self.weights

    def origins(self, own: IndexArray) -> IndexArray:
        """Each new feature's column or `SEVERAL`, given those of its inputs."""
        if self.operation in ("l1", "l2", "max"):
            return np.full(self.width, own[0] if own.min() == own.max() else SEVERAL)
        rows, features = self.weights.nonzero()
        lowest, highest = np.full(self.width, own.max() + 1), np.full(self.width, SEVERAL)
        np.minimum.at(lowest, features, own[rows])
        np.maximum.at(highest, features, own[rows])
        return np.where(lowest == highest, lowest, SEVERAL)


def _normalised(X: Matrix, norm: Norm) -> Matrix:
    if norm == "l2":
        lengths = np.sqrt((X * X).sum(axis=1))
    elif norm == "l1":
        lengths = abs(X).sum(axis=1)
    else:
        lengths = to_dense(abs(X).max(axis=1)).ravel()
    lengths[lengths < LEAST_NORM] = 1.0
    if isinstance(X, np.ndarray):
        return np.asarray(X / lengths[:, None])
    X.data /= np.repeat(lengths, np.diff(X.indptr))
    return X


def apply_steps(steps: Sequence[Step], X: Matrix) -> Matrix:
    """Each step's features join the row for the later steps, and the last step's are the result."""
    for step in steps[:-1]:
        new = step.apply(X)
        if isinstance(X, np.ndarray):
            X = np.concatenate([X, to_dense(new)], axis=1)
        else:
            X = sparse.hstack([X, sparse.csr_array(new)], "csr")
    return steps[-1].apply(X)


def origins(steps: Sequence[Step], width: int, columns: IndexArray | None) -> IndexArray:
    """The column of each resulting feature. Without `columns`, each of `width` is its own."""
    added, newest = np.empty(0, np.int64), columns
    for step in steps:
        first, later = step.inputs[step.inputs < width], step.inputs[step.inputs >= width]
        own = np.concatenate([first if columns is None else columns[first], added[later - width]])
        newest = step.origins(own)
        added = np.concatenate([added, newest])
    return np.arange(width) if newest is None else newest
