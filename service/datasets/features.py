"""Turning one column's values into numbers. Each encoder is learnt from training rows only."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from service.datasets.kinds import FeatureKind
from service.datasets.table import Column
from service.datasets.values import meaning, tidy, to_days, to_number
from svm_engine.arrays import FloatArray

MOST_LEVELS, MOST_WORDS = 1000, 50_000
_TWINS = {"true": "1", "false": "0", "1": "true", "0": "false"}
_WORD = re.compile(r"\w+")

# (position among the column's features, value) for each feature that is not zero.
Cells = list[tuple[int, float]]


@dataclass(frozen=True)
class Quantity:
    """A number or a date. A missing one becomes the training rows' median."""

    name: str
    kind: FeatureKind
    fill: float = math.nan
    width = 1

    @classmethod
    def learn(cls, column: Column, kind: FeatureKind) -> "Quantity":
        values = cls(column.name, kind).numbers(column)
        present = values[~np.isnan(values)]
        return cls(column.name, kind, float(np.median(present)) if len(present) else 0.0)

    def _number(self, value: Any) -> float:
        number = (
            to_number(value) if self.kind == "number" else to_days(value, self.kind[5:] or None)
        )
        return number if number == number else self.fill

    def cells(self, value: Any) -> Cells:
        return [(0, self._number(value))]

    def numbers(self, column: Column) -> FloatArray:
        typed = column.numbers
        if typed is not None and self.kind == "number" and not (np.abs(typed) >= 1e150).any():
            return np.where(np.isnan(typed), self.fill, typed)
        values, codes = column.map(self._number)
        return np.array(values)[codes]

    def feature_names(self) -> list[str]:
        return [self.name]


def _level(value: Any) -> str:
    meant = meaning(value)
    return "" if meant is None else meant if isinstance(meant, str) else f"{meant:.15g}"


@dataclass(frozen=True)
class Category:
    """One feature for each common level. Missing is the level ""."""

    name: str
    kind: FeatureKind
    levels: list[str]

    @classmethod
    def learn(cls, column: Column, kind: FeatureKind) -> "Category":
        return cls(column.name, kind, _commonest(column.count(_level), MOST_LEVELS))

    @property
    def width(self) -> int:
        return len(self.levels)

    @cached_property
    def _cells(self) -> dict[str, Cells]:
        own = {level: [(position, 1.0)] for position, level in enumerate(self.levels)}
        # A tensor, or a frame turned into an array, holds booleans as numbers.
        return {"": []} | {_TWINS[level]: own[level] for level in own.keys() & _TWINS} | own

    def cells(self, value: Any) -> Cells | None:
        """None for a level that training did not see."""
        return self._cells.get(_level(value))

    def feature_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels]


def _words(value: Any) -> list[str]:
    return [] if meaning(value) is None else _WORD.findall(tidy(str(value)))


@dataclass(frozen=True)
class Text:
    """tf-idf: each word's count times its rarity, with the whole scaled to length 1."""

    name: str
    kind: FeatureKind
    words: list[str]
    rarities: list[float]

    @classmethod
    def learn(cls, column: Column, kind: FeatureKind) -> "Text":
        rows_with: Counter[str] = Counter()
        for words, count in column.count(lambda value: frozenset(_words(value))).items():
            rows_with.update(dict.fromkeys(words, count))
        # A word in one row alone can only tell that row from the others.
        repeated = Counter({word: count for word, count in rows_with.items() if count > 1})
        chosen, n_rows = _commonest(repeated or rows_with, MOST_WORDS), len(column.rows)
        return cls(
            column.name,
            kind,
            chosen,
            [1 + math.log((1 + n_rows) / (1 + rows_with[w])) for w in chosen],
        )

    @property
    def width(self) -> int:
        return len(self.words)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def cells(self, value: Any) -> Cells:
        weights: dict[int, float] = {}
        for word in _words(value):
            if (position := self._positions.get(word)) is not None:
                weights[position] = weights.get(position, 0.0) + self.rarities[position]
        length = math.hypot(*weights.values())
        return [(position, weights[position] / length) for position in sorted(weights)]

    def feature_names(self) -> list[str]:
        return [f"{self.name}:{word}" for word in self.words]


def _commonest(counts: Counter[str], most: int) -> list[str]:
    return sorted(sorted(counts, key=lambda key: (-counts[key], key))[:most])


Feature = Quantity | Category | Text


def feature_class(kind: str) -> type[Feature]:
    return Category if kind == "category" else Text if kind == "text" else Quantity
