"""From the values of a schema's columns to rows of numbers, in training and in serving alike."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from service.features.labels import OneHot, Words
from service.features.quantities import Entries, Quantity, Vector
from service.features.terms import Terms
from service.formats.dataset import WIDE_COLUMNS, stored_by_values
from service.schema.exact import ExactSchema
from service.schema.parsing import Values
from service.schema.schema import Schema
from svm_engine.arrays import IndexArray, Matrix, RealArray, to_dense

Feature = Quantity | Vector | OneHot | Words | Terms
_CLASSES: dict[str, type[Feature]] = {"category": OneHot, "text": Words, "vector": Vector}
# Up to this many cells, writing out the zeros is quicker than making a sparse matrix.
_MOST_DENSE_CELLS = 2**19


def feature_class(kind: str) -> type[Feature]:
    return _CLASSES.get(kind, Quantity)


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    features: list[Feature]  # for each of the schema's columns
    # These columns have one more feature, which is 1 where the value is missing or was never seen.
    # Such features come last, so that a table's numbers keep their positions.
    gaps: list[int]

    @classmethod
    def learn(
        cls, schema: Schema, columns: Sequence[Values], *, marks_every_gap: bool = False
    ) -> Encoder:
        pairs = zip(schema.columns, columns, strict=True)
        features = [
            feature_class(column.kind).learn(values, column.kind) for column, values in pairs
        ]
        gaps = [
            at
            for at, values in enumerate(columns)
            if marks_every_gap
            or (isinstance(values, np.ndarray) and features[at].gaps(values).any())
        ]
        return cls(schema, features, gaps)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Encoder:
        schema_class = ExactSchema if "is_exact" in plain["schema"] else Schema
        schema = schema_class.from_plain(plain["schema"])
        features = [
            Terms.from_plain(fields) if "vectorizers" in fields else feature_class(c.kind)(**fields)
            for c, fields in zip(schema.columns, plain["features"], strict=True)
        ]
        return cls(schema, features, plain["gaps"])

    def to_plain(self) -> dict[str, Any]:
        features = [asdict(feature) for feature in self.features]
        return {"schema": self.schema.to_plain(), "features": features, "gaps": self.gaps}

    def describe_columns(self) -> list[dict[str, Any]]:
        """How each is read and encoded."""
        plain = self.to_plain()
        return [
            read | encoded
            for read, encoded in zip(plain["schema"]["columns"], plain["features"], strict=True)
        ]

    @cached_property
    def starts(self) -> list[int]:
        """The first feature of each column, and then of the gaps."""
        return [0, *np.cumsum([feature.width for feature in self.features]).tolist()]

    @property
    def width(self) -> int:
        return self.starts[-1] + len(self.gaps)

    @cached_property
    def n_labels(self) -> int:
        """How many of the features are levels and words."""
        return sum(f.width for f in self.features if isinstance(f, OneHot | Words))

    @cached_property
    def nanoseconds_per_character(self) -> float:
        """Roughly what the text of a published model costs, which its n-grams multiply."""
        texts = (feature for feature in self.features if isinstance(feature, Terms))
        return max((feature.nanoseconds_per_character for feature in texts), default=0.0)

    def feature_names(self) -> list[str]:
        columns = self.schema.names
        pairs = zip(self.features, columns, strict=True)
        own = [name for feature, column in pairs for name in feature.feature_names(column)]
        return own + [f"{columns[at]} is missing" for at in self.gaps]

    def column_of_each_feature(self) -> IndexArray:
        own = np.repeat(np.arange(len(self.features)), np.diff(self.starts))
        return np.concatenate([own, np.array(self.gaps, np.int64)])

    @cached_property
    def roles(self) -> RealArray:
        """Each feature's `Role`."""
        own = [role for feature in self.features for role in feature.roles()]
        return np.array(own + ["flag"] * len(self.gaps))

    def encode(self, columns: Sequence[Values]) -> Matrix:
        blocks = [f.encode(values) for f, values in zip(self.features, columns, strict=True)]
        blocks += [
            self.features[at].gaps(columns[at])[:, None].astype(np.float64) for at in self.gaps
        ]
        if self.width < WIDE_COLUMNS or all(isinstance(block, np.ndarray) for block in blocks):
            return stored_by_values(np.hstack([to_dense(block) for block in blocks]))
        return stored_by_values(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"))

    def encode_rows(self, rows: Sequence[Sequence[Any]]) -> Matrix:
        """As `encode`, for a few rows."""
        if len(rows) * self.width > _MOST_DENSE_CELLS and 4 * self.n_labels > 3 * self.width:
            return self._sparse_rows(rows)
        X = np.zeros((len(rows), self.width))
        for row, values in enumerate(rows):
            out = X[row].data
            for feature, start, value in zip(self.features, self.starts, values, strict=False):
                for position, number in feature.entries(value):
                    out[start + position] = number
            for position, at in enumerate(self.gaps, self.starts[-1]):
                out[position] = float(self.features[at].is_gap(values[at]))
        return X

    def _sparse_rows(self, rows: Sequence[Sequence[Any]]) -> Matrix:
        entries: Entries = []
        ends = [0]
        for values in rows:
            for feature, start, value in zip(self.features, self.starts, values, strict=False):
                entries += [(start + at, number) for at, number in feature.entries(value) if number]
            marks = enumerate(self.gaps, self.starts[-1])
            entries += [(place, 1.0) for place, at in marks if self.features[at].is_gap(values[at])]
            ends.append(len(entries))
        positions, numbers = np.reshape(entries, (-1, 2)).T.copy()
        parts = numbers, positions.astype(np.int64), ends
        return sparse.csr_array(parts, (len(rows), self.width))

    @cached_property
    def ranges(self) -> list[tuple[int, float, float]]:
        """The position, lowest and highest training value of each column that has those."""
        quantities = ((at, f) for at, f in enumerate(self.features) if isinstance(f, Quantity))
        return [
            (at, f.low, f.high) for at, f in quantities if f.low is not None and f.high is not None
        ]
