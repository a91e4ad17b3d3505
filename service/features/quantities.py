"""The features of numbers, dates, times and vectors."""

import math
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, Literal

import numpy as np

from service.schema.parsing import Values, is_missing
from svm_engine.arrays import BoolArray, FloatArray, Matrix

# (position among the column's features, value) for each feature that is not zero.
Entries = list[tuple[int, float]]
Role = Literal["value", "cycle", "flag", "block"]
Cycle = Literal["day", "week", "year"]

DAYS_IN: dict[Cycle, float] = {"day": 1.0, "week": 7.0, "year": 365.2425}
# Training must span so many days, or later rows would fall on a part of the cycle it never saw.
_LEAST_SPANS: dict[Cycle, float] = {"day": 0.95, "week": 13.0, "year": 330.0}
_PARTS: dict[Cycle, int] = {"day": 96, "week": 7, "year": 12}
_LEAST_SHARE_OF_PHASES = 0.02
# Waves are rounded to multiples of one over this, so that one weekday or hour is one number on
# every date and machine.
WAVE_STEPS = 2.0**20


@dataclass(frozen=True)
class Quantity:
    """A number, date or time. A missing one becomes the training rows' median.

    A date also has the cosine and sine of its place in each of `cycles`.
    """

    fill: float
    low: float | None = None  # the training rows' range, which earlier formats did not keep
    high: float | None = None
    cycles: list[Cycle] = field(default_factory=list)
    encoding: Literal["quantity"] = "quantity"

    @classmethod
    def learn(cls, values: Values, kind: str) -> Quantity:
        assert isinstance(values, np.ndarray)
        if len(present := values[~np.isnan(values)]) == 0:
            return cls(0.0)
        low, high = float(present.min()), float(present.max())
        cycles = [cycle for cycle in DAYS_IN if kind.startswith("date") and _shows(cycle, present)]
        return cls(float(np.median(present)), low, high, cycles)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    def roles(self) -> list[Role]:
        return ["cycle" if at else "value" for at in range(self.width)]

    def entries(self, value: float) -> Entries:
        value = value if value == value else self.fill
        return list(enumerate(self._features(value))) if self.cycles else [(0, value)]

    def encode(self, values: Values) -> Matrix:
        assert isinstance(values, np.ndarray)
        return np.column_stack(self._features(np.where(np.isnan(values), self.fill, values)))

    def _features(self, days: Any) -> list[Any]:
        angles = [2 * math.pi * _phase(cycle, days) for cycle in self.cycles]
        waves = [wave(angle) for angle in angles for wave in (np.cos, np.sin)]
        return [days, *(np.rint(wave * WAVE_STEPS) / WAVE_STEPS for wave in waves)]

    def is_gap(self, value: float) -> bool:
        return value != value

    def gaps(self, values: Values) -> BoolArray:
        return is_missing(values)

    def feature_names(self, column: str) -> list[str]:
        return [
            column,
            *(f"{column}: {wave} of {cycle}" for cycle in self.cycles for wave in ("cos", "sin")),
        ]


def _phase(cycle: Cycle, days: Any) -> Any:
    return (days if cycle == "day" else days // 1) / DAYS_IN[cycle] % 1


def _shows(cycle: Cycle, days: FloatArray) -> bool:
    """Whether the dates cover the cycle, and differ in their place in it."""
    if np.ptp(days) < _LEAST_SPANS[cycle]:
        return False
    if cycle == "week" and np.median(np.diff(np.unique(days // 1))) >= 7:
        return False  # the weekday of a monthly date is chance
    counts = np.bincount(
        np.rint(_phase(cycle, days) * _PARTS[cycle]).astype(np.int64) % _PARTS[cycle]
    )
    return bool(counts.max() <= (1 - _LEAST_SHARE_OF_PHASES) * len(days))


def spell_quantity(value: float, kind: str) -> str:
    if kind.startswith("date") and -700_000 < value < 2_900_000:
        return str(date(1970, 1, 1) + timedelta(days=math.floor(value)))
    return f"{value:.10g}"


@dataclass(frozen=True)
class Vector:
    """A feature for each of its numbers. A missing one becomes the training rows' mean."""

    fill: list[float]
    encoding: Literal["vector"] = "vector"

    @classmethod
    def learn(cls, values: Values, kind: str) -> Vector:
        assert isinstance(values, np.ndarray)
        present = values[~np.isnan(values[:, 0])]
        return cls((present.sum(axis=0) / max(1, len(present))).tolist())

    @property
    def width(self) -> int:
        return len(self.fill)

    def roles(self) -> list[Role]:
        return ["block"] * self.width

    def entries(self, value: Any) -> Entries:
        return list(enumerate(value or self.fill))

    def encode(self, values: Values) -> Matrix:
        assert isinstance(values, np.ndarray)
        return np.where(np.isnan(values), self.fill, values)

    def is_gap(self, value: Any) -> bool:
        return not value

    def gaps(self, values: Values) -> BoolArray:
        return is_missing(values)

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}[{at}]" for at in range(self.width)]
