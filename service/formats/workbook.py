"""Excel and OpenDocument workbooks."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from service.cells.text import tidy
from service.errors import InvalidError, field_error, listed, shown
from service.formats.column import Column
from service.formats.header import Row, find_start
from service.formats.layout import Layout
from service.formats.options import Container, Expected, FileOptions
from service.formats.table import Table, check_size, match_name, unreadable

# Even a sheet of zeros takes a byte for every few cells.
_MOST_CELLS_PER_BYTE = 500
_FIRST_ROWS = 200


def read_workbook(content: bytes, options: FileOptions, expected: Expected) -> Table:
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = _visible_sheets(workbook, expected)
        chosen = names if options.sheet is None else [_named(options.sheet, workbook, names)]
        return _read_sheets(_load_sheets(workbook, chosen, len(content)), names, options, expected)
    except CalamineError as error:
        raise unreadable(f"The workbook cannot be read: {error}") from error
    except InvalidError as error:
        error.details.append({"sheets": names})  # so that a front end can offer another
        raise


def _read_sheets(
    sheets: list[CalamineSheet], names: list[str], options: FileOptions, expected: Expected
) -> Table:
    if not sheets:
        raise unreadable(
            "The workbook has no rows." if options.sheet is None else "The sheet has no rows."
        )
    sheet = max(sheets, key=lambda sheet: _merit(sheet, expected))
    check_size(sheet.height, sheet.width)
    rows, first_line = _cells(sheet), (sheet.start or (0, 0))[0] + 1
    sample = [Row(line, cells) for line, cells in enumerate(rows[:_FIRST_ROWS], first_line)]
    start = find_start(sample, options.header, expected)
    rows = rows[max(0, start.last_line + 1 - first_line) :]
    check_size(len(rows), sheet.width)
    lines = max(first_line, start.last_line + 1) + np.arange(len(rows))
    columns = [Column.of(cells) for cells in zip(*rows, strict=True)]
    table = Layout(start, Container(sheet=sheet.name), expected).finish(columns, lines)
    table = replace(table, format="workbook", sheets=tuple(names))
    if others := [other.name for other in sheets if other is not sheet]:
        return table.warn(
            f"The sheet {shown(sheet.name)} was read, and not {listed(others)}. "
            "To choose another, set `sheet`."
        )
    return table


def _cells(sheet: CalamineSheet, n_rows: int | None = None) -> list[list[Any]]:
    """An error such as #REF! is its text, as in CSV."""
    rows: list[list[Any]] = sheet.to_python(nrows=n_rows, preserve_errors=True, empty_as_none=True)
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]


def _merit(sheet: CalamineSheet, expected: Expected) -> tuple[int, bool, int]:
    """The sheet with the expected names, else the model's own, else the largest."""
    names, n_found = set(map(tidy, expected.names)), 0
    if not expected.has_no_header:
        names = {name for name in names if not (name.lstrip("-").isdecimal() and len(name) < 4)}
        rows = _cells(sheet, 60)[: sheet.height - 1]  # a header has a row below it
        n_found = max((len(names & set(map(tidy, Row(0, row).cells))) for row in rows), default=0)
    is_usual = expected.container is not None and expected.container.sheet == sheet.name
    return n_found, is_usual, sheet.height * sheet.width


def _visible_sheets(workbook: CalamineWorkbook, expected: Expected) -> list[str]:
    """And the model's own, even if it is hidden."""
    usual = expected.container.sheet if expected.container else None
    return [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (sheet.visible == SheetVisibleEnum.Visible or sheet.name == usual)
    ]


def _named(wanted: str, workbook: CalamineWorkbook, visible: list[str]) -> str:
    if (found := match_name(wanted, workbook.sheet_names)) is None:
        problem = f"the workbook has no {shown(wanted)}. Its sheets are {listed(visible)}."
        raise field_error("sheet", problem)
    return found


def _load_sheets(workbook: CalamineWorkbook, names: list[str], n_bytes: int) -> list[CalamineSheet]:
    """Those that have cells."""
    sheets, room = [], _MOST_CELLS_PER_BYTE * n_bytes
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        height, width = sheet.height, sheet.width
        if (room := room - height * width) < 0:
            del sheet  # or the error's traceback would hold on to it
            raise unreadable(
                f"Sheet {shown(name)} spans {height:,} rows and {width:,} columns "
                "but is nearly empty. Delete the stray cells far from the table."
            )
        if height:
            sheets.append(sheet)
    return sheets
