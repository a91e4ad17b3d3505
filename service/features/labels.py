"""The features of categories and text, learnt from training rows only."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy import sparse

from service.cells.text import terms, tidy
from service.features.quantities import Entries, Role
from service.schema.parsing import Coded, Values
from svm_engine.arrays import BoolArray, Matrix

MOST_WORDS = 50_000
# Up to this width, dense rows are picked several times faster than sparse ones.
_NARROW = 32


class _FromCodes:
    """Encodes each distinct value once."""

    @property
    def width(self) -> int:
        raise NotImplementedError

    def entries(self, value: str | None) -> Entries:
        raise NotImplementedError

    def encode(self, values: Values) -> Matrix:
        assert isinstance(values, Coded)
        counts = np.bincount(values.codes, minlength=len(values.values)).tolist()
        rows = [
            self.entries(value) if n else [] for value, n in zip(values.values, counts, strict=True)
        ]
        entries = np.array([entry for row in rows for entry in row]).reshape(-1, 2)
        starts = np.cumsum([0, *map(len, rows)])
        parts = np.ascontiguousarray(entries[:, 1]), entries[:, 0].astype(np.int64), starts
        distinct = sparse.csr_array(parts, (len(rows), self.width))
        return (distinct.toarray() if self.width <= _NARROW else distinct)[values.codes]

    def is_gap(self, value: str | None) -> bool:
        """Whether training saw nothing of it."""
        return not self.entries(value)

    def gaps(self, values: Values) -> BoolArray:
        assert isinstance(values, Coded)
        return np.array(list(map(self.is_gap, values.values)), np.bool_)[values.codes]


@dataclass(frozen=True)
class OneHot(_FromCodes):
    """One feature for each level. Missing is the level ""."""

    levels: list[str]
    encoding: Literal["one_hot"] = "one_hot"

    @classmethod
    def learn(cls, values: Values, kind: str) -> OneHot:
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

    def roles(self) -> list[Role]:
        return ["flag"] * self.width

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}={level}" for level in self.levels]


@dataclass(frozen=True)
class Words(_FromCodes):
    """tf-idf: each word's count times its rarity, with the whole scaled to length 1."""

    words: list[str]
    rarities: list[Annotated[float, Field(ge=1, le=100)]]
    character_pairs: bool = False  # whether scripts without spaces are cut into these
    encoding: Literal["tf_idf"] = "tf_idf"

    def __post_init__(self) -> None:
        if len(self.words) != len(self.rarities):
            raise ValueError("each word should have a rarity")

    @classmethod
    def learn(cls, values: Values, kind: str) -> Words:
        assert isinstance(values, Coded)
        rows_with: Counter[str] = Counter()
        for text, count in values.counts():
            rows_with.update(dict.fromkeys(terms(text, has_pairs=True), count))
        # A word in one row alone can only tell that row from the others.
        repeated = [word for word, count in rows_with.items() if count > 1] or list(rows_with)
        chosen = sorted(sorted(repeated, key=lambda word: (-rows_with[word], word))[:MOST_WORDS])
        n_rows = len(values.codes)
        return cls(chosen, [1 + math.log((1 + n_rows) / (1 + rows_with[w])) for w in chosen], True)

    @property
    def width(self) -> int:
        return len(self.words)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {word: position for position, word in enumerate(self.words)}

    def entries(self, value: str | None) -> Entries:
        weights: dict[int, float] = {}
        for word in terms(value or "", has_pairs=self.character_pairs):
            if (position := self._positions.get(word)) is not None:
                weights[position] = weights.get(position, 0.0) + self.rarities[position]
        length = math.hypot(*weights.values())
        return [(position, weights[position] / length) for position in sorted(weights)]

    def roles(self) -> list[Role]:
        return ["block"] * self.width

    def feature_names(self, column: str) -> list[str]:
        return [f"{column}:{word}" for word in self.words]
