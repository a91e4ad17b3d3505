"""Reading an uploaded file of any supported format, which its content tells."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from typing import IO

import numpy as np
from bs4.dammit import UnicodeDammit

from service.datasets.compression import expanded
from service.datasets.header import ReadOptions
from service.datasets.json_text import parse_json
from service.datasets.libsvm import LibsvmRows, read_libsvm
from service.datasets.table import Table, check_size, from_records, unreadable
from service.errors import field_error

_LIBSVM_LINE = re.compile(
    rb"(?:^|\r)(?:\xef\xbb\xbf)?[ \t]*[-+.\deE]+[ \t]+(?:qid:\d+[ \t]+)?\d+:[^\s:]+(?:\s|\Z)", re.M
)
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(
    file: IO[bytes], options: ReadOptions, known_names: Collection[str] = ()
) -> Table | LibsvmRows:
    """`known_names` help to find the header."""
    with expanded(file) as content:
        return _read(content, options, known_names)


def _read(
    file: IO[bytes], options: ReadOptions, known_names: Collection[str]
) -> Table | LibsvmRows:
    head = file.read(2**16)
    file.seek(0)
    if not head:
        raise unreadable("The file has no rows.")
    # The libraries for tables are imported on first use, to keep the start short.
    if head.startswith(b"PAR1"):
        from service.datasets.arrow import read_parquet

        return read_parquet(file.read())
    if head.startswith(_WORKBOOK_MAGIC):
        from service.datasets.spreadsheet import read_spreadsheet

        return _without_empty_rows(read_spreadsheet(file.read(), options, known_names))
    if _is_libsvm(head):
        return read_libsvm(file)

    text, warnings = _decode(file.read(), options.encoding)
    if re.match(r'\s*(?:\[\s*[\[{\]]|\{\s*")', text):
        table = _read_json(text)
    elif _is_libsvm(text[: 2**16].encode()):  # saved as UTF-16
        return read_libsvm(io.BytesIO(text.encode()))
    else:
        from service.datasets.delimited import read_delimited

        table = _without_empty_rows(read_delimited(text, options, known_names))
    return replace(table, warnings=warnings + table.warnings)


def _is_libsvm(head: bytes) -> bool:
    """Whether the first line with more than a label starts like `1 3:0.5`."""
    lines = (line for line in head.splitlines() if len(line.partition(b"#")[0].split()) > 1)
    return bool(_LIBSVM_LINE.match(next(lines, b"")))


def _decode(content: bytes, encoding: str | None) -> tuple[str, tuple[str, ...]]:
    decoded = UnicodeDammit(
        content, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"]
    )
    text, used = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        raise unreadable(
            "The file is not a table in a known format, or is UTF-16 and needs `encoding`."
        )
    if text and (
        decoded.contains_replacement_characters or (encoding and len(decoded.tried_encodings) > 1)
    ):
        raise field_error(
            "encoding", f"the file is not valid {encoding or 'UTF-8 or Windows-1252'}."
        )
    if encoding or used.startswith("utf"):
        return text, ()
    return text, (
        f"The file is not UTF-8 and was read as {used}. If that is wrong, set `encoding`.",
    )


def _read_json(text: str) -> Table:
    """A list of records, an object with `records`, or one record on each line."""
    is_lines = re.match(r"\s*\{[^\n]*\}\s*\n\s*\{", text)
    parts = []
    for number, part in enumerate(text.split("\n") if is_lines else [text], 1):
        try:
            parts += [parse_json(part)] if part.strip() else []
        except ValueError as error:
            place = f"Line {number}" if is_lines else "The file"
            raise unreadable(f"{place} is not valid JSON: {error}.") from error
    if is_lines:
        return from_records(parts)
    return from_records(parts[0] if isinstance(parts[0], list) else parts[0].get("records", parts))


def _without_empty_rows(table: Table) -> Table:
    is_empty = np.ones(len(table), np.bool_)
    for column in table.columns:
        if column.numbers is not None:
            is_empty &= np.isnan(column.numbers)
        else:
            blanks = [value is None or not str(value).strip() for value in column.values]
            is_empty &= np.array(blanks)[column.codes]
        if not is_empty.any():
            return table
    check_size(int((~is_empty).sum()), len(table.columns))
    kept = table.take(np.flatnonzero(~is_empty))
    # Numbered again, as if the rows had been blank lines.
    return replace(kept, columns=[replace(c, rows=np.arange(len(kept))) for c in kept.columns])
