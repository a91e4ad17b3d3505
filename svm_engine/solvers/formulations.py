"""The five support vector machines, each as a way to pose the problem and read its solution.

Targets are +1 and -1 for classifiers. A row with weight zero takes no part.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.errors import FitError, InfeasibleNuError, NoMarginError, NotSeparableError
from svm_engine.kernels.gram import Gram
from svm_engine.solvers.context import Context
from svm_engine.solvers.observer import Iterate, Observer
from svm_engine.solvers.problem import Outcome, Problem, Solution
from svm_engine.solvers.solve import solve
from svm_engine.solvers.state import THINNEST_MARGIN
from svm_engine.solvers.workspace import Workspace

# C=inf becomes this bound, in units where targets and kernel values are about 1. Float64
# still resolves the problem there, and a variable that reaches it shows there is no margin.
_HARD_MARGIN_BOUND = 1e9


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

    def compact(self) -> "Fit":
        """Only the support vectors, and nothing to start another fit from."""
        used = self.coefficients.nonzero()[0]
        figures = self.intercept, self.squared_norm, self.gap, self.objective, self.steps
        return Fit(self.rows[used], self.coefficients[used], *figures, self.outcome, self.sigmoid)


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


def _margin_scale(levels: FloatArray) -> float:
    """The factor that makes the nu form's margin 1."""
    margin = float(levels[1] - levels[0]) / 2
    return 1 / margin if margin > 0 else 1.0


def _observer(problem: Problem, observe: Callable[[Fit], None]) -> Observer:
    def show(iterate: Iterate) -> None:
        scale = _margin_scale(iterate.levels) if problem.is_scaled_by_margin else 1.0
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
        observe(state.compact())

    return Observer(show)


@dataclass(frozen=True)
class Task:
    """The rows that one decision function is fitted to."""

    rows: IndexArray
    y: FloatArray
    weights: FloatArray


class Formulation(ABC):
    def fit(
        self, task: Task, gram: Gram, context: Context, workspace: Workspace, warm: Fit | None
    ) -> Fit:
        """`warm` is a fit to the same rows and y, with the same kernel."""
        problem = self._pose(task, gram)
        observe, workspace.observe = workspace.observe, None
        observer = _observer(problem, observe) if observe else None
        start = warm.solution if warm else None
        solution = solve(problem, gram, context, workspace, start, observer)
        fit = _read(problem, solution, len(task.rows), self._scale(problem, solution))
        if observe:
            observe(fit.compact())
        return fit

    @abstractmethod
    def _pose(self, task: Task, gram: Gram) -> Problem: ...

    def _scale(self, problem: Problem, solution: Solution) -> float:
        """What to multiply the solution by. Raises if it stands for no model."""
        return 1.0


def _one_group(task: Task) -> IndexArray:
    return np.zeros(len(task.rows), np.int64)


@dataclass(frozen=True)
class _Penalised(Formulation):
    C: float

    def _bounds(self, task: Task, gram: Gram) -> FloatArray:
        if np.isfinite(self.C):
            return self.C * task.weights
        unit = (float(task.y.std()) or 1.0) / gram.typical_value()
        return _HARD_MARGIN_BOUND * unit * np.sign(task.weights)

    def _scale(self, problem: Problem, solution: Solution) -> float:
        if not np.isfinite(self.C):
            bound = max(problem.upper.max(), -problem.lower.min())
            gave_up = solution.outcome in (Outcome.ILL_CONDITIONED, Outcome.IMPRECISE)
            if gave_up or np.abs(solution.beta).max() >= bound:
                raise NotSeparableError
        return 1.0


@dataclass(frozen=True)
class CSvc(_Penalised):
    """beta = y * alpha, with 0 <= alpha <= C * weight and sum(beta) = 0."""

    def _pose(self, task: Task, gram: Gram) -> Problem:
        bounds, y = self._bounds(task, gram), task.y
        return Problem(task.rows, y, -bounds * (y < 0), bounds * (y > 0), _one_group(task))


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
        return Problem(task.rows, zeros, zeros, task.weights, _one_group(task), (total,))


@dataclass(frozen=True)
class NuSvc(Formulation):
    """Each class's alpha sums to nu / 2 of the total weight; the margin is then scaled to 1."""

    nu: float

    def check(self, smaller: float, total: float) -> None:
        """Raise unless a class of weight `smaller` can bear its share of nu."""
        if self.nu * total > 2 * smaller * (1 + 1e-12) or smaller == 0:
            raise InfeasibleNuError(self.nu, 2 * smaller / (total or 1.0))

    def _pose(self, task: Task, gram: Gram) -> Problem:
        y, weights = task.y, task.weights
        lower, upper = -weights * (y < 0), weights * (y > 0)
        half, smaller = self.nu * weights.sum() / 2, min(upper.sum(), -lower.sum())
        self.check(smaller, weights.sum())
        group, totals = (y < 0).astype(np.int64), (min(half, smaller), -min(half, smaller))
        return Problem(task.rows, 0 * y, lower, upper, group, totals, is_scaled_by_margin=True)

    def _scale(self, problem: Problem, solution: Solution) -> float:
        margin = float(solution.levels[1] - solution.levels[0]) / 2
        if margin < THINNEST_MARGIN and solution.outcome is not Outcome.MAX_ITER:
            raise NoMarginError
        return _margin_scale(solution.levels)


@dataclass(frozen=True)
class NuSvr(Formulation):
    """alpha and -alpha* are separate variables, each summing to C * nu / 2 of the weight."""

    C: float
    nu: float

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
