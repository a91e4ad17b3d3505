"""Scores of rows that a machine was fitted without, and what they say of its quality."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from svm_engine import calibration
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray
from svm_engine.multiclass import class_pairs
from svm_engine.threads import Team

Split = tuple[IndexArray, IndexArray]  # the rows to fit, and those to score

_SLOPES = (1.0, 1.4, 2.0, 2.8, 4.0, 5.6, 8.0)
# Coupling probabilities takes about classes**3 steps for each row.
_MOST_COUPLING_STEPS = 4e7
_SAY_OF_RANKING = 0.4


@dataclass(frozen=True)
class HeldOut:
    scores: FloatArray  # (rows, functions)
    y: RealArray
    weights: FloatArray
    pairs: IndexArray | None

    @classmethod
    def join(cls, parts: Sequence[HeldOut]) -> HeldOut:
        arrays = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("scores", "y", "weights")
        )
        return cls(next(arrays), next(arrays), next(arrays), parts[0].pairs)

    def sigmoids(self) -> FloatArray:
        """Platt's for two classes. Of many pairs each has too few rows, so they share one slope."""
        assert self.pairs is not None
        if len(self.pairs) == 1:
            return np.array(
                [calibration.fit_sigmoid(self.scores[:, 0], 2.0 * self.y - 1, self.weights)]
            )
        n_rows = max(50, int(_MOST_COUPLING_STEPS / len(self.pairs) ** 1.5 / 3))
        some = slice(None, None, len(self.y) // n_rows + 1)
        sample = HeldOut(self.scores[some], self.y[some], self.weights[some], self.pairs)
        return min(
            (np.tile([slope, 0.0], (len(self.pairs), 1)) for slope in _SLOPES), key=sample.log_loss
        )

    def probabilities(self, sigmoids: FloatArray) -> FloatArray:
        assert self.pairs is not None
        return calibration.probabilities(self.scores, sigmoids, self.pairs)

    def log_loss(self, sigmoids: FloatArray) -> float:
        chances = self.probabilities(sigmoids)[np.arange(len(self.y)), self.y]
        return float(np.average(-np.log(np.maximum(chances, 1e-6)), weights=self.weights))

    def loss(self) -> float:
        """Log loss or squared error, which vary more smoothly with the settings than accuracy."""
        if self.pairs is None:
            return float(np.average(np.square(self.scores[:, 0] - self.y), weights=self.weights))
        loss = self.log_loss(self.sigmoids())
        if len(self.pairs) > 1 or np.ptp(self.y) == 0:
            return loss
        # Log loss alone favours narrow kernels, which rank the rows far from the boundary badly.
        auc = roc_auc_score(self.y, self.scores[:, 0], sample_weight=self.weights)
        return float(loss ** (1 - _SAY_OF_RANKING) * (1 - auc + 2 / len(self.y)) ** _SAY_OF_RANKING)


def score_held_out(
    machine: Any,
    X: Matrix,
    y: RealArray,
    weights: FloatArray,
    splits: Sequence[Split],
    n_classes: int,
    checkpoint: Callable[[], None],
) -> list[HeldOut]:
    """For each split. `checkpoint` is called now and then, and stops the work by raising."""
    pairs = class_pairs(n_classes, 2**40, machine.multiclass) if n_classes else None
    team = Team(machine.n_jobs)
    n_jobs = max(1, team.size // len(splits))
    one = clone(machine).set_params(
        n_jobs=n_jobs, cache_size=machine.cache_size * n_jobs / team.size
    )

    def score(split: Split) -> HeldOut:
        train, test = split
        fitted = clone(one).fit(X[train], y[train], weights[train], progress=lambda _: checkpoint())
        scores = fitted.model_.scores(X[test], n_jobs)
        if pairs is not None and len(fitted.classes_) < n_classes:
            scores = _for_all_pairs(scores, fitted.classes_, fitted.model_.pairs, pairs)
        return HeldOut(scores, y[test], weights[test], pairs)

    with warnings.catch_warnings(action="ignore"):  # a fit that stops early still has its scores
        return team.map(score, splits)


def _for_all_pairs(
    scores: FloatArray, known: IndexArray, fitted: IndexArray, pairs: IndexArray
) -> FloatArray:
    """A class that the fit never saw loses every contest."""
    is_known = np.isin(pairs, known)
    whole = np.tile(np.where(is_known[:, 0], 1.0, -1.0), (len(scores), 1))
    if len(fitted) == 1:  # with two classes, the second is the positive one
        scores = -scores if pairs[0, 1] >= 0 else np.hstack([-scores, scores])
    whole[:, is_known[:, 0] & (is_known[:, 1] | (pairs[:, 1] < 0))] = scores
    return whole
