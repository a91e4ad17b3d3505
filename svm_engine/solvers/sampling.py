"""Guessing a start from the solution on a sample of the rows.

Where most support vectors end at a bound, setting them in one go spares the many passes over
all rows that finding them a block at a time would take.
"""

from dataclasses import replace

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.gram import Gram
from svm_engine.solvers.feasible import meet_totals, scatter
from svm_engine.solvers.problem import Problem
from svm_engine.threads import Team

FEWEST_VARIABLES = 8000
_SHARE = 0.25
_MOSTLY_FREE = 0.5
# How many variables are in doubt, for each free one and each support vector of the sample.
_UNSURE_PER_FREE, _UNSURE_PER_SUPPORT = 4, 1


def sample_of(problem: Problem) -> Problem | None:
    """A share of the rows, with bounds widened to stand for all of them."""
    order = scatter(problem.rows)
    sample = problem.take(np.flatnonzero(order <= np.quantile(order, _SHARE)))
    sample_room = sample.group_sums(sample.upper - sample.lower)
    if not sample_room.all():
        return None
    stretch = (problem.group_sums(problem.upper - problem.lower) / sample_room)[sample.group]
    return replace(sample, lower=sample.lower * stretch, upper=sample.upper * stretch)


def _count_free(sample: Problem, beta: FloatArray) -> int:
    return int(np.count_nonzero((beta != 0) & (sample.lower < beta) & (beta < sample.upper)))


def is_mostly_free(sample: Problem, beta: FloatArray) -> bool:
    return bool(_count_free(sample, beta) >= _MOSTLY_FREE * np.count_nonzero(beta))


def guess(
    problem: Problem, sample: Problem, beta: FloatArray, gram: Gram, team: Team, fewest: int = 0
) -> tuple[FloatArray, IndexArray]:
    """From the sample's beta: each variable at its likely bound, and `fewest` or more in doubt."""
    support, n_free = np.flatnonzero(beta), _count_free(sample, beta)
    scores = gram.in_float32().product(problem.rows, sample.rows[support], beta[support], team)
    residual = problem.target - scores
    start = meet_totals(problem, problem.lower, residual)

    # How far each residual is from the one at which its variable would change sides.
    distance = np.empty(len(problem))
    up_slopes = residual - np.where(start >= 0, problem.epsilon, -problem.epsilon)
    for group in range(len(problem.totals)):
        members = problem.group == group
        level = up_slopes[members & (start < problem.upper)].max(initial=-np.inf)
        distance[members] = np.abs(np.abs(residual[members] - level) - problem.epsilon)
    n_unsure = int(_UNSURE_PER_FREE * n_free + _UNSURE_PER_SUPPORT * len(support))
    n_unsure = min(max(n_unsure, fewest), len(problem) - 1)
    return start, np.sort(np.argpartition(distance, n_unsure)[:n_unsure])
