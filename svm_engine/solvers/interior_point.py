"""A primal-dual interior-point method for K = Z Z' with few columns in Z.

SMO crawls when features differ in scale or C is large; Newton's method does not care. Each
iteration solves one system with a row for each feature and each group (Ferris and Munson,
"Interior-Point Methods for Massive Support Vector Machines", 2002), with Mehrotra's
predictor and corrector. The result is only a start: SMO checks it and has the last word.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import linalg

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled
from svm_engine.kernels.linear import add_row, combine, dense_rows, project, row_dot
from svm_engine.kernels.tiles import Rows
from svm_engine.solvers import state as passes
from svm_engine.solvers.context import Context
from svm_engine.solvers.feasible import meet_totals
from svm_engine.solvers.problem import Problem
from svm_engine.threads import Team, single_threaded_blas

_MOST_FEATURES = 1000
_MOST_ITERATIONS = 150
# Rounding to the bounds is tried once the duality gap is this share of the objective.
_NEARLY_OPTIMAL = 1e-7
# Each has a normal matrix of its own.
_MOST_PIECES = 8


def suits(problem: Problem, features: Rows) -> bool:
    return features.width <= min(_MOST_FEATURES, max(100, len(problem) // 4))


def iteration_cost(problem: Problem, features: Rows) -> float:
    filled = len(features.values) / len(features.norms)
    return costs.newton_iteration(len(problem), features.width, filled)


class _Iterate(NamedTuple):
    """Distances from the bounds, and those bounds' multipliers. All stay positive."""

    above: FloatArray
    below: FloatArray
    lower_dual: FloatArray
    upper_dual: FloatArray


def approach(problem: Problem, features: Rows, context: Context) -> tuple[FloatArray, int]:
    """A feasible beta that is usually optimal already, and the iterations it took."""
    smooth, origin = _without_kinks(problem)
    beta, iterations = np.zeros(len(problem)), 0
    if len(smooth) and (np.ptp(smooth.target) > 0 or any(problem.totals)):
        with single_threaded_blas(), np.errstate(all="ignore"):
            parts, iterations = _follow_central_path(smooth, features, context)
        beta += np.bincount(origin, parts, len(problem))
    return meet_totals(problem, beta, _residual(problem, features, beta)), iterations


def _residual(problem: Problem, features: Rows, beta: FloatArray) -> FloatArray:
    return problem.target - project(features, problem.rows, combine(features, problem.rows, beta))


def _without_kinks(problem: Problem) -> tuple[Problem, IndexArray]:
    """One variable for each side of zero that has room, and where each came from."""
    rising, falling = np.flatnonzero(problem.upper), np.flatnonzero(problem.lower)
    origin = np.concatenate([rising, falling])
    sign = np.repeat([1.0, -1.0], [len(rising), len(falling)])
    both = problem.take(origin)
    return replace(
        both,
        target=both.target - sign * problem.epsilon,
        lower=both.lower * (sign < 0),
        upper=both.upper * (sign > 0),
        epsilon=0.0,
    ), origin


def _follow_central_path(
    problem: Problem, features: Rows, context: Context
) -> tuple[FloatArray, int]:
    n, width, span = len(problem), features.width, problem.upper - problem.lower
    dual = float(np.abs(problem.target).mean()) or 1.0
    point = _Iterate(span / 2, span / 2, np.full(n, dual), np.full(n, dual))
    model = np.zeros(width + len(problem.totals))  # w, then each group's level
    best, best_gap, attempts = np.zeros(n), np.inf, 0
    for iteration in range(1, 1 + min(_MOST_ITERATIONS, context.max_steps or _MOST_ITERATIONS)):
        context.team.checkpoint()
        previous = point
        try:
            point, duality_gap = _newton_step(problem, features, point, model, context.team)
        except FloatingPointError:
            break
        beta = problem.lower + point.above
        size = abs(float(model[:width] @ model[:width]) / 2 - float(problem.target @ beta))
        if context.wants_progress:
            context.note(iteration / (iteration + 15), duality_gap / float(span.sum()), -size)
        if duality_gap < _NEARLY_OPTIMAL * max(size, 1e-12 * dual * float(span.mean())):
            beta, gap = _round_to_bounds(problem, features, previous, point, model)
            best, best_gap = (beta, gap) if gap < best_gap else (best, best_gap)
            attempts += 1
            if gap < context.tol / 2 or attempts == 8:
                break
    return (best if attempts else problem.lower + point.above), iteration


class _Piece(NamedTuple):
    """Some of the variables in a Newton step, as views of its arrays."""

    rows: IndexArray
    group: IndexArray
    target: FloatArray
    lower: FloatArray
    theta: FloatArray  # the inverse of the curvature that the barrier gives each variable
    residual: FloatArray
    force: FloatArray
    point: _Iterate
    step: _Iterate


def _cut_up(problem: Problem, features: Rows, point: _Iterate, step: _Iterate) -> list[_Piece]:
    """The pieces do not depend on the threads, and so neither does the order of any sum."""
    worth = int(iteration_cost(problem, features) / costs.NEWTON_PIECE)
    count, n = min(_MOST_PIECES, 2 ** (worth // 2).bit_length()), len(problem)
    arrays = problem.rows, problem.group, problem.target, problem.lower, *np.empty((3, n))
    return [
        _Piece._make(
            [array[a:b] for array in arrays]
            + [_Iterate(*[array[a:b] for array in iterate]) for iterate in (point, step)]
        )
        for a, b in pairwise(n * k // count for k in range(count + 1))
    ]


def _newton_step(
    problem: Problem, features: Rows, point: _Iterate, model: FloatArray, team: Team
) -> tuple[_Iterate, float]:
    """Advance `model` in place, and return the next iterate with its duality gap."""
    n, width = len(problem), features.width
    step = _Iterate(np.zeros(n), np.zeros(0), np.zeros(n), np.zeros(n))
    pieces = _cut_up(problem, features, point, step)
    matrices, rights = zip(*team.map(partial(_linearise, features, model), pieces), strict=True)
    factor, mean = _factorise(matrices, width), _mean_product(point, step, 0.0)

    def find_step(rights: Sequence[FloatArray], centre: float) -> tuple[FloatArray, float]:
        right = sum(rights) - np.concatenate([model[:width], problem.totals])
        model_step = linalg.lapack.dpotrs(factor, right)[0]
        return model_step, min(team.map(partial(_direction, features, model_step, centre), pieces))

    _, length = find_step(rights, 0.0)  # the predictor
    centre = mean * (_mean_product(point, step, length) / mean) ** 3
    corrected = team.map(partial(_right_side, features, len(model), centre), pieces)
    model_step, length = find_step(corrected, centre)
    if not np.isfinite(model_step).all() or not length > 1e-12:
        raise FloatingPointError
    length *= 0.995
    model += length * model_step
    return _advance(point, step, length), 2 * n * _mean_product(point, step, length)


def _linearise(features: Rows, model: FloatArray, piece: _Piece) -> tuple[FloatArray, FloatArray]:
    """Its parts of [Z G]' diag(theta) [Z G] and of the predictor's right side.

    G marks the groups. Only their rows and the features' upper triangle are certain to be filled.
    """
    width, matrix = features.width, np.zeros((len(model), len(model)))
    _measure(features, model, piece)
    _add_outer_products(features, piece.rows, piece.group, piece.theta, matrix)
    if len(features.starts) == 0:
        step = max(256, 2**16 // width)
        with np.errstate(all="ignore"):
            for start in range(0, len(piece.rows), step):
                some = slice(start, start + step)
                scaled = dense_rows(features, piece.rows[some], np.sqrt(piece.theta[some]))
                matrix[:width, :width] += scaled.T @ scaled
    return matrix, _right_side(features, len(model), 0.0, piece)


def _factorise(parts: Sequence[FloatArray], width: int) -> FloatArray:
    """The Cholesky factor of the normal matrix, which is the parts' sum plus diag(I, 0)."""
    matrix = sum(parts[1:], parts[0])
    size = len(matrix)
    matrix[:width, width:] = matrix[width:, :width].T
    # The small factor keeps the matrix positive definite when rounding would not.
    matrix.flat[:: size + 1] = matrix.diagonal() * (1 + 1e-14) + (np.arange(size) < width) + 1e-300
    factor, failed_at = linalg.lapack.dpotrf(matrix)
    if failed_at:
        raise FloatingPointError
    return np.asarray(factor)


@compiled
def _add_outer_products(
    features: Rows, rows: IndexArray, group: IndexArray, theta: FloatArray, matrix: FloatArray
) -> None:
    """The groups' rows of the normal matrix and, for sparse features, their own triangle."""
    for k, row in enumerate(rows):
        border = features.width + group[k]
        add_row(features, row, theta[k], matrix[border])
        matrix[border, border] += theta[k]
        if len(features.starts):
            stop = np.uint64(features.starts[row + 1])
            for a in range(np.uint64(features.starts[row]), stop):
                weight, line = theta[k] * features.values[a], features.columns[a]
                for b in range(a, stop):
                    matrix[line, features.columns[b]] += weight * features.values[b]


@compiled
def _measure(features: Rows, model: FloatArray, piece: _Piece) -> None:
    """Fill its theta and residuals."""
    point = piece.point
    for k, row in enumerate(piece.rows):
        above, below = point.above[k], point.below[k]
        piece.theta[k] = above * below / (point.lower_dual[k] * below + point.upper_dual[k] * above)
        score = row_dot(features, row, model) + model[features.width + piece.group[k]]
        piece.residual[k] = piece.target[k] - score


@compiled
def _right_side(features: Rows, size: int, centre: float, piece: _Piece) -> FloatArray:
    """Fill its forces, and return its part of the normal equations' right side."""
    point, step, right = piece.point, piece.step, np.zeros(size)
    for k in range(len(piece.rows)):
        from_lower = (centre - step.above[k] * step.lower_dual[k]) / point.above[k]
        from_upper = (centre + step.above[k] * step.upper_dual[k]) / point.below[k]
        piece.force[k] = piece.residual[k] + from_lower - from_upper
    for k, row in enumerate(piece.rows):
        weight = piece.lower[k] + point.above[k] + piece.theta[k] * piece.force[k]
        add_row(features, row, weight, right)
        right[features.width + piece.group[k]] += weight
    return right


@compiled
def _direction(features: Rows, model_step: FloatArray, centre: float, piece: _Piece) -> float:
    """Overwrite its step, and return how much of that keeps the iterate positive."""
    point, step, steepest = piece.point, piece.step, 1.0
    for k, row in enumerate(piece.rows):
        change = row_dot(features, row, model_step) + model_step[features.width + piece.group[k]]
        move, predicted = piece.theta[k] * (piece.force[k] - change), step.above[k]
        low, high = point.lower_dual[k], point.upper_dual[k]
        over_above, over_below = 1 / point.above[k], 1 / point.below[k]
        low_step = (centre - predicted * step.lower_dual[k] - low * move) * over_above - low
        high_step = (centre + predicted * step.upper_dual[k] + high * move) * over_below - high
        step.above[k], step.lower_dual[k], step.upper_dual[k] = move, low_step, high_step
        nearing = max(-move * over_above, move * over_below)
        steepest = max(steepest, max(nearing, max(-low_step / low, -high_step / high)))
    return 1 / steepest


@compiled
def _mean_product(point: _Iterate, step: _Iterate, length: float) -> float:
    total = 0.0
    for k in range(len(point.above)):
        move = length * step.above[k]
        low = (point.above[k] + move) * (point.lower_dual[k] + length * step.lower_dual[k])
        high = (point.below[k] - move) * (point.upper_dual[k] + length * step.upper_dual[k])
        total += low + high
    return total / (2 * len(point.above))


def _advance(point: _Iterate, step: _Iterate, length: float) -> _Iterate:
    move = length * step.above
    return _Iterate(
        point.above + move,
        point.below - move,
        point.lower_dual + length * step.lower_dual,
        point.upper_dual + length * step.upper_dual,
    )


def _round_to_bounds(
    problem: Problem, features: Rows, previous: _Iterate, point: _Iterate, model: FloatArray
) -> tuple[FloatArray, float]:
    """Put variables on the bounds they are heading for, refit the rest, and measure the gap."""
    # Of a distance and its multiplier one goes to zero, and that one shrinks faster (Tapia).
    at_lower = point.above / previous.above < point.lower_dual / previous.lower_dual
    at_upper = point.below / previous.below < point.upper_dual / previous.upper_dual
    is_low = point.above < point.below
    beta = np.where(is_low, problem.lower + point.above, problem.upper - point.below)
    beta = np.where(
        at_lower & is_low, problem.lower, np.where(at_upper & ~is_low, problem.upper, beta)
    )
    free = np.flatnonzero((problem.lower < beta) & (beta < problem.upper))

    if 0 < len(free) * features.width <= 2**24:
        # The smallest change to the free variables that restores w and the sums.
        in_group = problem.group[free, None] == np.arange(len(problem.totals))
        system = np.hstack([dense_rows(features, problem.rows[free], np.ones(len(free))), in_group])
        w = combine(features, problem.rows, beta)
        missing = np.concatenate([model[: len(w)] - w, problem.totals - problem.group_sums(beta)])
        room = np.sqrt(np.minimum(point.above, point.below)[free])
        beta[free] += room * linalg.lstsq(system.T * room, missing, lapack_driver="gelsy")[0]
        beta = np.clip(beta, problem.lower, problem.upper)
    return beta, passes.measure_gap(problem, beta, _residual(problem, features, beta))
