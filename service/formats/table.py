"""A table as it was read: named columns of cells that have no types yet."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from service.cells.text import tidy, written
from service.errors import InvalidError, TooLargeError, cell_error, field_error, listed, shown
from service.formats.column import Column
from service.formats.options import Container
from service.settings import limits
from svm_engine.arrays import IndexArray


@dataclass(frozen=True)
class Table:
    names: list[str]  # distinct: see `told_apart`
    columns: list[Column]
    container: Container = field(default_factory=Container)
    lines: IndexArray | None = None  # each row's line or sheet row, from 1
    is_text: bool = False  # whether its numbers and booleans may be only spelt out
    repeated: Mapping[str, str] = field(default_factory=dict)  # the name that the file gave these
    categories: frozenset[str] = frozenset()  # the columns that the file declares to be such
    warnings: tuple[str, ...] = ()
    first_row: int = 0  # in a chunk, how many rows of the file come before it
    format: str = "records"
    sheets: tuple[str, ...] = ()  # all those of its workbook

    def __len__(self) -> int:
        return len(self.columns[0])

    def take(self, rows: IndexArray) -> Table:
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=[column.take(rows) for column in self.columns], lines=lines)

    def part(self, start: int, stop: int) -> Table:
        rows = np.arange(start, min(stop, len(self)))
        return replace(self.take(rows), first_row=self.first_row + start)

    def without(self, rows: Sequence[int] | IndexArray) -> Table:
        return self.take(np.delete(np.arange(len(self)), rows)) if len(rows) else self

    def warn(self, *warnings: str) -> Table:
        return replace(self, warnings=self.warnings + warnings)

    def row(self, row: int) -> list[Any]:
        return [column.cell(row) for column in self.columns]

    def rows_like(self, texts: Sequence[str], first: int = 0) -> IndexArray:
        """The rows whose cells are these texts. The column `first` is searched first."""
        rows = np.arange(len(self))
        for position in (first, *range(len(self.columns))):
            if len(rows := rows[self.columns[position].take(rows).rows_with(texts[position])]) == 0:
                break
        return rows

    def empty_rows(self) -> IndexArray:
        """Of a text file or a sheet, where people leave them for the look."""
        return self.rows_like([""] * len(self.columns)) if self.is_text else np.empty(0, np.int64)

    def line(self, row: int) -> int:
        assert self.lines is not None
        return int(self.lines[row])

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        if self.lines is None:
            return f"row {self.first_row + row}"
        return place(self.line(row), self.container)

    def cell_error(self, row: int, name: str, problem: str, **details: Any) -> InvalidError:
        if self.lines is not None:
            problem = f"{problem} See {self.place(row)}."
            details = {"line": self.line(row)} | details
        return cell_error(self.first_row + row, name, problem, **details)

    def locate(self, wanted: str | int, field: str) -> int:
        """The position of a column that a setting gives by name or else by position."""
        text, width = str(wanted), len(self.columns)
        if (name := match_name(text, self.names)) is not None:
            return self.names.index(name)
        if text.removeprefix("-").isdecimal() and len(text) < 10 and -width <= int(text) < width:
            return int(text) % width
        found = f"Its columns are {listed(self.names)}"
        if not self.container.has_names:
            found = f"It seems to have no header: give a position below {width}, or set `header`"
        raise field_error(field, f"the data has no column {shown(wanted)}. {found}.")

    def repeat_error(self, name: str, remedy: str) -> InvalidError:
        given = self.repeated[name]
        count = list(self.repeated.values()).count(given)
        message = f"The header has {count} columns named {shown(given)}. {remedy}"
        return unreadable(message, {"column": given})


def place(line: int, container: Container) -> str:
    return f"line {line}" if container.sheet is None else f"sheet row {line}"


def told_apart(given: Sequence[Any]) -> tuple[list[str], dict[str, str]]:
    """Distinct names for a header's cells, and the name that each repeated one was given."""
    texts = [" ".join(written(cell).split()) or f"column {at}" for at, cell in enumerate(given)]
    counts, seen = Counter(texts), Counter[str]()
    names, repeated = [], {}
    for text in texts:
        seen[text] += 1
        name = text
        if seen[text] > 1:
            while (name := f"{text} ({seen[text]})") in counts:  # the header has that name too
                seen[text] += 1
        names.append(name)
        if counts[text] > 1:
            repeated[name] = text
    return names, repeated


def match_name(wanted: str, names: Iterable[str]) -> str | None:
    """That very name, or else the only one that differs just in letter case and spaces."""
    names = list(names)
    alike = [wanted] if wanted in names else [name for name in names if tidy(name) == tidy(wanted)]
    return alike[0] if len(alike) == 1 else None


def check_size(n_rows: int, width: int) -> None:
    if n_rows == 0 or width == 0:
        raise unreadable("The data has a header but no rows." if width else "The data has no rows.")
    most_columns, most_cells = limits().max_table_columns, limits().max_table_cells
    if width > most_columns or n_rows * width > most_cells:
        raise TooLargeError(
            f"The table has {n_rows:,} rows and {width:,} columns; the limits are "
            f"{most_columns:,} columns and {most_cells:,} cells."
        )


def unreadable(message: str, *details: dict[str, Any]) -> InvalidError:
    return InvalidError(message, *details, code="unreadable_file")
