"""Solving C-SVC for many pairs of classes in few compiled calls.

Each kernel value is computed once: a class's own block serves all of its pairs, the block between
two classes serves both ways, and a pair's matrix serves every set of bounds.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.kernels.gram import Gram
from svm_engine.simd import MAX_LANES, aligned_empty, block_stride, padded
from svm_engine.solvers import one_block
from svm_engine.solvers import state as passes
from svm_engine.solvers.context import Context
from svm_engine.solvers.problem import classification

# A problem that needs more is left to the general solver, which has remedies.
_MOST_STEPS_PER_VARIABLE = 40
# A batch's matrices have about this many values in all, which keeps it short and its memory small.
_VALUES_PER_BATCH = 2**23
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


class _Classes(NamedTuple):
    rows: IndexArray  # sorted by class
    starts: IndexArray  # (classes + 1,)
    blocks: RealArray  # each class's own kernel values, in rows of whole vectors
    block_starts: IndexArray


# Receives a batch's functions and their solutions, and what gives one of them after fewer steps.
Receiver = Callable[[list[int], Solved, Callable[[int, int], Solved]], None]


def solve(
    gram: Gram,
    y: IndexArray,
    pairs: IndexArray,
    bounds: FloatArray,
    context: Context,
    receive: Receiver,
) -> None:
    """Those pairs that it suits. `bounds` has sets of C times weight, with one for each row."""
    counts = np.bincount(y)
    sizes, value = counts[pairs].sum(axis=1), gram.nanoseconds
    is_suited = costs.batched_pair(sizes, value) < len(bounds) * costs.general_pair(sizes, value)
    is_large = np.mean(sizes**2) * value > costs.MATRIX_WORTH_FLOAT32
    quick = gram.blocks_in_float32() if is_large or value > costs.VALUE_WORTH_FLOAT32 else gram
    size = quick.dtype.itemsize
    # A pair may take the general solver's memory for a block, and the classes half of all.
    is_suited &= sizes**2 * size <= 9 * context.largest_block**2
    counts *= np.bincount(pairs[is_suited].ravel(), minlength=len(counts)) > 0
    block_starts = np.append(0, np.cumsum(counts * padded(counts)))
    if 0 < block_starts[-1] * size <= _half_of_memory(context):
        blocks, starts = aligned_empty(block_starts[-1], quick.dtype), np.cumsum(np.bincount(y))
        classes = _Classes(np.argsort(y, kind="stable"), np.append(0, starts), blocks, block_starts)
        batches = _Batches(gram, quick, classes, pairs, bounds, context)
        batches.solve(np.flatnonzero(is_suited), receive)


def _half_of_memory(context: Context) -> int:
    """In bytes. Unlike a thread's share, it does not depend on their number."""
    return 32 * context.largest_block**2


class _Batches:
    def __init__(
        self,
        exact: Gram,
        gram: Gram,
        classes: _Classes,
        pairs: IndexArray,
        bounds: FloatArray,
        context: Context,
    ) -> None:
        self._exact, self._gram, self._classes = exact, gram, classes
        self._pairs, self._bounds, self._context = pairs, bounds, context
        self._counts = np.diff(classes.starts)
        self._members = [classes.rows[a:b] for a, b in pairwise(classes.starts.tolist())]
        self._spare_memory: list[RealArray] = []

    def solve(self, functions: IndexArray, receive: Receiver) -> None:
        classes, team = self._classes, self._context.team

        def fill_own(label: int) -> None:
            self._fill(self._members[label], label, classes.blocks[classes.block_starts[label] :])

        sizes = self._counts[self._pairs[functions]].sum(axis=1)
        cost = len(self._bounds) * costs.batched_pair(sizes, self._exact.nanoseconds).sum()
        matrix_bytes = int(sizes.max()) ** 2 * self._gram.dtype.itemsize
        threads = _half_of_memory(self._context) // matrix_bytes
        if cost < costs.WORK_WORTH_SHARING * len(self._counts):
            threads = 1
        team.map(fill_own, np.flatnonzero(np.diff(classes.block_starts)).tolist(), threads)
        team.map(lambda batch: self._run(batch, receive), self._divide(functions), threads)

    def _divide(self, functions: IndexArray) -> list[list[int]]:
        """The pairs of a batch have the same positive class."""
        pairs, batches = self._pairs[functions], defaultdict(list)
        values = len(self._bounds) * (self._counts[pairs].sum(axis=1) + MAX_LANES) ** 2
        keys = np.cumsum(values) // _VALUES_PER_BATCH + pairs[:, 0]
        for function, key in zip(functions.tolist(), keys.tolist(), strict=True):
            batches[key].append(function)
        return list(batches.values())

    def _fill(self, sources: IndexArray, label: int, out: RealArray) -> None:
        queries = self._members[label]
        offsets = np.arange(len(sources)) * padded(len(queries))
        self._gram.fill(sources, queries, out, offsets, self._context.team)

    def _run(self, functions: list[int], receive: Receiver) -> None:
        first, others = self._pairs[functions[0], 0], self._pairs[functions, 1]
        sources = np.concatenate([self._members[label] for label in others.tolist()])
        height, dtype = padded(self._counts[first] + self._counts[others].max()), self._gram.dtype
        stride, width = block_stride(height, dtype), padded(self._counts[first])
        memory = self._memory(height * stride + len(sources) * width)
        matrix, between = memory[: height * stride], memory[height * stride :]
        self._fill(sources, first, between)
        limits = self._context.tol, self._gram.worst_rounding

        def solve_some(start: int, stop: int, max_steps: int) -> Solved:
            values = between[self._counts[others[:start]].sum() * width :] if start else between
            operands = (
                self._classes,
                first,
                others[start:stop],
                values,
                self._bounds,
                matrix,
                stride,
            )
            return _solve_batch(*operands, *limits, max_steps)

        solved = solve_some(0, len(functions), 2**62)
        for which, pair in np.argwhere(solved.figures[:, :, STATUS] == IMPRECISE).tolist():
            self._look_closer(solved, which, pair, self._counts[first])
        receive(functions, solved, lambda at, steps: solve_some(at, at + 1, steps))
        self._spare_memory.append(memory)

    def _look_closer(self, solved: Solved, which: int, pair: int, n_first: int) -> None:
        """The bound on rounding errors assumes the worst, so the solution is mostly sound."""
        variables = slice(*solved.starts[pair : pair + 2])
        rows, beta = solved.rows[variables], solved.beta[which, variables]
        support, tol = (rows[beta != 0], beta[beta != 0]), self._context.tol
        gap = solved.figures[which, pair, GAP]
        if gap + 2 * self._gram.rounding(rows, *support).max() > 2 * tol:
            y = np.where(np.arange(len(rows)) < n_first, 1.0, -1.0)
            residual = y - self._exact.product(rows, *support, self._context.team)
            gap = passes.measure_gap(
                classification(rows, y, self._bounds[which, rows]), beta, residual
            )
            if gap > tol or self._exact.rounding(rows, *support).max() > tol / 2:
                return
        solved.figures[which, pair, [GAP, STATUS]] = gap, SOLVED

    def _memory(self, size: int) -> RealArray:
        """Used again by later batches, since fresh pages are slow to touch."""
        try:
            memory = self._spare_memory.pop()
        except IndexError:
            return aligned_empty(size, self._gram.dtype)
        return memory if len(memory) >= size else aligned_empty(size, self._gram.dtype)


@inlined
def _copy_own_block(
    classes: _Classes, label: int, matrix: RealArray, corner: int, stride: int
) -> None:
    count = classes.starts[label + 1] - classes.starts[label]
    width = padded(count)
    for s in range(count):
        to, start = (
            np.uint64(corner + s * stride),
            np.uint64(classes.block_starts[label] + s * width),
        )
        for t in range(np.uint64(count)):
            matrix[to + t] = classes.blocks[start + t]


@inlined
def _copy_both_ways(
    between: RealArray, n_first: int, n_other: int, matrix: RealArray, stride: int
) -> None:
    width = padded(n_first)
    for s in range(n_other):
        to, start = np.uint64((n_first + s) * stride), np.uint64(s * width)
        for t in range(np.uint64(n_first)):
            matrix[to + t] = between[start + t]
    for band in range(0, n_other, MAX_LANES):  # few enough rows to stay in the cache
        for t in range(n_first):
            for s in range(band, min(band + MAX_LANES, n_other)):
                matrix[np.uint64(t * stride + n_first + s)] = between[np.uint64(s * width + t)]


@compiled
def _solve_batch(
    classes: _Classes,
    first: int,
    others: IndexArray,
    between: RealArray,
    bounds: FloatArray,
    matrix: RealArray,
    stride: int,
    tol: float,
    rounding: float,
    max_steps: int,
) -> Solved:
    """`between` has a row for each row of the `others`, with its values for the `first` class."""
    n_first = classes.starts[first + 1] - classes.starts[first]
    starts = np.zeros(len(others) + 1, np.int64)
    for pair, other in enumerate(others):
        starts[pair + 1] = (
            starts[pair] + n_first + classes.starts[other + 1] - classes.starts[other]
        )
    shape = len(bounds), starts[-1]
    figures = np.empty((len(bounds), len(others), 6))
    solved = Solved(
        np.empty(starts[-1], np.int64), starts, np.zeros(shape), np.empty(shape), figures
    )
    _copy_own_block(classes, first, matrix, 0, stride)
    for pair, other in enumerate(others):
        n = starts[pair + 1] - starts[pair]
        for k in range(n):
            place = (
                classes.starts[first] + k if k < n_first else classes.starts[other] + k - n_first
            )
            solved.rows[starts[pair] + k] = classes.rows[place]
        _copy_own_block(classes, other, matrix, n_first * (stride + 1), stride)
        _copy_both_ways(between, n_first, n - n_first, matrix, stride)
        between = between[(n - n_first) * padded(n_first) :]
        allowed = min(max_steps, _MOST_STEPS_PER_VARIABLE * n)
        _solve_pair(solved, pair, n_first, bounds, matrix, stride, tol, rounding, allowed)
    return solved


@compiled
def _solve_pair(
    solved: Solved,
    pair: int,
    n_first: int,
    bounds: FloatArray,
    matrix: RealArray,
    stride: int,
    tol: float,
    rounding: float,
    max_steps: int,
) -> None:
    start, stop = solved.starts[pair], solved.starts[pair + 1]
    n, levels = stop - start, np.empty(1)
    target, lower, upper, group = np.empty(n), np.zeros(n), np.zeros(n), np.zeros(n, np.int64)
    for which in range(len(bounds)):
        for k in range(n):
            target[k] = 1.0 if k < n_first else -1.0
            side = upper if k < n_first else lower
            side[k] = target[k] * bounds[which, solved.rows[start + k]]
        beta, figures = solved.beta[which, start:stop], solved.figures[which, pair]
        state = passes.State(beta, np.empty(n), np.empty(n), np.empty(n), lower, upper, group, 0.0)
        gap, goal, steps, size = one_block.descend(
            state, target, matrix, stride, tol, 1.0, max_steps, levels
        )
        figures[SQUARED_NORM] = 0.0
        for k in range(n):
            figures[SQUARED_NORM] += beta[k] * (target[k] - state.residual[k])
            solved.scores[which, start + k] = target[k] - state.residual[k] + levels[0]
        figures[INTERCEPT], figures[GAP], figures[STEPS] = levels[0], gap, steps
        figures[OBJECTIVE] = passes.objective(state, target)
        is_precise = gap + 2 * one_block.worst_error(size, rounding, n, matrix) <= 2 * goal
        figures[STATUS] = (SOLVED if is_precise else IMPRECISE) if gap < goal else UNFINISHED
