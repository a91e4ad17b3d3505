"""Turning one column's values into features. Each class learns from training rows only."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from service.cells.text import tidy
from service.schema.parsing import Coded, Values
from svm_engine.arrays import Matrix

MOST_WORDS = 50_000
_WORD = re.compile(r"\w+")

# (position among the column's features, value) for each feature that is not zero.
Entries = list[tuple[int, float]]


@dataclass(frozen=True)
class Quantity:
    """A number, date or time. A missing one becomes the training rows' median."""

    fill: float
    encoding: Literal["quantity"] = "quantity"
    width = 1

    @classmethod
    def learn(cls, values: Values) -> "Quantity":
        assert isinstance(values, np.ndarray)
        present = values[~np.isnan(values)]
        return cls(float(np.median(present)) if len(present) else 0.0)

    def entries(self, value: float) -> Entries:
        return [(0, value if value == value else self.fill)]

    def encode(self, values: Values) -> Matrix:
        assert isinstance(values, np.ndarray)
        return np.where(np.isnan(values), self.fill, values)[:, None]

    def feature_names(self, column: str) -> list[str]:
        return [column]


@dataclass(frozen=True)
class OneHot:
    """One feature for each level. Missing is the level ""."""

    levels: list[str]
    encoding: Literal["one_hot"] = "one_hot"

    @classmethod
    def learn(cls, values: Values) -> "OneHot":
        assert isinstance(values, Coded)
        levels = {level for level, _ in values.counts()}
        return cls(sorted(levels, key=lambda level: (tidy(level), level)))

    @property
    def width(self) -> int:
        return len(self.levels)

    @cached_property
    def _entries(self) -> dict[str | None, Entries]:
        return {level: [(position, 1.0)] for position, level in enumerate(self.levels)}

    def entries(self, value: str | None) -> Entries:
        return self._entries.get(value, [])

    def encode(self, values: Values) -> Matrix:
        return _encode_coded(self, values)

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}={level}" for level in self.levels]


@dataclass(frozen=True)
class Words:
    """tf-idf: each word's count times its rarity, with the whole scaled to length 1."""

    words: list[str]
    rarities: list[Annotated[float, Field(ge=1, le=100)]]
    encoding: Literal["tf_idf"] = "tf_idf"

    def __post_init__(self) -> None:
        if len(self.words) != len(self.rarities):
            raise ValueError("each word should have a rarity")

    @classmethod
    def learn(cls, values: Values) -> "Words":
        assert isinstance(values, Coded)
        rows_with: Counter[str] = Counter()
        for text, count in values.counts():
            rows_with.update(dict.fromkeys(_WORD.findall(text), count))
        # A word in one row alone can only tell that row from the others.
        repeated = [word for word, count in rows_with.items() if count > 1] or list(rows_with)
        chosen = sorted(sorted(repeated, key=lambda word: (-rows_with[word], word))[:MOST_WORDS])
        n_rows = len(values.codes)
        return cls(chosen, [1 + math.log((1 + n_rows) / (1 + rows_with[w])) for w in chosen])

    @property
    def width(self) -> int:
        return len(self.words)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def entries(self, value: str | None) -> Entries:
        weights: dict[int, float] = {}
        for word in _WORD.findall(value or ""):
            if (position := self._positions.get(word)) is not None:
                weights[position] = weights.get(position, 0.0) + self.rarities[position]
        length = math.hypot(*weights.values())
        return [(position, weights[position] / length) for position in sorted(weights)]

    def encode(self, values: Values) -> Matrix:
        return _encode_coded(self, values)

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}:{word}" for word in self.words]


def _encode_coded(feature: OneHot | Words, values: Values) -> Matrix:
    assert isinstance(values, Coded)
    is_used = np.bincount(values.codes, minlength=len(values.values)).tolist()
    rows = [
        feature.entries(value) if n else [] for value, n in zip(values.values, is_used, strict=True)
    ]
    entries = np.array([entry for row in rows for entry in row]).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, rows)])
    parts = np.ascontiguousarray(entries[:, 1]), entries[:, 0].astype(np.int64), starts
    return sparse.csr_array(parts, (len(rows), feature.width))[values.codes]


Feature = Quantity | OneHot | Words
_CLASSES: dict[str, Any] = {"category": OneHot, "text": Words}


def feature_class(kind: str) -> type[Feature]:
    found: type[Feature] = _CLASSES.get(kind, Quantity)
    return found
