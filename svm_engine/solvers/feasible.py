"""Making points that satisfy the constraints."""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import brief
from svm_engine.solvers.problem import Problem


def scatter(rows: IndexArray) -> FloatArray:
    """Numbers in [0, 1) that spread evenly over any run or stride of rows, without a seed."""
    multiples = rows * 0.6180339887498949
    return np.asarray(multiples - np.floor(multiples))


def meet_totals(problem: Problem, beta: FloatArray, residual: FloatArray) -> FloatArray:
    """Clip beta to its bounds, then move the variables that gain most until the sums are right."""
    beta, arrays = beta.copy(), (problem.lower, problem.upper, problem.group)
    for group, total in enumerate(problem.totals):
        shortfall, pieces, costs = _list_moves(
            beta, residual, *arrays, group, float(total), float(problem.epsilon)
        )
        _make_moves(beta, problem.lower, problem.upper, shortfall, pieces[costs.argsort()])
    return beta


@brief
def _list_moves(
    beta: FloatArray,
    residual: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    groups: IndexArray,
    group: int,
    total: float,
    epsilon: float,
) -> tuple[float, IndexArray, FloatArray]:
    """Clip the group, and list the moves that mend its sum: 2v takes v to zero, 2v + 1 beyond."""
    shortfall, size = total, 0.0
    for v in range(len(beta)):
        if groups[v] == group:
            beta[v] = min(max(beta[v], lower[v]), upper[v])
            shortfall, size = shortfall - beta[v], size + abs(beta[v])
    pieces, costs, count = np.empty(2 * len(beta), np.int64), np.empty(2 * len(beta)), 0
    sign = 1.0 if shortfall > 0 else -1.0
    for v in range(len(beta) if abs(shortfall) > 1e-13 * size else 0):
        if groups[v] == group and sign * beta[v] < 0:
            pieces[count], costs[count], count = 2 * v, -sign * residual[v] - epsilon, count + 1
        if groups[v] == group and sign * (upper[v] if sign > 0 else lower[v]) > max(
            sign * beta[v], 0.0
        ):
            pieces[count], costs[count], count = 2 * v + 1, epsilon - sign * residual[v], count + 1
    return shortfall, pieces[:count], costs[:count]


@brief
def _make_moves(
    beta: FloatArray, lower: FloatArray, upper: FloatArray, shortfall: float, pieces: IndexArray
) -> None:
    # Stopping a rounding short of a bound would leave a false free variable.
    bounds, negligible = upper if shortfall > 0 else lower, 1e-12 * abs(shortfall)
    for piece in pieces:
        v = piece // 2
        end = bounds[v] if piece % 2 else 0.0
        if abs(end - beta[v]) > abs(shortfall) + negligible:
            beta[v] += shortfall
            return
        shortfall, beta[v] = shortfall - (end - beta[v]), end
        if abs(shortfall) <= negligible:
            return
