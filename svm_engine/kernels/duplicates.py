"""Finding identical rows."""

import numpy as np
from numpy.typing import NDArray

from svm_engine.arrays import IndexArray, Matrix
from svm_engine.jit import compiled

Bits = NDArray[np.uint64]


def find_originals(X: Matrix) -> IndexArray:
    """For each row, the first row that has the same bits."""
    if not isinstance(X, np.ndarray):
        columns, starts = X.indices.astype(np.int64), X.indptr.astype(np.int64)
        return _first_equal(X.data.view(np.uint64), columns, starts)
    starts = np.arange(len(X) + 1) * X.shape[1]
    return _first_equal(X.reshape(-1).view(np.uint64), np.empty(0, np.int64), starts)


@compiled
def _first_equal(values: Bits, columns: IndexArray, starts: IndexArray) -> IndexArray:
    """Look each row up in a hash table with linear probing."""
    first = np.empty(len(starts) - 1, np.int64)
    table = np.full(2 * len(first) + 1, -1)
    for row in range(len(first)):
        own_values = values[starts[row] : starts[row + 1]]
        own_columns = columns[starts[row] : starts[row + 1]]
        place = np.int64((_hash(own_values) + _hash(own_columns.view(np.uint64))) >> np.uint64(20))
        while True:
            place %= len(table)
            if table[place] < 0:
                table[place] = row
            start, stop = starts[table[place]], starts[table[place] + 1]
            if _equal(own_values, values[start:stop]) and _equal(
                own_columns.view(np.uint64), columns[start:stop].view(np.uint64)
            ):
                break
            place += 1
        first[row] = table[place]
    return first


@compiled
def _hash(values: Bits) -> np.uint64:
    total, golden = np.uint64(0), np.uint64(0x9E3779B97F4A7C15)
    for k in range(len(values)):
        mixed = ((values[k] ^ (values[k] >> np.uint64(32))) + np.uint64(k) * golden) * golden
        total += mixed ^ (mixed >> np.uint64(29))
    return total


@compiled
def _equal(left: Bits, right: Bits) -> bool:
    if len(left) != len(right):
        return False
    differences = 0
    for k in range(len(left)):
        differences += left[k] != right[k]
    return differences == 0
