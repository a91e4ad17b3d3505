"""Leaving out what stands around a table in a sheet or a text file, and naming its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from service.errors import counted, shown
from service.formats.column import Column
from service.formats.header import TEXT, Body, Row, Start
from service.formats.options import Container, Expected
from service.formats.table import Table, check_size, place, told_apart
from svm_engine.arrays import IndexArray

SKIPPED = "skipped, as not part of the table"
_CAPTION = re.compile(r"[^\W\d][\w ]{0,30}(?::\s|:$|\uff1a)")  # such as "Source: "
_FOOTNOTE_MARKS = tuple("#*©([")
_MOST_NOTES, _MOST_NAMED = 50, 5


class Remarks:
    """Rows that the user should hear of, by what became of them."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._first: dict[str, list[Row]] = {}

    def add(self, what: str, rows: Iterable[Row]) -> None:
        if filled := [row for row in rows if row.filled]:
            self._counts[what] += len(filled)
            known = [*self._first.get(what, []), *filled]
            self._first[what] = sorted(known, key=lambda row: row.line)[:_MOST_NAMED]

    def warnings(self, container: Container) -> Iterator[str]:
        for what, rows in self._first.items():
            named = [f"{place(row.line, container)}, {shown(' '.join(row.filled))}" for row in rows]
            if n_more := self._counts[what] - len(rows):
                named.append(f"and {counted(n_more, 'other')}")
            yield f"{counted(self._counts[what], 'row')} {what}: {'; '.join(named)}."


class Layout:
    """Takes all that follows the header, in one piece or several, and gives the table's rows."""

    def __init__(self, start: Start, container: Container, expected: Expected) -> None:
        self._start, self._expected = start, expected
        self._container = replace(container, has_names=start.header is not None)
        self._held: Table | None = None
        self.remarks = Remarks()
        self.remarks.add(SKIPPED, start.skipped)

    def add(self, columns: list[Column], lines: IndexArray) -> Table | None:
        """The last rows are held back, as they may turn out to be notes under the table."""
        table = self._without_notes(columns, lines, is_end=False)
        n_ready = max(0, len(table) - _MOST_NOTES)
        self._held = table.part(n_ready, len(table))
        return self._named(table.part(0, n_ready)) if n_ready else None

    def finish(self, columns: list[Column], lines: IndexArray) -> Table:
        check_size(len(lines) + len(self._held or ()), len(columns))
        table = self._named(self._without_notes(columns, lines, is_end=True))
        return table.warn(*self.remarks.warnings(self._container))

    def _without_notes(self, columns: list[Column], lines: IndexArray, *, is_end: bool) -> Table:
        if (held := self._held) and held.lines is not None:
            columns = [old.followed_by(new) for old, new in zip(held.columns, columns, strict=True)]
            lines = np.concatenate([held.lines, lines])
        table = Table([""] * len(columns), columns, self._container, lines, is_text=True)
        body = self._start.body
        surplus = {
            row
            for header in _repeated_headers(table, self._start)
            for row in _with_notes_above(table, header, body)
        }
        if is_end:
            surplus |= set(_with_notes_above(table, len(table), body)[:-1])
        self.remarks.add(SKIPPED, (_row(table, row) for row in surplus))
        return table.without(sorted(surplus))

    def _named(self, table: Table) -> Table:
        start, usual, columns = self._start, self._expected.container, table.columns
        check_size(len(table), len(columns))
        given = [*start.names, *[""] * len(columns)][: len(columns)]
        # Delimiters at the ends of lines make columns that have neither a name nor a value.
        fewest = max(1, usual.width) if usual and not start.header else 1
        while len(given) > fewest and not given[-1] and _is_empty(columns[len(given) - 1]):
            given.pop()
        names, repeated = told_apart(given if start.header else list(map(str, range(len(given)))))
        return replace(table, names=names, columns=columns[: len(names)], repeated=repeated)


def is_note(row: Row, body: Body, *, is_set_apart: bool) -> bool:
    """One sign is not enough, since a row that is lost shifts the answers after it."""
    if not row.cells[0] or row.sort(0) != TEXT or body.width == 1:
        return False
    is_caption = bool(_CAPTION.match(row.cells[0]))
    if body.agreement(row)[0] and not (is_caption and 0 in body.quantities):
        return False
    has_few_cells = body.is_sparse(row) or len(row.filled) == 1 < body.filled
    is_marked = is_caption or row.cells[0].startswith(_FOOTNOTE_MARKS)
    signs = sum([has_few_cells, is_set_apart, is_marked, 0 in body.quantities])
    return signs >= 2 and (has_few_cells or 0 in body.quantities)


def _is_empty(column: Column) -> bool:
    return len(column.rows_with("")) == len(column)


def _row(table: Table, row: int) -> Row:
    return Row(table.line(row), table.row(row))


def _repeated_headers(table: Table, start: Start) -> list[int]:
    """As when one table is pasted under another. A lone column of text may hold its own name."""
    width, quantities = len(table.columns), start.body.quantities
    if start.header is None or (start.header.extent == 1 and not quantities):
        return []
    cells = [*start.header.cells, *[""] * width]
    if not start.body.agreement(start.header)[1] and quantities:  # its names are numbers
        return []
    first = next((at for at in quantities if at < width), 0)
    return list(map(int, table.rows_like(cells, first)))


def _with_notes_above(table: Table, end: int, body: Body) -> range:
    """The row `end`, which is a repeated header or past the last, and the notes just above it."""
    top = end
    above = (_row(table, row) for row in range(end - 1, max(-1, end - _MOST_NOTES), -1))
    for distance, (row, before) in enumerate(pairwise(above), 1):
        next_line = before.line + 1 + "".join(before.cells).count("\n")
        has_gap = not before.filled or row.line > next_line
        is_apart = end < len(table) or has_gap or is_note(before, body, is_set_apart=True)
        # Notes may be strewn over any columns. One among numbers gives away those next to it.
        is_strewn = body.is_sparse(row) and not body.agreement(row)[0]
        is_plainly_a_note = bool(row.filled) and is_note(row, body, is_set_apart=is_apart)
        if is_plainly_a_note or (is_strewn and body.has_text_for_quantity(row)):
            top = end - distance
        elif not is_strewn:
            break
        elif top < end or end < len(table):  # such rows, or empty ones, go only with a note
            top = end - distance
    return range(top, end + 1)
