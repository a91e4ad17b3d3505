"""A column of cells as they were written."""

from collections.abc import Sequence
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from service.cells.moments import SECONDS_A_DAY
from service.cells.numbers import TOO_LARGE
from svm_engine.arrays import FloatArray, IndexArray

# Typed values, or text as programs write it: numbers with this decimal mark, or ISO 8601 dates.
PlainForm = Literal[".", ",", "date"]
_ROWS_WORTH_ARROW = 2000


class Plain(NamedTuple):
    """The cells that could be converted all at once."""

    values: FloatArray  # NaN for an empty cell, and for the others
    others: IndexArray  # the rows that must be read one by one

    @classmethod
    def none(cls, n_rows: int) -> Plain:
        return cls(np.full(n_rows, np.nan), np.arange(n_rows))

    @classmethod
    def of(cls, values: FloatArray, is_empty: Any) -> Plain:
        if len(values) and values.min() > -TOO_LARGE and values.max() < TOO_LARGE:
            return cls(values, np.empty(0, np.int64))
        is_usable = np.abs(values) < TOO_LARGE
        return cls(np.where(is_usable, values, np.nan), np.flatnonzero(~(is_usable | is_empty)))


class Distinct(NamedTuple):
    """Work in Python is done once for each distinct cell."""

    cells: list[Any]  # in the order in which they first occur
    codes: IndexArray  # each row's index among them

    @property
    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.cells)).tolist()
        return counts


def _are_all(cells: Sequence[Any], *types: type) -> bool:
    """Whether every cell is empty or has exactly one of these types."""
    return set(map(type, cells)) <= {*types, type(None)}


class Column:
    """Cells that are Python's values. `ArrowColumn` does the same for whole arrays, faster."""

    def __init__(self, cells: Sequence[Any] | FloatArray) -> None:
        self._cells: Any = cells
        self._plain: dict[PlainForm, Plain] = {}
        self._others: dict[PlainForm, Column] = {}

    @staticmethod
    def of(cells: Sequence[Any]) -> Column:
        """A long column of text goes to PyArrow, which converts it as it does a text file's."""
        if len(cells) < _ROWS_WORTH_ARROW or not _are_all(cells, str):
            return Column(cells)
        from service.formats.arrow import ArrowColumn

        return ArrowColumn.of_text(cells)

    def __len__(self) -> int:
        return len(self._cells)

    @cached_property
    def n_empty(self) -> int:
        """The cells that hold nothing at all, not even a space."""
        return sum(cell is None or cell != cell for cell in self._cells)

    def cell(self, row: int) -> Any:
        return self._cells[row]

    def cells(self) -> list[Any]:
        return list(self._cells.tolist() if isinstance(self._cells, np.ndarray) else self._cells)

    def followed_by(self, other: Column) -> Column:
        return Column([*self._cells, *other._cells])

    def take(self, rows: IndexArray) -> Column:
        """`rows` rise."""
        return self if len(rows) == len(self) else self._take(rows)

    def _take(self, rows: IndexArray) -> Column:
        return Column([self._cells[row] for row in rows.tolist()])

    @cached_property
    def distinct(self) -> Distinct:
        if _are_all(given := self.cells(), str):
            code_of = {text: code for code, text in enumerate(dict.fromkeys(given))}
            return Distinct(list(code_of), np.fromiter(map(code_of.get, given), np.int64))
        places: dict[tuple[type, Any], int] = {}  # the type keeps 1, 1.0 and True apart
        cells: list[Any] = []
        codes = []
        for cell in given:
            key = type(cell), id(cell) if isinstance(cell, list | dict) else cell
            if (code := places.get(key)) is None:
                code = places[key] = len(cells)
                cells.append(cell)
            codes.append(code)
        return Distinct(cells, np.array(codes, np.int64))

    def rows_with(self, text: str) -> IndexArray:
        """Those whose cell is this text, stray spaces apart. An empty cell is empty text."""
        matches = [
            cell.strip() == text if isinstance(cell, str) else cell is None and not text
            for cell in self._cells
        ]
        return np.flatnonzero(matches)

    def plain(self, form: PlainForm) -> Plain:
        if form not in self._plain:
            self._plain[form] = self._convert(form)
        return self._plain[form]

    def others(self, form: PlainForm) -> Column:
        """The cells that are not plain."""
        if form not in self._others:
            self._others[form] = self.take(self.plain(form).others)
        return self._others[form]

    def _convert(self, form: PlainForm) -> Plain:
        values = self._as_days() if form == "date" else self._as_numbers()
        return Plain.none(len(self)) if values is None else Plain.of(values, np.isnan(values))

    def _as_days(self) -> FloatArray | None:
        if isinstance(self._cells, np.ndarray) or not _are_all(self._cells, date, datetime):
            return None
        since_1970 = np.array(self._cells, "datetime64[us]") - np.datetime64(0, "us")
        return np.asarray(since_1970 / np.timedelta64(1, "s") / SECONDS_A_DAY)

    def _as_numbers(self) -> FloatArray | None:
        if isinstance(self._cells, np.ndarray):
            return self._cells
        try:
            return np.array(self._cells, np.float64) if _are_all(self._cells, float, int) else None
        except OverflowError:
            return None

    def may_hold(self, character: str) -> bool:
        """False only if no text in the column has it."""
        return any(isinstance(cell, str) and character in cell for cell in self._cells)

    def plain_example(self, mark: str, *, is_unclear: bool) -> str | None:
        """A plain number spelt with this mark, that could or could not be thousands instead."""
        return None
