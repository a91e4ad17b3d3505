"""Reading whole columns by their schema, and noting the cells that the user should hear of."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from service.cells.marks import Marks
from service.cells.text import is_single_value, tidy, written
from service.errors import MOST_SHOWN, InvalidError, counted, listed
from service.formats.column import Column
from service.formats.table import Table
from service.schema.levels import CategoryColumn, TextColumn
from service.schema.quantities import DateColumn, NumberColumn, QuantityColumn, TimeColumn
from service.schema.vectors import VectorColumn
from svm_engine.arrays import BoolArray, FloatArray, IndexArray

ColumnSchema = NumberColumn | DateColumn | TimeColumn | CategoryColumn | TextColumn | VectorColumn

_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Coded:
    """Levels or texts, and each row's index among them. None is a level that is not known."""

    values: list[str | None]
    codes: IndexArray

    def __getitem__(self, rows: IndexArray) -> Coded:
        return Coded(self.values, self.codes[rows])

    def compacted(self) -> Coded:
        """Without the values that no row has."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Coded([self.values[code] for code in used.tolist()], codes)

    def counts(self) -> Iterable[tuple[str, int]]:
        counts = np.bincount(self.codes, minlength=len(self.values)).tolist()
        return ((v, n) for v, n in zip(self.values, counts, strict=True) if n and v is not None)


Values = FloatArray | Coded


def is_missing(values: Values) -> BoolArray:
    if isinstance(values, Coded):
        return np.array([value == "" for value in values.values], np.bool_)[values.codes]
    return np.isnan(values if values.ndim == 1 else values[:, 0])


class Doubt(NamedTuple):
    """Equal cells that are faulty, unknown, or missing although something was written."""

    column: str
    cell: Any
    rows: Sequence[int] | IndexArray
    fault: ValueError | None = None
    is_unknown: bool = False


class Parsed(NamedTuple):
    values: Values  # a faulty cell is missing
    doubts: list[Doubt]

    @property
    def faults(self) -> list[Doubt]:
        return [doubt for doubt in self.doubts if doubt.fault]


def is_doubtful(cell: Any, value: Any, marks: Marks) -> bool:
    is_nothing = (value == "" or value != value) and is_single_value(cell)
    if is_nothing and (text := tidy(written(cell))) not in marks.expected:
        return not marks.has_number(text)
    return value is None


def parse_column(schema: ColumnSchema, column: Column, marks: Marks) -> Parsed:
    is_quantity = isinstance(schema, QuantityColumn)
    form = schema.plain_form(column, marks) if isinstance(schema, QuantityColumn) else None
    cells, codes = (column.others(form) if form else column).distinct
    values: list[Any] = []
    noted: dict[int, ValueError | None] = {}
    for code, cell in enumerate(cells):
        try:
            values.append(schema.read(cell, marks))
            if is_doubtful(cell, values[-1], marks):
                noted[code] = None
        except ValueError as error:
            values.append(math.nan if is_quantity else "")
            noted[code] = error.with_traceback(None)

    rows = column.plain(form).others if form else np.arange(len(column))
    doubts = []
    if noted:
        by_code = rows[np.argsort(codes, kind="stable")]
        ends = np.cumsum([0, *np.bincount(codes).tolist()])
        for code, fault in noted.items():
            own_rows = by_code[ends[code] : ends[code + 1]]
            doubts.append(Doubt(schema.name, cells[code], own_rows, fault, values[code] is None))
    if isinstance(schema, VectorColumn):
        vectors = np.full((len(values), schema.length), np.nan)
        for vector, numbers_read in zip(vectors, values, strict=True):
            vector[:] = numbers_read or np.nan
        return Parsed(vectors if len(vectors) == len(codes) else vectors[codes], doubts)
    if not is_quantity:
        return Parsed(Coded(values, codes), doubts)
    if form is None:
        return Parsed(np.array(values, np.float64)[codes], doubts)
    numbers = column.plain(form).values
    if marks.numbers and schema.kind == "number":
        numbers = np.where(np.isin(numbers, list(marks.numbers)), np.nan, numbers)
    if len(rows):
        numbers = numbers.copy()
        numbers[rows] = np.array(values, np.float64)[codes]
    return Parsed(numbers, doubts)


def for_each_column[T](
    function: Callable[[int], T], positions: Iterable[int], n_rows: int
) -> list[T]:
    """Most of the time for a long column is spent in PyArrow, without the GIL."""
    if n_rows < _ROWS_WORTH_THREADS:
        return list(map(function, positions))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        return list(threads.map(function, positions))


def fault_error(table: Table, doubts: Iterable[Doubt], advice: str = "") -> InvalidError:
    """About the first of these faulty cells."""
    first = min(doubts, key=lambda doubt: doubt.rows[0])
    details = {"field": name} if (name := getattr(first.fault, "field", None)) else {}
    return table.cell_error(int(first.rows[0]), first.column, f"{first.fault}{advice}", **details)


@dataclass
class _Group:
    first_place: str
    cells: dict[str, None] = field(default_factory=dict)
    count: int = 0


class DoubtTally:
    """Counts doubts by column, in memory that does not grow with them."""

    def __init__(self) -> None:
        self._groups: dict[tuple[str, bool], _Group] = {}

    def add(self, doubts: Iterable[Doubt], place: Callable[[int], str]) -> None:
        """A column's doubts come in the order of their first rows."""
        for doubt in doubts:
            if (key := (doubt.column, doubt.is_unknown)) not in self._groups:
                self._groups[key] = _Group(place(int(doubt.rows[0])))
            group = self._groups[key]
            group.count += len(doubt.rows)
            if len(group.cells) <= MOST_SHOWN:
                group.cells[written(doubt.cell)] = None

    def unknown_counts(self) -> dict[str, int]:
        return {name: g.count for (name, is_unknown), g in self._groups.items() if is_unknown}

    def warnings(self) -> list[str]:
        warnings = []
        for (name, is_unknown), group in self._groups.items():
            cells = listed(list(group.cells))
            if is_unknown:
                warnings.append(
                    f"Column {name!r} has values that the model has no category for: {cells}. "
                    "They count as none of the known ones."
                )
            else:
                warnings.append(
                    f"Column {name!r} has {counted(group.count, 'unusable value')}, taken as "
                    f"missing: {cells}. The first is in {group.first_place}."
                )
        return warnings


def warnings_about(doubts: Iterable[Doubt], place: Callable[[int], str]) -> list[str]:
    tally = DoubtTally()
    tally.add(doubts, place)
    return tally.warnings()
