"""Choosing where SMO begins. A start need only be feasible, since SMO has the last word."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.tiles import Rows
from svm_engine.solvers import coordinate, interior_point, sampling
from svm_engine.solvers import state as passes
from svm_engine.solvers.context import Context
from svm_engine.solvers.feasible import meet_totals, scatter
from svm_engine.solvers.problem import Problem, Solution
from svm_engine.solvers.smo import Smo
from svm_engine.solvers.workspace import Workspace

# A sample's solution is only a guide, so this share of the targets' spread is gap enough.
_SAMPLE_TOL = 0.1
# A linear problem is first solved for this many variables for each feature, if those are few.
_UNSURE_PER_FEATURE, _MOST_UNSURE_SHARE = 40, 0.25
# After a warm start, these are in doubt, and so many more for each variable without slack.
_FEWEST_UNSURE, _UNSURE_PER_TIGHT = 256, 4
_NEWTON_ITERATIONS, _SHARE_FOR_COORDINATES, _FEWEST_SWEEPS = 15, 0.4, 50


class Start(NamedTuple):
    beta: FloatArray
    focus: IndexArray | None = None  # the variables that are likeliest to be wrong
    steps: int = 0  # iterations that count towards max_iter


def find_start(
    problem: Problem, gram: Gram, context: Context, workspace: Workspace, warm: Solution | None
) -> Start:
    if (features := gram.features()) is not None:
        return _linear_start(problem, gram, features, context)
    if warm is not None:
        return _warm_start(problem, warm, context.tol)
    if (sample := _sample_of(problem, context)) is not None:
        tol = max(context.tol, _SAMPLE_TOL * (float(problem.target.std()) or 1.0))
        start = find_start(sample, gram, context, workspace, None)
        beta = Smo(sample, gram, context, workspace, sample_tol=tol).solve(*start).beta
        if any(problem.totals) or not sampling.is_mostly_free(sample, beta):
            return Start(*sampling.guess(problem, sample, beta, gram, context.team))
    return Start(cold_start(problem))


def cold_start(problem: Problem) -> FloatArray:
    zeros = np.zeros(len(problem))
    if not any(problem.totals):
        return zeros
    tie_breaks = 1e-9 * scatter(problem.rows * (1 + problem.attempt))
    return meet_totals(problem, zeros, problem.target + tie_breaks)


def _warm_start(problem: Problem, warm: Solution, tol: float) -> Start:
    """Most of the change falls on variables that had little slack, so those are solved first."""
    beta = meet_totals(problem, warm.beta, warm.residual)
    state = passes.new_state(problem, beta, warm.residual)
    slack = -passes.violations(state, warm.levels, warm.levels)
    slack[beta != warm.beta] = -np.inf
    n_unsure = _FEWEST_UNSURE + _UNSURE_PER_TIGHT * int(np.count_nonzero(slack < tol))
    if 2 * n_unsure > len(problem):
        return Start(beta)
    return Start(beta, np.sort(np.argpartition(slack, n_unsure)[:n_unsure]))


def _sample_of(problem: Problem, context: Context) -> Problem | None:
    is_large = len(problem) >= sampling.FEWEST_VARIABLES and context.max_steps is None
    return sampling.sample_of(problem) if is_large else None


def _linear_start(problem: Problem, gram: Gram, features: Rows, context: Context) -> Start:
    """Coordinate descent is quick or hopeless, so it gets a share of what Newton would cost."""
    most_turns = np.inf
    if interior_point.suits(problem, features):
        filled = len(features.values) / len(features.norms)
        newton = _NEWTON_ITERATIONS * interior_point.iteration_cost(problem, features)
        most_turns = _SHARE_FOR_COORDINATES * newton / costs.coordinate_step(filled)
    is_promising = most_turns > _FEWEST_SWEEPS * len(problem)
    if is_promising and (found := coordinate.approach(problem, features, context, most_turns)):
        return Start(found[0], steps=found[1])
    return _newton_start(problem, gram, features, context)


def _newton_start(problem: Problem, gram: Gram, features: Rows, context: Context) -> Start:
    """The interior-point method, on the variables that a sample leaves in doubt if they are few.

    It takes more iterations the more rows lie far from the margin, and each costs every row.
    """
    fewest, most = _UNSURE_PER_FEATURE * features.width, _MOST_UNSURE_SHARE * len(problem)
    steps = 0
    if fewest < most / 2 and (sample := _sample_of(problem, context)) is not None:
        beta, _, steps = _newton_start(sample, gram, features, context)
        beta, unsure = sampling.guess(problem, sample, beta, gram, context.team, fewest)
        while len(unsure) < most:
            part = _holding_the_rest(problem, gram, context, beta, unsure)
            beta[unsure], iterations = interior_point.approach(part, features, context)
            steps += iterations
            wrong = _wrongly_held(problem, gram, context, beta, unsure)
            if len(wrong) == 0:
                return Start(beta, steps=steps)
            unsure = np.union1d(unsure, wrong[: len(unsure)])
    beta, iterations = interior_point.approach(problem, features, context)
    return Start(beta, steps=steps + iterations)


def _holding_the_rest(
    problem: Problem, gram: Gram, context: Context, beta: FloatArray, variables: IndexArray
) -> Problem:
    """The problem in `variables` alone, with the others held where `beta` has them."""
    part, held = problem.take(variables), beta.copy()
    held[variables] = 0.0
    target = part.target - gram.product(part.rows, problem.rows, held, context.team)
    return replace(part, target=target, totals=tuple(problem.totals - problem.group_sums(held)))


def _wrongly_held(
    problem: Problem, gram: Gram, context: Context, beta: FloatArray, solved: IndexArray
) -> IndexArray:
    """The other variables that one of those `solved` could gain from, the steepest first."""
    residual = problem.target - gram.product(problem.rows, problem.rows, beta, context.team)
    state = passes.new_state(problem, beta, residual)
    tops, bottoms = np.empty((2, len(problem.totals)))
    passes.survey(state, solved, np.empty(0), tops, bottoms)
    violations = passes.violations(state, tops, bottoms)
    violations[solved] = 0.0
    wrong = np.flatnonzero(violations > context.tol / 2)
    return wrong[np.argsort(-violations[wrong], kind="stable")]
