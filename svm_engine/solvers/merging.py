"""Solving identical variables as one, with their bounds added up."""

from dataclasses import replace

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled
from svm_engine.kernels.duplicates import find_originals
from svm_engine.solvers.problem import Problem, Solution

# With a smaller share of repeated rows, merging takes longer than it saves.
_LEAST_REPEATED = 0.1


class Merging:
    """Maps between a problem and its `merged` form, given the first row identical to each."""

    def __init__(self, problem: Problem, originals: IndexArray) -> None:
        first = find_originals(
            np.column_stack([originals[problem.rows], problem.target, problem.group])
        )
        is_first = first == np.arange(len(problem))
        self._problem, self._kept = problem, np.flatnonzero(is_first)
        self._into = (np.cumsum(is_first) - 1)[first]
        lower, upper = self._add_up(problem.lower), self._add_up(problem.upper)
        self.merged = replace(problem.take(self._kept), lower=lower, upper=upper)

    @classmethod
    def if_worthwhile(cls, problem: Problem, originals: IndexArray | None) -> Merging | None:
        if originals is None:
            return None
        n_repeats = np.count_nonzero(originals[problem.rows] != problem.rows)
        return cls(problem, originals) if n_repeats >= _LEAST_REPEATED * len(problem) else None

    def _add_up(self, values: FloatArray) -> FloatArray:
        return np.bincount(self._into, values).astype(np.float64, copy=False)

    def merge(self, solution: Solution) -> Solution:
        residual, errors = solution.residual[self._kept], solution.errors[self._kept]
        return replace(solution, beta=self._add_up(solution.beta), residual=residual, errors=errors)

    def split(self, solution: Solution) -> Solution:
        beta = _share_out(solution.beta, self._into, self._problem.lower, self._problem.upper)
        residual, errors = solution.residual[self._into], solution.errors[self._into]
        return replace(solution, beta=beta, residual=residual, errors=errors)


@compiled
def _share_out(
    merged: FloatArray, into: IndexArray, lower: FloatArray, upper: FloatArray
) -> FloatArray:
    """Fill duplicates to their bounds one after another, which makes the fewest support vectors."""
    beta, left = np.zeros(len(into)), merged.copy()
    for variable, whole in enumerate(into):
        negligible = 1e-12 * abs(merged[whole])
        if abs(left[whole]) > negligible:
            bound = upper[variable] if merged[whole] > 0 else lower[variable]
            beta[variable] = bound if abs(left[whole]) >= abs(bound) - negligible else left[whole]
            left[whole] -= beta[variable]
    return beta
