"""How a published pipeline's cells are read: as pandas would hand them to it, and no more kindly.

Nothing is trimmed and no case is folded, since the pipeline would do neither. A cell that the
pipeline would refuse is refused here too.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from service.cells.marks import Marks
from service.cells.text import tidy, written
from service.errors import shown
from service.formats.column import Column, PlainForm
from service.formats.options import ReadOptions
from service.formats.table import Table
from service.schema.levels import CategoryColumn, TextColumn
from service.schema.parsing import ColumnSchema
from service.schema.quantities import NumberColumn
from service.schema.schema import Schema

# The level of a text without characters, since "" stands for a missing value.
EMPTY_TEXT = '""'
# What `pandas.read_csv` takes for a missing value.
_MARKS_OF_PANDAS = frozenset(
    {"", "#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN"}
    | {"<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null"}
)
_BOOLEANS = {"true": 1, "false": 0}
_NO_IMPUTER = "the value is missing, and the published pipeline has no imputer for this column."


def _unknown(cell: Any) -> ValueError:
    return ValueError(f"the published pipeline has no category {shown(cell)}, and takes no others.")


def _untrimmed(cell: Any) -> str:
    return cell if isinstance(cell, str) else written(cell)


def spell_level(value: str | float | None) -> str:
    """None is a missing value."""
    if isinstance(value, float) and not value.is_integer():
        return repr(value)
    return EMPTY_TEXT if value == "" else _untrimmed(value)


def _number_in(text: str) -> float | None:
    """A whole number keeps all its digits."""
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return _BOOLEANS.get(text.lower())


@dataclass(frozen=True, kw_only=True)
class ExactNumber(NumberColumn):
    """True and false are 1 and 0."""

    is_required: bool = False
    allowed: list[float] | None = None  # if it is a category too, and one that takes no others

    def read(self, cell: Any, marks: Marks) -> float:
        value = NumberColumn.read(self, cell, marks)
        if value != value:
            if self.is_required:
                raise ValueError(_NO_IMPUTER)
        elif self.allowed is not None and value not in self.allowed:
            raise _unknown(cell)
        return value

    def _value(self, cell: Any, text: str, marks: Marks) -> float:
        if text.lower() in _BOOLEANS:
            return float(_BOOLEANS[text.lower()])
        return super()._value(cell, text, marks)

    def plain_form(self, column: Column, marks: Marks) -> PlainForm | None:
        if self.allowed is not None or marks.numbers:
            return None
        form = super().plain_form(column, marks)
        if form is None or not self.is_required:
            return form
        values, others = column.plain(form)
        return form if np.count_nonzero(np.isnan(values)) == len(others) else None


@dataclass(frozen=True, kw_only=True)
class ExactCategory(CategoryColumn):
    case_matters: bool = True
    holds: Literal["text", "numbers"] = "text"
    is_required: bool = False
    takes_missing: bool = False  # whether training had missing values, or an imputer for them
    takes_others: bool = True
    # These two describe a request's cells, and are not set in a stored model.
    is_spelt: bool = False  # whether they are a text file's, which writes a missing value as NA
    marks_given: list[str] = field(default_factory=list)

    def read(self, cell: Any, marks: Marks) -> str | None:
        level = self._of_number(cell, marks) if self.holds == "numbers" else self._of_text(cell)
        if self.marks_given and tidy(written(cell)) in self.marks_given:
            level = ""
        if level is None and not self.takes_others:
            raise _unknown(cell)
        if level == "" and self.is_required:
            raise ValueError(_NO_IMPUTER)
        return level

    def _of_text(self, cell: Any) -> str | None:
        text = _untrimmed(cell)
        # A text file writes a missing value and a text without characters alike.
        if not text and (self.takes_missing if self.is_spelt else not isinstance(cell, str)):
            return ""
        if (level := self._by_value.get(text)) is not None:
            return level
        return "" if self.is_spelt and text in _MARKS_OF_PANDAS else None

    def _of_number(self, cell: Any, marks: Marks) -> str | None:
        if isinstance(cell, int | float):
            return self._by_value.get(cell) if cell == cell else ""
        if tidy(text := written(cell)) in marks.anywhere or text in _MARKS_OF_PANDAS:
            return ""
        return self._by_value.get(_number_in(text))

    @cached_property
    def _by_value(self) -> dict[Any, str]:
        if self.holds == "numbers":
            return {n: level for level in self.levels if (n := _number_in(level)) is not None}
        return {"" if level == EMPTY_TEXT else level: level for level in self.levels}


@dataclass(frozen=True, kw_only=True)
class ExactText(TextColumn):
    def read(self, cell: Any, marks: Marks) -> str:
        return _untrimmed(cell)


ExactColumn = ExactNumber | ExactCategory | ExactText
_CLASSES: dict[str, type[ExactColumn]] = {
    "number": ExactNumber,
    "category": ExactCategory,
    "text": ExactText,
}


@dataclass(frozen=True)
class ExactSchema(Schema):
    columns: list[Annotated[ExactColumn, Field(discriminator="kind")]]  # type: ignore[assignment]
    is_exact: Literal[True] = True

    @staticmethod
    def column_class(kind: str) -> type[ColumnSchema]:
        return _CLASSES[kind]

    def told(self, options: ReadOptions) -> Schema:
        schema = super().told(options)
        if not options.missing:
            return schema
        return _with_categories(schema, marks_given=list(map(tidy, options.missing)))

    def for_file(self, table: Table, later_chunks: Iterable[Table]) -> Schema:
        return _with_categories(super().for_file(table, later_chunks), is_spelt=table.is_text)


def _with_categories(schema: Schema, **changes: Any) -> Schema:
    columns = [replace(c, **changes) if isinstance(c, ExactCategory) else c for c in schema.columns]
    return replace(schema, columns=columns)
