"""The loss that maps are learnt by: leave-one-out errors of a least-squares SVM on a batch.

With A = K + 1 + noise * I and alpha = inverse(A) @ Y, leaving row i out gives it the error
alpha[i] / inverse(A)[i, i]. That is smooth in the kernel K, which the hinge loss is not.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, softmax

from svm_engine.arrays import RealArray
from svm_engine.jit import compiled

# At the start, the logits of a sure yes and a sure no lie this far apart.
_LOGIT_RANGE = 5.5


class Slopes(NamedTuple):
    """Of the loss."""

    by_distance: RealArray  # (rows, rows), symmetric
    by_log_noise: float
    by_log_sharpness: float


def loss_slopes(
    distances: RealArray, Y: RealArray, is_class: RealArray | None, noise: float, sharpness: float
) -> Slopes:
    """K = exp(-distances). Y has centred targets, or for classes `is_class` less its means."""
    K = np.exp(-np.minimum(distances, 30))  # beyond which float32 soon turns denormal, and slow
    inverse = _invert(K + np.float32(1), noise)
    diagonal, alpha = inverse.diagonal()[:, None], inverse @ Y
    errors = alpha / diagonal
    if is_class is None:
        by_error, by_sharpness = errors / max(float(np.mean(np.square(errors))), 1e-12), 0.0
    else:
        gain = _LOGIT_RANGE * sharpness
        logits = gain * (is_class - errors - 0.5)
        by_logit = (expit(logits) if Y.shape[1] == 1 else softmax(logits, axis=1)) - is_class
        by_error, by_sharpness = -gain * by_logit, float((by_logit * logits).sum())
    by_error = (by_error / diagonal).astype(np.float32)
    through_alpha = (inverse @ by_error) @ alpha.T
    through_diagonal = (inverse * (by_error * errors).sum(axis=1)) @ inverse
    by_kernel = through_diagonal - (through_alpha + through_alpha.T) / 2
    return Slopes(-by_kernel * K, noise * float(np.trace(by_kernel)), by_sharpness)


def _invert(matrix: RealArray, noise: float) -> RealArray:
    matrix.flat[:: len(matrix) + 1] += noise
    factor, failure = lapack.spotrf(matrix.T, lower=True, clean=True)
    if failure:  # rounding has outweighed the noise
        return _invert(matrix, 10 * noise)
    lower, _ = lapack.spotri(factor, lower=True, overwrite_c=True)
    inverse: RealArray = lower + lower.T
    inverse.flat[:: len(matrix) + 1] /= 2
    return inverse


@compiled
def l1_distances(Z: RealArray) -> RealArray:
    """Z is (features, rows)."""
    n_features, n_rows = Z.shape
    distances = np.zeros((n_rows, n_rows), np.float32)
    # Indices, because loops over views of the rows do not vectorise and are many times slower.
    for i in range(n_rows):
        for k in range(n_features):
            own = Z[k, i]
            for j in range(n_rows):
                distances[i, j] += abs(Z[k, j] - own)
    return distances


@compiled
def l1_slopes(Z: RealArray, by_distance: RealArray) -> RealArray:
    """The slope by each cell of Z, given that by each of `l1_distances(Z)`."""
    n_features, n_rows = Z.shape
    slopes, zero = np.zeros_like(Z), np.float32(0)
    for k in range(n_features):
        for i in range(n_rows):
            own = Z[k, i]
            for j in range(n_rows):
                slope, cell = by_distance[i, j], Z[k, j]
                slopes[k, j] += (slope if cell > own else zero) - (slope if cell < own else zero)
    return slopes + slopes


def squared_distances(Z: RealArray) -> RealArray:
    Z = Z - Z.mean(axis=1, keepdims=True)
    return distances_from_products(Z.T @ Z)


def distances_from_products(products: RealArray) -> RealArray:
    norms = products.diagonal()
    return np.asarray(np.maximum(norms[:, None] + norms - 2 * products, 0), np.float32)


def squared_slopes(Z: RealArray, by_distance: RealArray) -> RealArray:
    return np.asarray(4 * (Z * by_distance.sum(axis=1) - Z @ by_distance))
