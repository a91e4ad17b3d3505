"""Solving a problem: simplify it, find a good place to start, and let SMO finish."""

from dataclasses import replace

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.gram import Gram
from svm_engine.solvers import interior_point
from svm_engine.solvers.context import Context
from svm_engine.solvers.feasible import meet_totals, scatter
from svm_engine.solvers.merging import Merging
from svm_engine.solvers.problem import Problem, Solution
from svm_engine.solvers.smo import Smo

_FEWEST_TO_MERGE = 2000
_FEWEST_TO_SAMPLE = 8000
_SAMPLE_SHARE = 1 / 4
_UNSURE_PER_FREE, _UNSURE_PER_SUPPORT, _MOSTLY_FREE = 4, 1, 0.5
_SAMPLE_TOL = 0.1


def solve(problem: Problem, gram: Gram, context: Context, warm: Solution | None = None) -> Solution:
    """Minimise to a KKT gap below `context.tol`.

    `warm` solves a problem that differs only in its bounds, totals or epsilon.
    """
    twins = gram.twins() if len(problem) >= _FEWEST_TO_MERGE else None
    if twins is None:
        solution = _solve(problem, gram, context, warm)
    else:
        merging = Merging(problem, twins)
        warm = warm and merging.merge(warm)
        solution = merging.split(_solve(merging.merged, gram, context, warm))
    if context.wants_progress:
        context.note(1.0, solution.gap, solution.objective)
    return solution


def _solve(
    problem: Problem,
    gram: Gram,
    context: Context,
    warm: Solution | None = None,
    sample_tol: float | None = None,
) -> Solution:
    features = gram.features()
    if features is not None and interior_point.suits(problem, features):
        start, iterations = interior_point.approach(
            problem, features, context, context.wants_progress
        )
        return Smo(problem, gram, context, None, sample_tol).solve(start, steps=iterations)
    smo = Smo(problem, gram, context, warm, sample_tol)
    if warm is not None:
        return smo.solve(meet_totals(problem, warm.beta, warm.residual))
    if len(problem) >= _FEWEST_TO_SAMPLE and context.max_steps is None:
        guess = _guess_from_sample(problem, gram, context)
        if guess is not None:
            return smo.solve(*guess)
    start = np.zeros(len(problem))
    if any(problem.totals):
        start = meet_totals(problem, start, problem.target + 1e-9 * scatter(problem.rows))
    return smo.solve(start)


def _guess_from_sample(
    problem: Problem, gram: Gram, context: Context
) -> tuple[FloatArray, IndexArray] | None:
    """A start with the likely variables at their bounds, and those that could go either way.

    Setting them in one go spares the many passes over all rows that finding them would take.
    """
    order = scatter(problem.rows)
    sample = problem.take(np.flatnonzero(order <= np.quantile(order, _SAMPLE_SHARE)))
    room = problem.group_sums(problem.upper - problem.lower)
    sample_room = sample.group_sums(sample.upper - sample.lower)
    if not sample_room.all():
        return None
    stretch = (room / sample_room)[sample.group]
    sample = replace(sample, lower=sample.lower * stretch, upper=sample.upper * stretch)
    tol = max(context.tol, _SAMPLE_TOL * (float(problem.target.std()) or 1.0))
    beta = _solve(sample, gram, context, sample_tol=tol).beta

    support = np.flatnonzero(beta)
    n_free = np.count_nonzero((beta != 0) & (sample.lower < beta) & (beta < sample.upper))
    if n_free >= _MOSTLY_FREE * len(support) and not any(problem.totals):
        return None
    scores = gram.rough().product(problem.rows, sample.rows[support], beta[support], context.team)
    residual = problem.target - scores
    start = meet_totals(problem, problem.lower, residual)

    # How far each residual is from the one at which the group's variables change sides.
    distance = np.empty(len(problem))
    for group in range(len(problem.totals)):
        members = problem.group == group
        kink = np.where(start >= 0, problem.epsilon, -problem.epsilon)
        level = (residual - kink)[members & (start < problem.upper)].max(initial=-np.inf)
        distance[members] = np.abs(np.abs(residual[members] - level) - problem.epsilon)
    n_unsure = min(
        len(problem) - 1, int(_UNSURE_PER_FREE * n_free + _UNSURE_PER_SUPPORT * len(support))
    )
    return start, np.sort(np.argpartition(distance, n_unsure)[:n_unsure])
