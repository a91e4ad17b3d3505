"""Rows of numbers with their targets, whatever form they came in."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from service.errors import TooLargeError
from service.settings import limits
from svm_engine.arrays import Matrix, stored_values, to_dense

# Data this wide and this empty is kept sparse, and `scale: auto` leaves it as it is.
WIDE_COLUMNS, _SPARSE_DENSITY = 500, 0.25


@dataclass(frozen=True)
class Dataset:
    X: Matrix
    y: list[Any] | None
    index_base: int | None = None  # of a LIBSVM file


def check_width(width: int) -> None:
    if width > (most := limits().max_columns):
        raise TooLargeError(f"The data has {width:,} columns; the limit is {most:,}.")


def stored_by_values(X: Matrix) -> Matrix:
    """X as CSR if wide and mostly zero, otherwise dense, so that its origin leaves no trace."""
    n_rows, width = X.shape
    filled = np.count_nonzero(stored_values(X))
    if width < WIDE_COLUMNS or filled > _SPARSE_DENSITY * n_rows * width:
        return to_dense(X)
    X = sparse.csr_array(X)
    X.eliminate_zeros()
    return X
