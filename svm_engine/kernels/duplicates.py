"""Finding identical rows."""

import numpy as np
from numpy.typing import NDArray

from svm_engine.arrays import IndexArray, Matrix
from svm_engine.jit import compiled, inlined

Bits = NDArray[np.uint64]


def find_originals(X: Matrix) -> IndexArray:
    """For each row, the first row that has the same bits."""
    if not isinstance(X, np.ndarray):
        columns, starts = X.indices.astype(np.uint64), X.indptr.astype(np.int64)
        return _first_equal(X.data.view(np.uint64), columns, starts)
    starts = np.arange(len(X) + 1) * X.shape[1]
    return _first_equal(X.reshape(-1).view(np.uint64), np.empty(0, np.uint64), starts)


@compiled
def _first_equal(values: Bits, columns: Bits, starts: IndexArray) -> IndexArray:
    """Look each row up in a hash table with linear probing."""
    first, hashes = np.arange(len(starts) - 1), _hash_rows(values, starts)
    hashes += _hash_rows(columns, np.minimum(starts, len(columns)))
    table = np.full(2 * len(first) + 1, -1)
    for row in range(len(first)):
        place = np.int64(hashes[row] >> np.uint64(20)) % len(table)
        while table[place] >= 0:
            other = table[place]
            is_equal = hashes[other] == hashes[row] and _equal(values, starts, row, other)
            if is_equal and _equal(columns, starts, row, other):
                first[row] = other
                break
            place = (place + 1) % len(table)
        table[place] = first[row]
    return first


@compiled
def _hash_rows(values: Bits, starts: IndexArray) -> Bits:
    hashes = np.empty(len(starts) - 1, np.uint64)
    for row in range(len(hashes)):
        hashes[row] = _hash(values[starts[row] : starts[row + 1]])
    return hashes


@inlined
def _hash(values: Bits) -> np.uint64:
    total, golden = np.uint64(0), np.uint64(0x9E3779B97F4A7C15)
    for k in range(len(values)):
        mixed = ((values[k] ^ (values[k] >> np.uint64(32))) + np.uint64(k) * golden) * golden
        total += mixed ^ (mixed >> np.uint64(29))
    return total


@inlined
def _equal(values: Bits, starts: IndexArray, row: int, other: int) -> bool:
    left, right = values[starts[row] : starts[row + 1]], values[starts[other] : starts[other + 1]]
    if len(left) != len(right):
        return False
    differences = 0
    for k in range(len(left)):
        differences += left[k] != right[k]
    return differences == 0
