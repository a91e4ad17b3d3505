"""Solving a problem: simplify it, find a good place to start, and let SMO finish."""

from svm_engine.kernels.gram import Gram
from svm_engine.solvers import one_block, starts
from svm_engine.solvers.context import Context
from svm_engine.solvers.merging import Merging
from svm_engine.solvers.observer import Observer
from svm_engine.solvers.problem import Problem, Solution
from svm_engine.solvers.smo import Smo
from svm_engine.solvers.workspace import Workspace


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
    solution = None
    if one_block.suits(problem, gram, context, workspace):
        # From cold: mending a warm start would take longer than the steps it saves.
        start = starts.cold_start(problem)
        solution = one_block.solve(problem, gram, context, workspace, start, observer)
    solution = solution or _solve_merged(problem, gram, context, workspace, warm, observer)
    if context.wants_progress:
        context.note(1.0, solution.gap, solution.objective)
    return solution


def _solve_merged(
    problem: Problem,
    gram: Gram,
    context: Context,
    workspace: Workspace,
    warm: Solution | None,
    observer: Observer | None,
) -> Solution:
    merging = Merging.if_worthwhile(problem, gram.originals())
    if merging:
        problem, warm = merging.merged, warm and merging.merge(warm)
    start = starts.find_start(problem, gram, context, workspace, warm)
    solution = Smo(problem, gram, context, workspace, warm, observer=observer).solve(*start)
    return merging.split(solution) if merging else solution
