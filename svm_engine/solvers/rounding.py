"""Keeping account of rounding errors in the residuals, so that convergence can be vouched for."""

import math

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import brief
from svm_engine.kernels import extended
from svm_engine.kernels.gram import Gram
from svm_engine.solvers import state as passes
from svm_engine.solvers.problem import Problem
from svm_engine.threads import Team


def suits_float32(problem: Problem, gram: Gram) -> bool:
    """Whether float32 saves time, and resolves the problem well enough to lead the way."""
    if (
        len(problem) ** 2 * gram.nanoseconds < costs.MATRIX_WORTH_FLOAT32
        or gram.in_float32() is gram
    ):
        return False
    scale = float(np.abs(problem.target).max()) or 1.0
    reach = float((problem.upper - problem.lower).mean()) * gram.in_float32().typical_value()
    return 1e-6 < scale < 1e8 and reach < 1e4 * scale


@brief
def _add_errors(errors: FloatArray, added: FloatArray, beta: FloatArray) -> float:
    """Add independent errors in place, and return the error of beta @ residual."""
    for k in range(len(errors)):
        errors[k] = math.sqrt(errors[k] ** 2 + added[k] ** 2)
    squares = 0.0
    for k in range(len(errors)):
        if beta[k] != 0:
            squares += (beta[k] * errors[k]) ** 2
    return math.sqrt(squares)


class RoundingErrors:
    """`errors` estimates how far each residual of `state` is from the truth."""

    def __init__(self, problem: Problem, state: passes.State, errors: FloatArray) -> None:
        self._problem, self._state, self.errors = problem, state, errors
        self._covered = state.beta.copy()  # `errors` covers the moves up to here

    def doubtful(self, gram: Gram, tops: FloatArray, bottoms: FloatArray, tol: float) -> IndexArray:
        """The variables whose true slope might lie over half of tol beyond the extremes.

        With none, the true gap exceeds the computed one by at most tol. `gram` gave the
        products for the moves since the last call.
        """
        state, rows = self._state, self._problem.rows
        # A kernel value rounds the same way each time, so only the net change matters.
        moved = (state.beta != self._covered).nonzero()[0]
        added = gram.rounding(rows, rows[moved], state.beta[moved] - self._covered[moved])
        self._covered[moved] = state.beta[moved]
        objective_error = _add_errors(self.errors, added, state.beta)
        is_doubtful = passes.violations(state, bottoms, tops) + self.errors > tol / 2
        # Errors that leave the gap alone can still spoil the objective that is reported.
        allowed = 2e-4 * abs(passes.objective(state, self._problem.target))
        if gram.dtype == np.float32 and objective_error > allowed:
            is_doubtful |= state.beta != 0
        return is_doubtful.nonzero()[0]

    def recompute(self, exact: Gram, variables: IndexArray, tol: float, team: Team) -> None:
        """In float64, and in long double where only that brings the error well below tol."""
        problem, state = self._problem, self._state
        # A row's two variables in nu-SVR can all but cancel, and then so do their errors.
        coefficients = np.bincount(problem.rows, state.beta).astype(np.float64, copy=False)
        terms = (support := np.flatnonzero(coefficients)), coefficients[support]
        products = exact.product(problem.rows[variables], *terms, team)
        state.residual[variables] = problem.target[variables] - products
        self.errors[variables] = errors = exact.rounding(problem.rows[variables], *terms)

        finer = errors * extended.ROUNDING_SHARE + np.spacing(np.abs(state.residual[variables]))
        gains = (errors > tol / 4) & (finer < tol / 2)
        if len(some := variables[gains]):
            products = exact.extended_product(problem.rows[some], *terms, team)
            state.residual[some], self.errors[some] = problem.target[some] - products, finer[gains]

    def worst_gap(self, originals: IndexArray | None) -> float:
        """The largest true gap that the errors allow, leaving out pairs whose errors cancel.

        Those are a variable with itself, or with a duplicate whose residual is the same.
        """
        state, problem, worst = self._state, self._problem, 0.0
        rows = problem.rows if originals is None else originals[problem.rows]
        traits = np.column_stack([rows, problem.target, state.residual])
        for group in range(len(problem.totals)):
            ups = np.where(state.group == group, state.residual + state.up + self.errors, -np.inf)
            downs = np.where(
                state.group == group, state.residual + state.down - self.errors, np.inf
            )
            i, j = ups.argmax(), downs.argmin()
            lowest = downs[(traits != traits[i]).any(axis=1)].min(initial=np.inf)
            highest = ups[(traits != traits[j]).any(axis=1)].max(initial=-np.inf)
            worst = max(worst, ups[i] - lowest, highest - downs[j])
        return float(worst)

    def is_noise(self, gram: Gram, gap: float) -> bool:
        """Whether a gap is so far below the rounding errors that closing it means nothing."""
        support = np.flatnonzero(self._state.beta)
        rows, beta = self._problem.rows[support], self._state.beta[support]
        return len(support) > 0 and bool(gap < np.median(gram.rounding(rows, rows, beta)) / 1000)
