"""How the cells of a column of numbers, dates or times are read. A missing one is NaN."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from service.cells.marks import Marks
from service.cells.moments import read_hours, read_moment
from service.cells.numbers import OTHER_MARK, TOO_LARGE, read_numeral
from service.cells.text import tidy, written
from service.errors import shown
from service.formats.column import Column, PlainForm

Separators = dict[Literal[".", ","], Literal["decimal", "thousands"]]
DateKind = Literal["date", "date_dmy", "date_mdy"]


class UnclearError(ValueError):
    """A cell can be read in two ways, and nothing says which."""

    def __init__(self, problem: str, field: str) -> None:
        super().__init__(problem)
        self.field = field


@dataclass(frozen=True, kw_only=True)
class QuantityColumn:
    name: str
    # Unreadable cells of rows that training left out, such as "Total". They count as missing,
    # so that the training file can be scored.
    strays: list[str] = field(default_factory=list)

    def read(self, cell: Any, marks: Marks) -> float:
        """Raises ValueError, which says what is wrong with the cell."""
        text = written(cell)
        if (tidied := tidy(text)) in marks.for_quantities or tidied in self.strays:
            return math.nan
        return self._value(cell, text, marks)

    def _value(self, cell: Any, text: str, marks: Marks) -> float:
        raise NotImplementedError

    def plain_form(self, column: Column, marks: Marks) -> PlainForm | None:
        """The form of the cells that need not be read one by one."""
        return None


@dataclass(frozen=True, kw_only=True)
class NumberColumn(QuantityColumn):
    kind: Literal["number"] = "number"
    # What each separator means in a number such as 1,234. With any other, that is refused.
    separators: Separators = field(default_factory=lambda: {".": "decimal"})
    unit: str = ""

    @property
    def decimal(self) -> str | None:
        for separator, role in self.separators.items():
            return separator if role == "decimal" else OTHER_MARK[separator]
        return None

    @cached_property
    def _plain_text(self) -> re.Pattern[str]:
        """What Python's `float` reads as this column would, in a tenth of the time."""
        fraction = r"(?:\.\d+)?" if self.separators.get(".") == "decimal" else ""
        return re.compile(rf"-?\d{{1,20}}{fraction}", re.ASCII)

    def read(self, cell: Any, marks: Marks) -> float:
        if type(cell) is str and self._plain_text.fullmatch(cell):
            cell = float(cell)
        if type(cell) in (float, int) and -TOO_LARGE < cell < TOO_LARGE:
            return math.nan if cell in marks.numbers else float(cell)
        if type(cell) is float and math.isinf(cell):
            return math.nan
        return super().read(cell, marks)

    def _value(self, cell: Any, text: str, marks: Marks) -> float:
        if isinstance(cell, np.timedelta64):
            return float(cell / np.timedelta64(1, "s") if self.unit else cell.astype(np.int64))
        numeral = read_numeral(text)
        if numeral is None or (numeral.unit and numeral.unit.casefold() != self.unit.casefold()):
            unit = f" of {self.unit}" if self.unit else ""
            raise ValueError(f"{shown(cell)} is not a number{unit}.")
        number = numeral.value
        if numeral.unclear and isinstance(cell, str | bytes):
            is_known = numeral.unclear in self.separators
            if (mark := self.decimal if is_known else numeral.currency_mark) is None:
                problem = f"{shown(cell)} is ambiguous, as it could be a fraction or thousands."
                raise UnclearError(f"{problem} Set `decimal` to ',' or '.'.", "decimal")
            number = numeral.by_mark[mark]
        if not abs(number) < TOO_LARGE:
            raise ValueError(f"{shown(cell)} is too large.")
        return math.nan if number in marks.numbers else number

    def plain_form(self, column: Column, marks: Marks) -> PlainForm | None:
        form: PlainForm = "," if self.decimal == "," else "."
        is_safe = form in self.separators or not column.plain_example(form, is_unclear=True)
        return form if is_safe else None


@dataclass(frozen=True, kw_only=True)
class DateColumn(QuantityColumn):
    """Days since 1970. The kind says whether day or month comes first in such as 01/02/2024."""

    kind: DateKind = "date"
    first_year: int  # of the hundred that a year of two digits can stand for

    @property
    def order(self) -> str | None:
        return self.kind.removeprefix("date").lstrip("_") or None

    def _value(self, cell: Any, text: str, marks: Marks) -> float:
        if (moment := read_moment(text, self.first_year)) is None:
            raise ValueError(f"{shown(cell)} is not a date.")
        if not moment.is_unclear:
            return moment.days
        if self.order is None:
            problem = f"{shown(cell)} could be day-first or month-first. Write it as 2024-12-31."
            raise UnclearError(problem, "column_types")
        return moment.by_order[self.order]

    def plain_form(self, column: Column, marks: Marks) -> PlainForm | None:
        return None if marks.has_dates else "date"


@dataclass(frozen=True, kw_only=True)
class TimeColumn(QuantityColumn):
    """Hours since midnight, or those of a duration."""

    kind: Literal["time"] = "time"

    def _value(self, cell: Any, text: str, marks: Marks) -> float:
        if (hours := read_hours(cell)) is None:
            raise ValueError(f"{shown(cell)} is not a time such as 13:08.")
        return hours
