"""Solving a problem: simplify it, find a good place to start, and let SMO finish."""

import numpy as np

from svm_engine.arrays import FloatArray
from svm_engine.kernels.gram import Gram
from svm_engine.solvers import coordinate, interior_point, sampling, small
from svm_engine.solvers.context import Context
from svm_engine.solvers.feasible import meet_totals, scatter
from svm_engine.solvers.merging import Merging
from svm_engine.solvers.observer import Observer
from svm_engine.solvers.problem import Problem, Solution
from svm_engine.solvers.smo import Smo
from svm_engine.solvers.workspace import Workspace

_FEWEST_TO_MERGE = 2000
# A sample's solution is only a guide, so this share of the targets' spread is gap enough.
_SAMPLE_TOL = 0.1


def solve(
    problem: Problem,
    gram: Gram,
    context: Context,
    workspace: Workspace,
    warm: Solution | None,
    observer: Observer | None = None,
) -> Solution:
    """Minimise to a KKT gap below `context.tol`.

    `warm` solves a problem that differs only in its bounds, totals or epsilon.
    """
    twins = gram.twins() if len(problem) >= _FEWEST_TO_MERGE else None
    solution = None
    if small.suits(problem, gram, context, workspace):
        # From cold: mending a warm start would take longer than the steps it saves.
        solution = small.solve_small(
            problem, gram, context, workspace, _start(problem, None), observer
        )
    elif twins is not None and (merging := Merging(problem, twins)).is_worthwhile:
        start = warm and merging.merge(warm)
        merged = _solve(merging.merged, gram, context, workspace, start, observer)
        solution = merging.split(merged)
    solution = solution or _solve(problem, gram, context, workspace, warm, observer)
    if context.wants_progress:
        context.note(1.0, solution.gap, solution.objective)
    return solution


def _solve(
    problem: Problem,
    gram: Gram,
    context: Context,
    workspace: Workspace,
    warm: Solution | None = None,
    observer: Observer | None = None,
    sample_tol: float | None = None,
) -> Solution:
    if (features := gram.features()) is not None:
        if interior_point.suits(problem, features):
            start, steps = interior_point.approach(
                problem, features, context, context.wants_progress
            )
        else:
            start, steps = coordinate.approach(problem, features, context)
        return Smo(problem, gram, context, workspace, observer=observer).solve(start, steps=steps)

    guess = None
    is_large = len(problem) >= sampling.FEWEST_VARIABLES and context.max_steps is None
    if is_large and warm is None and (sample := sampling.sample_of(problem)) is not None:
        tol = max(context.tol, _SAMPLE_TOL * (float(problem.target.std()) or 1.0))
        beta = _solve(sample, gram, context, workspace, sample_tol=tol).beta
        guess = sampling.guess(problem, sample, beta, gram, context.team)
    smo = Smo(problem, gram, context, workspace, warm, sample_tol, observer)
    return smo.solve(*guess) if guess else smo.solve(_start(problem, warm))


def _start(problem: Problem, warm: Solution | None) -> FloatArray:
    if warm is not None:
        return meet_totals(problem, warm.beta, warm.residual)
    zeros = np.zeros(len(problem))
    if not any(problem.totals):
        return zeros
    return meet_totals(problem, zeros, problem.target + 1e-9 * scatter(problem.rows))
