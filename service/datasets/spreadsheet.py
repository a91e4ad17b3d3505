"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Collection
from dataclasses import replace

from python_calamine import CalamineError, CalamineWorkbook

from service.datasets.header import ReadOptions, find_start
from service.datasets.spelling import choose_decimal, respell
from service.datasets.table import Column, Table, check_size, unreadable
from service.errors import shown

# Even a sheet of zeros takes a byte for every few cells.
_MOST_CELLS_PER_BYTE = 500


def read_spreadsheet(content: bytes, options: ReadOptions, known_names: Collection[str]) -> Table:
    """The sheet with the most cells, since a workbook often opens with notes."""
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
    except CalamineError as error:
        raise unreadable(f"The workbook cannot be read: {error}") from error
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        raise unreadable("The workbook has no rows.")
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    check_size(sheet.height, sheet.width)
    if sheet.height * sheet.width > _MOST_CELLS_PER_BYTE * len(content):
        raise unreadable(
            f"Sheet {shown(sheet.name)} spans {sheet.height:,} rows and {sheet.width:,} columns "
            "but is nearly empty. Delete the stray cells far from the table."
        )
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
