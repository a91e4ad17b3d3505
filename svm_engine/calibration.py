"""Turning scores into probabilities."""

import math

import numpy as np
from scipy.special import expit

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled, inlined
from svm_engine.kernels.functions import exp2, log1p
from svm_engine.multiclass import REST
from svm_engine.simd import lanes, load, maximum, minimum, padded, splat, sum_of

# Pairwise probabilities stay this far from 0 and 1, which keeps their coupling solvable.
LEAST_PROBABILITY = 1e-7
_LEAST_SLOPE = 1e-6
_COUPLING_RESIDUAL = 1e-14
_LOG2_E = math.log2(math.e)


def fit_sigmoid(scores: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """Platt's (slope, offset), with P(y = +1) = expit(slope * score + offset).

    Targets are smoothed by one imagined row of each class, so separable scores give a finite
    slope. The slope is positive: a higher score never means a lower probability.
    """
    rows, prior = _smooth_targets(scores, y, weights)
    slope, offset = _minimise_log_loss(rows, prior)
    return (slope, offset) if slope > _LEAST_SLOPE else (_LEAST_SLOPE, prior)


@compiled
def _smooth_targets(
    scores: FloatArray, y: FloatArray, weights: FloatArray
) -> tuple[FloatArray, float]:
    """Scores, targets and weights, filled up to whole vectors, and the classes' log odds."""
    positives = negatives = count = 0.0
    for k in range(len(y)):
        positives += weights[k] * (y[k] > 0)
        negatives += weights[k] * (y[k] < 0)
        count += weights[k] > 0
    # Weights below 1 are shares, not counts, and the imagined rows would drown them.
    unit = min(1.0, (positives + negatives) / count) if count else 1.0
    positives, negatives = positives / unit, negatives / unit
    rows = np.zeros((3, padded(len(y))))
    for k in range(len(y)):
        rows[0, k] = scores[k]
        rows[1, k] = (positives + 1) / (positives + 2) if y[k] > 0 else 1 / (negatives + 2)
        rows[2, k] = weights[k] / unit
    return rows, math.log((positives + 1) / (negatives + 1))


@compiled
def _minimise_log_loss(rows: FloatArray, offset: float) -> tuple[float, float]:
    """Newton's method, halving any step that does not lower the loss."""
    slope = slope_step = offset_step = 0.0
    best = np.inf
    for _ in range(200):
        loss, by_slope, by_offset, slope_curvature, mixed, offset_curvature = _log_loss(
            rows[0], rows[1], rows[2], slope + slope_step, offset + offset_step
        )
        if loss < best:
            best, slope, offset = loss, slope + slope_step, offset + offset_step
            determinant = slope_curvature * offset_curvature * (1 + 1e-9) - mixed * mixed
            slope_step = (mixed * by_offset - offset_curvature * by_slope) / determinant
            offset_step = (mixed * by_slope - slope_curvature * by_offset) / determinant
        else:
            slope_step, offset_step = slope_step / 2, offset_step / 2
        if abs(slope_step) + abs(offset_step) < 1e-7:
            break
    return slope, offset


@inlined
def _log_loss(
    scores: FloatArray, targets: FloatArray, weights: FloatArray, slope: float, offset: float
) -> tuple[float, float, float, float, float, float]:
    """With its two first derivatives and its three second ones."""
    loss = by_slope = by_offset = mixed = splat(scores, 0.0)
    slope_curvature = offset_curvature = splat(scores, 1e-13)
    for k in range(0, len(scores), lanes(scores)):
        score, target, weight = load(scores, k), load(targets, k), load(weights, k)
        z = slope * score + offset
        # The odds are for : against, with the larger of them 1, so that neither overflows.
        in_favour = exp2(minimum(z, 0.0) * _LOG2_E)
        against = exp2(maximum(z, 0.0) * -_LOG2_E)
        p = in_favour / (in_favour + against)
        loss = loss + weight * (maximum(z, 0.0) + log1p(in_favour * against) - target * z)
        error, curvature = weight * (p - target), weight * p * (1.0 - p)
        by_slope, by_offset = by_slope + error * score, by_offset + error
        slope_curvature = slope_curvature + curvature * score * score
        mixed, offset_curvature = mixed + curvature * score, offset_curvature + curvature
    first = sum_of(loss), sum_of(by_slope), sum_of(by_offset)
    return (*first, sum_of(slope_curvature), sum_of(mixed), sum_of(offset_curvature))


def probabilities(scores: FloatArray, sigmoids: FloatArray, pairs: IndexArray) -> FloatArray:
    """(rows, classes), from each function's scores and (slope, offset)."""
    logits = scores * sigmoids[:, 0]
    logits += sigmoids[:, 1]
    if len(pairs) == 1:
        return np.hstack([expit(-logits), expit(logits)])
    positive = expit(logits, out=logits).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY, out=logits)
    joint = positive if pairs[0, 1] == REST else _couple(positive, pairs[-1, 1] + 1)
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


@compiled
def _couple(pairwise: FloatArray, n_classes: int) -> FloatArray:
    """Multiples of the p that minimises sum((r[j, i] * p[i] - r[i, j] * p[j]) ** 2).

    This is the second method of Wu, Lin and Weng, "Probability Estimates for Multi-class
    Classification by Pairwise Coupling" (2004). With Q that form's matrix, the minimiser
    under sum(p) = 1 is a multiple of the solution of (Q + 1) p = 1, which is positive definite.
    Conjugate gradients solve it in a few passes over the pairs, where elimination would
    take as many as there are classes.
    """
    result = np.zeros((len(pairwise), n_classes))
    diagonal, residual, direction, image = np.empty((4, n_classes))
    for row, p in enumerate(result):
        _fill_diagonal(pairwise[row], diagonal)
        residual[:], direction[:] = 1.0, 0.0
        previous = 1.0
        for _ in range(10 * n_classes):
            size = curvature = 0.0
            for k in range(n_classes):
                size += residual[k] ** 2 / diagonal[k]
            if not size > _COUPLING_RESIDUAL**2:
                break
            for k in range(n_classes):
                direction[k] = residual[k] / diagonal[k] + size / previous * direction[k]
            _apply_coupling(pairwise[row], direction, image)
            for k in range(n_classes):
                curvature += direction[k] * image[k]
            for k in range(n_classes):
                p[k] += size / curvature * direction[k]
                residual[k] -= size / curvature * image[k]
            previous = size
        for k in range(n_classes):
            p[k] = max(p[k], 1e-15)
    return result


@inlined
def _fill_diagonal(pairwise: FloatArray, diagonal: FloatArray) -> None:
    """Of Q + 1."""
    diagonal[:] = 1.0
    for i in range(len(diagonal)):
        later, total = diagonal[i + 1 :], 0.0
        for j in range(len(later)):
            total += (1 - pairwise[j]) ** 2
            later[j] += pairwise[j] ** 2
        diagonal[i] += total
        pairwise = pairwise[len(later) :]


@inlined
def _apply_coupling(pairwise: FloatArray, p: FloatArray, image: FloatArray) -> None:
    """Set image = (Q + 1) p."""
    total = 0.0
    for i in range(len(p)):
        total += p[i]
    image[:] = total
    for i in range(len(p)):
        own, others, later, total = p[i], p[i + 1 :], image[i + 1 :], 0.0
        for j in range(len(later)):
            mismatch = (1 - pairwise[j]) * own - pairwise[j] * others[j]
            total += (1 - pairwise[j]) * mismatch
            later[j] -= pairwise[j] * mismatch
        image[i] += total
        pairwise = pairwise[len(later) :]
