"""A model that turns its scores into classes and probabilities as scikit-learn would."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.calibration import LEAST_PROBABILITY
from svm_engine.model import Model
from svm_engine.multiclass import REST, choose_classes, tally

# "libsvm": a sigmoid for each pair, as in SVC(probability=True), whose classes are still voted on.
# "per_class": a sigmoid for each of several classes, as in CalibratedClassifierCV.
Calibration = Literal["libsvm", "per_class"]


@dataclass(frozen=True, eq=False)
class ScikitLearnModel(Model):
    break_ties: bool = False
    calibration: Calibration | None = None

    def classify(self, X: Any, n_jobs: int | None = None, break_ties: bool = False) -> IndexArray:
        return super().classify(X, n_jobs, self.break_ties)

    def classes_of(self, scores: FloatArray, break_ties: bool = False) -> IndexArray:
        if self.calibration == "per_class":
            return np.asarray(self.probabilities_of(scores).argmax(axis=1))
        assert self.pairs is not None
        return choose_classes(scores, self.pairs, self.break_ties)

    def probabilities_of(self, scores: FloatArray) -> FloatArray:
        assert self.sigmoids is not None
        assert self.pairs is not None
        if self.calibration == "per_class" and self.pairs[0, 1] != REST:
            scores = tally(scores, self.pairs, True)
        chances = expit(scores * self.sigmoids[:, 0] + self.sigmoids[:, 1])
        if self.calibration == "libsvm":
            return _couple(np.clip(chances, LEAST_PROBABILITY, 1 - LEAST_PROBABILITY), self.pairs)
        chances[~chances.any(axis=1)] = 1.0
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _couple(pairwise: FloatArray, pairs: IndexArray) -> FloatArray:
    """Algorithm 2 of Wu, Lin and Weng (2004), which minimises p @ Q @ p under sum(p) = 1.

    It stops where LIBSVM does. That is up to 0.005 from the minimum, even for two classes.
    """
    k = int(pairs.max()) + 1
    wins = np.zeros((len(pairwise), k, k))
    wins[:, pairs[:, 0], pairs[:, 1]] = pairwise
    wins[:, pairs[:, 1], pairs[:, 0]] = 1 - pairwise
    Q = -wins * wins.transpose(0, 2, 1)
    Q[:, range(k), range(k)] = np.square(wins).sum(axis=1)
    result, rows = np.full((len(Q), k), 1 / k), np.arange(len(Q))
    for _ in range(max(100, k)):
        p = result[rows]
        Qp = np.einsum("rij,rj->ri", Q, p)
        is_open = np.abs(Qp - (p * Qp).sum(axis=1, keepdims=True)).max(axis=1) >= 0.005 / k
        if not is_open.any():
            break
        rows, Q = rows[is_open], Q[is_open]
        result[rows] = _sweep(Q, p[is_open], Qp[is_open])
    return result


def _sweep(Q: FloatArray, p: FloatArray, Qp: FloatArray) -> FloatArray:
    for t in range(p.shape[1]):
        change = ((p * Qp).sum(axis=1) - Qp[:, t]) / Q[:, t, t]
        p[:, t] += change
        total = 1 + change[:, None]
        p, Qp = p / total, (Qp + change[:, None] * Q[:, t]) / total
    return p
