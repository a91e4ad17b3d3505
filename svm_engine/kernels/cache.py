"""Keeping rows of the kernel matrix that will be needed again."""

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.precomputed import gather_rows
from svm_engine.simd import lanes, load, load_like, padded, store, widen
from svm_engine.threads import Team


class RowCache:
    """Rows of K[:, columns], computed on first use; the least recently used make room.

    Its answers equal the Gram's bit for bit, so the memory at hand affects speed alone.
    """

    def __init__(self, gram: Gram, columns: IndexArray, n_rows: int, memory: RealArray) -> None:
        self.gram, self.columns = gram, columns
        self.has_overflowed = False
        self._memory, self._stride = memory, padded(len(columns))
        self._column_of, self._slot_of = np.full(n_rows, -1), np.full(n_rows, -1)
        self._column_of[columns] = np.arange(len(columns))
        capacity = min(len(columns), len(memory) // self._stride)
        self._owner, self._last_used = np.zeros(capacity, np.int64), np.zeros(capacity, np.int64)
        self._filled = self._clock = 0

    def fill(
        self,
        sources: IndexArray,
        queries: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        """As `Gram.fill`, for queries among the columns."""
        if self.gram.nanoseconds > costs.GATHERED_VALUE:
            starts = self._slot_of[sources] * self._stride
            known = starts >= 0
            starts, places, columns = starts[known], offsets[known], self._column_of[queries]

            def gather_part(start: int, stop: int) -> None:
                gather_rows(self._memory, starts[start:stop], columns, out, places[start:stop])

            team.split(gather_part, len(starts), len(starts) * len(queries) * costs.GATHERED_VALUE)
            sources, offsets = sources[~known], offsets[~known]
        if len(sources):
            self.gram.fill(sources, queries, out, offsets, team)

    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        """As `Gram.product`, for queries among the columns."""
        streaming = self._stride * costs.STREAMED_VALUE
        if len(sources) > len(self._owner) or len(queries) * self.gram.nanoseconds < streaming:
            return self.gram.product(queries, sources, weights, team)
        starts, sums = self._load(sources, team) * self._stride, np.zeros(self._stride)

        def combine_part(start: int, stop: int) -> None:
            _combine_rows(self._memory[start:], starts, weights, sums[start:stop])

        team.split(combine_part, self._stride, len(sources) * streaming)
        return np.asarray(sums[self._column_of[queries]])

    def _load(self, sources: IndexArray, team: Team) -> IndexArray:
        """Make sure that these rows are in memory, and return their slots."""
        self._clock += 1
        slots = self._slot_of[sources]
        self._last_used[slots[slots >= 0]] = self._clock
        missing = np.unique(sources[slots < 0])
        if len(missing) == 0:
            return slots
        new = np.arange(self._filled, self._filled + len(missing))
        if new[-1] >= len(self._owner):
            self.has_overflowed = True
            new = np.argpartition(self._last_used, len(missing) - 1)[: len(missing)]
            self._slot_of[self._owner[new[new < self._filled]]] = -1
        self._filled = min(len(self._owner), self._filled + len(missing))
        self._slot_of[missing], self._owner[new], self._last_used[new] = new, missing, self._clock
        self.gram.fill(missing, self.columns, self._memory, new * self._stride, team)
        return self._slot_of[sources]


@compiled
def _combine_rows(
    memory: RealArray, starts: IndexArray, weights: FloatArray, sums: FloatArray
) -> None:
    """Add weights[s] * memory[starts[s] + t] to sums[t], rounding just as a tile does."""
    # Four rows at a time are few enough for the processor to prefetch.
    for first in range(0, len(starts), 4):
        for t in range(0, len(sums), lanes(memory)):
            total = load_like(sums, t, widen(load(memory, 0)))
            for s in range(first, min(first + 4, len(starts))):
                total = total + widen(load(memory, starts[s] + t)) * weights[s]
            store(sums, t, total)
