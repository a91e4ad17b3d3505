"""A first look at a column: whether it holds numbers, dates, times or labels."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from service.cells.marks import Marks
from service.cells.moments import read_hours, read_moment
from service.cells.numbers import read_numeral
from service.cells.text import is_single_value, tidy, written
from service.formats.column import Column
from service.schema.conventions import DateSpelling, NumberSpelling

Kind = Literal["number", "category", "text", "date", "date_dmy", "date_mdy", "time", "vector"]

# A column holds quantities if no more than this share of its values are something else.
_SHARE_OF_STRAYS = 0.1
# A few numbers among labels, as in 1, 2, 3+, are labels too.
_MOST_NUMBERS_AMONG_LABELS = 10
_MOST_CELLS_TALLIED = 3000
# Beside 900, these are multiples and not units.
_MULTIPLES = {"k", "m", "mn", "mio", "b", "bn", "t"}


@dataclass(frozen=True)
class Survey:
    kind: Kind | None  # None for labels, which may yet be categories, text or vectors
    spelling: NumberSpelling | DateSpelling | None = None
    unit: str = ""

    @property
    def shown(self) -> set[str]:
        return self.spelling.shown if self.spelling else set()


def survey(column: Column, given: Kind | None, marks: Marks) -> Survey:
    if given in ("category", "text", "time", "vector"):
        return Survey(given)
    if given in (None, "number"):
        numbers = NumberSpelling(column)
        unit = _common_unit(column, numbers.rest, marks)
        if unit is not None or given:
            is_duration = any(isinstance(c, np.timedelta64) for c in numbers.rest.distinct.cells)
            return Survey("number", numbers, "s" if is_duration else unit or "")
    dates = DateSpelling(column)
    if given or _tally(column, dates.rest, marks, _date_unit):
        return Survey(given or "date", dates)
    return Survey("time" if _tally(column, column, marks, _time_unit) else None)


# Each gives the cell's unit, or None if the cell is of another kind.
def _number_unit(cell: Any) -> str | None:
    if isinstance(cell, np.timedelta64) or not is_single_value(cell):
        return None
    numeral = read_numeral(written(cell))
    return None if numeral is None else numeral.unit.casefold()


def _date_unit(cell: Any) -> str | None:
    return None if read_moment(written(cell)) is None else ""


def _time_unit(cell: Any) -> str | None:
    return None if read_hours(cell) is None else ""


def _tally(
    column: Column, rest: Column, marks: Marks, unit_of: Callable[[Any], str | None]
) -> Counter[str | None] | None:
    """The rows of each unit, if few values are strays. `rest` has the cells that are not plain."""
    units = Counter[str | None]()
    if len(rest) < len(column):
        units[""] = (len(column) - column.n_empty) - (len(rest) - rest.n_empty)
    cells, counts = rest.distinct.cells, rest.distinct.counts
    # Among so many, a stray changes nothing here. Reading the column then finds and names it.
    step = len(cells) // _MOST_CELLS_TALLIED + 1
    commonest = int(np.argmax(counts)) if counts else 0  # often a mark, and too heavy to skip
    for code in {commonest, *range(0, len(cells), step)} if cells else ():
        cell, count = cells[code], counts[code] * (1 if code == commonest else step)
        if not is_single_value(cell):
            units[None] += count
        elif tidy(written(cell)) not in marks.for_quantities:
            units[unit_of(cell)] += count
        if units[None] > _SHARE_OF_STRAYS * len(column):
            return None
    return units if units.total() and units[None] <= _SHARE_OF_STRAYS * units.total() else None


def _common_unit(column: Column, rest: Column, marks: Marks) -> str | None:
    """None if the column does not hold numbers of one unit."""
    if (units := _tally(column, rest, marks, _number_unit)) is None:
        return None
    common = units.most_common(1)[0][0]
    n_bare = units[""] if common and common not in _MULTIPLES else 0
    if (n_strays := units.total() - units[common] - n_bare) == 0:
        return common
    if n_strays > _SHARE_OF_STRAYS * units.total():
        return None
    some = column.distinct.cells[:1000]
    is_varied = sum(_number_unit(cell) == common for cell in some) > _MOST_NUMBERS_AMONG_LABELS
    return common if is_varied else None
