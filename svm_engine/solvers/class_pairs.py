"""Solving C-SVC for many pairs of classes in few compiled calls.

Each kernel value is computed once: a class's own block serves all of its pairs, the block between
two classes serves both ways, and a pair's matrix serves every set of bounds.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.kernels.gram import Gram
from svm_engine.simd import MAX_LANES, aligned_empty, block_stride, padded
from svm_engine.solvers import state as passes
from svm_engine.solvers.context import Context
from svm_engine.solvers.pair_batch import (
    GAP,
    IMPRECISE,
    SOLVED,
    STATUS,
    Between,
    Classes,
    Solved,
    solve_batch,
)
from svm_engine.solvers.problem import classification

# A batch's matrices have about this many values in all, which keeps it short and its memory small.
_VALUES_PER_BATCH = 2**23
# Small classes are taken together, in bands of up to so many rows, which fill the vectors better.
_ROWS_PER_BAND = 96

# Gives one pair of a batch after so many steps.
Stopper = Callable[[int, int], Solved]
# Receives a batch's functions and their solutions.
Receiver = Callable[[IndexArray, Solved, Stopper], None]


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
    is_large = (sizes @ sizes) / len(sizes) * value > costs.MATRIX_WORTH_FLOAT32
    quick = gram.blocks_in_float32() if is_large or value > costs.VALUE_WORTH_FLOAT32 else gram
    size = quick.dtype.itemsize
    # A pair may take the general solver's memory for a block, and the classes half of all.
    is_suited &= sizes**2 * size <= 9 * context.largest_block**2
    is_needed = np.bincount(pairs[is_suited].ravel(), minlength=len(counts)) > 0
    counts *= is_needed
    bands = _form_bands(counts)
    heights = np.bincount(bands, counts).astype(np.int64)
    if 0 < (heights @ padded(heights)) * size <= _half_of_memory(context):
        rows = y.argsort(kind="stable")
        classes = _lay_out(rows[is_needed[y[rows]]], counts, bands, heights, quick)
        batches = _Batches(gram, quick, classes, bands, pairs, bounds, context)
        batches.solve(is_suited.nonzero()[0], receive)


def _form_bands(counts: IndexArray) -> IndexArray:
    """Each class's band, which is a run of classes."""
    bands, band, height = [], 0, 0
    for count in counts.tolist():
        if height and height + count > _ROWS_PER_BAND:
            band += 1
            height = 0
        height += count
        bands.append(band)
    return np.array(bands)


def _lay_out(
    rows: IndexArray, counts: IndexArray, bands: IndexArray, heights: IndexArray, gram: Gram
) -> Classes:
    starts, strides = _edges(counts), padded(heights)[bands]
    block_starts = _edges(heights * padded(heights))
    places = starts[:-1] - _edges(heights)[bands]  # of each class within its band
    corners = block_starts[bands] + places * (strides + 1)
    return Classes(rows, starts, aligned_empty(block_starts[-1], gram.dtype), corners, strides)


def _edges(sizes: IndexArray) -> IndexArray:
    """Where each of these pieces starts when they are laid end to end, and where the last ends."""
    edges = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=edges[1:])
    return edges


def _half_of_memory(context: Context) -> int:
    """In bytes. Unlike a thread's share, it does not depend on their number."""
    return 32 * context.largest_block**2


class _Batches:
    def __init__(
        self,
        exact: Gram,
        gram: Gram,
        classes: Classes,
        bands: IndexArray,
        pairs: IndexArray,
        bounds: FloatArray,
        context: Context,
    ) -> None:
        self._exact, self._gram, self._classes = exact, gram, classes
        self._pairs, self._bounds, self._context = pairs, bounds, context
        self._counts, self._bands = classes.starts[1:] - classes.starts[:-1], bands
        self._spare_memory: list[RealArray] = []

    def solve(self, functions: IndexArray, receive: Receiver) -> None:
        classes, team = self._classes, self._context.team
        bands = list(pairwise(_edges(np.bincount(self._bands)).tolist()))

        def fill_own(band: tuple[int, int]) -> None:
            if len(rows := classes.rows[classes.starts[band[0]] : classes.starts[band[1]]]):
                self._fill(rows, rows, classes.blocks[classes.corners[band[0]] :])

        sizes = self._counts[self._pairs[functions]].sum(axis=1)
        cost = len(self._bounds) * costs.batched_pair(sizes, self._exact.nanoseconds).sum()
        matrix_bytes = int(sizes.max()) ** 2 * self._gram.dtype.itemsize
        threads = _half_of_memory(self._context) // matrix_bytes
        if cost < costs.WORK_WORTH_SHARING * len(bands):
            threads = 1
        team.map(fill_own, bands, threads)
        team.map(lambda batch: self._run(batch, receive), self._divide(functions, sizes), threads)

    def _divide(self, functions: IndexArray, sizes: IndexArray) -> list[IndexArray]:
        """The pairs of a batch have their positive classes in one band."""
        values = len(self._bounds) * (sizes + MAX_LANES) ** 2
        keys = values.cumsum() // _VALUES_PER_BATCH + self._bands[self._pairs[functions, 0]]
        cuts = [0, *((keys[1:] != keys[:-1]).nonzero()[0] + 1).tolist(), len(keys)]
        return [functions[start:stop] for start, stop in pairwise(cuts)]

    def _fill(self, sources: IndexArray, queries: IndexArray, out: RealArray) -> None:
        offsets = np.arange(len(sources)) * padded(len(queries))
        self._gram.fill(sources, queries, out, offsets, self._context.team)

    def _rows_of(self, labels: IndexArray) -> tuple[IndexArray, IndexArray]:
        """The rows of these classes, each class once, and where each label's begin among them."""
        is_chosen = np.bincount(labels, minlength=len(self._counts)) > 0
        ends = (self._counts * is_chosen).cumsum()
        return self._classes.rows[is_chosen.repeat(self._counts)], (ends - self._counts)[labels]

    def _run(self, functions: IndexArray, receive: Receiver) -> None:
        pairs = self._pairs[functions]
        queries, columns = self._rows_of(pairs[:, 0])
        sources, lines = self._rows_of(pairs[:, 1])
        height, width = padded(int(self._counts[pairs].sum(axis=1).max())), padded(len(queries))
        stride = block_stride(height, self._gram.dtype)
        memory = self._memory(height * stride + len(sources) * width)
        matrix, values = memory[: height * stride], memory[height * stride :]
        self._fill(sources, queries, values)
        rounding = self._gram.worst_rounding, self._gram.rounding_shares
        operands = self._bounds, matrix, stride, self._context.tol, rounding

        def solve_some(some: slice, max_steps: int) -> Solved:
            between = Between(values, lines[some] * width + columns[some], width)
            return solve_batch(self._classes, pairs[some], between, *operands, max_steps)

        solved = solve_some(slice(None), 2**62)
        for which, pair in zip(*(solved.figures[:, :, STATUS] == IMPRECISE).nonzero(), strict=True):
            self._look_closer(solved, which, pair, self._counts[pairs[pair, 0]])
        receive(functions, solved, lambda at, steps: solve_some(slice(at, at + 1), steps))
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
