"""The one problem that every formulation reduces to.

    minimise    1/2 beta'K beta - target'beta + epsilon * sum|beta|
    subject to  lower <= beta <= upper, and each group's beta sums to its total.

docs/mathematics.md derives it and the stopping rule.
"""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compilable


@dataclass(frozen=True)
class Problem:
    """Arrays have one entry per variable, except `totals`. Bounds are finite and enclose 0."""

    rows: IndexArray  # the row of K that the variable stands for
    target: FloatArray
    lower: FloatArray
    upper: FloatArray
    group: IndexArray  # 0, or 0 and 1 in the nu forms
    totals: tuple[float, ...] = (0.0,)
    epsilon: float = 0.0
    # Without targets, scores are only as large as the margin, or with one group the level.
    # Where that is below 1, tol shrinks with it, but by no smaller a factor than this.
    least_scale: float = 1.0
    # Each number gives another cold start, which matters only where there are local optima.
    attempt: int = 0

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, variables: IndexArray) -> Problem:
        """The same problem with only these variables."""
        return replace(
            self,
            rows=self.rows[variables],
            target=self.target[variables],
            lower=self.lower[variables],
            upper=self.upper[variables],
            group=self.group[variables],
        )

    def group_sums(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.group, values, len(self.totals)).astype(np.float64, copy=False)


def classification(rows: IndexArray, y: FloatArray, bounds: FloatArray) -> Problem:
    """beta = y * alpha, with 0 <= alpha <= bounds and sum(beta) = 0."""
    return Problem(rows, y, *signed_bounds(y, bounds), np.zeros(len(rows), np.int64))


@compilable
def signed_bounds(y: FloatArray, bounds: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The lower and upper bounds of y * alpha, where 0 <= alpha <= bounds."""
    return -bounds * (y < 0), bounds * (y > 0)


class Outcome(Enum):
    """Why the solver stopped. The values are advice for when it did so early."""

    CONVERGED = ""
    MAX_ITER = "it reached max_iter. Raise max_iter, or scale the features"
    ILL_CONDITIONED = (
        "the problem is too ill-conditioned. Scale the features, or lower C, gamma or the degree"
    )
    IMPRECISE = (
        "rounding errors in float64 are larger than tol. Scale the features, "
        "lower C, gamma or the degree, or raise tol"
    )


@dataclass(frozen=True)
class Solution:
    beta: FloatArray
    residual: FloatArray  # target - K beta
    errors: FloatArray  # how far rounding may have moved each residual
    levels: FloatArray  # the multiplier of each group's sum: the bias, with one group
    gap: float
    objective: float
    steps: int
    outcome: Outcome
