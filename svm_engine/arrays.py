"""The array types that the engine passes around, and small questions about them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from svm_engine.jit import brief

type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]
# float32 or float64, whichever precision the caller works in.
type RealArray = NDArray[Any]
# Rows of features: a float64 array or a float64 CSR matrix.
type Matrix = FloatArray | sparse.csr_array


def to_dense(matrix: Matrix) -> FloatArray:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def stored_values(matrix: Matrix) -> FloatArray:
    """The values as one flat array, without the zeros that a sparse matrix leaves out."""
    return matrix.reshape(-1) if isinstance(matrix, np.ndarray) else np.asarray(matrix.data)


def shift_sparse(matrix: sparse.csr_array, origin: FloatArray) -> sparse.csr_array:
    """Subtract `origin` from every row. Only the columns where it is not zero fill in."""
    ones = sparse.csr_array(np.ones((matrix.shape[0], 1)))
    return matrix - ones @ sparse.csr_array(origin[None])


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


@brief
def is_finite(matrix: FloatArray) -> bool:
    """`np.isfinite(matrix).all()`, with less overhead for one row and no copy for many."""
    faults = 0
    for value in matrix.ravel():
        faults += not abs(value) < np.inf
    return faults == 0
