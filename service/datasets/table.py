"""A table as it was read: named columns of values that have no types yet."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from service.datasets.values import tidy
from service.errors import InvalidError, TooLargeError, cell_error, field_error, shown
from service.settings import limits
from svm_engine.arrays import FloatArray, IndexArray

T = TypeVar("T")


@dataclass(frozen=True)
class Column:
    """Either `numbers`, with NaN for missing, or distinct `values` and each row's index among them.

    Work done in Python is then done once for each distinct value.
    """

    name: str
    rows: IndexArray  # each row's number in the table as read, from 0
    numbers: FloatArray | None = None
    values: Sequence[Any] = ()
    codes: IndexArray = field(default_factory=lambda: np.empty(0, np.int64))

    @classmethod
    def of(cls, name: str, cells: Sequence[Any]) -> "Column":
        seen: dict[tuple[type, Any], int] = {}  # the type keeps 1, 1.0 and True apart
        try:
            codes = [seen.setdefault((type(cell), cell), len(seen)) for cell in cells]
        except TypeError:
            row = next(row for row, cell in enumerate(cells) if isinstance(cell, list | dict))
            raise cell_error(row, name, f"{shown(cells[row])} is not a single value.") from None
        return cls(
            name, np.arange(len(cells)), None, [v for _, v in seen], np.array(codes, np.int64)
        )

    def take(self, rows: IndexArray) -> "Column":
        if self.numbers is not None:
            return replace(self, rows=self.rows[rows], numbers=self.numbers[rows])
        return replace(self, rows=self.rows[rows], codes=self.codes[rows])

    def map(self, function: Callable[[Any], T]) -> tuple[list[T], IndexArray]:
        """The function of each distinct value that occurs, and each row's index among those.

        A ValueError from it becomes an error that names the first row with that value.
        """
        if self.numbers is not None:
            distinct, codes = np.unique(self.numbers, return_inverse=True)
            values = distinct.tolist()
        else:
            is_used = np.bincount(self.codes, minlength=len(self.values)) > 0
            values = [self.values[code] for code in is_used.nonzero()[0].tolist()]
            codes = (np.cumsum(is_used) - 1)[self.codes]
        results = []
        for code, value in enumerate(values):
            try:
                results.append(function(value))
            except ValueError as error:
                row = int(self.rows[np.argmax(codes == code)])
                raise cell_error(row, self.name, str(error)) from None
        return results, codes

    def count(self, function: Callable[[Any], T]) -> Counter[T]:
        results, codes = self.map(function)
        counts: Counter[T] = Counter()
        for result, count in zip(results, np.bincount(codes).tolist(), strict=True):
            counts[result] += count
        return counts


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    has_names: bool = True  # otherwise columns are named by position, from "0"
    is_text: bool = False  # whether its numbers and booleans were only spelt out
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0].rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def take(self, rows: IndexArray) -> "Table":
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def locate(self, wanted: str | int, field: str) -> int:
        """The position of a column that a setting gives by name or else by position."""
        text, width = str(wanted), len(self.columns)
        if (name := match_name(text, self.names)) is not None:
            return self.names.index(name)
        if text.removeprefix("-").isdecimal() and len(text) < 10 and -width <= int(text) < width:
            return int(text) % width
        found = f"Its columns are {shown(self.names)}"
        if not self.has_names:
            found = f"It seems to have no header: give a position below {width}, or set header"
        raise field_error(field, f"the data has no column {shown(wanted)}. {found}.")


def match_name(wanted: str, names: Iterable[str]) -> str | None:
    """That very name, or else the only one that differs just in letter case and spaces."""
    names = list(names)
    alike = [wanted] if wanted in names else [name for name in names if tidy(name) == tidy(wanted)]
    return alike[0] if len(alike) == 1 else None


def check_size(n_rows: int, width: int) -> None:
    if n_rows == 0 or width == 0:
        raise unreadable("The data has no rows.")
    most_columns, most_cells = limits().max_table_columns, limits().max_table_cells
    if width > most_columns or n_rows * width > most_cells:
        raise TooLargeError(
            f"The table has {n_rows:,} rows and {width:,} columns; the limits are "
            f"{most_columns:,} columns and {most_cells:,} cells."
        )


def unreadable(message: str, *details: dict[str, Any]) -> InvalidError:
    return InvalidError(message, *details, code="unreadable_file")


def check_records(records: Any) -> list[dict[str, Any]]:
    if not isinstance(records, list) or not records:
        raise field_error("records", 'give a list with at least one object, such as [{"age": 3}].')
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InvalidError(f"Row {row} is {shown(record)}, not an object.", {"row": row})
    return records


def from_records(records: Any) -> Table:
    """A key that a record lacks is a missing value."""
    names = dict.fromkeys(name for record in check_records(records) for name in record)
    check_size(len(records), len(names))
    return Table([Column.of(name, [record.get(name) for record in records]) for name in names])
