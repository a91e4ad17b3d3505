"""The compiled loop that puts each pair's kernel matrix together from its parts, and solves it."""

from typing import NamedTuple

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.simd import MAX_LANES
from svm_engine.solvers import one_block
from svm_engine.solvers import state as passes
from svm_engine.solvers.problem import signed_bounds

# A problem that needs more is left to the general solver, which has remedies.
_MOST_STEPS_PER_VARIABLE = 40
# What became of a problem.
SOLVED, IMPRECISE, UNFINISHED = range(3)
INTERCEPT, SQUARED_NORM, GAP, OBJECTIVE, STEPS, STATUS = range(6)


class Solved(NamedTuple):
    """A batch of pairs. Each one's variables are its positive class's rows, then the other's."""

    rows: IndexArray  # (variables,) of all pairs, one after another
    starts: IndexArray  # (pairs + 1,)
    beta: FloatArray  # (sets of bounds, variables)
    scores: FloatArray  # likewise
    figures: FloatArray  # (sets of bounds, pairs, 6), by the names above


class Classes(NamedTuple):
    rows: IndexArray  # sorted by class
    starts: IndexArray  # (classes + 1,)
    blocks: RealArray  # each band's own kernel values, in rows of whole vectors
    corners: IndexArray  # (classes,) where each class's own values begin among them
    strides: IndexArray  # (classes,)


class Between(NamedTuple):
    """The kernel values of a batch: rows of negative classes, by those of positive ones."""

    values: RealArray
    corners: IndexArray  # (pairs,)
    stride: int


# A Gram's `worst_rounding` and `rounding_shares`.
_Rounding = tuple[float, FloatArray]


@inlined
def _count(classes: Classes, label: int) -> int:
    return int(classes.starts[label + 1] - classes.starts[label])


@inlined
def _copy_own_block(
    classes: Classes, label: int, matrix: RealArray, corner: int, stride: int
) -> None:
    count = _count(classes, label)
    width = classes.strides[label]
    for s in range(count):
        to, start = (
            np.uint64(corner + s * stride),
            np.uint64(classes.corners[label] + s * width),
        )
        for t in range(np.uint64(count)):
            matrix[to + t] = classes.blocks[start + t]


@inlined
def _copy_both_ways(
    between: RealArray, width: int, n_first: int, n_other: int, matrix: RealArray, stride: int
) -> None:
    for s in range(n_other):
        to, start = np.uint64((n_first + s) * stride), np.uint64(s * width)
        for t in range(np.uint64(n_first)):
            matrix[to + t] = between[start + t]
    for band in range(0, n_other, MAX_LANES):  # few enough rows to stay in the cache
        for t in range(n_first):
            for s in range(band, min(band + MAX_LANES, n_other)):
                matrix[np.uint64(t * stride + n_first + s)] = between[np.uint64(s * width + t)]


@compiled
def solve_batch(
    classes: Classes,
    pairs: IndexArray,
    between: Between,
    bounds: FloatArray,
    matrix: RealArray,
    stride: int,
    tol: float,
    rounding: _Rounding,
    max_steps: int,
) -> Solved:
    starts = np.zeros(len(pairs) + 1, np.int64)
    for pair in range(len(pairs)):
        n = _count(classes, pairs[pair, 0]) + _count(classes, pairs[pair, 1])
        starts[pair + 1] = starts[pair] + n
    shape, rows = (len(bounds), starts[-1]), np.empty(starts[-1], np.int64)
    figures = np.empty((len(bounds), len(pairs), 6))
    solved = Solved(rows, starts, np.zeros(shape), np.empty(shape), figures)
    for pair in range(len(pairs)):
        first, other = pairs[pair, 0], pairs[pair, 1]
        n_first, n = _count(classes, first), starts[pair + 1] - starts[pair]
        for k in range(n):
            offset = classes.starts[first] if k < n_first else classes.starts[other] - n_first
            rows[starts[pair] + k] = classes.rows[offset + k]
        if pair == 0 or first != pairs[pair - 1, 0]:
            _copy_own_block(classes, first, matrix, 0, stride)
        _copy_own_block(classes, other, matrix, n_first * (stride + 1), stride)
        values = between.values[between.corners[pair] :]
        _copy_both_ways(values, between.stride, n_first, n - n_first, matrix, stride)
        allowed = min(max_steps, _MOST_STEPS_PER_VARIABLE * n)
        _solve_pair(solved, pair, n_first, bounds, matrix, stride, tol, rounding, allowed)
    return solved


@inlined
def _start_from(previous: FloatArray, bounds: FloatArray, beta: FloatArray) -> None:
    """If it is feasible, as on the way up a grid of C. Where no bound binds, it is the solution."""
    for k in range(len(beta)):
        if abs(previous[k]) > bounds[k]:
            return
    for k in range(len(beta)):
        beta[k] = previous[k]


@compiled
def _solve_pair(
    solved: Solved,
    pair: int,
    n_first: int,
    bounds: FloatArray,
    matrix: RealArray,
    stride: int,
    tol: float,
    rounding: _Rounding,
    max_steps: int,
) -> None:
    start, stop = solved.starts[pair], solved.starts[pair + 1]
    rows, n, levels = solved.rows[start:stop], stop - start, np.empty(1)
    target, own_bounds, group = np.ones(n), np.empty(n), np.zeros(n, np.int64)
    target[n_first:] = -1.0
    residual, up, down = np.empty(n), np.empty(n), np.empty(n)
    for which in range(len(bounds)):
        beta, figures = solved.beta[which, start:stop], solved.figures[which, pair]
        for k in range(n):
            own_bounds[k] = bounds[which, rows[k]]
        if which:
            _start_from(solved.beta[which - 1, start:stop], own_bounds, beta)
        lower, upper = signed_bounds(target, own_bounds)
        state = passes.State(beta, residual, up, down, lower, upper, group, 0.0)
        gap, goal, steps = one_block.descend(
            state, target, matrix, stride, tol, 1.0, max_steps, levels
        )
        figures[SQUARED_NORM] = 0.0
        for k in range(n):
            figures[SQUARED_NORM] += beta[k] * (target[k] - state.residual[k])
            solved.scores[which, start + k] = target[k] - state.residual[k] + levels[0]
        figures[INTERCEPT], figures[GAP], figures[STEPS] = levels[0], gap, steps
        figures[OBJECTIVE] = passes.objective(state, target)
        error = one_block.worst_error(beta, rows, rounding[0], rounding[1], matrix)
        is_precise = gap + 2 * error <= 2 * goal
        figures[STATUS] = (SOLVED if is_precise else IMPRECISE) if gap < goal else UNFINISHED
