"""Rows of a delimited file that have more or fewer cells than its table has columns."""

import re
from collections.abc import Sequence

from service.cells.numbers import read_numeral
from service.errors import listed
from service.formats.header import Body, Row
from service.formats.layout import SKIPPED, Remarks, is_note
from service.formats.options import Container
from service.formats.table import unreadable

_TWO_NUMBERS = re.compile(r"-?[\d.,]+\s+-?[\d.,]+")


def align(
    rows: Sequence[Row], width: int, body: Body, container: Container, remarks: Remarks
) -> list[Row]:
    """Without notes, and none longer than the table is wide.

    A row is mended only where there is one way to do it, and its values then fit.
    """
    result: list[Row] = []
    notes: list[Row] = []
    short: list[Row] = []
    mended: list[Row] = []
    often_ends_empty = any(len(r.cells) == width > r.extent for r in body.rows)
    for row in rows:
        is_comment = row.cells[0].startswith("#") and not body.agreement(row)[0]
        stands_alone = len(row.cells) == 1 and width > 2
        if (is_comment and row.sort(0)) or is_note(row, body, is_set_apart=stands_alone):
            notes.append(row)
            continue
        # After an unquoted comma, the empty cell at the end would be the row's own last value.
        if len(row.cells) > width and row.extent <= width - often_ends_empty:
            result.append(Row(row.line, row.cells[:width]))
            continue
        cells = _mend(row, width, container)
        aligned = row if cells is None else Row(row.line, cells)
        if len(aligned.cells) > width or body.has_text_for_quantity(aligned):
            raise unreadable(
                f"Line {row.line} has {len(row.cells)} values, but the table has {width} columns: "
                f"{listed(row.cells)}. Mend or delete that line, and put quotes around any value "
                "that holds the delimiter.",
                {"line": row.line},
            )
        result.append(aligned)
        if row.filled:
            (short if cells is None else mended).append(row)
    remarks.add(SKIPPED, notes)
    remarks.add("ended early, so the last values are missing", short)
    remarks.add("had a delimiter doubled or mistyped, and was mended", mended)
    return result


def _mend(row: Row, width: int, container: Container) -> list[str] | None:
    """Without doubled tabs, or with a delimiter where a space was typed between two numbers."""
    if len(row.cells) > width:
        cells = row.filled if container.delimiter == "tab" else []
    else:
        cells = [part for cell in row.cells for part in _parted(cell)]
    return cells if len(cells) == width else None


def _parted(cell: str) -> list[str]:
    return cell.split() if _TWO_NUMBERS.fullmatch(cell) and not read_numeral(cell) else [cell]
