"""What a user should hear about the rows of a request, gathered as they are read."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from service.errors import counted, listed
from service.features.encoder import Encoder
from service.features.quantities import Quantity, spell_quantity
from service.formats.table import Table
from service.schema.parsing import Doubt, DoubtTally, Values, is_missing
from service.schema.totals import Sum, ends_in_totals

Oddity = Literal["missing", "out_of_range", "unseen"]
Counts = dict[tuple[str, Oddity], int]  # by column

_MOST_COLUMNS_NAMED = 10


class ValueFindings:
    """Values that are missing, unseen, or outside those of training, where a model only guesses."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self._doubts = encoder, DoubtTally()
        self._n_missing: dict[int, int] = {}
        self._outside: dict[int, tuple[int, float]] = {}  # how many, and the first

    @staticmethod
    def any_in(encoder: Encoder, rows: Sequence[Sequence[Any]]) -> bool:
        for values in rows:
            if "" in values:
                return True
            for at, low, high in encoder.ranges:
                if not low <= values[at] <= high:
                    return True
        return False

    def add_rows(self, rows: Sequence[Sequence[Any]], doubts: list[Doubt]) -> None:
        self._doubts.add(doubts, "row {}".format)
        for values in rows:
            for at, value in enumerate(values):
                if value == "" or value != value:
                    self._n_missing[at] = self._n_missing.get(at, 0) + 1
            for at, low, high in self._encoder.ranges:
                if values[at] < low or values[at] > high:
                    self._add_outside(at, 1, values[at])

    def add_columns(self, table: Table, columns: Sequence[Values], doubts: list[Doubt]) -> None:
        self._doubts.add(doubts, table.place)
        for at, values in enumerate(columns):
            if count := int(np.count_nonzero(is_missing(values))):
                self._n_missing[at] = self._n_missing.get(at, 0) + count
        for at, low, high in self._encoder.ranges:
            numbers = np.asarray(columns[at])
            if len(outside := numbers[(numbers < low) | (numbers > high)]):
                self._add_outside(at, len(outside), float(outside[0]))

    def _add_outside(self, at: int, count: int, first: float) -> None:
        before, first = self._outside.get(at, (0, first))
        self._outside[at] = before + count, first

    def counts(self) -> Counts:
        names, counts = self._encoder.schema.names, Counts()
        counts |= {(names[at], "missing"): n for at, n in self._n_missing.items()}
        counts |= {(names[at], "out_of_range"): n for at, (n, _) in self._outside.items()}
        return counts | {(name, "unseen"): n for name, n in self._doubts.unknown_counts().items()}

    def about_cells(self) -> list[str]:
        return self._doubts.warnings()

    def about_ranges(self, are_shown: bool) -> list[str]:
        positions = sorted(self._outside)
        warnings = [self._about_range(at, are_shown) for at in positions[:_MOST_COLUMNS_NAMED]]
        if (n_more := len(positions) - _MOST_COLUMNS_NAMED) > 0:
            warnings.append(f"So do {counted(n_more, 'more column')}.")
        return warnings

    def _about_range(self, at: int, is_shown: bool) -> str:
        column, feature = self._encoder.schema.columns[at], self._encoder.features[at]
        assert isinstance(feature, Quantity)
        count, first = self._outside[at]
        low, high, example = (
            spell_quantity(value or 0.0, column.kind)
            for value in (feature.low, feature.high, first)
        )
        ends = f" of {low} to {high}" if is_shown else ""
        return (
            f"Column {column.name!r} has {counted(count, 'value')} outside the "
            f"training range{ends}, such as {example}."
        )


class FileFindings:
    """Columns and rows of a file that hold nothing, and a last row of totals."""

    def __init__(self, names: list[str], number_columns: list[int]) -> None:
        self._names, self._sums = names, dict.fromkeys(number_columns, Sum())
        self._has_values = np.zeros(len(names), np.bool_)
        self._n_empty_rows, self._first_empty_row, self._last_row = 0, "", ""
        self._from_reading: dict[str, None] = {}

    def add(self, table: Table, columns: Sequence[Values]) -> None:
        self._from_reading |= dict.fromkeys(table.warnings)
        gaps = np.array([is_missing(values) for values in columns])
        self._has_values |= ~gaps.all(axis=1)
        if len(rows := np.flatnonzero(gaps.all(axis=0))):
            self._n_empty_rows += len(rows)
            self._first_empty_row = self._first_empty_row or table.place(rows[0])
        self._sums = {at: total.with_more(columns[at]) for at, total in self._sums.items()}
        self._last_row = table.place(len(table) - 1)

    @property
    def ends_in_totals(self) -> bool:
        return ends_in_totals(self._sums.values())

    def warnings(self) -> list[str]:
        warnings = list(self._from_reading)
        if empty := [self._names[at] for at in np.flatnonzero(~self._has_values)]:
            warnings.append(f"These columns have no usable value in any row: {listed(empty)}.")
        if self._n_empty_rows:
            count, first = counted(self._n_empty_rows, "row"), self._first_empty_row
            warnings.append(f"The predictions include {count} without any value, from {first}.")
        if self.ends_in_totals:
            warnings.append(
                f"The last row, {self._last_row}, holds totals, so its prediction means nothing."
            )
        return warnings
