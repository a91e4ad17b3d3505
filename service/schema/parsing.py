"""Reading whole columns by their schema, and noting the cells that the user should hear of."""

import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from service.cells.marks import Marks
from service.cells.text import is_single_value, tidy, written
from service.errors import InvalidError, counted, shown
from service.formats.column import Column
from service.formats.table import Table
from service.schema.levels import CategoryColumn, TextColumn
from service.schema.quantities import DateColumn, NumberColumn, QuantityColumn, TimeColumn
from service.schema.vectors import VectorColumn
from svm_engine.arrays import BoolArray, FloatArray, IndexArray

ColumnSchema = NumberColumn | DateColumn | TimeColumn | CategoryColumn | TextColumn | VectorColumn
T = TypeVar("T")

_ROWS_WORTH_THREADS = 50_000


@dataclass(frozen=True)
class Coded:
    """Levels or texts, and each row's index among them. None is a level that is not known."""

    values: list[str | None]
    codes: IndexArray

    def __getitem__(self, rows: IndexArray) -> "Coded":
        return Coded(self.values, self.codes[rows])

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
        by_code, ends = (
            rows[np.argsort(codes, kind="stable")],
            np.cumsum([0, *np.bincount(codes).tolist()]),
        )
        doubts = [
            Doubt(
                schema.name,
                cells[code],
                by_code[ends[code] : ends[code + 1]],
                fault,
                values[code] is None,
            )
            for code, fault in noted.items()
        ]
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


def for_each_column(function: Callable[[int], T], positions: Iterable[int], n_rows: int) -> list[T]:
    """Most of the time for a long column is spent in PyArrow, without the GIL."""
    if n_rows < _ROWS_WORTH_THREADS:
        return list(map(function, positions))
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as threads:
        return list(threads.map(function, positions))


def fault_error(table: Table, doubts: Iterable[Doubt], advice: str = "") -> InvalidError:
    """About the first of these faulty cells."""
    first = min(doubts, key=lambda doubt: doubt.rows[0])
    details = {"field": field} if (field := getattr(first.fault, "field", None)) else {}
    return table.cell_error(int(first.rows[0]), first.column, f"{first.fault}{advice}", **details)


def warnings_about(doubts: Iterable[Doubt], place: Callable[[int], str]) -> list[str]:
    groups: dict[tuple[str, bool], list[Doubt]] = defaultdict(list)
    for doubt in doubts:
        groups[doubt.column, doubt.is_unknown].append(doubt)
    warnings = []
    for (name, is_unknown), group in groups.items():
        cells = shown(list(dict.fromkeys(written(doubt.cell) for doubt in group)))
        if is_unknown:
            warnings.append(
                f"Column {name!r} has values that the model has no category for: {cells}. "
                "They count as none of the known ones."
            )
        else:
            count, first = sum(len(d.rows) for d in group), min(int(d.rows[0]) for d in group)
            warnings.append(
                f"Column {name!r} has {counted(count, 'unusable value')}, taken as missing: "
                f"{cells}. The first is in {place(first)}."
            )
    return warnings
