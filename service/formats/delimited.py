"""CSV and its relatives. PyArrow parts the cells, and leaves each as text."""

import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from service.errors import counted
from service.formats import dialect
from service.formats.arrow import ArrowColumn
from service.formats.column import Column
from service.formats.encoding import Text
from service.formats.header import Body, Row, Start, find_start
from service.formats.layout import Layout
from service.formats.options import Container, Delimiter, Expected, FileOptions
from service.formats.ragged import align
from service.formats.spacing import Spacing
from service.formats.splitting import (
    Split,
    Splitter,
    in_whole_rows,
    with_newlines,
    without_first_lines,
)
from service.formats.table import Table, check_size, unreadable

# Short rows are filled out, which must not make much more of a file than it was.
_MOST_CELLS_PER_BYTE, _CELLS_ALWAYS_ALLOWED = 10, 10**6
_FIRST_BLOCK_BYTES = 2**17
# Each row takes some tens of bytes, however short it is.
_MOST_ROWS_IN_A_CHUNK = 2**18


def read_delimited(
    text: Text, options: FileOptions, expected: Expected, size: int | None
) -> Iterator[Table]:
    first_blocks = map(with_newlines, text.blocks(_FIRST_BLOCK_BYTES))
    n_comments, lines = dialect.first_lines(chain.from_iterable(map(io.BytesIO, first_blocks)))
    delimiter = options.delimiter or dialect.choose_delimiter(lines, expected)
    start, width, spacing = _find_table(lines, n_comments, delimiter, options, expected)
    size = size and min(size, _MOST_ROWS_IN_A_CHUNK * sum(map(len, lines)) // len(lines))
    blocks = without_first_lines(map(with_newlines, text.blocks(size)), start.last_line)
    pieces = in_whole_rows(blocks, dialect.CHARACTERS[delimiter] + " " * spacing.precedes_quotes)

    container = Container(delimiter=delimiter)
    layout = Layout(start, container, expected)
    line = start.last_line + 1
    warnings = [f"{counted(n_comments, 'comment line')} skipped."] if n_comments else []
    for piece, following in pairwise(chain([next(pieces, b"\n")], pieces, [b""])):
        splitter = Splitter(spacing.plain(piece), line, delimiter, width)
        _check_size(splitter.n_lines, width, len(piece))
        split = splitter.split()
        line += splitter.n_lines
        rows = _join(split, align(split.ragged, width, start.body, container, layout.remarks))
        blank = [row for row in rows.empty_rows() if splitter.is_blank(rows.line(row))]
        rows = rows.without(blank)
        if width == 1 and blank and blank[0] < len(rows) and expected.container:
            warnings.append(
                'Blank lines were skipped. In a file of one column, write a missing value as "".'
            )
        assert rows.lines is not None
        take = layout.add if following else layout.finish
        if table := take(rows.columns, rows.lines):
            _check_unnamed_columns(table, start)
            yield replace(table.warn(*warnings), format="delimited")
            warnings = []


def _find_table(
    lines: list[str],
    n_comments: int,
    delimiter: Delimiter | None,
    options: FileOptions,
    expected: Expected,
) -> tuple[Start, int, Spacing]:
    """Where it starts, how many columns it has, and how its cells are spaced."""
    rows = list(dialect.split_rows(lines, delimiter, n_comments))
    start = find_start(rows, options.header, expected)
    n_above = start.header.line - n_comments if start.header else 0
    spacing = Spacing(delimiter, lines, n_above - 1 if start.header else None)
    if delimiter == "space":
        below = spacing.plain("".join(lines[n_above:]).encode()).decode().split("\n")
        rows = list(dialect.split_rows(lines[:n_above] + below, delimiter, n_comments))
        start = find_start(rows, options.header, expected)
    data = [row for row in rows if row.line > start.last_line and row.filled]
    return *_fit_header(start, data, delimiter), spacing


def _fit_header(start: Start, data: list[Row], delimiter: Delimiter | None) -> tuple[Start, int]:
    """The header with a name for each of the rows' cells, and the number of those."""
    widths = Counter(len(row.cells) for row in data)
    width = max(widths, key=lambda width: (widths[width], width), default=len(start.names))
    if (header := start.header) is None:
        return start, width
    names, full = start.names, [row for row in data if len(row.cells) == width]
    if names[0] == "#" and len(names) == width + 1:  # as NumPy writes a header
        return replace(start, names=names[1:]), width
    if width <= len(names) or 2 * sum(row.extent > len(names) for row in full) < len(full):
        return start, max(width, header.extent)
    if width == len(names) + 1 and _are_row_names([row.cells[0] for row in full], delimiter):
        return replace(start, names=["", *names]), width
    fitting = [Row(row.line, row.filled) for row in data if len(row.filled) == len(names)]
    return replace(start, body=Body(fitting) if fitting else start.body), len(names)


def _are_row_names(cells: list[str], delimiter: Delimiter | None) -> bool:
    """R gives them no name. A comma too many could as well be a decimal mark, or in a name."""
    if len(set(cells)) < len(cells):
        return False
    if delimiter != ",":
        return True
    numbers = [int(cell) for cell in cells if cell.isascii() and cell.isdigit() and len(cell) < 10]
    return numbers == list(range(1, len(cells) + 1)) or numbers == list(range(len(cells)))


def _check_size(n_lines: int, width: int, n_bytes: int) -> None:
    check_size(n_lines, width)
    if n_lines * width > max(_CELLS_ALWAYS_ALLOWED, _MOST_CELLS_PER_BYTE * n_bytes):
        raise unreadable(f"The table has {width:,} columns, but most lines have far fewer values.")


def _check_unnamed_columns(table: Table, start: Start) -> None:
    """Those past the header's end come from delimiters at the ends of lines, and must be empty."""
    if start.header and len(table.columns) > len(start.names):
        filled = np.delete(np.arange(len(table)), table.columns[-1].rows_with(""))
        line = table.line(filled[0])
        message = (
            f"Line {line} has more values than the header has names. Mend or delete that line."
        )
        raise unreadable(message, {"line": line})


def _join(split: Split, rows: list[Row]) -> Table:
    table, lines = split.table, split.lines
    if rows:
        cells = [[row.cell(at) or None for row in rows] for at in range(table.num_columns)]
        lines = np.concatenate([lines, [row.line for row in rows]])
        order = np.argsort(lines)
        table = pa.concat_tables([table, pa.table(cells, schema=table.schema)]).take(order)
        lines = lines[order]
    columns: list[Column] = [ArrowColumn(cells) for cells in table.columns]
    return Table(table.column_names, columns, lines=lines, is_text=True)
