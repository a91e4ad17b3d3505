"""Reading an uploaded file of any supported format, which its content tells."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import IO

from service.errors import field_error
from service.formats.arff import is_arff, read_arff
from service.formats.compression import expanded, expands_beyond
from service.formats.libsvm import LibsvmRows, is_libsvm, read_libsvm_in_chunks
from service.formats.options import Expected, FileOptions
from service.formats.records import is_json, read_json
from service.formats.table import Table, unreadable

Chunk = Table | LibsvmRows

CHUNK_BYTES = 2**23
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


class Chunks:
    """A file's rows, about `size` bytes of them at a time. It can be gone through repeatedly.

    A workbook, ARFF and a JSON list come as one chunk. Any chunk may carry the file's warnings.
    """

    def __init__(
        self, content: IO[bytes], options: FileOptions, expected: Expected, size: int | None
    ) -> None:
        self._content, self._options, self._expected, self._size = content, options, expected, size
        self._only: Chunk | None = None

    def __iter__(self) -> Iterator[Chunk]:
        if self._only is not None:
            yield self._only
            return
        n_rows = 0
        for chunk in _read(self._content, self._options, self._expected, self._size):
            if isinstance(chunk, Table):
                is_given = self._options.header is not None
                known = replace(chunk.container, width=len(chunk.columns), is_header_given=is_given)
                chunk = replace(chunk, container=known, first_row=n_rows)
            only = None if n_rows else chunk
            n_rows += len(chunk)
            yield chunk
        self._only = only


@contextmanager
def read_in_chunks(
    file: IO[bytes], options: FileOptions, expected: Expected | None = None
) -> Iterator[Chunks]:
    with expanded(file) as content:
        yield Chunks(content, options, expected or Expected(), CHUNK_BYTES)


def read_file(file: IO[bytes], options: FileOptions, expected: Expected | None = None) -> Chunk:
    with expanded(file) as content:
        (whole,) = Chunks(content, options, expected or Expected(), None)
    return whole


def is_larger_than(file: IO[bytes], size: int) -> bool:
    """Once unpacked. Finding out takes little time and memory, however far the file expands."""
    if expands_beyond(file, size):
        return True
    with expanded(file) as content:
        if _is_parquet(_head(content)):
            from service.formats.parquet import unpacked_size

            return unpacked_size(content) > size
    return False


def _head(file: IO[bytes]) -> bytes:
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    return head


def _is_parquet(head: bytes) -> bool:
    """Text, which has lines and no NUL, may start with a column named PAR1."""
    return head.startswith(b"PAR1") and (b"\0" in head or not re.search(rb"[\r\n]", head))


def _read(
    file: IO[bytes], options: FileOptions, expected: Expected, size: int | None
) -> Iterator[Chunk]:
    if not (head := _head(file)):
        raise unreadable("The file has no rows.")
    for magic, what in _NO_TABLES.items():
        if re.match(magic, head):
            raise unreadable(f"The file is {what}, not a table that can be read. {_FORMATS}")
    # The libraries for tables are imported on first use, to keep the start short.
    if head.startswith(_WORKBOOK_MAGIC):
        from service.formats.workbook import read_workbook

        return iter([read_workbook(file.read(), options, expected)])
    if options.sheet is not None:
        raise field_error("sheet", "it applies only to workbooks, and the file is not one.")
    if _is_parquet(head):
        from service.formats.parquet import read_parquet

        return read_parquet(file, expected, size)
    if is_libsvm(head):
        return read_libsvm_in_chunks(file, size)
    return _read_text(file, options, expected, size)


def _read_text(
    file: IO[bytes], options: FileOptions, expected: Expected, size: int | None
) -> Iterator[Chunk]:
    from service.formats.delimited import read_delimited
    from service.formats.encoding import Text

    first_choice = expected.container.encoding if expected.container else None
    text = Text(file, options.encoding, first_choice)
    head = b"".join(islice(text.blocks(2 * _HEAD_BYTES), 2))  # at least two lines
    if is_json(head):
        tables = read_json(head, lambda: text.blocks(size and size // 4))
    elif is_arff(head):
        tables = iter([read_arff(b"".join(text.blocks(None)).decode())])
    elif is_libsvm(head):  # saved as UTF-16
        yield from read_libsvm_in_chunks(io.BytesIO(b"".join(text.blocks(None))), size)
        return
    else:
        tables = read_delimited(text, options, expected, size)
    encoding, warnings = text.encoding, []
    if not options.encoding and encoding not in (None, first_choice, "utf-16", "utf-32"):
        warnings.append(
            f"The file is not UTF-8 and was read as {encoding}. If that is wrong, set `encoding`."
        )
    for table in tables:
        yield replace(table.warn(*warnings), container=replace(table.container, encoding=encoding))
