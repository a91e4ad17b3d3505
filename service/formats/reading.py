"""Reading an uploaded file of any supported format, which its content tells."""

import io
import re
from dataclasses import replace
from typing import IO

from service.errors import field_error
from service.formats.arff import is_arff, read_arff
from service.formats.compression import expanded
from service.formats.libsvm import LibsvmRows, is_libsvm, read_libsvm
from service.formats.options import Expected, FileOptions
from service.formats.records import is_json, read_json
from service.formats.table import Table, unreadable

_HEAD_BYTES = 2**16
_WORKBOOK_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NO_TABLES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "a picture",
    rb"%PDF-": "a PDF document",
    rb"(?i:(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml))": "a web page or XML",
    rb"SQLite format 3\0": "an SQLite database",
    rb"ARROW1\0": "an Arrow or Feather file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x02-\x05]": "a pickle",
}
_FORMATS = "Send delimited text, a workbook, Parquet, JSON, ARFF or a LIBSVM file."


def read_file(
    file: IO[bytes], options: FileOptions, expected: Expected | None = None
) -> Table | LibsvmRows:
    with expanded(file) as content:
        data = _read(content, options, expected or Expected())
    if isinstance(data, LibsvmRows):
        return data
    known = replace(
        data.container, width=len(data.columns), is_header_given=options.header is not None
    )
    return replace(data, container=known)


def _read(file: IO[bytes], options: FileOptions, expected: Expected) -> Table | LibsvmRows:
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    if not head:
        raise unreadable("The file has no rows.")
    for magic, what in _NO_TABLES.items():
        if re.match(magic, head):
            raise unreadable(f"The file is {what}, not a table that can be read. {_FORMATS}")
    # The libraries for tables are imported on first use, to keep the start short.
    if head.startswith(_WORKBOOK_MAGIC):
        from service.formats.workbook import read_workbook

        return read_workbook(file.read(), options, expected)
    if options.sheet is not None:
        raise field_error("sheet", "it applies only to workbooks, and the file is not one.")
    # Text, which has lines and no NUL, may start with a column named PAR1.
    if head.startswith(b"PAR1") and (b"\0" in head or not re.search(rb"[\r\n]", head)):
        from service.formats.parquet import read_parquet

        return read_parquet(file.read(), expected)
    if is_libsvm(head):
        return read_libsvm(file)
    return _read_text(file.read(), options, expected)


def _read_text(content: bytes, options: FileOptions, expected: Expected) -> Table | LibsvmRows:
    from service.formats.encoding import to_utf8

    first_choice = expected.container.encoding if expected.container else None
    text, encoding = to_utf8(content, options.encoding, first_choice)
    if (at := text.find(b"\0")) >= 0:
        line = text.count(b"\n", 0, at) + 1
        problem = "The file is not text, or is UTF-16 and needs `encoding`"
        raise unreadable(f"Line {line} has a NUL byte. {problem}.", {"line": line})
    if is_json(text):
        table = read_json(text)
    elif is_arff(text):
        table = read_arff(text.decode())
    elif is_libsvm(text[:_HEAD_BYTES]):  # saved as UTF-16
        return read_libsvm(io.BytesIO(text))
    else:
        from service.formats.delimited import read_delimited

        table = read_delimited(text, options, expected)
    if not options.encoding and encoding not in (None, first_choice, "utf-16", "utf-32"):
        table = table.warn(
            f"The file is not UTF-8 and was read as {encoding}. If that is wrong, set `encoding`."
        )
    return replace(table, container=replace(table.container, encoding=encoding))
