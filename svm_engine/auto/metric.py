"""Learning how far apart rows are: a rising map for each quantity, and a weight for all else.

Adam descends the leave-one-out loss of small batches. Every length is its first value times a
factor for its column, one for its feature and one for its segment, and each factor has a normal
prior on its logarithm, so that few rows move little.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse

from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray, to_dense
from svm_engine.auto import leave_one_out
from svm_engine.auto.rows import Rows
from svm_engine.auto.segments import Segments
from svm_engine.maps import FeatureMaps
from svm_engine.threads import single_threaded_blas

Radial = Literal["laplacian", "rbf"]

# Rarer flags take their column's weight.
_MOST_FLAGS = 300
_RATES = {
    "all": 0.15,
    "column": 0.15,
    "feature": 0.09,
    "segment": 0.09,
    "block": 0.15,
    "noise": 0.15,
    "sharpness": 0.15,
}
_PRIOR_PRECISIONS = {"column": 2.0, "feature": 4.0, "segment": 5.0, "block": 0.3}
_FIRST_NOISE, _LEAST_NOISE = 0.2, 1e-3
# An SVM on all rows can use weaker columns than a batch can, so it takes the factors to this power.
# A class says less about a row than a quantity does. Two gain trust beyond so many rows.
_TRUST_FOR_CLASSES, _TRUST_FOR_QUANTITIES, _FEW_ROWS = 0.55, 0.95, 4000
# Every other batch is the nearest rows among this many batches' worth, to see the finer detail.
_POOL = 6
_LEAST_SHARE_OF_A_CLASS = 0.1
_FEWEST_GROUPS = 30
_NEGLIGIBLE_WEIGHT = 1e-9


@dataclass(frozen=True)
class Metric:
    """Distances are measured between rows of `maps.apply(X) * weights`, with gamma about 2."""

    kernel: Radial
    maps: FeatureMaps
    weights: FloatArray
    noise: float  # relative to the targets' variance

    def apply(self, X: Matrix) -> Matrix:
        X = self.maps.apply(X)
        return (
            X * self.weights
            if isinstance(X, np.ndarray)
            else sparse.csr_array(X @ sparse.diags_array(self.weights))
        )


def learn_metric(
    rows: Rows,
    kernel: Radial,
    n_steps: int,
    batch_size: int,
    seed: int,
    keep_going: Callable[[float], bool],
) -> Metric:
    """The Laplacian kernel ignores blocks. `keep_going` receives the share that is done."""
    with single_threaded_blas():
        learner = _Learner(rows, kernel, batch_size, np.random.default_rng(seed))
        logs = learner.logs
        means, squares, average = (
            {name: np.zeros_like(log) for name, log in logs.items()} for _ in range(3)
        )
        n_steps, n_averaged = n_steps if learner.can_learn else 0, 0
        for step in range(1, n_steps + 1):
            if not keep_going(step / n_steps):
                break
            for name, slope in learner.slopes(is_local=step % 2 == 0).items():
                means[name] += 0.2 * (slope - means[name])
                squares[name] += 0.05 * (np.square(slope) - squares[name])
                size = np.sqrt(squares[name] / (1 - 0.95**step)) + 1e-6
                logs[name] -= _RATES[name] * means[name] / (1 - 0.8**step) / size
            # The mean of the last steps is steadier than any one of them.
            n_averaged = n_averaged + 1 if step > 0.6 * n_steps else 1
            for name, log in logs.items():
                average[name] += (log - average[name]) / n_averaged
    trust = _TRUST_FOR_CLASSES if rows.n_classes else _TRUST_FOR_QUANTITIES
    if rows.n_classes == 2 and len(rows) > _FEW_ROWS:
        trust = 1 - (1 - trust) * (_FEW_ROWS / len(rows)) ** 0.5
    trusted = average | {name: trust * average[name] for name in ("column", "feature", "segment")}
    return learner.metric(trusted)


class _Learner:
    def __init__(
        self, rows: Rows, kernel: Radial, batch_size: int, random: np.random.Generator
    ) -> None:
        self._rows, self._kernel, self._random = rows, kernel, random
        self._power = 1 if kernel == "laplacian" else 2
        flags = np.flatnonzero(~(rows.is_quantity | rows.is_in_block))
        counts = np.asarray(rows.X[:, flags].sum(axis=0)).ravel()
        common = flags[np.argsort(-counts, kind="stable")[:_MOST_FLAGS]]
        self._features = np.union1d(np.flatnonzero(rows.is_quantity), common)
        self._columns = rows.columns[self._features]
        self._segments = Segments(to_dense(rows.X[:, self._features]))
        self._block_features = rows.blocks if kernel == "rbf" else []
        self._blocks = [rows.X[:, features] for features in self._block_features]

        self._is_class = None
        targets = rows.y[:, None]
        if rows.n_classes:
            targets = self._is_class = (
                targets == np.arange(rows.n_classes == 2, rows.n_classes)
            ).astype(np.float32)
        self._Y = (targets - targets.mean(axis=0)).astype(np.float32)
        self._chances = rows.weights.copy()
        if rows.n_classes == 2:
            shares = np.bincount(rows.y, rows.weights, 2) / rows.weights.sum()
            self._chances *= np.maximum(1, _LEAST_SHARE_OF_A_CLASS / shares[rows.y])
        n_groups = 0 if rows.groups is None else len(np.unique(rows.groups))
        self._groups = rows.groups if n_groups >= _FEWEST_GROUPS else None
        self._batch_size = min(batch_size, len(rows) if self._groups is None else n_groups)

        # At first, the features together and each block make up equal parts of a distance of 1.
        some, n_parts = self._draw(self._batch_size), len(self._blocks) + bool(len(self._features))
        first = self._distances(self._segments.mapped(self._segments.first_lengths, some))
        self._unit = float(n_parts * first.mean() or 1) ** (-1 / self._power)
        self._block_units = np.array(
            [(n_parts * float(d.mean()) or 1) ** -0.5 for d in self._block_distances(some)]
        )
        self.can_learn = len(rows) > 2 and (len(self._features) > 0 or len(self._blocks) > 1)
        shapes = {
            "all": 1,
            "column": int(rows.columns.max()) + 1,
            "feature": len(self._features),
            "block": len(self._blocks),
            "noise": 1,
            "sharpness": 1,
        }
        self.logs: dict[str, FloatArray] = {name: np.zeros(size) for name, size in shapes.items()}
        self.logs["segment"] = np.zeros_like(self._segments.first_lengths)

    def _lengths(self, logs: dict[str, FloatArray]) -> FloatArray:
        by_feature = logs["all"] + logs["column"][self._columns] + logs["feature"]
        return np.asarray(
            self._unit
            * self._segments.first_lengths
            * np.exp(by_feature[:, None] + logs["segment"])
        )

    def _block_weights(self, logs: dict[str, FloatArray]) -> FloatArray:
        return np.asarray(self._block_units * np.exp(logs["all"] + logs["block"]))

    def _distances(self, Z: RealArray) -> RealArray:
        return (
            leave_one_out.l1_distances(Z)
            if self._power == 1
            else leave_one_out.squared_distances(Z)
        )

    def _block_distances(self, batch: IndexArray) -> list[RealArray]:
        parts = (block[batch] for block in self._blocks)
        return [leave_one_out.distances_from_products(to_dense(part @ part.T)) for part in parts]

    def _draw(self, count: int) -> IndexArray:
        """Rows by their chances, without repeats, and with no two of one group."""
        keys = self._random.standard_exponential(len(self._chances)) / self._chances
        if self._groups is None:
            return np.argpartition(keys, min(count, len(keys)) - 1)[:count]
        order = np.argsort(keys)
        return order[np.sort(np.unique(self._groups[order], return_index=True)[1])[:count]]

    def _batch(self, lengths: FloatArray, *, is_local: bool) -> IndexArray:
        size = self._batch_size
        if not is_local or self._blocks:
            return self._draw(size)
        pool = self._draw(_POOL * size)
        Z = self._segments.mapped(lengths, pool)
        distances = (np.abs(Z - Z[:, [self._random.integers(len(pool))]]) ** self._power).sum(
            axis=0
        )
        return pool[np.argpartition(distances, size - 1)[:size]]

    def slopes(self, *, is_local: bool) -> dict[str, FloatArray]:
        """Of one batch's loss and its share of the priors, by each of `logs`."""
        logs, lengths = self.logs, self._lengths(self.logs)
        batch = self._batch(lengths, is_local=is_local)
        Z, weights = self._segments.mapped(lengths, batch), self._block_weights(logs).tolist()
        parts = [
            part * weight**2
            for part, weight in zip(self._block_distances(batch), weights, strict=True)
        ]
        loss = leave_one_out.loss_slopes(
            sum(parts, self._distances(Z)),
            self._Y[batch],
            None if self._is_class is None else self._is_class[batch],
            _noise(logs),
            float(np.exp(logs["sharpness"][0])),
        )
        by_cell = (leave_one_out.l1_slopes if self._power == 1 else leave_one_out.squared_slopes)(
            Z, loss.by_distance
        )
        by_segment = self._segments.slopes_by_length(by_cell, batch) * lengths
        by_feature = by_segment.sum(axis=1)
        by_block = np.array([2 * float((part * loss.by_distance).sum()) for part in parts])
        slopes = {
            "all": np.array([by_feature.sum() + by_block.sum()]),
            "column": np.bincount(self._columns, by_feature, len(logs["column"])),
            "feature": by_feature,
            "segment": by_segment,
            "block": by_block,
            "noise": np.array([loss.by_log_noise]),
            "sharpness": np.array([loss.by_log_sharpness]),
        }
        share = len(batch) / len(self._rows)
        return {
            name: slope + share * _PRIOR_PRECISIONS.get(name, 0) * logs[name]
            for name, slope in slopes.items()
        }

    def metric(self, logs: dict[str, FloatArray]) -> Metric:
        rows, lengths, knots = self._rows, self._lengths(logs), self._segments.knots
        weights = self._unit * np.exp(logs["all"] + logs["column"][rows.columns])
        weights[rows.is_in_block] = _NEGLIGIBLE_WEIGHT
        for features, weight in zip(self._block_features, self._block_weights(logs), strict=True):
            weights[features] = weight
        is_mapped = rows.is_quantity[self._features]
        weights[self._features] = np.where(
            is_mapped, 1, np.maximum(lengths[:, 0], _NEGLIGIBLE_WEIGHT)
        )
        values = np.cumsum(np.column_stack([np.zeros(len(lengths)), lengths]), axis=1)
        # Zero stays zero, so that sparse rows stay sparse.
        values -= np.array([np.interp(0, *pair) for pair in zip(knots, values, strict=True)])[
            :, None
        ]
        maps = FeatureMaps(self._features[is_mapped], knots[is_mapped], values[is_mapped])
        return Metric(self._kernel, maps, weights, _noise(logs))


def _noise(logs: dict[str, FloatArray]) -> float:
    return _FIRST_NOISE * float(np.exp(logs["noise"][0])) + _LEAST_NOISE
