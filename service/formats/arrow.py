"""Columns that PyArrow holds: all text from a delimited file, or typed from Parquet."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from service.cells.moments import SECONDS_A_DAY
from service.formats.column import Column, Distinct, Plain, PlainForm
from svm_engine.arrays import IndexArray

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# For each form, the text that PyArrow converts as `service.cells` would, and the type for it.
_PLAIN_TEXT = {
    ".": [(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", pa.float64())],
    ",": [(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?", pa.float64())],
    "date": [
        (f"{_ISO_DATE}({_ISO_TIME})?", pa.timestamp("us")),
        (rf"{_ISO_DATE}{_ISO_TIME}(Z|[-+]\d\d:?\d\d)", pa.timestamp("us", "UTC")),
    ],
}
# Only to tell whether converting the whole column is worth a try.
_CELLS_LOOKED_AT = 12


def is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string())


class ArrowColumn(Column):
    def __init__(self, cells: Any) -> None:
        """`cells` is a chunked array, in which an empty cell is null."""
        super().__init__(cells)
        self._holds: dict[str, bool] = {}

    @classmethod
    def of_text(cls, cells: Sequence[str | None]) -> ArrowColumn:
        return cls(pa.chunked_array([pa.array(cells, pa.large_string())]))

    @cached_property
    def n_empty(self) -> int:
        if pa.types.is_floating(self._cells.type):
            return int(pc.sum(pc.is_null(self._cells, nan_is_null=True), min_count=0).as_py())
        return int(self._cells.null_count)

    def cell(self, row: int) -> Any:
        return _to_python(self._cells.slice(row, 1))[0]

    def cells(self) -> list[Any]:
        return _to_python(self._cells)

    def followed_by(self, other: Column) -> Column:
        return ArrowColumn(pa.chunked_array(self._cells.chunks + other._cells.chunks, pa.string()))

    def _take(self, rows: IndexArray) -> Column:
        if len(rows) == 0 or rows[-1] - rows[0] == len(rows) - 1:
            return ArrowColumn(self._cells.slice(rows[0] if len(rows) else 0, len(rows)))
        is_taken = np.zeros(len(self), np.bool_)
        is_taken[rows] = True
        return ArrowColumn(self._cells.filter(is_taken))

    @cached_property
    def distinct(self) -> Distinct:
        cells = self._cells
        if not len(cells):
            return Distinct([], np.empty(0, np.int64))
        if pa.types.is_dictionary(cells.type):
            whole = cells.unify_dictionaries().combine_chunks()
            coded = pc.dictionary_encode(whole.indices, "encode")
            values, codes = whole.dictionary.take(coded.dictionary), coded.indices
        else:
            try:
                chunks = pc.dictionary_encode(cells, "encode").chunks
            except pa.ArrowNotImplementedError:  # lists, and types of other libraries
                return Column(_to_python(cells)).distinct
            # The chunks share one dictionary.
            values, codes = chunks[-1].dictionary, pa.chunked_array([c.indices for c in chunks])
        return Distinct(_to_python(values), np.asarray(codes).astype(np.int64))

    def rows_with(self, text: str) -> IndexArray:
        cells = pc.utf8_trim_whitespace(self._cells) if self.may_hold(" ") else self._cells
        matches = pc.equal(cells, text).fill_null(not text)
        return np.flatnonzero(np.asarray(matches))

    def _convert(self, form: PlainForm) -> Plain:
        cells, kind = self._cells, self._cells.type
        if is_text(kind):
            return self._convert_text(form)
        if form == "date" and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
            values = _to_floats(cells, pa.timestamp("us", getattr(kind, "tz", None)))
        elif form != "date" and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
            values = _to_floats(cells, pa.float64())
        else:
            return Plain.none(len(self))
        return Plain.of(values, np.isnan(values))

    def _convert_text(self, form: PlainForm) -> Plain:
        cells = self._cells
        for pattern, kind in _PLAIN_TEXT[form]:
            looks_plain = [bool(re.fullmatch(pattern, cell, re.ASCII)) for cell in self._head]
            if looks_plain and not any(looks_plain):
                continue
            # PyArrow refuses a column with one cell of another form, so those must then go.
            must_sift = not all(looks_plain) or (form == "," and self.may_hold("."))
            for is_sifted in (True,) if must_sift else (False, True):
                text = cells
                if is_sifted:
                    text = pc.if_else(pc.match_substring_regex(cells, f"^{pattern}$"), cells, None)
                if form == ",":
                    text = pc.replace_substring(text, ",", ".")
                try:
                    values = _to_floats(text, kind)
                except pa.ArrowInvalid:
                    continue
                return Plain.of(values, np.asarray(cells.is_null()) if cells.null_count else False)
        return Plain.none(len(self))

    @cached_property
    def _head(self) -> list[str]:
        return [cell for cell in self._cells.slice(0, _CELLS_LOOKED_AT).to_pylist() if cell]

    def may_hold(self, character: str) -> bool:
        if character not in self._holds:
            chunks = self._cells.chunks if is_text(self._cells.type) else []
            texts = (buffer.to_pybytes() for chunk in chunks if (buffer := chunk.buffers()[2]))
            self._holds[character] = any(character.encode() in text for text in texts)
        return self._holds[character]

    def plain_example(self, mark: str, *, is_unclear: bool) -> str | None:
        if not self.may_hold(mark):
            return None
        pattern = rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$"
        if not is_unclear:
            fraction = rf"\d*[{mark}](\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
            pattern = rf"^[-+]?({fraction}|(0\d*|\d{{4,}})?[{mark}]\d+)$"
        for cell in self._head:
            if re.match(pattern, cell, re.ASCII):
                return cell
        for chunk in self._cells.chunks:
            if (row := pc.match_substring_regex(chunk, pattern).index(True).as_py()) >= 0:
                return str(chunk[row].as_py())
        return None


def _to_floats(cells: Any, kind: Any) -> Any:
    """Numbers, or days since 1970."""
    converted = cells.cast(kind, safe=False)
    if kind == pa.float64():
        return np.asarray(converted)
    microseconds = converted.cast(pa.int64()).cast(pa.float64(), safe=False)
    return np.asarray(microseconds) / 1e6 / SECONDS_A_DAY


def _to_python(cells: Any) -> list[Any]:
    kind = cells.type
    if pa.types.is_duration(kind):
        counts = cells.cast(pa.int64()).to_pylist()
        return [None if count is None else np.timedelta64(count, kind.unit) for count in counts]
    if pa.types.is_temporal(kind):  # Python's types hold neither nanoseconds nor every year
        cells = cells.cast(pa.string())
    return list(cells.to_pylist())
