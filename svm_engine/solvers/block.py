"""The inner level: second-order SMO on a block of variables whose kernel matrix is at hand.

Each step raises the variable i with the steepest slope, and lowers the j that then gains
the most (Fan, Chen and Lin, "Working Set Selection Using Second Order Information", 2005).
"""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.simd import (
    lanes,
    largest,
    load,
    maximum,
    padded,
    position,
    splat,
    store,
    tag,
)
from svm_engine.solvers.state import BLOCKED, State, slope_offsets


@inlined
def _blocked(like: RealArray) -> float:
    """`BLOCKED`, or as near to it as this precision leaves room for."""
    return min(BLOCKED, float(np.finfo(like.dtype).max) / 8)


@inlined
def _offsets(state: State, variable: int, blocked: float) -> tuple[float, float]:
    up, down = slope_offsets(state, variable)
    return max(up, -blocked), min(down, blocked)


@inlined
def _shift_and_find_steepest(
    residual: RealArray,
    row_i: RealArray,
    row_j: RealArray,
    step: float,
    up: RealArray,
    floor: float,
) -> int:
    """Pass a step on to the residuals, and find the largest up slope.

    `tag` costs digits, so slopes are compared by their distance from a `floor` that is near
    them. It is no bound: where K[i, j] exceeds K[j, j], a step can take every slope below it.
    """
    best = splat(residual, -_blocked(residual))
    for k in range(0, len(residual), lanes(residual)):
        shifted = load(residual, k) - (load(row_i, k) - load(row_j, k)) * step
        store(residual, k, shifted)
        best = maximum(tag(shifted + load(up, k) - floor, k), best)
    return int(position(largest(best)))


@inlined
def _best_partner(
    residual: RealArray, down: RealArray, row: RealArray, diagonal: RealArray, i: int, slope: float
) -> tuple[int, float]:
    """The j that maximises drop**2 / curvature, and the largest drop in slope from i."""
    least_curvature = np.finfo(row.dtype).eps * abs(diagonal[i]) + 1e-18
    best = gap = splat(residual, 0.0)
    for k in range(0, len(residual), lanes(residual)):
        drop = maximum(slope - (load(residual, k) + load(down, k)), 0.0)
        curvature = (load(diagonal, k) + diagonal[i]) - 2.0 * load(row, k)
        gap = maximum(gap, drop)
        best = maximum(tag(drop * drop / maximum(curvature, least_curvature), k), best)
    return position(largest(best)), largest(gap)


@inlined
def _move_pair(state: State, i: int, j: int, drop: float, curvature: float) -> float:
    """Raise beta[i] and lower beta[j] by the best amount that stays on one smooth piece."""
    beta, kinked = state.beta, state.epsilon > 0
    ceiling = 0.0 if kinked and beta[i] < 0 else state.upper[i]
    floor = 0.0 if kinked and beta[j] > 0 else state.lower[j]
    room_i, room_j = ceiling - beta[i], beta[j] - floor
    step = min(room_i, room_j)
    if curvature * step > drop:
        step = drop / curvature
    # Landing on a bound exactly, and not a rounding away, keeps support vectors exact.
    reach = step * (1 + 1e-12)
    beta[i] = ceiling if reach >= room_i else beta[i] + step
    beta[j] = floor if reach >= room_j else beta[j] - step
    return float(step)


@compiled
def solve_block(
    state: State,
    block: IndexArray,
    matrix: RealArray,
    stride: int,
    levels: FloatArray,
    gap: float,
    goal: float,
    max_steps: int,
) -> int:
    """Improve beta[block] until its gap is below `goal`, and count the steps.

    K[block[a], block[b]] is matrix[a * stride + b], with room for whole vectors both ways.
    `levels` are each group's typical slope and `gap` is the largest spread around it.
    Residuals in `state` are left as they were. `tag` limits a block to 4,096 variables.
    """
    n_groups, width = len(levels), padded(len(block))
    residual, diagonal = np.zeros(width, matrix.dtype), np.zeros(width, matrix.dtype)
    blocked = _blocked(matrix)
    up = np.full((n_groups, width), -blocked, matrix.dtype)
    down = np.full((n_groups, width), blocked, matrix.dtype)
    for k, variable in enumerate(block):
        group = state.group[variable]
        # Measured from the level, residuals are small enough for float32 to tell apart.
        residual[k] = state.residual[variable] - levels[group]
        diagonal[k] = matrix[k * stride + k]
        up[group, k], down[group, k] = _offsets(state, variable, blocked)
        matrix[k * stride + len(block) : k * stride + width] = 0.0

    # Groups take turns, until none of them has a step to make.
    steps = settled_groups = group = i = j = 0
    step, floors = 0.0, np.full(n_groups, -gap)
    while steps < max_steps and settled_groups < n_groups:
        row_i, row_j = matrix[i * stride :], matrix[j * stride :]
        i = _shift_and_find_steepest(residual, row_i, row_j, step, up[group], floors[group])
        row_i, slope = matrix[i * stride :], residual[i] + up[group, i]
        j, gap = _best_partner(residual, down[group], row_i, diagonal, i, slope)
        drop = slope - (residual[j] + down[group, j])
        if gap >= goal and drop > 0:
            settled_groups, steps, floors[group] = 0, steps + 1, slope - gap
            curvature = np.float64(diagonal[i]) + diagonal[j] - 2.0 * row_i[j]
            step = _move_pair(state, block[i], block[j], drop, curvature)
            for k in (i, j):
                up[group, k], down[group, k] = _offsets(state, block[k], blocked)
        else:
            settled_groups, i, j, step = settled_groups + 1, 0, 0, 0.0
        group = (group + 1) % n_groups

    for variable in block:
        state.up[variable], state.down[variable] = slope_offsets(state, variable)
    return steps
