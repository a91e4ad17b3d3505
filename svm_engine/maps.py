"""Piecewise linear maps of features, applied before a kernel. Needs no scikit-learn."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense
from svm_engine.jit import brief


@dataclass(frozen=True)
class FeatureMaps:
    """Each is `numpy.interp(x, knots, values)`, and so is flat beyond its first and last knot."""

    features: IndexArray  # (n_maps,) the others stay as they are
    knots: FloatArray  # (n_maps, n_knots) rising; a map with fewer repeats its last
    values: FloatArray  # (n_maps, n_knots)

    def apply(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            mapped = np.array(X, np.float64, order="C")
            _interpolate(mapped, self.features, self.knots, self.values)
            return mapped
        part, places = (
            np.ascontiguousarray(to_dense(X[:, self.features])),
            np.arange(len(self.features)),
        )
        _interpolate(part, places, self.knots, self.values)
        others = np.ones(X.shape[1])
        others[self.features] = 0
        spread = sparse.csr_array(
            (np.ones(len(places)), (places, self.features)), (len(places), X.shape[1])
        )
        result = sparse.csr_array(X @ sparse.diags_array(others) + sparse.csr_array(part) @ spread)
        result.sort_indices()
        return result


@brief
def _interpolate(
    X: FloatArray, features: IndexArray, knots: FloatArray, values: FloatArray
) -> None:
    last = knots.shape[1] - 1
    for row in range(len(X)):
        for k, feature in enumerate(features):
            x = X[row, feature]
            if x <= knots[k, 0]:
                X[row, feature] = values[k, 0]
            elif x >= knots[k, last]:
                X[row, feature] = values[k, last]
            else:
                left = 0
                for at in range(1, last):  # counting is quicker than searching among so few
                    left += knots[k, at] <= x
                share = (x - knots[k, left]) / (knots[k, left + 1] - knots[k, left])
                X[row, feature] = values[k, left] + share * (values[k, left + 1] - values[k, left])
