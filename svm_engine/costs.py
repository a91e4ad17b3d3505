"""Roughly what work costs, in nanoseconds on one core, and the least that justifies each remedy.

These steer layouts, precision, caching and threads. They are constants, and not measured at run
time, so that a fit gives the same result each time. Compiled code must not read them, since a
change here would not renew its cache.
"""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.simd import HAS_MANY_REGISTERS

# One kernel value from the caller's matrix or function, and from the function when scoring.
PRECOMPUTED_VALUE, CALLABLE_VALUE, CALLABLE_VALUE_TO_SCORE = 1.5, 50.0, 5.0
# Reading a cached value, in order and out of order.
STREAMED_VALUE, GATHERED_VALUE = 0.25, 1.2
# Cheaper kernel values are computed again about as fast as they are stored and read back.
VALUE_WORTH_CACHING = 2.0
# Dearer values are worth computing in float32, however small the pairs of classes that share them.
VALUE_WORTH_FLOAT32 = 2.5
# Copying one feature of a query into a panel.
PACKED_FEATURE = 2
# In scoring: a weight of w, a dual coefficient, and a function's result.
LINEAR_WEIGHT, COEFFICIENT, SCORE = 0.1, 0.15, 2

# A whole kernel matrix that costs less than this is...
MATRIX_WORTH_FLOAT32 = 500_000  # computed in float64
MATRIX_WORTH_BLOCKS = 1_000_000  # solved as one block, if it is small enough
MATRIX_WORTH_KEEPING = 3_000_000  # not kept for the function's later fits

SCORING_WORTH_FLOAT32 = 200_000
# Waking a thread takes tens of microseconds, so shorter work stays on the calling one.
WORK_WORTH_SHARING = 250_000
# A piece of an interior-point iteration, which is handed to a thread four times.
NEWTON_PIECE = 800_000
# Longer work is cut up, so that cancelling and Ctrl-C are noticed promptly.
LONGEST_SLICE = 10_000_000


def dense_value(width: float) -> float:
    """One float32 kernel value between dense rows."""
    return 0.45 + 0.011 * width if HAS_MANY_REGISTERS else streamed_row(width)


def streamed_row(width: float) -> float:
    """Likewise where reading the rows is what takes the time."""
    return 0.45 + 0.027 * width


def sparse_value(filled: float) -> float:
    """Likewise between sparse rows that store this many values."""
    return 0.8 + 0.065 * filled


def batched_pair(n_rows: IndexArray, value: float) -> FloatArray:
    """Solving pairs of classes in a batch, where a float64 kernel value costs so much."""
    return np.asarray(n_rows**2 * (value / 8 + 0.35))


def general_pair(n_rows: IndexArray, value: float) -> FloatArray:
    """Likewise by the general solver, whose Python keeps other threads waiting too."""
    return np.asarray(600_000 + 300 * value * n_rows)


def newton_iteration(n_rows: int, width: int, filled: float) -> float:
    """Of the interior-point method, on rows that store so many values each."""
    outer_product = 0.03 * width**2 if filled >= width else 0.5 * filled**2
    return n_rows * (40 + filled + outer_product) + 0.01 * width**3


def coordinate_step(filled: float) -> float:
    """One variable's turn in coordinate descent."""
    return 25 + 0.3 * filled
