"""Solving a problem that is one small block, in float64 and in a single compiled call.

The outer level's bookkeeping would take longer than the arithmetic, and holds the GIL.
"""

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import brief, compiled
from svm_engine.kernels.gram import Gram
from svm_engine.solvers import state as passes
from svm_engine.solvers.active_set import pivot_block, steps_before_pivots
from svm_engine.solvers.block import solve_block
from svm_engine.solvers.context import Context
from svm_engine.solvers.observer import Iterate, Observer
from svm_engine.solvers.problem import Outcome, Problem, Solution
from svm_engine.solvers.workspace import Workspace

_MOST_VARIABLES = 512
# A problem that needs more is left to the general solver, which can tell why.
_MOST_ROUNDS_OF_PIVOTS = 2


def suits(problem: Problem, gram: Gram, context: Context, workspace: Workspace) -> bool:
    n = len(problem)
    is_cheap = workspace.is_repeated or n * n * gram.nanoseconds <= costs.MATRIX_WORTH_BLOCKS
    return is_cheap and n <= min(_MOST_VARIABLES, context.largest_block)


def solve(
    problem: Problem,
    gram: Gram,
    context: Context,
    workspace: Workspace,
    start: FloatArray,
    observer: Observer | None,
) -> Solution | None:
    """The converged solution, or None if that takes long or rounding leaves any doubt."""
    n = len(problem)
    matrix, stride = workspace.whole_matrix(gram, problem.rows)
    beta, residual, up, down, errors = np.empty((5, n))
    levels = np.empty(len(problem.totals))
    bounds, epsilon = (problem.lower, problem.upper), float(problem.epsilon)
    state = passes.State(beta, residual, up, down, *bounds, problem.group, epsilon)

    operands = state, problem.target, matrix, stride, context.tol, problem.least_scale
    allowed = steps_before_pivots(n)

    def solve_for(max_steps: int) -> tuple[float, float, int]:
        beta[:], steps = start, 0
        for rounds_left in range(_MOST_ROUNDS_OF_PIVOTS, -1, -1):
            gap, goal, more = descend(*operands, min(allowed, max_steps - steps), levels)
            steps += more
            if gap < goal or steps == max_steps or rounds_left == 0:
                break
            block = np.arange(n), matrix, stride
            steps += pivot_block(state, *block, levels, goal / 2, max_steps - steps)[0]
        return gap, goal, steps

    def iterate_after(max_steps: int) -> Iterate:
        gap, _, steps = solve_for(max_steps)
        return Iterate(problem.rows, beta, levels, gap, steps)

    max_steps = context.max_steps or 2**62
    gap, goal, steps = solve_for(max_steps)
    rounding = gram.worst_rounding, gram.rounding_shares
    errors[:] = error = worst_error(beta, problem.rows, *rounding, matrix)
    if not (gap < goal and error <= goal / 2):
        return None
    if observer:
        observer.replay(iterate_after, steps)
        solve_for(max_steps)
    objective = passes.objective(state, problem.target)
    return Solution(beta, residual, errors, levels, gap, objective, steps, Outcome.CONVERGED)


@brief
def worst_error(
    beta: FloatArray, rows: IndexArray, rounding: float, shares: FloatArray, matrix: RealArray
) -> float:
    """Of a residual. The running sums are float64, so they only add to errors in that precision."""
    size = largest_share = 0.0
    for k, row in enumerate(rows):
        size += abs(beta[k]) * shares[row]
        largest_share = max(largest_share, shares[row])
    summing = len(rows) ** 0.5 if matrix.itemsize == 8 else 1.0
    return float(size * largest_share * rounding * summing)


@compiled
def descend(
    state: passes.State,
    target: FloatArray,
    matrix: RealArray,
    stride: int,
    tol: float,
    least_scale: float,
    max_steps: int,
    levels: FloatArray,
) -> tuple[float, float, int]:
    """Fill `state` and `levels`, and return the gap, its goal and the steps."""
    n, steps = len(target), 0
    everyone, tops, bottoms = np.arange(n), np.empty(len(levels)), np.empty(len(levels))
    passes.reset_offsets(state)
    for rounds_left in range(20, -1, -1):
        for t in range(n):
            state.residual[t] = target[t]
        for s in range(n):
            beta, row = state.beta[s], matrix[s * stride :]
            if beta != 0:
                for t in range(n):
                    state.residual[t] -= beta * row[t]
        gap = passes.survey(state, everyone, np.empty(0), tops, bottoms)
        goal = passes.gap_goal(tol, least_scale, tops, bottoms)
        passes.find_levels(state, tops, bottoms, levels)
        if gap < goal or steps == max_steps or rounds_left == 0:
            break
        steps += solve_block(
            state, everyone, matrix, stride, levels, gap, goal / 2, max_steps - steps
        )
    return gap, goal, steps
