"""What a kernel is."""

import math
from dataclasses import dataclass

from svm_engine.arrays import FloatArray, Matrix, stored_values
from svm_engine.jit import compiled
from svm_engine.kernels import tiles

BUILT_IN = ("linear", "poly", "rbf", "sigmoid", "laplacian")


@dataclass(frozen=True)
class Kernel:
    """A kernel with every parameter resolved to a number.

    linear     x.z
    poly       (gamma * x.z + coef0) ** degree
    rbf        exp(-gamma * |x - z|**2)
    sigmoid    tanh(gamma * x.z + coef0)
    laplacian  exp(-gamma * sum|x - z|)

    The type `precomputed` stands for values that the caller supplies.
    """

    type: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def is_radial(self) -> bool:
        """Whether only differences between rows matter, so that the origin may be moved."""
        return self.type in ("rbf", "laplacian")

    def formula(self, *, sparse_rows: bool, subtract: bool) -> tiles.Formula:
        """The form that tiles evaluate. `subtract` makes rbf measure distances directly."""
        rate = self.gamma / math.log(2)
        gamma, coef0 = float(self.gamma), float(self.coef0)
        if self.type == "rbf" and subtract:
            return tiles.Formula(tiles.SQUARED_DISTANCE, tiles.EXP2, 0, -rate, 0.0, 0.0, 0.0)
        if self.type == "rbf":
            return tiles.Formula(tiles.DOT, tiles.EXP2, 0, 2 * rate, 0.0, -rate, -rate)
        if self.type == "laplacian":
            query_weight = -rate if sparse_rows else 0.0
            return tiles.Formula(tiles.L1_DISTANCE, tiles.EXP2, 0, -rate, 0.0, 0.0, query_weight)
        if self.type == "sigmoid":
            return tiles.Formula(tiles.DOT, tiles.TANH, 0, gamma, coef0, 0.0, 0.0)
        if self.type == "poly":
            return tiles.Formula(tiles.DOT, tiles.POWER, int(self.degree), gamma, coef0, 0.0, 0.0)
        return tiles.Formula(tiles.DOT, tiles.POWER, 1, 1.0, 0.0, 0.0, 0.0)


def resolve_gamma(gamma: float | str, X: Matrix) -> float:
    """Turn "scale" into 1 / (n_features * X.var()) and "auto" into 1 / n_features."""
    if not isinstance(gamma, str):
        return float(gamma)
    n_rows, n_features = X.shape
    if gamma == "auto":
        return float(1.0 / n_features)
    variance = _variance(stored_values(X), n_rows * n_features)
    return float(1.0 / (n_features * variance)) if variance > 0 else 1.0


@compiled
def _variance(values: FloatArray, count: int) -> float:
    """The variance of `values` together with as many zeros as make up `count`."""
    # Measuring from a typical value keeps the digits of data that lies far from zero.
    origin = values[0] if 2 * len(values) > count else 0.0
    zeros = count - len(values)
    total, squares = -origin * zeros, origin * origin * zeros
    for value in values:
        total += value - origin
        squares += (value - origin) * (value - origin)
    return float(squares / count - (total / count) ** 2)
