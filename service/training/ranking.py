"""How well scores put one class before the rest, and where to draw the line."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_engine.arrays import BoolArray, FloatArray, RealArray

_POINTS_ON_A_CURVE = 50
_LEAST_THRESHOLD = 1e-9


@dataclass(frozen=True)
class Ranking:
    """For each distinct score, from the highest: the weight of the rows at or above it."""

    thresholds: FloatArray
    hits: FloatArray
    false_alarms: FloatArray

    @classmethod
    def of(cls, is_positive: BoolArray, scores: RealArray, weights: FloatArray) -> Ranking | None:
        """None unless both sides have rows."""
        order = np.argsort(-scores)
        order = order[weights[order] > 0]
        if is_positive[order].all() or not is_positive[order].any():
            return None
        ends = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        hits = np.cumsum(weights[order] * is_positive[order])[ends]
        false_alarms = np.cumsum(weights[order] * ~is_positive[order])[ends]
        return cls(scores[order][ends], hits, false_alarms)

    @property
    def precision(self) -> FloatArray:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def recall(self) -> FloatArray:
        return np.asarray(self.hits / self.hits[-1])

    @property
    def auc(self) -> float:
        false_alarm_rates = self.false_alarms / self.false_alarms[-1]
        return float(np.trapezoid([0, *self.recall], [0, *false_alarm_rates]))

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    def curve(self) -> dict[str, list[float]]:
        """At even steps of recall, of the share of rows flagged, and of the threshold."""
        flagged = (self.hits + self.false_alarms) / (self.hits[-1] + self.false_alarms[-1])
        fall = self.thresholds[0] - self.thresholds
        steps = np.linspace(1e-9, 1, _POINTS_ON_A_CURVE)
        places = np.unique(
            [np.searchsorted(line, steps * line[-1]) for line in (self.recall, flagged, fall)]
        )
        lines = {
            "threshold": self.thresholds,
            "precision": self.precision,
            "recall": self.recall,
            "flagged": flagged,
        }
        return {name: line[places].tolist() for name, line in lines.items()}

    def threshold(self, goal: dict[Any, float] | None) -> float:
        """For the best F1, or for a recall or a precision; the nearest if that is out of reach."""
        if goal is None:
            at = np.argmax(self.hits / (self.hits + self.false_alarms + self.hits[-1]))
        elif "recall" in goal:
            at = np.argmax(self.recall >= goal["recall"] - 1e-12)
        else:
            is_met = self.precision >= min(goal["precision"], self.precision.max())
            at = np.argmax(is_met * self.recall)
        between = self.thresholds[at : at + 2].mean()
        return float(np.clip(between, _LEAST_THRESHOLD, 1 - _LEAST_THRESHOLD))
