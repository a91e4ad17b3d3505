"""Excel and OpenDocument workbooks."""

import io
import threading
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
from service.errors import field_error, shown
from service.formats.column import Column
from service.formats.header import Row, find_start
from service.formats.layout import assemble
from service.formats.options import Container, Expected, FileOptions
from service.formats.table import Table, check_size, match_name, unreadable

# Even a sheet of zeros takes a byte for every few cells.
_MOST_CELLS_PER_BYTE = 500
# Calamine fills in a sheet's whole span, up to 100 million cells, before its size can be asked.
_ONE_AT_A_TIME = threading.Lock()
_FIRST_ROWS = 200


def read_workbook(content: bytes, options: FileOptions, expected: Expected) -> Table:
    try:
        with _ONE_AT_A_TIME:
            sheets = _load_sheets(content, options.sheet, expected)
    except CalamineError as error:
        raise unreadable(f"The workbook cannot be read: {error}") from error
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
    table = assemble(start, columns, lines, Container(sheet=sheet.name), expected)
    if others := [other.name for other in sheets if other is not sheet]:
        return table.warn(
            f"The sheet {shown(sheet.name)} was read, and not {shown(others)}. "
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


def _load_sheets(content: bytes, wanted: str | None, expected: Expected) -> list[CalamineSheet]:
    """Those that may be read, and have cells."""
    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), []
    usual = expected.container.sheet if expected.container else None
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet
        and (sheet.visible == SheetVisibleEnum.Visible or sheet.name == usual)
    ]
    if wanted is not None:
        if (found := match_name(wanted, workbook.sheet_names)) is None:
            problem = f"the workbook has no {shown(wanted)}. Its sheets are {shown(names)}."
            raise field_error("sheet", problem)
        names = [found]
    room = _MOST_CELLS_PER_BYTE * len(content)
    for name in names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        height, width = sheet.height, sheet.width
        if (room := room - height * width) < 0:
            del sheet  # or the error's traceback would hold on to it
            raise unreadable(
                f"Sheet {shown(name)} spans {height:,} rows and {width:,} columns "
                "but is nearly empty. Delete the stray cells far from the table."
            )
        sheets += [sheet] if height else []
    return sheets
