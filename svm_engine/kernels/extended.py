"""Products in NumPy's long double, for checking what float64 cannot vouch for.

Only kernels of a dot product need it. Their values can be huge while the scores are not.
"""

import numpy as np

from svm_engine.arrays import FloatArray, Matrix, RealArray, to_dense
from svm_engine.kernels.kernel import Kernel
from svm_engine.threads import Team

# Its rounding as a share of float64's: 1/2048 on x86, and 1 where it is the same type.
ROUNDING_SHARE = float(np.finfo(np.longdouble).eps / np.finfo(np.float64).eps)
_CELLS_PER_PIECE = 2**17


def product(
    kernel: Kernel, queries: Matrix, sources: Matrix, weights: FloatArray, team: Team
) -> RealArray:
    """k(queries, sources) @ weights."""
    sums, columns = np.empty(queries.shape[0], np.longdouble), sources.astype(np.longdouble).T
    w = columns @ weights if kernel.type == "linear" else None
    step = max(1, _CELLS_PER_PIECE // max(1, len(weights)))
    for start in range(0, len(sums), step):
        team.checkpoint()
        rows = queries[start : start + step].astype(np.longdouble)
        if w is not None:
            sums[start : start + step] = rows @ w
            continue
        arguments = kernel.gamma * to_dense(rows @ columns) + kernel.coef0
        values = np.tanh(arguments) if kernel.type == "sigmoid" else arguments**kernel.degree
        sums[start : start + step] = values @ weights
    return sums
