"""Evaluating a kernel on one tile of values.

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
    lanes,
    load,
    load_like,
    part_of_zeros,
    splat,
    store,
)

DOT, SQUARED_DISTANCE, L1_DISTANCE = range(3)
EXP2, POWER, TANH = range(3)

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


class Panel(NamedTuple):
    """Transposed queries. Sparse ones keep only the columns they use, found through `slots`."""

    values: RealArray
    slots: Slots  # slot 0 holds zeros
    shifts: RealArray


@inlined
def item(array: RealArray, index: int) -> Vector:
    """array[index] without the test for a negative index."""
    return array[np.uint64(index)]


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
    zeros = part_of_zeros(tile)
    for lane in range(0, count, lanes(zeros)):
        sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = zeros
        for k in range(width):
            queries = load_like(panel, k * count + lane, zeros)
            sum_a = sum_a + _term(metric, queries, item(rows.values, a + k))
            sum_b = sum_b + _term(metric, queries, item(rows.values, b + k))
            sum_c = sum_c + _term(metric, queries, item(rows.values, c + k))
            sum_d = sum_d + _term(metric, queries, item(rows.values, d + k))
            sum_e = sum_e + _term(metric, queries, item(rows.values, e + k))
            sum_f = sum_f + _term(metric, queries, item(rows.values, f + k))
        store(tile, s * count + lane, sum_a)
        store(tile, (s + 1) * count + lane, sum_b)
        store(tile, (s + 2) * count + lane, sum_c)
        store(tile, (s + 3) * count + lane, sum_d)
        store(tile, (s + 4) * count + lane, sum_e)
        store(tile, (s + 5) * count + lane, sum_f)


@inlined
def _measure_dense(
    metric: int, rows: Rows, sources: IndexArray, panel: RealArray, tile: RealArray
) -> None:
    # As many sources at a time as there are registers for, to keep the multipliers busy.
    # A distance needs one more, for the difference.
    count = lanes(tile)
    in_sixes = len(sources) // 6 * 6 if HAS_MANY_REGISTERS or metric == DOT else 0
    for s in range(0, in_sixes, 6):
        _measure_six(metric, rows, sources, s, panel, tile)
    for s in range(in_sixes, len(sources), 2):
        a, b = sources[s] * rows.width, sources[min(s + 1, len(sources) - 1)] * rows.width
        sum_a = sum_b = splat(tile, 0.0)
        for k in range(rows.width):
            queries = load(panel, k * count)
            sum_a = sum_a + _term(metric, queries, item(rows.values, a + k))
            sum_b = sum_b + _term(metric, queries, item(rows.values, b + k))
        store(tile, s * count, sum_a)
        store(tile, (s + 1) * count, sum_b)


@inlined
def _sparse_term(metric: int, rows: Rows, entry: int, panel: Panel) -> Vector:
    queries = load(panel.values, panel.slots[item(rows.columns, entry)] * lanes(panel.values))
    term = _term(metric, queries, item(rows.values, entry))
    # The query's whole L1 norm is in its shift, so take back the part measured here.
    return term - absolute(queries) if metric == L1_DISTANCE else term


@inlined
def _measure_sparse(
    metric: int, rows: Rows, sources: IndexArray, panel: Panel, tile: RealArray
) -> None:
    for s in range(len(sources)):
        entry, stop = item(rows.starts, sources[s]), item(rows.starts, sources[s] + 1)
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
        shifts = load(panel.shifts, 0) + formula.source_norm_weight * item(rows.norms, sources[s])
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
