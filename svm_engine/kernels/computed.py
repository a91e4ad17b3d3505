"""Kernel matrices that are computed from rows of features, tile by tile."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray
from svm_engine.errors import KernelOverflowError
from svm_engine.kernels import extended, panels, tiles
from svm_engine.kernels.duplicates import find_originals
from svm_engine.kernels.gram import Gram, product_rounding, shared_weight
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.layout import Layout
from svm_engine.simd import padded
from svm_engine.threads import Team

# The solver squares differences of kernel values, and float64 ends at 1e308.
_LARGEST_LOG10_VALUE = 100
_FLOAT32_RANGE = (1e-12, 1e12)
# Distances from this many sources show whether they repeat. With few sources it matters little.
_PROBES, _FEWEST_TO_PROBE = 4, 200


class ComputedGram(Gram):
    """K(X, X) for a built-in kernel."""

    def __init__(
        self, X: Matrix, kernel: Kernel, dtype: DTypeLike = np.float64, layout: Layout | None = None
    ) -> None:
        self.X, self.kernel, self.dtype = X, kernel, np.dtype(dtype)
        self.layout = layout or Layout.choose(X, kernel)
        self.nanoseconds = self.layout.nanoseconds * self.dtype.itemsize / 4

    @cached_property
    def rows(self) -> tiles.Rows:
        return self.layout.arrange(self.X, self.dtype)

    @cached_property
    def formula(self) -> tiles.Formula:
        largest_norm = float(self.rows.norms.max())
        if (log10_size := self._log10_largest_value(largest_norm)) > _LARGEST_LOG10_VALUE:
            raise KernelOverflowError(log10_size)
        # Norms and a dot product round away the distance between rows far from the origin.
        # Subtracting does not, but its extra cost grows with the width.
        far = self.layout.is_spread or self.kernel.gamma * largest_norm > 4 * self.rows.width
        is_sparse = self.layout.is_sparse
        return self.kernel.formula(sparse_rows=is_sparse, subtract=far and not is_sparse)

    def _log10_largest_value(self, norm: float) -> float:
        kernel = self.kernel
        if not math.isfinite(norm):
            return 308.0
        if kernel.type == "poly":
            return kernel.degree * math.log10(kernel.gamma * norm + abs(kernel.coef0) + 1e-300)
        return math.log10(norm + 1e-300) if kernel.type == "linear" else 0.0

    def fill(
        self,
        sources: IndexArray,
        queries: IndexArray,
        out: RealArray,
        offsets: IndexArray,
        team: Team,
    ) -> None:
        formula, rows = self.formula, self.rows

        def fill_part(start: int, stop: int) -> None:
            panels.fill_matrix(formula, rows, sources, queries[start:stop], out[start:], offsets)

        team.split(fill_part, len(queries), self._cost(len(queries), len(sources)))

    def product(
        self, queries: IndexArray, sources: IndexArray, weights: FloatArray, team: Team
    ) -> FloatArray:
        formula, rows, out = self.formula, self.rows, np.empty((len(queries), 1))
        output = panels.Weights(weights, np.arange(len(sources)), np.array([0, len(sources)]))

        def multiply_part(start: int, stop: int) -> None:
            panels.multiply(
                formula, rows, sources, output, rows, queries[start:stop], out[start:stop]
            )

        team.split(multiply_part, len(queries), self._cost(len(queries), len(sources)))
        return out[:, 0]

    def _values(self, rows: IndexArray, columns: IndexArray) -> RealArray:
        return extended.kernel_values(self.kernel, self.X[rows], self.X[columns])

    def _cost(self, n_queries: int, n_sources: int) -> float:
        return n_queries * (
            n_sources * self.nanoseconds + costs.PACKED_FEATURE * self.layout.filled
        )

    def rounding(self, queries: IndexArray, sources: IndexArray, weights: FloatArray) -> FloatArray:
        return self.unit_rounding(sources, weights) * self.row_sensitivities[queries]

    def unit_rounding(self, sources: IndexArray, weights: FloatArray) -> float:
        """`rounding` for a row of sensitivity 1. Float64 can afford to assume the worst."""
        weights = weights * self.row_magnitudes[sources]
        if self.dtype == np.float64 or len(sources) < _FEWEST_TO_PROBE:
            return product_rounding(self.dtype, weights)
        shared = max(shared_weight(row, weights) for row in self._probe(sources))
        return product_rounding(self.dtype, weights, shared)

    def worst_unit_roundings(self, weights: panels.Weights) -> FloatArray:
        """The most that `unit_rounding` can come to, for each output."""
        sizes = np.abs(weights.values) * self.row_magnitudes[weights.positions]
        return product_rounding(self.dtype, np.ones(1)) * weights.totals(sizes)

    def _probe(self, sources: IndexArray) -> RealArray:
        """The kernel function's argument, from each of a few of the sources to all of them.

        Unlike its value, that tells sources apart however far away they are.
        """
        argument = self.formula._replace(function=tiles.POWER, degree=1)
        probes = sources[(2 * np.arange(_PROBES) + 1) * len(sources) // (2 * _PROBES)]
        out = np.empty((len(sources), padded(_PROBES)), self.dtype)
        offsets = np.arange(len(sources)) * padded(_PROBES)
        panels.fill_matrix(argument, self.rows, sources, probes, out.reshape(-1), offsets)
        return out[:, :_PROBES].T.copy()

    @cached_property
    def worst_rounding(self) -> float:
        farthest = self.rows.norms.argmax(axis=0, keepdims=True)
        return float(self.rounding(farthest, farthest, np.ones(1))[0])

    @cached_property
    def rounding_shares(self) -> FloatArray:
        return np.asarray(self.row_magnitudes / (self.row_magnitudes.max() or 1.0))

    @cached_property
    def row_magnitudes(self) -> FloatArray:
        return self.magnitudes(self.rows.norms)

    @cached_property
    def row_sensitivities(self) -> FloatArray:
        return self.sensitivities(self.rows.norms)

    def magnitudes(self, norms: FloatArray) -> FloatArray:
        """m for rows with these norms, such that k(x, z) and its error scale as m(x) * m(z)."""
        formula = self.formula
        if formula.function == tiles.EXP2:
            return np.ones(len(norms))
        argument = formula.scale * norms + abs(formula.shift)
        if formula.function == tiles.TANH:
            return np.sqrt(1 + argument)
        return argument ** (formula.degree / 2)

    def sensitivities(self, norms: FloatArray) -> FloatArray:
        """How many roundings of m(z) the error in k(x, z) comes to, for x with these norms."""
        formula = self.formula
        summing = 1 + math.sqrt(self.layout.filled) / 4
        if formula.function != tiles.EXP2:
            # A power multiplies its argument's error, and tanh takes several steps that round.
            function = 3 if formula.function == tiles.TANH else 1 + formula.degree
            return self.magnitudes(norms) * (summing * function)
        exponent = self.kernel.gamma * norms
        if formula.metric == tiles.SQUARED_DISTANCE:
            # Far from the origin, the row's own rounding shifts all of its distances alike.
            return summing + np.sqrt(exponent) * (1 + np.minimum(exponent, 4) / 2)
        return 1 + summing * (1 + exponent)

    def typical_value(self) -> float:
        return 1.0 if self.kernel.is_radial else self._typical_value

    @cached_property
    def _typical_value(self) -> float:
        typical_norm = self.rows.norms.mean(keepdims=True)
        return float(self.magnitudes(typical_norm)[0] ** 2) or 1.0

    def in_float32(self) -> ComputedGram:
        return self._float32 if self._float32.is_in_range else self

    @cached_property
    def _float32(self) -> ComputedGram:
        return ComputedGram(self.X, self.kernel, np.float32, self.layout)

    @cached_property
    def is_in_range(self) -> bool:
        """Whether float32 holds the norms and kernel values, with room for their squares."""
        low, high = _FLOAT32_RANGE
        norm = float(self.rows.norms.max())
        return low < norm < high and low < 10 ** min(self._log10_largest_value(norm), 99) < high

    def originals(self) -> IndexArray:
        return self._originals

    @cached_property
    def _originals(self) -> IndexArray:
        return find_originals(self.X)
