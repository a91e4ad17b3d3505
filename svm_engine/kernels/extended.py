"""Kernel values in NumPy's long double, for checking what float64 cannot vouch for."""

import numpy as np

from svm_engine.arrays import Matrix, RealArray, shift_sparse, to_dense
from svm_engine.kernels.kernel import Kernel

# Its rounding as a share of float64's: 1/2048 on x86, and 1 where it is the same type.
ROUNDING_SHARE = float(np.finfo(np.longdouble).eps / np.finfo(np.float64).eps)


def kernel_values(kernel: Kernel, queries: Matrix, sources: Matrix) -> RealArray:
    """(queries, sources), for a kernel other than the linear one."""
    queries, sources = queries.astype(np.longdouble), sources.astype(np.longdouble)
    if kernel.is_radial:
        power = 2 if kernel.type == "rbf" else 1
        rows = (to_dense(queries[[row]])[0] for row in range(queries.shape[0]))
        distances = [(abs(_subtract(sources, row)) ** power).sum(axis=1) for row in rows]
        return np.asarray(np.exp(-kernel.gamma * np.array(distances)))
    arguments = kernel.gamma * to_dense(queries @ sources.T) + kernel.coef0
    return np.tanh(arguments) if kernel.type == "sigmoid" else arguments**kernel.degree


def _subtract(matrix: Matrix, row: RealArray) -> Matrix:
    return matrix - row if isinstance(matrix, np.ndarray) else shift_sparse(matrix, row)
