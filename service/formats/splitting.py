"""Parting delimited text into cells with PyArrow, and keeping count of the lines."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from service.formats import dialect
from service.formats.header import Row
from service.formats.options import Delimiter
from service.formats.table import unreadable
from svm_engine.arrays import IndexArray

_BLOCK_BYTES = 2**22
_LONGEST_ROW = 2**24


def _positions(text: bytes, character: str) -> IndexArray:
    """A piece at a time, which stays in the processor's cache."""
    codes, size = np.frombuffer(text, np.uint8), 2**18
    starts = range(0, len(text), size)
    return np.concatenate(
        [at + np.flatnonzero(codes[at : at + size] == ord(character)) for at in starts]
    )


def with_newlines(text: bytes) -> bytes:
    """Every line ends in LF or CRLF, so that lines can be counted by the one character."""
    text = text.removesuffix(b"\x1a")  # with which DOS ends a file
    text = text if text.endswith(b"\n") else text + b"\n"
    if b"\r" not in text:
        return text
    after_each = np.frombuffer(text, np.uint8)[_positions(text, "\r") + 1]
    return re.sub(rb"\r\r?\n|\r", b"\n", text) if (after_each != ord("\n")).any() else text


def without_first_lines(blocks: Iterable[bytes], n_lines: int) -> Iterator[bytes]:
    for block in blocks:
        start = 0
        while n_lines and start < len(block):
            start, n_lines = block.index(b"\n", start) + 1, n_lines - 1
        if start < len(block):
            yield block[start:]


def in_whole_rows(blocks: Iterable[bytes], before_quotes: str) -> Iterator[bytes]:
    """The blocks, cut again so that none ends inside quotes that follow one of these characters."""
    other = rf"[^{re.escape(before_quotes)}\n]"
    row = rf'(?:[^"\n]++|(?<!{other})"(?:[^"]++|"")*+"|(?<={other})")*+\n'
    rows, text = re.compile(rf"(?:{row})*+".encode()), b""
    for block in blocks:
        match = rows.match(text) if b'"' in text else None
        # A quote that stays open for longer than any cell is a stray.
        end = match.end() if match and len(text) - match.end() < _LONGEST_ROW else len(text)
        if end:
            yield text[:end]
        text = text[end:] + block
    if text:
        yield text


class Split(NamedTuple):
    table: Any  # the rows that have the right number of cells, and the empty lines
    lines: IndexArray  # where each of them starts
    ragged: list[Row]


class Splitter:
    def __init__(
        self, text: bytes, first_line: int, delimiter: Delimiter | None, width: int
    ) -> None:
        """Every line of `text` ends in LF. `first_line` is its first one's number in the file."""
        ends = _positions(text, "\n")
        self._text, self._starts = text, np.concatenate([[0], ends + 1])
        self._first_line, self._delimiter, self._width = first_line, delimiter, width
        self.n_lines = len(ends)

    def is_blank(self, line: int) -> bool:
        """A line without even a delimiter holds no row."""
        at = line - self._first_line
        return not self._text[self._starts[at] : self._starts[at + 1]].strip(b" \r\n")

    def split(self) -> Split:
        with suppress(pa.ArrowInvalid):  # most files have one whole row on each line
            if (table := self._read(quotes=True)).num_rows == self.n_lines:
                return Split(table, self._first_line + np.arange(self.n_lines), [])
        try:
            return self._split_by_fitting_quotes()
        except pa.ArrowException as error:
            raise unreadable(f"The text cannot be read as a table: {str(error)[:200]}") from error

    def _split_by_fitting_quotes(self) -> Split:
        """Raw text often holds stray quotes, which would swallow the lines after them."""
        if b'"' not in self._text:
            return self._split_any(quotes=False)
        lines = map(bytes.decode, io.BytesIO(self._text))
        if bad_line := dialect.first_bad_quote(lines, self._delimiter):
            raw, line = self._split_any(quotes=False), self._first_line - 1 + bad_line
            if any(len(row.cells) > self._width for row in raw.ragged):
                raise unreadable(
                    f"Line {line} has a quote that is not closed properly. Close it, or double it.",
                    {"line": line},
                )
            return raw
        quoted = self._split_any(quotes=True)
        if self._delimiter == "tab" and len(quoted.lines) + len(quoted.ragged) < self.n_lines:
            # Two strays can pair up, but then each line between them is a whole row by itself.
            raw = self._split_any(quotes=False)
            return quoted if raw.ragged else raw
        return quoted

    def _split_any(self, *, quotes: bool) -> Split:
        ragged: list[Any] = []

        def collect(row: Any) -> str:
            ragged.append(row)
            return "skip"

        table = self._read(quotes=quotes, on_ragged=collect)
        heights = np.ones(table.num_rows + len(ragged), np.int64)
        places = [row.number - 1 for row in ragged]
        regular = np.delete(np.arange(len(heights)), places)
        if len(heights) < self.n_lines:
            heights[places] += np.array([row.text.count("\n") for row in ragged], np.int64)
            for cells in table.columns:
                heights[regular] += np.asarray(pc.count_substring(cells, "\n").fill_null(0))
        lines = self._first_line + np.cumsum(heights) - heights
        rows = [
            Row(line, next(dialect.split([row.text], self._delimiter, quotes)))
            for line, row in zip(lines[places].tolist(), ragged, strict=True)
            if row.text.strip()
        ]
        return Split(table, lines[regular], rows)

    def _read(self, *, quotes: bool, on_ragged: Any = None) -> Any:
        """With `on_ragged` it takes any rows, on one thread, since only then are they numbered."""
        names = list(map(str, range(self._width)))
        block_size = max(_BLOCK_BYTES, min(2**30, 2 * int(np.diff(self._starts).max())))
        return pyarrow.csv.read_csv(
            pa.BufferReader(self._text),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=block_size, use_threads=not on_ragged
            ),
            pyarrow.csv.ParseOptions(
                delimiter=dialect.CHARACTERS[self._delimiter],
                quote_char='"' if quotes else False,
                newlines_in_values=bool(on_ragged),
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
