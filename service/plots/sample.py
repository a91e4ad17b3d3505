"""The training rows that a model keeps for its plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from service.models.artifact import Artifact
from service.models.sample import sample_matrix
from service.plots.canvas import INK, letters_across
from svm_engine.arrays import BoolArray, FloatArray, Matrix


@dataclass(frozen=True)
class Sample:
    X: Matrix  # encoded, in the user's units
    scaled: Matrix
    y: Any
    is_support: BoolArray

    @classmethod
    def of(cls, artifact: Artifact) -> Sample:
        stored = artifact.notes.sample
        assert stored is not None
        X = sample_matrix(artifact)
        is_support = np.isin(stored.rows, artifact.notes.support_rows)
        return cls(X, artifact.scaling.apply(X), stored.y, is_support)

    def dot_size(self, axes: Axes) -> float:
        return float(np.clip(6000 / len(self.is_support), 5, 22)) * letters_across(axes) / 100

    def describe(self, artifact: Artifact) -> str:
        n_drawn, n_rows = len(self.is_support), artifact.notes.n_rows or 0
        part = f"{n_drawn:,} of the {n_rows:,}" if n_drawn < n_rows else f"All {n_drawn:,}"
        return f"{part} training rows."

    def ring_support_vectors(self, axes: Axes, x: FloatArray, y: FloatArray) -> tuple[Any, str]:
        """Returns the legend's entry."""
        chosen, is_crowded = self.is_support, self.is_support.sum() > 300
        style: dict[str, Any] = {"linewidths": 0.3 if is_crowded else 0.8, "facecolors": "none"}
        rings = axes.scatter(
            x[chosen], y[chosen], 3.2 * self.dot_size(axes), edgecolors=INK, **style
        )
        return rings, "support vector"
