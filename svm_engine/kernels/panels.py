"""Packing many queries into panels, and storing or summing the tiles that they give."""

from typing import NamedTuple

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import compiled, inlined
from svm_engine.kernels.tiles import Formula, Panel, Rows, fill_tile, item
from svm_engine.simd import Vector, aligned_empty, lanes, load, load_like, splat, store, widen

# Sources in one tile: 12 kB of kernel values, which stay in the first-level cache.
_TILE_SOURCES = 96
# Panels, and the sources that pass them, each take up to this much of the second-level cache.
_CACHE_BYTES, _MOST_PANELS = 400_000, 8
# Shorter rows arrive from any cache sooner than their kernel values are computed.
_WIDE_ROW_BYTES = 256


class Weights(NamedTuple):
    """A CSR matrix with a row for each output, over ascending positions among the sources."""

    values: FloatArray
    positions: IndexArray
    starts: IndexArray

    def totals(self, terms: FloatArray) -> FloatArray:
        """For each output, of terms that line up with `values`."""
        outputs = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        return np.bincount(outputs, terms, len(self.starts) - 1).astype(np.float64)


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
def _pack_four(rows: Rows, queries: IndexArray, lane: int, panel: RealArray) -> None:
    """Dense rows, of which the last may repeat. One at a time would visit each line more often."""
    last, width = len(queries) - 1, rows.width
    a, b = queries[min(lane, last)] * width, queries[min(lane + 1, last)] * width
    c, d = queries[min(lane + 2, last)] * width, queries[min(lane + 3, last)] * width
    for k in range(width):
        at = k * lanes(panel) + lane
        panel[np.uint64(at)] = item(rows.values, a + k)
        panel[np.uint64(at + 1)] = item(rows.values, b + k)
        panel[np.uint64(at + 2)] = item(rows.values, c + k)
        panel[np.uint64(at + 3)] = item(rows.values, d + k)


@inlined
def _pack(formula: Formula, rows: Rows, queries: IndexArray, panel: Panel) -> None:
    count, used = lanes(rows.values), 0
    for lane in range(len(queries)):
        panel.shifts[lane] = formula.shift + formula.query_norm_weight * rows.norms[queries[lane]]
    if len(rows.starts) == 0:
        for lane in range(0, count, 4):
            _pack_four(rows, queries, lane, panel.values)
        return
    for lane in range(len(queries)):
        for entry in range(rows.starts[queries[lane]], rows.starts[queries[lane] + 1]):
            column = item(rows.columns, entry)
            if panel.slots[column] == 0:
                used += 1
                panel.slots[column] = used
                store(panel.values, used * count, 0.0)
            panel.values[np.uint64(panel.slots[column] * count + lane)] = item(rows.values, entry)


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
                panel.slots[item(rows.columns, entry)] = 0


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
    start = item(weights.starts, output) + first
    for entry in range(start, min(start + span, item(weights.starts, output + 1))):
        values = load(tile, (item(weights.positions, entry) - first) * lanes(tile))
        # Sums are float64 in either precision, so only the kernel values themselves round.
        total = total + widen(values) * item(weights.values, entry)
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
