"""From the values of a schema's columns to rows of numbers, in training and in serving alike."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from service.features.columns import Feature, Quantity, feature_class
from service.formats.dataset import WIDE_COLUMNS, stored_by_values
from service.schema.parsing import Values
from service.schema.schema import Schema
from svm_engine.arrays import BoolArray, FloatArray, IndexArray, Matrix, to_dense


@dataclass(frozen=True)
class Encoder:
    schema: Schema
    features: list[Feature]  # for each of the schema's columns
    # The columns of quantities that had gaps in training. Each has one more feature, which is 1
    # where it is missing. These come last, so that a table's numbers keep their positions.
    gaps: list[int]

    @classmethod
    def learn(cls, schema: Schema, columns: Sequence[Values]) -> "Encoder":
        pairs = zip(schema.columns, columns, strict=True)
        features = [feature_class(column.kind).learn(values) for column, values in pairs]
        gaps = [
            at
            for at, values in enumerate(columns)
            if isinstance(values, np.ndarray) and np.isnan(values).any()
        ]
        return cls(schema, features, gaps)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Encoder":
        schema = Schema.from_plain(plain["schema"])
        pairs = zip(schema.columns, plain["features"], strict=True)
        return cls(schema, [feature_class(c.kind)(**fields) for c, fields in pairs], plain["gaps"])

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
    def _starts(self) -> list[int]:
        return [0, *np.cumsum([feature.width for feature in self.features]).tolist()]

    @property
    def width(self) -> int:
        return self._starts[-1] + len(self.gaps)

    def feature_names(self) -> list[str]:
        columns = self.schema.names
        pairs = zip(self.features, columns, strict=True)
        own = [name for feature, column in pairs for name in feature.feature_names(column)]
        return own + [f"{columns[at]} is missing" for at in self.gaps]

    def column_of_each_feature(self) -> IndexArray:
        own = np.repeat(np.arange(len(self.features)), np.diff(self._starts))
        return np.concatenate([own, np.array(self.gaps, np.int64)])

    def is_quantity(self) -> BoolArray:
        """For each feature, whether it is a number, date or time, and so needs scaling."""
        own = np.repeat([isinstance(f, Quantity) for f in self.features], np.diff(self._starts))
        return np.concatenate([own, np.zeros(len(self.gaps), np.bool_)])

    def encode(self, columns: Sequence[Values]) -> Matrix:
        blocks = [f.encode(values) for f, values in zip(self.features, columns, strict=True)]
        blocks += [
            np.isnan(np.asarray(columns[at]))[:, None].astype(np.float64) for at in self.gaps
        ]
        if self.width < WIDE_COLUMNS or all(isinstance(block, np.ndarray) for block in blocks):
            return stored_by_values(np.hstack([to_dense(block) for block in blocks]))
        return stored_by_values(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"))

    def encode_rows(self, rows: Sequence[Sequence[Any]]) -> FloatArray:
        """As `encode`, for a few rows."""
        X = np.zeros((len(rows), self.width))
        for row, values in enumerate(rows):
            out = X[row].data
            for feature, start, value in zip(self.features, self._starts, values, strict=False):
                for position, number in feature.entries(value):
                    out[start + position] = number
            for position, at in enumerate(self.gaps, self._starts[-1]):
                out[position] = float(values[at] != values[at])
        return X
