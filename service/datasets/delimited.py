"""CSV and its relatives. The first lines decide the form, and PyArrow reads the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from service.datasets.arrow import from_arrow
from service.datasets.header import ReadOptions, find_start
from service.datasets.spelling import choose_decimal, respell
from service.datasets.table import Table, check_size, unreadable
from service.errors import shown
from service.settings import limits

# In order of preference: commas and spaces also stand inside values.
_DELIMITERS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
_SAMPLE_LINES, _SAMPLE_CELLS = 200, 20_000
_NOWHERE = "\x1f"  # the delimiter of a file with one column

csv.field_size_limit(2**31 - 1)


def read_delimited(text: str, options: ReadOptions, known_names: Collection[str]) -> Table:
    lines = _first_lines(text)
    if lines and len(lines[0].split()) == 1 and known_names == [lines[0].strip()]:
        delimiter, rows, width = _NOWHERE, _split(lines, _NOWHERE), 1  # whatever its values hold
    else:
        delimiter, rows, width = _choose_delimiter(lines, options.delimiter, known_names)
    rows = rows[: max(30, _SAMPLE_CELLS // width)]
    start = find_start([row for _, row in rows], width, options.header, known_names)
    check_size(len(rows) - start.first_data_row, width)
    if start.has_names and len(header := rows[start.first_data_row - 1][1]) != width:
        body = [row for _, row in rows[start.first_data_row :]]
        if any(header[width:]) or any(any(row[len(header) :]) for row in body):
            raise unreadable(
                f"The header has {len(header)} names, but most rows have {width} values."
            )
    skipped = rows[start.first_data_row][0]
    decimal = options.decimal or choose_decimal(
        rows[start.first_data_row :], doubts_points=delimiter == ";"
    )

    text = text[sum(map(len, lines[:skipped])) :]
    if len(text) > limits().max_table_cells:  # a shorter text cannot hold too many
        check_size(_count_rows(text), width)
    if delimiter == " ":
        text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    elif delimiter != "\t" and any(f'{delimiter} "' in line for line in lines):
        # PyArrow knows a quote only right after the delimiter. Quoted values match whole.
        pattern = rf'("[^"]*")|(?<={re.escape(delimiter)}) +(?=")'
        text = re.sub(pattern, r"\1", text)
    table = _parse(text, skipped, delimiter, width, decimal)

    columns = from_arrow(table, start.names, lambda cell: respell(cell, decimal))
    return Table(columns, start.has_names, is_text=True, warnings=start.warnings)


def _count_rows(text: str) -> int:
    """Lines, to refuse a table before its cells are stored. One with quotes may have fewer rows."""
    return max(1, text.count("\n") - text.count('"') // 2)


def _first_lines(text: str) -> list[str]:
    lines = list(islice(io.StringIO(text[: 2**22], newline=""), _SAMPLE_LINES))
    is_cut = len(lines) > 1 and len(text) > 2**22 and len(lines) < _SAMPLE_LINES
    return lines[:-1] if is_cut else lines


def _split(lines: list[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """Each row, after the number of lines that come before it."""
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    has_stray_quotes = delimiter == "\t" and _first_bad_quote("".join(lines), delimiter)
    quoting: Any = csv.QUOTE_NONE if has_stray_quotes else csv.QUOTE_MINIMAL
    reader = csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True)
    rows, before = [], 0
    for row in reader:
        rows.append((before, row))
        before = reader.line_num
    return rows


def _choose_delimiter(
    lines: list[str], given: str | None, known_names: Collection[str]
) -> tuple[str, list[tuple[int, list[str]]], int]:
    """The delimiter that gives the most rows one width, the rows, and that width."""
    best: tuple[float, str, list[tuple[int, list[str]]], int] = (
        0.0,
        _NOWHERE,
        _split(lines, _NOWHERE),
        1,
    )
    names = {name for name in known_names if not name.lstrip("-").isdigit()}
    for rank, (name, delimiter) in enumerate(_DELIMITERS.items()):
        if given not in (None, name):
            continue
        rows = _split(lines, delimiter)
        widths = Counter(len(row) for _, row in rows if "".join(row).strip())
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]), default=(1, 0))
        share = count / max(1, widths.total())
        # Prose has spaces and commas too, but no steady number of them.
        is_steady = share >= (0.7 if name == "space" else 0.5) or given
        finds_a_name = any(cell in names for _, row in rows[:20] for cell in row)
        if width > 1 and is_steady and (score := 1 + share - 0.05 * rank + finds_a_name) > best[0]:
            best = score, delimiter, rows, width
    return best[1:]


def _parse(text: str, skipped: int, delimiter: str, width: int, decimal: str) -> Any:
    """Tab-separated text often holds stray quotes, which would swallow the lines after them."""
    content = text.encode(errors="replace")
    table, ragged = _read(content, delimiter, width, decimal, quote='"')
    may_span_lines = '"' in text and (ragged or table.num_rows < _count_lines(content))
    if may_span_lines and (line := _first_bad_quote(text, delimiter)):
        table, ragged = _read(content, delimiter, width, decimal, quote=False)
        if ragged:
            message = f"Line {skipped + line} has a quote that is not closed properly."
            raise unreadable(message, {"line": skipped + line})
    if ragged:
        lines = (line.rstrip("\r\n") for line in io.StringIO(text, newline=""))
        first = ragged.text.splitlines()[0]
        line = skipped + next((number for number, line in enumerate(lines, 1) if line == first), 0)
        raise unreadable(
            f"Line {line} has {ragged.actual_columns} values, but the table has {width} columns: "
            f"{shown(ragged.text)}.",
            {"line": line},
        )
    return table


def _count_lines(content: bytes) -> int:
    breaks = content.count(b"\n") or content.count(b"\r")
    return breaks + (not content.endswith((b"\n", b"\r")))


def _read(
    content: bytes, delimiter: str, width: int, decimal: str, quote: str | bool
) -> tuple[Any, Any]:
    """The table, or None and a row of another width."""
    ragged = []

    def judge(row: Any) -> str:
        if row.text.strip(f" \t{delimiter}"):
            ragged.append(row)
        return "error" if ragged else "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content if content.endswith(b"\n") else content + b"\n"),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), block_size=2**23),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char=quote,
                newlines_in_values=b'"' in content,
                invalid_row_handler=judge,
            ),
            pyarrow.csv.ConvertOptions(
                decimal_point=decimal, null_values=["", "NA", "?"], true_values=[], false_values=[]
            ),
        )
    except pa.ArrowException as error:
        if not ragged:
            raise unreadable(f"The text cannot be read as a table: {str(error)[:200]}") from error
        return None, ragged[0]
    return table, None


def _first_bad_quote(text: str, delimiter: str) -> int | None:
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        return line + 1
    return None
