"""Turning scores into probabilities."""

import numpy as np
from scipy.special import expit

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled
from svm_engine.multiclass import REST

# Pairwise probabilities stay this far from 0 and 1, which keeps their coupling solvable.
LEAST_PROBABILITY = 1e-7
_LEAST_SLOPE = 1e-6


def fit_sigmoid(scores: FloatArray, y: FloatArray, weights: FloatArray) -> tuple[float, float]:
    """Platt's (slope, offset), with P(y = +1) = expit(slope * score + offset).

    Targets are smoothed by one imagined row of each class, so separable scores give a finite
    slope. The slope is positive: a higher score never means a lower probability.
    """
    positives, negatives = float(weights[y > 0].sum()), float(weights[y < 0].sum())
    if weights.any() and (unit := float(weights[weights > 0].mean())) < 1:
        # Weights below 1 are shares, not counts, and the imagined rows would drown them.
        weights, positives, negatives = weights / unit, positives / unit, negatives / unit
    targets = np.where(y > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    prior = float(np.log((positives + 1) / (negatives + 1)))
    slope, offset = _minimise_log_loss(scores, targets, weights, prior)
    return (slope, offset) if slope > _LEAST_SLOPE else (_LEAST_SLOPE, prior)


@compiled
def _minimise_log_loss(
    scores: FloatArray, targets: FloatArray, weights: FloatArray, offset: float
) -> tuple[float, float]:
    """Newton's method, halving any step that does not lower the loss."""
    slope = slope_step = offset_step = 0.0
    best = np.inf
    for _ in range(200):
        loss = by_slope = by_offset = mixed = 0.0
        slope_curvature = offset_curvature = 1e-12
        for k, score in enumerate(scores):
            z = (slope + slope_step) * score + offset + offset_step
            tail = np.exp(-abs(z))
            p = (1.0 if z > 0 else tail) / (1 + tail)
            loss += weights[k] * (max(z, 0.0) + np.log1p(tail) - targets[k] * z)
            error, curvature = weights[k] * (p - targets[k]), weights[k] * p * (1 - p)
            by_slope, by_offset = by_slope + error * score, by_offset + error
            slope_curvature += curvature * score * score
            mixed, offset_curvature = mixed + curvature * score, offset_curvature + curvature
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


def probabilities(scores: FloatArray, sigmoids: FloatArray, pairs: IndexArray) -> FloatArray:
    """(rows, classes), from each function's scores and (slope, offset)."""
    logits = scores * sigmoids[:, 0] + sigmoids[:, 1]
    if len(pairs) == 1:
        return np.hstack([expit(-logits), expit(logits)])
    positive = np.clip(expit(logits), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    joint = positive if pairs[0, 1] == REST else _couple(positive, pairs)
    return np.asarray(joint / joint.sum(axis=1, keepdims=True))


@compiled
def _couple(pairwise: FloatArray, pairs: IndexArray) -> FloatArray:
    """Multiples of the p that minimises sum((r[j, i] * p[i] - r[i, j] * p[j]) ** 2).

    This is the second method of Wu, Lin and Weng, "Probability Estimates for Multi-class
    Classification by Pairwise Coupling" (2004). With Q that form's matrix, the minimiser
    under sum(p) = 1 is a multiple of the solution of (Q + 1) p = 1, which is positive definite.
    """
    k = pairs[-1, 1] + 1
    result, system = np.ones((len(pairwise), k)), np.empty((k, k))
    for row, p in enumerate(result):
        system[:] = 1.0
        for function in range(len(pairs)):
            i, j, r = pairs[function, 0], pairs[function, 1], pairwise[row, function]
            system[i, i] += (1 - r) ** 2
            system[j, j] += r**2
            system[i, j] -= r * (1 - r)
        for i in range(k):  # elimination, on the upper triangle alone
            for j in range(i + 1, k):
                factor = system[i, j] / system[i, i]
                p[j] -= factor * p[i]
                for column in range(j, k):
                    system[j, column] -= factor * system[i, column]
        for i in range(k - 1, -1, -1):
            for j in range(i + 1, k):
                p[i] -= system[i, j] * p[j]
            p[i] = max(p[i] / system[i, i], 1e-15)
    return result
