"""The kernel matrix of a set of rows, as the solver sees it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.kernels.tiles import Rows
from svm_engine.threads import Team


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
        targets: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        """Set out[offsets[s] + t] = K[sources[s], targets[t]].

        Each row of `out` has room for a whole number of vectors, and may be filled to its end.
        """

    @abstractmethod
    def product(
        self, targets: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        """K[targets][:, sources] @ weights."""

    @abstractmethod
    def rounding(self, targets: IndexArray, sources: IndexArray, weights: FloatArray) -> FloatArray:
        """A generous estimate of the rounding error in each entry of `product`."""

    @property
    @abstractmethod
    def worst_rounding(self) -> float:
        """At least any `rounding` for weights whose sizes add up to 1."""

    @abstractmethod
    def typical_value(self) -> float:
        """The size of a typical diagonal entry."""

    def rough(self) -> "Gram":
        """The same matrix in float32 where that is faster and in range, otherwise itself."""
        return self

    def extended_product(
        self, targets: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> RealArray | None:
        """`product` in long double, where that is on offer."""
        return None

    def features(self) -> Rows | None:
        """Rows Z with K = Z Z', if the matrix is given that way."""
        return None

    def twins(self) -> IndexArray | None:
        """For each row, one fixed member of the rows identical to it; None if none are known."""
        return None


def product_rounding(dtype: np.dtype[Any], weights: FloatArray, shared: float = np.inf) -> float:
    """The error of sum(weights * k) when each k is off by about one rounding of 1.

    Independent errors add like the 2-norm, and the factor allows for the worst of many rows.
    Equal values round alike, so their errors add up in full: `shared` is the largest net weight
    that was seen to do so, and the other two terms allow for what was not seen.
    """
    sizes = np.abs(weights)
    independent = 2 * np.sqrt(np.square(sizes).sum())
    repeated = shared + sizes.sum() / 64 + 24 * sizes.max(initial=0.0)
    return float(np.finfo(dtype).eps / 2 * min(independent + repeated, 2 * sizes.sum()))


def largest_net_weight(values: FloatArray, weights: FloatArray) -> float:
    """The largest sum, of either sign, of the weights whose values lie in one interval."""
    order = values.argsort()
    is_last_of_equals = np.diff(values[order], append=np.inf) != 0
    sums = weights[order].cumsum()[is_last_of_equals]
    return float(sums.max(initial=0.0) - sums.min(initial=0.0))
