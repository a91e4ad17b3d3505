"""The five support vector machines, each as a way to pose the problem and read its solution.

Targets are +1 and -1 for classifiers. A row with weight zero takes no part.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.errors import FitError, InfeasibleNuError, NoMarginError, NotSeparableError
from svm_engine.kernels.gram import Gram
from svm_engine.solvers.context import Context
from svm_engine.solvers.observer import Iterate, Observer
from svm_engine.solvers.problem import Outcome, Problem, Solution, classification, signed_bounds
from svm_engine.solvers.solve import solve
from svm_engine.solvers.workspace import Workspace

# C=inf becomes this bound, in units where targets and kernel values are about 1. Float64
# still resolves the problem there, and a variable that reaches it shows there is no margin.
_HARD_MARGIN_BOUND = 1e9
# In nu-SVC, a margin below this is taken for none at all, where weights and kernel values are 1.
_THINNEST_MARGIN = 1e-7
# A poor local optimum may attract most starts, and only small problems can afford to try many.
_MOST_RESTARTS, _MOST_RESTARTED_VARIABLES = 16, 20_000
_GAVE_UP = (Outcome.ILL_CONDITIONED, Outcome.IMPRECISE)


@dataclass(frozen=True)
class Fit:
    """One decision function: f(x) = sum(coefficients * k(X[rows], x)) + intercept."""

    rows: IndexArray
    coefficients: FloatArray
    intercept: float
    squared_norm: float  # |w|**2
    gap: float
    objective: float
    steps: int
    outcome: Outcome
    sigmoid: tuple[float, float] | None = None  # Platt's slope and offset
    # Both have an entry for every row, so `compact` drops them.
    scores: FloatArray | None = None
    solution: Solution | None = None

    def compact(self) -> Fit:
        """Only the support vectors, and nothing to start another fit from."""
        used = self.coefficients.nonzero()[0]
        rows, coefficients = self.rows[used], self.coefficients[used]
        return replace(self, rows=rows, coefficients=coefficients, scores=None, solution=None)


# Receives a fit as it develops.
Watcher = Callable[[Fit], None]


def _read(problem: Problem, solution: Solution, n_rows: int, scale: float = 1.0) -> Fit:
    """The function that `scale` times the solution stands for. Variables may repeat the rows."""
    coefficients = scale * solution.beta.reshape(-1, n_rows).sum(axis=0)
    products = scale * (problem.target - solution.residual)[:n_rows]
    intercept = scale * float(solution.levels.sum()) / len(solution.levels)
    return Fit(
        problem.rows[:n_rows],
        coefficients,
        intercept,
        squared_norm=float((coefficients * products).sum()),
        gap=solution.gap * scale,
        objective=solution.objective * scale**2,
        steps=solution.steps,
        outcome=solution.outcome,
        scores=products + intercept,
        solution=solution,
    )


def observer_for(watch: Watcher, scale_of: Callable[[FloatArray], float]) -> Observer:
    def show(iterate: Iterate) -> None:
        scale = scale_of(iterate.levels)
        intercept = scale * float(iterate.levels.mean())
        state = Fit(
            iterate.rows,
            scale * iterate.beta,
            intercept,
            gap=scale * iterate.gap,
            steps=iterate.steps,
            outcome=Outcome.MAX_ITER,
            squared_norm=np.nan,
            objective=np.nan,
        )
        watch(state.compact())

    return Observer(show)


@dataclass(frozen=True)
class Task:
    """The rows that one decision function is fitted to."""

    rows: IndexArray
    y: FloatArray
    weights: FloatArray


class Formulation(ABC):
    def fit(
        self,
        task: Task,
        gram: Gram,
        context: Context,
        workspace: Workspace,
        warm: Fit | None,
        watch: Watcher | None = None,
    ) -> Fit:
        """`warm` is a fit to the same rows and y, with the same kernel."""
        problem = self._pose(task, gram)
        observer = observer_for(watch, self._scale) if watch else None
        start = warm.solution if warm else None
        solution = solve(problem, gram, context, workspace, start, observer)
        most_restarts = min(_MOST_RESTARTS, _MOST_RESTARTED_VARIABLES // len(problem))
        while problem.attempt < most_restarts and self._is_poor_local_optimum(problem, solution):
            problem = replace(problem, attempt=problem.attempt + 1)
            solution = solve(problem, gram, context, workspace, None)
        solution = self._accept(problem, solution, context.tol)
        fit = _read(problem, solution, len(task.rows), self._scale(solution.levels))
        if watch:
            watch(fit.compact())
        return fit

    @abstractmethod
    def _pose(self, task: Task, gram: Gram) -> Problem: ...

    def _is_poor_local_optimum(self, problem: Problem, solution: Solution) -> bool:
        """Whether it stands for no model, where another start might lead to one."""
        return False

    def _accept(self, problem: Problem, solution: Solution, tol: float) -> Solution:
        """The solution to make a model of. Raises if it stands for none."""
        return solution

    def _scale(self, levels: FloatArray) -> float:
        """What to multiply a solution with these levels by."""
        return 1.0


def _one_group(task: Task) -> IndexArray:
    return np.zeros(len(task.rows), np.int64)


def _unit(task: Task, gram: Gram) -> float:
    """What a typical row adds to its own score when its coefficient equals its weight."""
    n_rows = int(np.count_nonzero(task.weights)) or 1
    return gram.typical_value() * float(task.weights.sum()) / n_rows


@dataclass(frozen=True)
class _Penalised(Formulation):
    C: float

    def _bounds(self, task: Task, gram: Gram) -> FloatArray:
        if np.isfinite(self.C):
            return self.C * task.weights
        unit = (float(task.y.std()) or 1.0) / gram.typical_value()
        return _HARD_MARGIN_BOUND * unit * np.sign(task.weights)

    def _accept(self, problem: Problem, solution: Solution, tol: float) -> Solution:
        if not np.isfinite(self.C):
            bound = max(problem.upper.max(), -problem.lower.min())
            if solution.outcome in _GAVE_UP or np.abs(solution.beta).max() >= bound:
                raise NotSeparableError
        return solution


@dataclass(frozen=True)
class CSvc(_Penalised):
    """beta = y * alpha, with 0 <= alpha <= C * weight and sum(beta) = 0."""

    def _pose(self, task: Task, gram: Gram) -> Problem:
        return classification(task.rows, task.y, self._bounds(task, gram))


@dataclass(frozen=True)
class EpsilonSvr(_Penalised):
    """beta = alpha - alpha*, with |beta| <= C * weight and sum(beta) = 0."""

    epsilon: float

    def _pose(self, task: Task, gram: Gram) -> Problem:
        bounds = self._bounds(task, gram)
        return Problem(task.rows, task.y, -bounds, bounds, _one_group(task), epsilon=self.epsilon)


@dataclass(frozen=True)
class OneClass(Formulation):
    """0 <= beta <= weight, summing to nu of the total weight."""

    nu: float

    def _pose(self, task: Task, gram: Gram) -> Problem:
        zeros, total = np.zeros(len(task.rows)), self.nu * float(task.weights.sum())
        least_scale = self.nu * _unit(task, gram)  # the level if no two rows are alike
        variables = task.rows, zeros, zeros, task.weights, _one_group(task)
        return Problem(*variables, (total,), least_scale=least_scale)

    def _accept(self, problem: Problem, solution: Solution, tol: float) -> Solution:
        """Take in the rows on the boundary, which the gap and rounding scatter to both sides.

        Only rows at their bound can then be novel, and those make up at most nu.
        """
        level = float(solution.levels[0])
        highest = (solution.residual + solution.errors)[solution.beta < problem.upper]
        clearance = tol / 100 * min(1.0, max(-level, problem.least_scale))
        return replace(solution, levels=np.array([highest.max(initial=level) + clearance]))


@dataclass(frozen=True)
class NuSvc(Formulation):
    """Each class's alpha sums to nu / 2 of the total weight; the margin is then scaled to 1."""

    nu: float

    def check(self, smaller: float, total: float) -> None:
        """Raise unless a class of weight `smaller` can bear its share of nu."""
        if self.nu * total > 2 * smaller * (1 + 1e-12) or smaller == 0:
            raise InfeasibleNuError(self.nu, 2 * smaller / (total or 1.0))

    def _pose(self, task: Task, gram: Gram) -> Problem:
        # Dividing by the margin undoes any factor on the weights. This one keeps tol from asking
        # for digits that float64 lacks where kernel values are huge.
        unit = _unit(task, gram)
        factor = 2.0 ** -math.floor(math.log2(max(1.0, unit)))
        y, weights = task.y, task.weights * factor
        lower, upper = signed_bounds(y, weights)
        half, smaller = self.nu * weights.sum() / 2, min(upper.sum(), -lower.sum())
        self.check(smaller, weights.sum())
        group, totals = (y < 0).astype(np.int64), (min(half, smaller), -min(half, smaller))
        # Where a class's total is less than one row's weight, the margin shrinks with that total.
        rows_worth = min(1.0, self.nu * int(np.count_nonzero(weights)) / 2)
        thinnest = _THINNEST_MARGIN * min(1.0, unit) * factor * rows_worth
        return Problem(task.rows, 0 * y, lower, upper, group, totals, least_scale=thinnest)

    def _is_poor_local_optimum(self, problem: Problem, solution: Solution) -> bool:
        # Only a kernel that is not positive definite can make the margin negative.
        is_negative = _margin(solution.levels) < -max(problem.least_scale, solution.gap)
        return is_negative and solution.outcome is Outcome.CONVERGED

    def _accept(self, problem: Problem, solution: Solution, tol: float) -> Solution:
        is_too_thin = _margin(solution.levels) < problem.least_scale
        if is_too_thin and solution.outcome is not Outcome.MAX_ITER:
            raise NoMarginError
        return solution

    def _scale(self, levels: FloatArray) -> float:
        return 1 / margin if (margin := _margin(levels)) > 0 else 1.0


def _margin(levels: FloatArray) -> float:
    return float(levels[1] - levels[0]) / 2


@dataclass(frozen=True)
class NuSvr(Formulation):
    """alpha and -alpha* are separate variables, each summing to C * nu / 2 of the weight."""

    C: float
    nu: float

    def fit(
        self,
        task: Task,
        gram: Gram,
        context: Context,
        workspace: Workspace,
        warm: Fit | None,
        watch: Watcher | None = None,
    ) -> Fit:
        fit = super().fit(task, gram, context, workspace, warm, watch)
        # If the tube has no width, the totals are not used up and a row's two variables cancel.
        # Where that costs too many digits, epsilon-SVR solves for their difference alone.
        least_share = 0.999 if fit.outcome in _GAVE_UP else 1e-5
        if fit.outcome is Outcome.MAX_ITER or self._share_used(task, fit) > least_share:
            return fit
        with context.workspace(is_repeated=False) as other:
            tubeless = EpsilonSvr(self.C, 0.0).fit(task, gram, context, other, None)
        if tubeless.outcome is Outcome.CONVERGED and self._share_used(task, tubeless) <= 1:
            fit = replace(tubeless, solution=None)
            if watch:
                watch(fit.compact())
        return fit

    def _share_used(self, task: Task, fit: Fit) -> float:
        return float(np.abs(fit.coefficients).sum() / (self.C * self.nu * task.weights.sum()))

    def _pose(self, task: Task, gram: Gram) -> Problem:
        if not np.isfinite(self.C):
            raise FitError("NuSVR needs a finite C, because C * nu is its total of coefficients.")
        bounds, zeros = self.C * task.weights, np.zeros(len(task.rows))
        half = self.nu * float(bounds.sum()) / 2
        lower, upper = np.concatenate([zeros, -bounds]), np.concatenate([bounds, zeros])
        rows, target, group = (
            np.tile(task.rows, 2),
            np.tile(task.y, 2),
            np.repeat([0, 1], len(zeros)),
        )
        return Problem(rows, target, lower, upper, group, (half, -half))
