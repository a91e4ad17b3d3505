"""Fitted functions as columns, since an object for each would cost more than a small fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.solvers.formulations import Fit
from svm_engine.solvers.problem import Outcome

FIGURES = ("intercept", "squared_norm", "gap", "objective", "steps")


@dataclass(frozen=True)
class FitTable:
    """Compact fits. `rows` and `coefficients` hold one function's after another's."""

    functions: IndexArray
    counts: IndexArray  # of each function's support vectors
    rows: IndexArray
    coefficients: FloatArray
    figures: FloatArray  # (functions, FIGURES)
    sigmoids: FloatArray  # (functions, 2), or no rows without probabilities
    outcome: Outcome  # of a function that did not converge, if there is one

    def __len__(self) -> int:
        return len(self.functions)

    def column(self, figure: str) -> FloatArray:
        return self.figures[:, FIGURES.index(figure)].copy()

    @classmethod
    def of(cls, function: int, fit: Fit) -> FitTable:
        used = (fit.coefficients != 0).nonzero()[0]
        return cls(
            np.array([function]),
            np.array([len(used)]),
            fit.rows[used],
            fit.coefficients[used],
            np.array([[getattr(fit, figure) for figure in FIGURES]]),
            np.array(fit.sigmoid or ()).reshape(-1, 2),
            fit.outcome,
        )

    @classmethod
    def join(cls, parts: Sequence[FitTable]) -> FitTable:
        """All of their functions in order, whichever threads made the parts."""
        if len(parts) == 1:
            return parts[0]

        def joined(name: str) -> Any:
            return np.concatenate([getattr(part, name) for part in parts])

        functions, counts, sigmoids = joined("functions"), joined("counts"), joined("sigmoids")
        order = functions.argsort()
        shifts = counts.cumsum()[order] - counts[order].cumsum()
        entries = np.arange(counts.sum()) + shifts.repeat(counts[order])
        failures = (part.outcome for part in parts if part.outcome is not Outcome.CONVERGED)
        return cls(
            functions[order],
            counts[order],
            joined("rows")[entries],
            joined("coefficients")[entries],
            joined("figures")[order],
            sigmoids[order] if len(sigmoids) else sigmoids,
            next(failures, Outcome.CONVERGED),
        )
