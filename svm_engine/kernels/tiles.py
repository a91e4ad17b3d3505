"""The compiled loops that evaluate kernels.

Rows play one of two parts. *Queries* are transposed, a vector's worth at a time, into a
*panel*, one query to a lane. *Sources* then stream past the panel in the layout they are
stored in. Lanes never mix, so a query's result is the same bit for bit whichever rows
share its batch or its thread.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.kernels.functions import exp2, power, tanh
from svm_engine.simd import (
    HAS_MANY_REGISTERS,
    Vector,
    absolute,
    aligned_empty,
    lanes,
    load,
    load_like,
    splat,
    store,
    widen,
)

DOT, SQUARED_DISTANCE, L1_DISTANCE = range(3)
EXP2, POWER, TANH = range(3)
# Sources in one tile: 12 kB of kernel values, which stay in the first-level cache.
_TILE_SOURCES = 96
# Panels, and the sources that pass them, each take up to this much of the second-level cache.
_CACHE_BYTES, _MOST_PANELS = 400_000, 8
# Shorter rows arrive from any cache sooner than their kernel values are computed.
_WIDE_ROW_BYTES = 256

Slots = NDArray[np.uint32]


class Rows(NamedTuple):
    """A matrix in either layout: row-major `values` if `starts` is empty, otherwise CSR."""

    values: RealArray
    columns: NDArray[np.uint32]
    starts: IndexArray
    norms: FloatArray  # squared, or L1 for the L1 distance
    width: int


class Formula(NamedTuple):
    """k(s, t) = function(scale * metric(s, t) + shift + weighted norms of s and t)."""

    metric: int
    function: int
    degree: int
    scale: float
    shift: float
    source_norm_weight: float
    query_norm_weight: float


class Weights(NamedTuple):
    """A CSR matrix with a row for each output, over ascending positions among the sources."""

    values: FloatArray
    positions: IndexArray
    starts: IndexArray

    def totals(self, terms: FloatArray) -> FloatArray:
        """For each output, of terms that line up with `values`."""
        outputs = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return np.bincount(outputs, terms, len(self.starts) - 1).astype(np.float64)


class Panel(NamedTuple):
    """Transposed queries. Sparse ones keep only the columns they use, found through `slots`."""

    values: RealArray
    slots: Slots  # slot 0 holds zeros
    shifts: RealArray


@inlined
def _at(array: RealArray, index: int) -> Vector:
    """array[index] without the test for a negative index."""
    return array[np.uint64(index)]


@compiled
def _new_panel(rows: Rows, queries: IndexArray) -> Panel:
    count, height, n_slots = lanes(rows.values), rows.width, 0
    if len(rows.starts):
        longest = 0
        for row in queries:
            longest = max(longest, rows.starts[row + 1] - rows.starts[row])
        height, n_slots = min(rows.width, count * longest) + 1, rows.width
    values = aligned_empty(height * count, rows.values.dtype)
    store(values, 0, 0.0)
    return Panel(values, np.zeros(n_slots, np.uint32), np.zeros(count, rows.values.dtype))


@compiled
def _new_panels(rows: Rows, queries: IndexArray, n_sources: int) -> tuple[list[Panel], int]:
    """And how many sources to pass by all of them at a time.

    Dense sources that overflow the cache serve several panels each time that they are fetched.
    """
    count, row_bytes = lanes(rows.values), rows.width * rows.values.itemsize
    if len(rows.starts) or row_bytes < _WIDE_ROW_BYTES or n_sources * row_bytes < _CACHE_BYTES:
        return [_new_panel(rows, queries)], _TILE_SOURCES
    n_panels = min(_MOST_PANELS, _CACHE_BYTES // (count * row_bytes) + 1, len(queries) // count + 1)
    step = min(_TILE_SOURCES, (_CACHE_BYTES // (24 * row_bytes) + 1) * 6)
    return [_new_panel(rows, queries) for _ in range(n_panels)], step


@inlined
def _pack(formula: Formula, rows: Rows, queries: IndexArray, panel: Panel) -> None:
    count, used = lanes(rows.values), 0
    for lane in range(len(queries)):
        panel.shifts[lane] = formula.shift + formula.query_norm_weight * rows.norms[queries[lane]]
    if len(rows.starts) == 0:
        for lane in range(count):
            start = queries[min(lane, len(queries) - 1)] * rows.width
            for k in range(rows.width):
                panel.values[np.uint64(k * count + lane)] = _at(rows.values, start + k)
        return
    for lane in range(len(queries)):
        for entry in range(rows.starts[queries[lane]], rows.starts[queries[lane] + 1]):
            column = _at(rows.columns, entry)
            if panel.slots[column] == 0:
                used += 1
                panel.slots[column] = used
                store(panel.values, used * count, 0.0)
            panel.values[np.uint64(panel.slots[column] * count + lane)] = _at(rows.values, entry)


@compiled
def _pack_all(formula: Formula, rows: Rows, queries: IndexArray, panels: list[Panel]) -> int:
    """Returns how many of the panels they take."""
    count = lanes(rows.values)
    n_used: int = -(-len(queries) // count)
    for p in range(n_used):
        _pack(formula, rows, queries[p * count : (p + 1) * count], panels[p])
    return n_used


@inlined
def _unpack(rows: Rows, queries: IndexArray, panel: Panel) -> None:
    """Only sparse rows need it, and they have one panel."""
    if len(rows.starts):
        for row in queries:
            for entry in range(rows.starts[row], rows.starts[row + 1]):
                panel.slots[_at(rows.columns, entry)] = 0


@inlined
def _term(metric: int, queries: Vector, source: float) -> Vector:
    if metric == DOT:
        return queries * source
    difference = queries - source
    return difference * difference if metric == SQUARED_DISTANCE else absolute(difference)


@inlined
def _measure_six(
    metric: int, rows: Rows, sources: IndexArray, s: int, panel: RealArray, tile: RealArray
) -> None:
    count, width = lanes(tile), rows.width
    a, b, c = sources[s] * width, sources[s + 1] * width, sources[s + 2] * width
    d, e, f = sources[s + 3] * width, sources[s + 4] * width, sources[s + 5] * width
    sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = splat(tile, 0.0)
    for k in range(width):
        queries = load(panel, k * count)
        sum_a = sum_a + _term(metric, queries, _at(rows.values, a + k))
        sum_b = sum_b + _term(metric, queries, _at(rows.values, b + k))
        sum_c = sum_c + _term(metric, queries, _at(rows.values, c + k))
        sum_d = sum_d + _term(metric, queries, _at(rows.values, d + k))
        sum_e = sum_e + _term(metric, queries, _at(rows.values, e + k))
        sum_f = sum_f + _term(metric, queries, _at(rows.values, f + k))
    store(tile, s * count, sum_a)
    store(tile, (s + 1) * count, sum_b)
    store(tile, (s + 2) * count, sum_c)
    store(tile, (s + 3) * count, sum_d)
    store(tile, (s + 4) * count, sum_e)
    store(tile, (s + 5) * count, sum_f)


@inlined
def _measure_dense(
    metric: int, rows: Rows, sources: IndexArray, panel: RealArray, tile: RealArray
) -> None:
    # As many sources at a time as there are registers for, to keep the multipliers busy.
    count, in_sixes = lanes(tile), len(sources) // 6 * 6 if HAS_MANY_REGISTERS else 0
    for s in range(0, in_sixes, 6):
        _measure_six(metric, rows, sources, s, panel, tile)
    for s in range(in_sixes, len(sources), 2):
        a, b = sources[s] * rows.width, sources[min(s + 1, len(sources) - 1)] * rows.width
        sum_a = sum_b = splat(tile, 0.0)
        for k in range(rows.width):
            queries = load(panel, k * count)
            sum_a = sum_a + _term(metric, queries, _at(rows.values, a + k))
            sum_b = sum_b + _term(metric, queries, _at(rows.values, b + k))
        store(tile, s * count, sum_a)
        store(tile, (s + 1) * count, sum_b)


@inlined
def _sparse_term(metric: int, rows: Rows, entry: int, panel: Panel) -> Vector:
    queries = load(panel.values, panel.slots[_at(rows.columns, entry)] * lanes(panel.values))
    term = _term(metric, queries, _at(rows.values, entry))
    # The query's whole L1 norm is in its shift, so take back the part measured here.
    return term - absolute(queries) if metric == L1_DISTANCE else term


@inlined
def _measure_sparse(
    metric: int, rows: Rows, sources: IndexArray, panel: Panel, tile: RealArray
) -> None:
    for s in range(len(sources)):
        entry, stop = _at(rows.starts, sources[s]), _at(rows.starts, sources[s] + 1)
        even = odd = splat(tile, 0.0)
        while entry + 1 < stop:
            even = even + _sparse_term(metric, rows, entry, panel)
            odd = odd + _sparse_term(metric, rows, entry + 1, panel)
            entry += 2
        if entry < stop:
            even = even + _sparse_term(metric, rows, entry, panel)
        store(tile, s * lanes(tile), even + odd)


@inlined
def _apply(
    function: int, formula: Formula, rows: Rows, sources: IndexArray, panel: Panel, tile: RealArray
) -> None:
    for s in range(len(sources)):
        shifts = load(panel.shifts, 0) + formula.source_norm_weight * _at(rows.norms, sources[s])
        t = load(tile, s * lanes(tile)) * formula.scale + shifts
        if function == EXP2:
            t = exp2(t)
        elif function == POWER:
            t = power(t, formula.degree)
        else:
            t = tanh(t)
        store(tile, s * lanes(tile), t)


@compiled
def fill_tile(
    formula: Formula, rows: Rows, sources: IndexArray, panel: Panel, tile: RealArray
) -> None:
    """Set tile[s, lane] = k(sources[s], the panel's query in that lane), and perhaps the next s."""
    # Each branch passes a constant, which leaves no test inside the loops.
    if len(rows.starts) and formula.metric == DOT:
        _measure_sparse(DOT, rows, sources, panel, tile)
    elif len(rows.starts):
        _measure_sparse(L1_DISTANCE, rows, sources, panel, tile)
    elif formula.metric == DOT:
        _measure_dense(DOT, rows, sources, panel.values, tile)
    elif formula.metric == SQUARED_DISTANCE:
        _measure_dense(SQUARED_DISTANCE, rows, sources, panel.values, tile)
    else:
        _measure_dense(L1_DISTANCE, rows, sources, panel.values, tile)
    if formula.function == EXP2:
        _apply(EXP2, formula, rows, sources, panel, tile)
    else:
        _apply(formula.function, formula, rows, sources, panel, tile)


@compiled
def fill_matrix(
    formula: Formula,
    rows: Rows,
    sources: IndexArray,
    queries: IndexArray,
    out: RealArray,
    offsets: IndexArray,
) -> None:
    """Set out[offsets[s] + t] = k(sources[s], queries[t]); rows have room for whole vectors."""
    count = lanes(out)
    panels, step = _new_panels(rows, queries, len(sources))
    tile = aligned_empty(step * count, out.dtype)
    for start in range(0, len(queries), count * len(panels)):
        batch = queries[start : start + count * len(panels)]
        n_used = _pack_all(formula, rows, batch, panels)
        for first in range(0, len(sources), step):
            some = sources[first : first + step]
            for p in range(n_used):
                fill_tile(formula, rows, some, panels[p], tile)
                for s in range(len(some)):
                    store(out, offsets[first + s] + start + p * count, load(tile, s * count))
        _unpack(rows, batch, panels[0])


@inlined
def _add_weighted(
    total: Vector, tile: RealArray, first: int, span: int, weights: Weights, output: int
) -> Vector:
    """Add an output's terms, from the tile of `span` sources that begins at source `first`."""
    start = _at(weights.starts, output) + first
    for entry in range(start, min(start + span, _at(weights.starts, output + 1))):
        values = load(tile, (_at(weights.positions, entry) - first) * lanes(tile))
        # Sums are float64 in either precision, so only the kernel values themselves round.
        total = total + widen(values) * _at(weights.values, entry)
    return total


@compiled
def multiply(
    formula: Formula,
    source_rows: Rows,
    sources: IndexArray,
    weights: Weights,
    query_rows: Rows,
    queries: IndexArray,
    out: FloatArray,
) -> None:
    """Set out = K(queries, sources) @ weights.T, holding K for a few panels of queries at most.

    A single output that weighs every source takes its terms tile by tile. Otherwise the outputs
    take turns over the values of all the sources.
    """
    count, n_outputs = lanes(source_rows.values), out.shape[1]
    is_single = n_outputs == 1 and len(weights.values) == len(sources)
    panels, step = _new_panels(query_rows, queries, len(sources))
    span = step if is_single else max(1, len(sources))
    size, sums = (span + 1) * count, np.empty(len(panels) * count)
    tiles = aligned_empty(len(panels) * size, source_rows.values.dtype)
    zeros = widen(splat(tiles, 0.0))
    for start in range(0, len(queries), count * len(panels)):
        batch = queries[start : start + count * len(panels)]
        n_used = _pack_all(formula, query_rows, batch, panels)
        for first in range(0, max(1, len(sources)), span):
            for s in range(first, min(first + span, len(sources)), step):
                for p in range(n_used):
                    tile = tiles[p * size + (s - first) * count :]
                    fill_tile(formula, source_rows, sources[s : s + step], panels[p], tile)
            for p in range(n_used):
                tile, at = tiles[p * size :], p * count
                n_finished = min(count, len(batch) - at) * (first + span >= len(sources))
                for output in range(n_outputs):
                    total = load_like(sums, at, zeros) if first else zeros
                    store(sums, at, _add_weighted(total, tile, first, span, weights, output))
                    for lane in range(n_finished):
                        out[start + at + lane, output] = sums[at + lane]
        _unpack(query_rows, batch, panels[0])
