"""The kernel matrix of a set of rows, as the solver sees it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.jit import brief
from svm_engine.kernels.tiles import Rows
from svm_engine.threads import Team

_VALUES_PER_PIECE = 2**20


class Gram(ABC):
    """A symmetric matrix K that is read in pieces and need never exist whole."""

    dtype: np.dtype[Any] = np.dtype(np.float64)
    # Roughly what one value costs. It steers block sizes, caching and threading.
    nanoseconds: float
    is_worth_caching = True

    @abstractmethod
    def fill(
        self,
        sources: IndexArray,
        queries: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        """Set out[offsets[s] + t] = K[sources[s], queries[t]].

        Each row of `out` has room for a whole number of vectors, and may be filled to its end.
        """

    @abstractmethod
    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        """K[queries][:, sources] @ weights."""

    def extended_product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> RealArray:
        """`product` in long double, which is about a hundred times slower."""
        sums = np.zeros(len(queries), np.longdouble)
        for piece in pieces(len(queries), len(sources), team):
            sums[piece] = self._values(queries[piece], sources) @ weights.astype(np.longdouble)
        return sums

    @abstractmethod
    def _values(self, rows: IndexArray, columns: IndexArray) -> RealArray:
        """K[rows][:, columns], as precisely as it can be had."""

    @abstractmethod
    def rounding(self, queries: IndexArray, sources: IndexArray, weights: FloatArray) -> FloatArray:
        """A generous estimate of the rounding error in each entry of `product`."""

    @property
    @abstractmethod
    def worst_rounding(self) -> float:
        """The largest `rounding` for one source of weight 1."""

    @property
    @abstractmethod
    def rounding_shares(self) -> FloatArray:
        """For each row, s <= 1 such that K[i, j] rounds by at most s[i] * s[j] of the worst."""

    @abstractmethod
    def typical_value(self) -> float:
        """The size of a typical diagonal entry."""

    def in_float32(self) -> Gram:
        """The same matrix in float32 where that is faster and in range, otherwise itself."""
        return self

    def blocks_in_float32(self) -> Gram:
        """Likewise, for a reader that only fills."""
        return self.in_float32()

    def features(self) -> Rows | None:
        """Rows Z with K = Z Z', if the matrix is given that way."""
        return None

    def originals(self) -> IndexArray | None:
        """For each row, the first of the rows identical to it; None if unknown."""
        return None


def pieces(n_rows: int, n_columns: int, team: Team) -> Iterator[slice]:
    """Slices of a matrix's rows, small enough to hold at once and to cancel between."""
    step = max(1, _VALUES_PER_PIECE // max(1, n_columns))
    for start in range(0, n_rows if n_columns else 0, step):
        team.checkpoint()
        yield slice(start, start + step)


def product_rounding(dtype: np.dtype[Any], weights: FloatArray, shared: float = np.inf) -> float:
    """The error of sum(weights * k) when each k is off by about one rounding of 1.

    Independent errors add like the 2-norm, and the factor allows for the worst of many rows.
    Equal values round alike, so their errors add up in full: `shared` is the largest net weight
    that was seen to do so, and the other two terms allow for what was not seen.
    """
    return _product_rounding(float(np.finfo(dtype).eps), weights, shared)


@brief
def _product_rounding(eps: float, weights: FloatArray, shared: float) -> float:
    size = largest = squares = running = running_squares = 0.0
    for weight in weights:
        size += abs(weight)
        largest = max(largest, abs(weight))
        squares += weight**2
        running += weight
        running_squares += running**2
    independent, repeated = 2 * np.sqrt(squares), shared + size / 64 + 24 * largest
    of_values = eps * min(independent + repeated, 2 * size)
    # The running sum is float64, and rounds at its own size after each term.
    of_sum = np.finfo(np.float64).eps * np.sqrt(running_squares)
    return float(of_values + of_sum) / 2


def shared_weight(values: RealArray, weights: FloatArray) -> float:
    """How much weight can round alike, going by the sources' values as one query sees them.

    That is the largest net weight in any interval of values, however narrow, or if it is more,
    what the runs of equal float32 values add up to when each run has an error of its own.
    """
    order = values.argsort()
    return _shared_in_order(values[order], weights[order])


@brief
def _shared_in_order(values: RealArray, weights: FloatArray) -> float:
    total = before_run = highest = lowest = squares = 0.0
    for k in range(len(values)):
        total += weights[k]
        if k + 1 == len(values) or values[k + 1] != values[k]:
            highest, lowest = max(highest, total), min(lowest, total)
            squares += (total - before_run) ** 2
            before_run = total
    return float(max(highest - lowest, 3 * np.sqrt(squares)))
