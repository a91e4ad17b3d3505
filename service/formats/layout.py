"""Leaving out what stands around a table in a sheet or a text file, and naming its columns."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from service.errors import counted, shown
from service.formats.column import Column
from service.formats.header import TEXT, Body, Row, Start
from service.formats.options import Container, Expected
from service.formats.table import Table, check_size, place, told_apart
from svm_engine.arrays import IndexArray

_CAPTION = re.compile(r"[^\W\d][\w ]{0,30}(?::\s|:$|\uff1a)")  # such as "Source: "
_FOOTNOTE_MARKS = tuple("#*©([")
_MOST_NOTES, _MOST_NAMED = 50, 5


def assemble(
    start: Start,
    columns: list[Column],
    lines: IndexArray,
    container: Container,
    expected: Expected,
    notes: Sequence[Row] = (),
) -> Table:
    """`columns` hold all that follows the header, apart from the `notes` already taken out."""
    check_size(len(lines), len(columns))
    given = [*start.names, *[""] * len(columns)][: len(columns)]
    # Delimiters at the ends of lines make columns that have neither a name nor a value.
    fewest = expected.container.width if expected.container and not start.header else 1
    while len(given) > max(1, fewest) and not given[-1] and _is_empty(columns[len(given) - 1]):
        given.pop()
    names, repeated = told_apart(given if start.header else list(map(str, range(len(given)))))
    container = replace(container, has_names=start.header is not None)
    table = Table(names, columns[: len(names)], container, lines, is_text=True, repeated=repeated)

    surplus = {
        row
        for header in _repeated_headers(table, start)
        for row in _with_notes_above(table, header, start.body)
    }
    surplus |= set(_with_notes_above(table, len(table), start.body)[:-1])
    skipped = [*start.skipped, *notes, *(_row(table, row) for row in surplus)]
    table = table.without(sorted(surplus))
    check_size(len(table), len(names))
    return table.warn(*describe(skipped, "skipped, as not part of the table", container))


def describe(rows: Sequence[Row], what: str, container: Container) -> list[str]:
    """A warning about these rows, if there are any."""
    rows = sorted((row for row in rows if row.filled), key=lambda row: row.line)
    named = [f"{place(r.line, container)}, {shown(' '.join(r.filled))}" for r in rows[:_MOST_NAMED]]
    more = [f"and {counted(len(rows) - _MOST_NAMED, 'other')}"] * (len(rows) > _MOST_NAMED)
    return [f"{counted(len(rows), 'row')} {what}: {'; '.join(named + more)}."] * bool(rows)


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
    assert table.lines is not None
    return Row(int(table.lines[row]), table.row(row))


def _repeated_headers(table: Table, start: Start) -> list[int]:
    """As when one table is pasted under another. A lone column of text may hold its own name."""
    width, quantities = len(table.columns), start.body.quantities
    if start.header is None or (width == 1 and not quantities):
        return []
    cells = [*start.header.cells, *[""] * width]
    if not start.body.agreement(start.header)[1] and quantities:  # its names are numbers
        return []
    first = next((at for at in quantities if at < width), 0)
    return list(map(int, table.rows_like(cells, first)))


def _with_notes_above(table: Table, end: int, body: Body) -> range:
    """The row `end`, which is a repeated header or past the last, and the notes just above it."""
    top, above = end, (_row(table, row) for row in range(end - 1, max(-1, end - _MOST_NOTES), -1))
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
