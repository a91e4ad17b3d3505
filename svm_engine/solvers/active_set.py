"""An active-set method for blocks through which pair steps crawl.

Where K is nearly singular the objective falls along long, flat valleys, and following one takes
many variables moving at once. Here a *basis* of variables keeps equal slopes in each group. A
*pivot* moves the variable whose slope differs most, and the whole basis with it, until it
joins the basis or some variable meets a bound. The count of pivots does not depend on how K is
conditioned (compare Scheinberg, "An Efficient Implementation of an Active Set Method for SVMs",
2006).

The factorisation only proposes directions. Steps are measured on K itself, so each lowers the
objective even if K is singular or not positive definite.
"""

import math
from typing import NamedTuple

import numpy as np

from svm_engine.arrays import BoolArray, FloatArray, IndexArray
from svm_engine.jit import compiled, inlined
from svm_engine.solvers.state import State, slope_offsets

# Pivots that go nowhere can cycle, and a call that lasts over a second would delay cancelling.
_MOST_PIVOTS_PER_VARIABLE, _MOST_PRODUCTS = 20, 1e10
# A pair step takes as long as this many multiplications, plus one for each variable.
_PRODUCTS_PER_PAIR_STEP = 400


class _Basis(NamedTuple):
    """With G marking the groups, R'R = K + shift * G G' on the members, and R' sums' = G.

    The shift changes nothing while the sums are kept, and makes that matrix positive definite.
    The place after the last member holds the variable that is entering.
    """

    members: IndexArray  # positions in the block
    groups: IndexArray
    pieces: FloatArray  # each member's floor, ceiling and slope offset, on its side of the kink
    R: FloatArray
    sums: FloatArray
    shift: float


def steps_before_pivots(n_variables: int) -> int:
    """Well-conditioned problems end sooner, and by then pivots are likely to cost less."""
    return min(10 * n_variables + n_variables**2 // 4, 500_000 + 100 * n_variables)


def pivot_block(
    state: State,
    block: IndexArray,
    matrix: FloatArray,
    stride: int,
    levels: FloatArray,
    goal: float,
    max_pivots: int,
) -> tuple[int, int]:
    """As `solve_block`, in float64. Returns the pivots, and their cost in pair steps."""
    n = len(block)
    K = matrix[: n * stride].reshape(n, stride)
    shift = float(np.sort(np.abs(K.diagonal()))[n // 2]) or 1.0
    members, groups = np.zeros((2, n), np.int64)
    basis = _Basis(members, groups, np.empty((n, 3)), np.empty((n, n)), np.zeros((2, n)), shift)
    max_pivots = min(max_pivots, _MOST_PIVOTS_PER_VARIABLE * n)
    pivots, products = _pivot(state, block, K, basis, levels.copy(), goal, max_pivots)
    return pivots, int(products / (n + _PRODUCTS_PER_PAIR_STEP))


@compiled
def _pivot(
    state: State,
    block: IndexArray,
    K: FloatArray,
    basis: _Basis,
    levels: FloatArray,
    goal: float,
    max_pivots: int,
) -> tuple[int, float]:
    n, size, pivots, products, sign = len(block), 0, 0, 0.0, 0.0
    is_member, counts = np.zeros(n, np.bool_), np.zeros(2, np.int64)
    residual, column, direction, change = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    for k in range(n):
        residual[k] = state.residual[block[k]]
    while pivots < max_pivots and products < _MOST_PRODUCTS:
        if sign == 0:
            sign = _choose(state, block, residual, is_member, levels, goal, basis, size)
            if sign == 0:
                break
        pivots, products = pivots + 1, products + (size + 10) * (n + 2 * size + 100)
        remainder, blocker = _project(basis, size, K, column), -1
        if counts[basis.groups[size]]:
            _find_direction(basis, size, column, sign, direction)
            blocker = _move(state, block, K, residual, levels, basis, size, direction, change)
        if blocker == size:
            sign = 0.0
        elif blocker >= 0:
            is_member[basis.members[blocker]] = False
            counts[basis.groups[blocker]] -= 1
            _remove(basis, size, blocker)
            size -= 1
        elif remainder > 0:
            _append(basis, size, column, remainder)
            is_member[basis.members[size]] = True
            counts[basis.groups[size]] += 1
            size, sign = size + 1, 0.0
        else:
            break
        for a in range(size):
            levels[basis.groups[a]] = residual[basis.members[a]] + basis.pieces[a, 2]
    for variable in block:
        state.up[variable], state.down[variable] = slope_offsets(state, variable)
    return pivots, products


@inlined
def _choose(
    state: State,
    block: IndexArray,
    residual: FloatArray,
    is_member: BoolArray,
    levels: FloatArray,
    goal: float,
    basis: _Basis,
    size: int,
) -> float:
    """Enter the variable whose slope is furthest from its level; return its direction, or 0."""
    furthest, chosen, sign, offset = goal / 2, 0, 0.0, 0.0
    for k in range(len(block)):
        if not is_member[k]:
            up, down = slope_offsets(state, block[k])
            excess = residual[k] - levels[state.group[block[k]]]
            if excess + up > furthest:
                furthest, chosen, sign, offset = excess + up, k, 1.0, up
            if -excess - down > furthest:
                furthest, chosen, sign, offset = -excess - down, k, -1.0, down
    if sign != 0:
        variable = block[chosen]
        basis.members[size], basis.groups[size] = chosen, state.group[variable]
        basis.pieces[size, 0] = 0.0 if offset < 0 else state.lower[variable]
        basis.pieces[size, 1] = 0.0 if offset > 0 else state.upper[variable]
        basis.pieces[size, 2] = offset
    return sign


@inlined
def _add_multiple(total: FloatArray, factor: float, values: FloatArray) -> None:
    for k in range(len(total)):
        total[k] += factor * values[k]


@inlined
def _dot(left: FloatArray, right: FloatArray) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inlined
def _project(basis: _Basis, size: int, K: FloatArray, column: FloatArray) -> float:
    """Find the entering variable's column of R, and return the square of its diagonal entry."""
    for a in range(size + 1):
        column[a] = K[basis.members[size], basis.members[a]]
        column[a] += basis.shift * (basis.groups[a] == basis.groups[size])
    for a in range(size):
        column[a] /= basis.R[a, a]
        _add_multiple(column[a + 1 : size], -column[a], basis.R[a][a + 1 :])
    return float(column[size] - _dot(column[:size], column))


@compiled
def _find_direction(
    basis: _Basis, size: int, column: FloatArray, sign: float, direction: FloatArray
) -> None:
    """How members must move, for a unit of the entering variable, to keep slopes and sums."""
    first, second, group = basis.sums[0][:size], basis.sums[1][:size], basis.groups[size]
    # Each group's change of level comes from a 2 x 2 system. An empty group's is zero.
    p, q, r = _dot(first, first) or 1.0, _dot(first, second), _dot(second, second) or 1.0
    u, v = (group == 0) - _dot(first, column), (group == 1) - _dot(second, column)
    u, v = (r * u - q * v) / (p * r - q * q), (p * v - q * u) / (p * r - q * q)
    for a in range(size - 1, -1, -1):
        known = np.dot(basis.R[a][a + 1 : size], direction[a + 1 : size])
        right = -sign * (column[a] + u * first[a] + v * second[a])
        direction[a] = (right - known) / basis.R[a, a]
    direction[size] = sign
    # Rounding must not move the sums, so each group's fastest member makes up for it.
    for group in range(2):
        total, fastest = sign * (basis.groups[size] == group), -1
        for a in range(size):
            if basis.groups[a] == group:
                total += direction[a]
                if fastest < 0 or abs(direction[a]) > abs(direction[fastest]):
                    fastest = a
        if fastest >= 0:
            direction[fastest] -= total


@inlined
def _move(
    state: State,
    block: IndexArray,
    K: FloatArray,
    residual: FloatArray,
    levels: FloatArray,
    basis: _Basis,
    size: int,
    direction: FloatArray,
    change: FloatArray,
) -> int:
    """Go as far as pays, and return the place of the variable that stopped the move, or -1."""
    for k in range(len(change)):
        change[k] = 0.0
    for a in range(size + 1):
        _add_multiple(change, direction[a], K[basis.members[a]])
    slope, curvature, step, blocker = 0.0, 0.0, np.inf, -1
    for a in range(size + 1):
        k, rate = basis.members[a], direction[a]
        slope += rate * (residual[k] + basis.pieces[a, 2] - levels[basis.groups[a]])
        curvature += rate * change[k]
        room = basis.pieces[a, int(rate > 0)] - state.beta[block[k]]
        if rate != 0 and room / rate < step:
            step, blocker = room / rate, a
    if not slope > 0:
        return -1
    if curvature * step > slope:
        step, blocker = slope / curvature, -1
    for a in range(size + 1):
        variable, move = block[basis.members[a]], step * direction[a]
        end = basis.pieces[a, int(direction[a] > 0)]
        # As in a pair step, a variable lands on its bound and not a rounding away.
        has_arrived = abs(move) * (1 + 1e-12) >= abs(end - state.beta[variable])
        state.beta[variable] = end if has_arrived else state.beta[variable] + move
    _add_multiple(residual, -step, change)
    return blocker


@inlined
def _append(basis: _Basis, size: int, column: FloatArray, remainder: float) -> None:
    for a in range(size):
        basis.R[a, size] = column[a]
    basis.R[size, size] = math.sqrt(remainder)
    for group in range(2):
        missing = (basis.groups[size] == group) - _dot(column[:size], basis.sums[group])
        basis.sums[group, size] = missing / basis.R[size, size]


@inlined
def _remove(basis: _Basis, size: int, place: int) -> None:
    """Close the gap that a member leaves, and make R triangular again by Givens rotations."""
    R, sums = basis.R, basis.sums
    for a in range(place, size):
        basis.members[a], basis.groups[a] = basis.members[a + 1], basis.groups[a + 1]
        for k in range(3):
            basis.pieces[a, k] = basis.pieces[a + 1, k]
    for a in range(size):
        row = R[a][max(place, a - 1) : size]
        for k in range(len(row) - 1):
            row[k] = row[k + 1]
    for a in range(place, size - 1):
        length = math.hypot(R[a, a], R[a + 1, a])
        cosine, sine = R[a, a] / length, R[a + 1, a] / length
        _rotate(R[a][a : size - 1], R[a + 1][a:], cosine, sine)
        _rotate(sums[:, a], sums[:, a + 1], cosine, sine)


@inlined
def _rotate(x: FloatArray, y: FloatArray, cosine: float, sine: float) -> None:
    for k in range(len(x)):
        x[k], y[k] = cosine * x[k] + sine * y[k], cosine * y[k] - sine * x[k]
