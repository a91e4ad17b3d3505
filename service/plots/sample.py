"""The training rows that a model keeps for its plots."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from service.models.artifact import Artifact
from service.plots.canvas import INK, label
from svm_engine.arrays import BoolArray, FloatArray, Matrix
from svm_engine.model import matrix_from_plain


@dataclass(frozen=True)
class Sample:
    X: Matrix  # encoded, in the user's units
    scaled: Matrix
    y: Any
    is_support: BoolArray

    @classmethod
    def of(cls, artifact: Artifact) -> "Sample":
        stored = artifact.notes.sample
        assert stored is not None
        X, is_support = (
            matrix_from_plain(stored.X),
            np.isin(stored.rows, artifact.notes.support_rows),
        )
        return cls(X, artifact.scaling.apply(X), stored.y, is_support)

    @property
    def dot_size(self) -> float:
        return float(np.clip(6000 / len(self.is_support), 5, 22))

    def ring_support_vectors(self, axes: Axes, x: FloatArray, y: FloatArray) -> tuple[Any, str]:
        """Returns the legend's entry."""
        chosen, is_crowded = self.is_support, self.is_support.sum() > 300
        style: dict[str, Any] = {"linewidths": 0.3 if is_crowded else 0.8, "facecolors": "none"}
        rings = axes.scatter(x[chosen], y[chosen], 3.2 * self.dot_size, edgecolors=INK, **style)
        return rings, "support vector"


def feature_name(artifact: Artifact, index: int) -> str:
    if artifact.encoder is None:
        return f"feature {artifact.column_names[index]}"
    column = artifact.encoder.schema.columns[artifact.encoder.column_of_each_feature()[index]]
    units = {"date": " (days since 1970)", "time": " (hours)"}
    unit = units.get(column.kind[:4], "") if artifact.encoder.roles[index] == "value" else ""
    return label(artifact.encoder.feature_names()[index]) + unit


def padded_range(values: FloatArray, count: int) -> FloatArray:
    room = 0.08 * (float(np.ptp(values)) or 1.0)
    return np.linspace(values.min() - room, values.max() + room, count)
