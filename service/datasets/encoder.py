"""From a table or records to rows of numbers, in training and in serving alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from service.datasets.features import Feature, Quantity, feature_class
from service.datasets.kinds import FeatureKind
from service.datasets.table import Column, Table, match_name
from service.errors import InvalidError, cell_error, shown
from svm_engine.arrays import BoolArray, FloatArray, IndexArray, Matrix

Unseen = dict[str, list[Any]]


@dataclass(frozen=True)
class Encoder:
    features: list[Feature]
    # If the training file had no header: its width, and its target's position.
    unnamed_layout: tuple[int, int | None] | None = None

    @classmethod
    def learn(
        cls,
        table: Table,
        kinds: Sequence[FeatureKind],
        unnamed_layout: tuple[int, int | None] | None,
    ) -> "Encoder":
        pairs = zip(table.columns, kinds, strict=True)
        return cls(
            [feature_class(kind).learn(column, kind) for column, kind in pairs], unnamed_layout
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Encoder":
        features = [feature_class(fields["kind"])(**fields) for fields in plain["features"]]
        layout = plain["unnamed_layout"]
        return cls(features, layout and tuple(layout))

    def to_plain(self) -> dict[str, Any]:
        return asdict(self) | {"unnamed_layout": self.unnamed_layout and list(self.unnamed_layout)}

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *np.cumsum([feature.width for feature in self.features]).tolist()]

    @property
    def width(self) -> int:
        return self._starts[-1]

    def feature_names(self) -> list[str]:
        return [name for feature in self.features for name in feature.feature_names()]

    def column_of_each_feature(self) -> IndexArray:
        return np.repeat(np.arange(len(self.features)), np.diff(self._starts))

    def is_quantity(self) -> BoolArray:
        """For each feature, whether it is a number or a date, and so needs scaling."""
        widths = [feature.width for feature in self.features]
        return np.repeat([isinstance(feature, Quantity) for feature in self.features], widths)

    def encode_table(self, table: Table) -> tuple[Matrix, list[str]]:
        """The rows, and warnings. Columns match by name, and extra ones are ignored."""
        by_name, unseen = dict(zip(table.names, table.columns, strict=True)), Unseen()
        columns = [_find(name, by_name, 0) for name in self.names]
        blocks = [
            _encode(f, column, unseen) for f, column in zip(self.features, columns, strict=True)
        ]
        if all(isinstance(block, np.ndarray) for block in blocks):
            return np.hstack(blocks), _warnings(unseen)
        return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr"), _warnings(
            unseen
        )

    def table_of(self, records: Sequence[dict[str, Any]]) -> Table:
        """The model's columns, which every record must have, as in `encode_records`."""
        cells = ([_find(name, r, row) for row, r in enumerate(records)] for name in self.names)
        return Table(list(map(Column.of, self.names, cells)))

    def encode_records(self, records: Sequence[dict[str, Any]]) -> tuple[FloatArray, list[str]]:
        """As `encode_table`, without the cost of building columns. The result is dense."""
        X, unseen = np.zeros((len(records), self.width)), defaultdict(list)
        for row, record in enumerate(records):
            out = X[row].data
            for feature, start in zip(self.features, self._starts, strict=False):
                name = feature.name
                value = _find(name, record, row)
                try:
                    cells = feature.cells(value)
                except ValueError as error:
                    raise cell_error(row, name, str(error)) from None
                if cells is None:
                    unseen[name].append(value)
                for position, number in cells or ():
                    out[start + position] = number
        return X, _warnings(unseen) if unseen else []


def _find(name: str, present: dict[str, Any], row: int) -> Any:
    """What a record or a table holds under this column's name."""
    if (found := name if name in present else match_name(name, present)) is None:
        raise InvalidError(
            f"Row {row} has no column {name!r}, which the model needs. "
            f"It has {shown(list(present))}. Send null for a value that is not known.",
            {"row": row, "column": name},
            code="missing_column",
        )
    return present[found]


def _encode(feature: Feature, column: Column, unseen: Unseen) -> Matrix:
    if isinstance(feature, Quantity):
        return feature.numbers(column)[:, None]

    def cells_of(value: Any) -> list[tuple[int, float]]:
        if (cells := feature.cells(value)) is None:
            unseen.setdefault(feature.name, []).append(value)
        return cells or []

    distinct, codes = column.map(cells_of)
    entries = np.array([cell for cells in distinct for cell in cells]).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, distinct)])
    parts = np.ascontiguousarray(entries[:, 1]), entries[:, 0].astype(np.int64), starts
    return sparse.csr_array(parts, (len(distinct), feature.width))[codes]


def _warnings(unseen: Unseen) -> list[str]:
    return [
        f"Column {name!r} has values that the model has no category for: "
        f"{shown(list(dict.fromkeys(values)))}. They count as none of the known ones."
        for name, values in unseen.items()
    ]
