"""Names for the array types that the engine passes around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FloatArray: TypeAlias = NDArray[np.float64]
IndexArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]
# float32 or float64, whichever precision the caller works in.
RealArray: TypeAlias = NDArray[Any]
# Rows of features: a float64 array or a float64 CSR matrix.
Matrix: TypeAlias = FloatArray | sparse.csr_array


def to_dense(matrix: Matrix) -> FloatArray:
    return matrix if isinstance(matrix, np.ndarray) else np.asarray(matrix.toarray())


def stored_values(matrix: Matrix) -> FloatArray:
    """The values as one flat array, without the zeros that a sparse matrix leaves out."""
    return matrix.reshape(-1) if isinstance(matrix, np.ndarray) else np.asarray(matrix.data)
