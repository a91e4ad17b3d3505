"""Excel and OpenDocument workbooks."""

import io
import threading
from collections.abc import Collection
from dataclasses import replace

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from service.datasets.header import ReadOptions, find_start
from service.datasets.spelling import choose_decimal, respell
from service.datasets.table import Column, Table, check_size, unreadable
from service.errors import shown

# Even a sheet of zeros takes a byte for every few cells.
_MOST_CELLS_PER_BYTE = 500
# Calamine fills in a sheet's whole span, up to 100 million cells, before its size can be asked.
_ONE_AT_A_TIME = threading.Lock()


def read_spreadsheet(content: bytes, options: ReadOptions, known_names: Collection[str]) -> Table:
    """The sheet with the most cells, since a workbook often opens with notes."""
    try:
        with _ONE_AT_A_TIME:
            sheets = _load_sheets(content)
    except CalamineError as error:
        raise unreadable(f"The workbook cannot be read: {error}") from error
    if not sheets:
        raise unreadable("The workbook has no rows.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    check_size(sheet.height, sheet.width)
    rows = sheet.to_python()
    start = find_start(rows[:200], len(rows[0]), options.header, known_names)
    check_size(len(rows) - start.first_data_row, sheet.width)
    cells = zip(*rows[start.first_data_row :], strict=True)
    columns = [Column.of(name, column) for name, column in zip(start.names, cells, strict=True)]
    # For numbers that were typed into cells as text.
    sample = list(enumerate(rows[:200]))[start.first_data_row :]
    decimal = options.decimal or choose_decimal(sample, doubts_points=False)
    columns = [replace(c, values=[respell(value, decimal) for value in c.values]) for c in columns]
    warnings = start.warnings
    if len(sheets) > 1:
        warnings += (f"Of {len(sheets)} sheets, the largest was read: {shown(sheet.name)}.",)
    return Table(columns, start.has_names, is_text=True, warnings=warnings)


def _load_sheets(content: bytes) -> list[CalamineSheet]:
    """Those that have cells."""
    workbook, sheets = CalamineWorkbook.from_filelike(io.BytesIO(content)), []
    room = _MOST_CELLS_PER_BYTE * len(content)
    for name in workbook.sheet_names:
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
