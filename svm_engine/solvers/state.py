"""The solver's variables, and the passes over them that judge and choose.

A variable's *up slope* is how fast the objective falls as it rises, and its *down slope*
how fast the objective rises as it falls. Raising one variable and lowering another pays
while an up slope exceeds a down slope; the largest such excess in a group is the KKT gap.
"""

from typing import NamedTuple

import numpy as np

from svm_engine.arrays import BoolArray, FloatArray, IndexArray
from svm_engine.jit import brief, inlined
from svm_engine.solvers.problem import Problem

# The slope offset of a direction that a bound forbids. Infinity would breed NaN, and kernel
# values reach 1e100.
BLOCKED = 1e200

# Unsigned indices spare compiled loops the test for a negative one.
Index = int | np.uint64


class State(NamedTuple):
    beta: FloatArray
    residual: FloatArray  # target - K beta
    up: FloatArray  # residual + up is the up slope
    down: FloatArray  # residual + down is the down slope
    lower: FloatArray
    upper: FloatArray
    group: IndexArray
    epsilon: float


@inlined
def slope_offsets(state: State, variable: int) -> tuple[float, float]:
    beta, epsilon = state.beta[variable], state.epsilon
    up = -epsilon if beta >= 0 else epsilon
    down = -epsilon if beta > 0 else epsilon
    return (
        up if beta < state.upper[variable] else -BLOCKED,
        down if beta > state.lower[variable] else BLOCKED,
    )


@inlined
def _is_free(state: State, variable: Index) -> bool:
    return bool(state.up[variable] == state.down[variable])


@brief
def reset_offsets(state: State) -> None:
    for variable in range(len(state.beta)):
        state.up[variable], state.down[variable] = slope_offsets(state, variable)


@brief
def survey(
    state: State, variables: IndexArray, change: FloatArray, tops: FloatArray, bottoms: FloatArray
) -> float:
    """Subtract `change`, unless empty, from these residuals, and return their KKT gap.

    Each group's largest up slope goes to `tops` and its smallest down slope to `bottoms`.
    """
    for k in range(len(change)):
        state.residual[np.uint64(variables[k])] -= change[k]
    gap = 0.0
    for group in range(len(tops)):
        top, bottom = -BLOCKED, BLOCKED
        for k in range(len(variables)):
            variable = np.uint64(variables[k])
            if len(tops) == 1 or state.group[variable] == group:
                top = max(top, state.residual[variable] + state.up[variable])
                bottom = min(bottom, state.residual[variable] + state.down[variable])
        # Where bounds forbid one direction to the whole group, only the other says anything.
        if top < -BLOCKED / 2:
            top = bottom if bottom < BLOCKED / 2 else 0.0
        if bottom > BLOCKED / 2:
            bottom = top
        tops[group], bottoms[group] = top, bottom
        gap = max(gap, top - bottom)
    return gap


@inlined
def _violation(state: State, variable: Index, tops: FloatArray, bottoms: FloatArray) -> float:
    residual, group = state.residual[variable], np.uint64(state.group[variable])
    rising = residual + state.up[variable] - bottoms[group]
    return float(max(rising, tops[group] - residual - state.down[variable]))


@brief
def violations(state: State, tops: FloatArray, bottoms: FloatArray) -> FloatArray:
    """The gap between each variable and its best partner; negative where it has slack."""
    result = np.empty(len(state.beta))
    for variable in range(len(result)):
        result[variable] = _violation(state, variable, tops, bottoms)
    return result


@brief
def gap_goal(tol: float, least_scale: float, tops: FloatArray, bottoms: FloatArray) -> float:
    """The gap to get below, given the last survey. See `Problem.least_scale`."""
    widest, narrowest = -bottoms[0], -tops[0]
    if len(tops) == 2:
        widest, narrowest = (tops[1] + widest) / 2, (bottoms[1] + narrowest) / 2
    return float(tol * min(1.0, max(max(narrowest, widest / 2), least_scale)))


@brief
def objective(state: State, target: FloatArray) -> float:
    total = 0.0
    for variable, beta in enumerate(state.beta):
        total += (
            state.epsilon * abs(beta) - beta * (target[variable] + state.residual[variable]) / 2
        )
    return float(total)


@brief
def among(variables: IndexArray, others: IndexArray, marks: BoolArray) -> IndexArray:
    """Those of `variables` that are also in `others`. `marks` is all false before and after."""
    for variable in others:
        marks[variable] = True
    found, count = np.empty(len(variables), np.int64), 0
    for variable in variables:
        found[count] = variable
        count += marks[variable]
    marks[:] = False
    return found[:count]


@brief
def partition(
    state: State, active: IndexArray, tops: FloatArray, bottoms: FloatArray
) -> tuple[IndexArray, IndexArray, int]:
    """The variables without slack, the others, and how many are free."""
    near, far = np.empty(len(active), np.int64), np.empty(len(active), np.int64)
    n_near = n_free = 0
    for k in range(len(active)):
        variable = np.uint64(active[k])
        near[np.uint64(n_near)] = far[np.uint64(k - n_near)] = variable
        n_near += _violation(state, variable, tops, bottoms) >= 0
        n_free += _is_free(state, variable)
    return near[:n_near], far[: len(active) - n_near], n_free


@brief
def find_levels(state: State, tops: FloatArray, bottoms: FloatArray, levels: FloatArray) -> None:
    """The mean slope of each group's free variables, or without any, the middle of its range."""
    for group in range(len(levels)):
        total, count = 0.0, 0
        for variable in range(len(state.beta)):
            if state.group[variable] == group and _is_free(state, variable):
                total, count = total + state.residual[variable] + state.up[variable], count + 1
        levels[group] = total / count if count else (tops[group] + bottoms[group]) / 2


@inlined
def _replace_least(scores: FloatArray, members: IndexArray, score: float, member: int) -> None:
    """Put an entry in place of the root of a min-heap."""
    place, child = 0, 1
    while child < len(scores):
        child += child + 1 < len(scores) and scores[child + 1] < scores[child]
        if scores[child] >= score:
            break
        scores[place], members[place] = scores[child], members[child]
        place, child = child, 2 * child + 1
    scores[place], members[place] = score, member


@brief
def choose_block(
    state: State,
    active: IndexArray,
    previous: IndexArray,
    size: int,
    n_groups: int,
    chosen: BoolArray,
) -> IndexArray:
    """The steepest variables in each direction, then those left free by the previous block.

    Keeping free variables stops successive blocks from undoing each other's work.
    `chosen` is scratch space, all false before and after.
    """
    block, count = np.empty(size, np.int64), 0
    for variable in previous:
        if count < size // 2 and _is_free(state, variable):
            count += 1
            block[size - count], chosen[variable] = variable, True
    kept, share = count, (size - count) // (2 * n_groups)
    scores = np.full((2 * n_groups, share), -BLOCKED / 2)
    members = np.full((2 * n_groups, share), -1)
    for variable in active:
        at = np.uint64(variable)
        heap = np.uint64(2 * state.group[at])
        rise, fall = state.residual[at] + state.up[at], -state.residual[at] - state.down[at]
        if rise > scores[heap, 0] and not chosen[at]:
            _replace_least(scores[heap], members[heap], rise, variable)
        heap += np.uint64(1)
        if fall > scores[heap, 0] and not chosen[at]:
            _replace_least(scores[heap], members[heap], fall, variable)
    count = 0
    for variable in members.ravel():
        if variable >= 0 and not chosen[variable]:
            block[count], chosen[variable] = variable, True
            count += 1
    for k in range(size - kept, size):
        block[count] = block[k]
        count += 1
    for k in range(count):
        chosen[block[k]] = False
    return block[:count]


def new_state(problem: Problem, beta: FloatArray, residual: FloatArray) -> State:
    up, down = np.empty(len(problem)), np.empty(len(problem))
    bounds = problem.lower, problem.upper
    state = State(beta, residual, up, down, *bounds, problem.group, float(problem.epsilon))
    reset_offsets(state)
    return state


def measure_gap(problem: Problem, beta: FloatArray, residual: FloatArray) -> float:
    tops, bottoms = np.empty((2, len(problem.totals)))
    state = new_state(problem, beta, residual)
    return survey(state, np.arange(len(problem)), np.empty(0), tops, bottoms)
