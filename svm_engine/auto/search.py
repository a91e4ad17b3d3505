"""Choosing one SVM: learning a metric, then climbing to the kernel, C, gamma and epsilon."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from svm_engine.arrays import Matrix, stored_values
from svm_engine.auto.held_out import HeldOut, Split, score_held_out
from svm_engine.auto.metric import Metric, Radial, learn_metric
from svm_engine.auto.rows import Rows

Point = dict[str, float]

# Factors, or their inverses. Good settings lie along a ridge where gamma * C is about constant.
_MOVES: list[Point] = [{"gamma": 0.5, "C": 2.0}, {"C": 2.5}, {"epsilon": 2.5}]
_MOST_STEPS_ONE_WAY = 4
# A step must lower the loss by this share, or it would mostly follow the noise of the folds.
_LEAST_GAIN = 0.003
# The search only ranks settings, and the model itself is fitted to the caller's tolerance.
_SEARCH_TOL = 1e-2
_SHARE_FOR_METRIC = 0.4
_PASSES, _MOST_TIMES_THE_STEPS = 3, 4
# The settings that suit the pairs of so many classes suit the other pairs too.
_MOST_CLASSES = 32
_MOST_SCORES, _FEWEST_CALIBRATING = 10_000_000, 100
# Shares of the best loss.
_WORTH_A_CLIMB, _WORTH_A_CLIMB_WITH_RBF, _WORTH_A_CHANGE_TO_RBF = 0.25, 0.02, 0.02


@dataclass(frozen=True)
class Effort:
    n_steps: int  # of learning the metric; a large table takes more
    batch_size: int
    most_rows: int  # that a fit of the search takes
    n_judging: int  # folds are used until this many rows have been held out
    n_calibrating: int
    n_climbs: int


USUAL = Effort(60, 384, 8000, 1500, 3000, 1)
THOROUGH = Effort(200, 512, 20_000, 8000, 8000, 2)


@dataclass(frozen=True)
class Trial:
    metric: Metric
    kernel: Radial
    point: Point
    loss: float = math.inf
    parts: Sequence[HeldOut] = ()


class Search:
    """`machine` is an SVC or SVR with the settings that are not searched.

    `on_progress` receives the share that is done, and stops the work by raising.
    """

    def __init__(
        self,
        machine: Any,
        rows: Rows,
        folds: list[Split],
        *,
        effort: Effort = USUAL,
        seed: int = 0,
        seconds: float = math.inf,
        loss: Callable[[HeldOut], float] = HeldOut.loss,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> None:
        self.machine, self.rows, self.effort, self.seed = machine, rows, effort, seed
        self.loss, self.on_progress = loss, on_progress
        self.folds, self._n_classes = self._usable(folds), min(rows.n_classes, _MOST_CLASSES)
        self.trials: list[Trial] = []
        self.is_complete = True
        if self._n_classes < rows.n_classes:
            folds = [(a[rows.y[a] < _MOST_CLASSES], b[rows.y[b] < _MOST_CLASSES]) for a, b in folds]
        self._splits = list(map(self._thinned, first_folds(self._usable(folds), effort.n_judging)))
        self._started, self._seconds = time.monotonic(), seconds
        self._mapped: dict[Radial, Matrix] = {}

    def run(self) -> Trial:
        """The best trial. If time runs out, the best so far."""
        is_in_block, effort = self.rows.is_in_block, self.effort
        kernels: list[Radial] = ["laplacian"] if not is_in_block.all() else []
        if is_in_block.any():
            kernels.append("rbf")
        starts, n_passing = [], _PASSES * len(self.rows) // effort.batch_size
        n_steps = min(max(effort.n_steps, n_passing), _MOST_TIMES_THE_STEPS * effort.n_steps)
        for index, kernel in enumerate(kernels):
            keep_going = partial(self._keep_learning, index, len(kernels))
            metric = learn_metric(
                self.rows, kernel, n_steps, effort.batch_size, self.seed, keep_going
            )
            self._mapped[kernel] = metric.apply(self.rows.X)
            starts.append(Trial(metric, kernel, self._first_point(metric)))
        try:
            return self._explore(starts) if self._splits else starts[-1]
        except _OutOfTimeError:
            self.is_complete = False
            return min(self.trials, key=_loss_of, default=starts[-1])

    def held_out(self, trial: Trial) -> HeldOut | None:
        """Enough scores to calibrate by, from fits of about the model's own size."""
        n_classes = self.rows.n_classes
        most = max(_FEWEST_CALIBRATING, 2 * _MOST_SCORES // n_classes**2)
        if not (splits := first_folds(self.folds, min(most, self.effort.n_calibrating))):
            return None
        is_whole = all(len(train) <= self.effort.most_rows for train, _ in splits)
        parts = list(trial.parts) if is_whole and self._n_classes == n_classes else []
        rest = [(train, test[:: len(test) // most + 1]) for train, test in splits[len(parts) :]]
        if rest:
            parts += self._score(trial, rest, n_classes, lambda: self.on_progress(0.95))
        return HeldOut.join(parts)

    def _usable(self, folds: list[Split]) -> list[Split]:
        fewest = 2 if self.rows.n_classes else 1
        return [(a, b) for a, b in folds if len(b) and len(np.unique(self.rows.y[a])) >= fewest]

    def _explore(self, starts: list[Trial]) -> Trial:
        tried = sorted(map(self._try, starts), key=_loss_of)
        close = [
            trial
            for trial in tried
            if trial is tried[0] or _is_within(trial, tried[0], _WORTH_A_CLIMB)
        ]
        best = min(map(self._climb, close), key=_loss_of)
        if self.rows.is_in_block.any():
            return best
        # Smooth targets with little noise suit the rbf kernel better, on the same maps.
        gamma = 0.25 / (_total_variance(self._mapped["laplacian"]) or 1)
        other = self._try(
            Trial(best.metric, "rbf", best.point | {"gamma": gamma, "C": 3 * best.point["C"]})
        )
        if _is_within(other, best, _WORTH_A_CLIMB_WITH_RBF):
            other = self._climb(other)
        return other if _is_within(other, best, -_WORTH_A_CHANGE_TO_RBF) else best

    def _first_point(self, metric: Metric) -> Point:
        point = {"gamma": 2.0 if metric.kernel == "laplacian" else 1.0, "C": 3.0}
        if self.rows.n_classes == 2 and metric.kernel == "laplacian":
            return {"gamma": 1.0, "C": 2.0}
        if self.rows.n_classes:
            return point
        return point | {"epsilon": 0.2 * math.sqrt(min(metric.noise, 1))}

    def _climb(self, best: Trial) -> Trial:
        for move in [m for m in _MOVES if m.keys() <= best.point.keys()] * self.effort.n_climbs:
            start = best
            for way in (1, -1):
                for _ in range(_MOST_STEPS_ONE_WAY):
                    point = {name: v * move.get(name, 1) ** way for name, v in best.point.items()}
                    tried = self._try(Trial(best.metric, best.kernel, point))
                    if not _is_within(tried, best, -_LEAST_GAIN):
                        break
                    best = tried
                if best is not start:
                    break
        return best

    def _try(self, trial: Trial) -> Trial:
        for known in self.trials:
            is_alike = known.metric is trial.metric and known.kernel == trial.kernel
            points = known.point.values(), trial.point.values()
            if is_alike and all(map(math.isclose, *points, strict=True)):
                return known
        self._checkpoint()
        parts = self._score(trial, self._splits, self._n_classes, self._checkpoint)
        self.trials.append(replace(trial, loss=self.loss(HeldOut.join(parts)), parts=parts))
        return self.trials[-1]

    def _score(
        self, trial: Trial, splits: list[Split], n_classes: int, checkpoint: Callable[[], None]
    ) -> list[HeldOut]:
        X = self._mapped[trial.metric.kernel]
        machine = clone(self.machine).set_params(
            kernel=trial.kernel, tol=max(_SEARCH_TOL, self.machine.tol), **trial.point
        )
        return score_held_out(
            machine, X, self.rows.y, self.rows.weights, splits, n_classes, checkpoint
        )

    def _thinned(self, split: Split) -> Split:
        train, test = split
        random = np.random.default_rng(self.seed)
        kept = np.sort(random.permutation(len(train))[: self.effort.most_rows])
        if self.rows.n_classes:  # each keeps a row, however rare it is
            kept = np.union1d(kept, np.unique(self.rows.y[train], return_index=True)[1])
        return train[kept], test

    def _checkpoint(self) -> None:
        self.on_progress(_SHARE_FOR_METRIC + 0.55 * len(self.trials) / (len(self.trials) + 5))
        if time.monotonic() - self._started > self._seconds:
            raise _OutOfTimeError

    def _keep_learning(self, index: int, count: int, fraction: float) -> bool:
        self.on_progress(_SHARE_FOR_METRIC * (index + fraction) / count)
        self.is_complete &= time.monotonic() - self._started < self._seconds / 2
        return self.is_complete


def _loss_of(trial: Trial) -> float:
    return trial.loss


def _is_within(trial: Trial, other: Trial, share: float) -> bool:
    """Whether its loss is less than the other's and this share of it."""
    return trial.loss < other.loss + share * abs(other.loss)


class _OutOfTimeError(Exception):
    pass


def first_folds(folds: list[Split], n_rows: int) -> list[Split]:
    """Those that it takes to hold out so many rows."""
    held = np.cumsum([len(test) for _, test in folds])
    return folds[: int(np.searchsorted(held, n_rows)) + 1]


def _total_variance(X: Matrix) -> float:
    mean = np.asarray(X.mean(axis=0)).ravel()
    return max(0.0, float(np.square(stored_values(X)).sum() / X.shape[0] - mean @ mean))
