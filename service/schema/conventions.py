"""Settling what 1,234 and 01/02/2024 mean, by the clear cells of their column and table."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from service.cells.moments import read_moment
from service.cells.numbers import OTHER_MARK, Numeral, read_numeral
from service.formats.column import Column
from service.formats.options import Delimiter
from service.schema.quantities import DateColumn, NumberColumn, Separators

MARKS, ORDERS = frozenset(OTHER_MARK), frozenset({"dmy", "mdy"})

# The decimal mark that a delimiter suggests, by the separator that is in doubt.
_BY_DELIMITER: dict[tuple[str, Delimiter | None], str | None] = {
    (",", ","): ".",
    (",", ";"): ",",
    (".", ";"): None,
}


class NumberSpelling:
    """How a column spells its numbers."""

    def __init__(self, column: Column) -> None:
        self._column = column
        # Plain numbers are too many to look at one by one, and an example of each sort will do.
        self.rest = (column.others(",") if column.may_hold(",") else column).others(".")

    @cached_property
    def _numerals(self) -> dict[str, Numeral]:
        texts = (cell for cell in self.rest.distinct.cells if isinstance(cell, str))
        return {text: numeral for text in texts if (numeral := read_numeral(text)) is not None}

    @property
    def numerals(self) -> Iterable[Numeral]:
        return self._numerals.values()

    def examples(self) -> list[str]:
        """A few cells that show all that the column does."""
        by_sort: dict[Any, str] = {}
        for text, numeral in self._numerals.items():
            by_sort.setdefault((numeral.shown_mark, numeral.unclear, numeral.is_grouped), text)
        plain = (
            self._column.plain_example(mark, is_unclear=is_unclear)
            for mark in OTHER_MARK
            for is_unclear in (False, True)
        )
        return [*by_sort.values(), *filter(None, plain)]

    @cached_property
    def shown(self) -> set[str]:
        plain = {mark for mark in MARKS if self._column.plain_example(mark, is_unclear=False)}
        return plain | {mark for numeral in self.numerals if (mark := numeral.shown_mark)}

    def unclear(self, separator: str) -> Numeral | None:
        found = next((n for n in self.numerals if n.unclear == separator), None)
        if found is None and (text := self._column.plain_example(separator, is_unclear=True)):
            return read_numeral(text)
        return found

    def separators(self, mark: str | None, *, is_sure: bool) -> Separators:
        """What the separators mean that the column has, or that it would if it has none."""
        if mark is None:
            return {} if any(map(self.unclear, MARKS)) else {".": "decimal"}
        other = OTHER_MARK[mark]
        known = {mark}
        if self.unclear(other) or any(n.is_grouped and n.shown_mark == mark for n in self.numerals):
            known = {mark, other} if is_sure or self.unclear(mark) else {other}
        return {key: role for key, role in both_separators(mark).items() if key in known}

    def settle(self, in_table: set[str], delimiter: Delimiter | None) -> str | None:
        """The decimal mark, if anything tells it. `in_table` is what all columns show."""
        if self.shown or len(in_table & MARKS) == 1:
            return _only(self.shown or in_table & MARKS)
        numeral = self.unclear(",") or self.unclear(".")
        if numeral is None or numeral.unclear is None:
            return None
        usual = "." if numeral.unclear == "." and not in_table & MARKS else None
        return numeral.currency_mark or _BY_DELIMITER.get((numeral.unclear, delimiter), usual)


class DateSpelling:
    def __init__(self, column: Column) -> None:
        self.rest = column.others("date")

    @cached_property
    def _by_order(self) -> dict[str, str]:
        """A cell that shows each order of day and month."""
        texts = (cell for cell in self.rest.distinct.cells if isinstance(cell, str))
        moments = ((read_moment(text), text) for text in texts)
        return {m.shown_order: text for m, text in moments if m is not None and m.shown_order}

    @property
    def shown(self) -> set[str]:
        return set(self._by_order)

    def examples(self) -> list[str]:
        return list(self._by_order.values())

    def settle(self, in_table: set[str]) -> str | None:
        """The order of day and month, if anything tells it."""
        return _only(self.shown or in_table & ORDERS)


def spelling_of(schema: object, column: Column) -> NumberSpelling | DateSpelling | None:
    if isinstance(schema, NumberColumn):
        return NumberSpelling(column)
    return DateSpelling(column) if isinstance(schema, DateColumn) else None


def _only(conventions: set[str]) -> str | None:
    return next(iter(conventions)) if len(conventions) == 1 else None


def both_separators(mark: str) -> Separators:
    return {".": "decimal", ",": "thousands"} if mark == "." else {",": "decimal", ".": "thousands"}


def with_order(schema: DateColumn, order: str | None) -> DateColumn:
    kind: Any = f"date_{order}" if order else "date"
    return replace(schema, kind=kind)


def number_for_file(
    schema: NumberColumn,
    spelling: NumberSpelling,
    in_file: set[str],
    in_training: set[str],
    delimiter: Delimiter | None,
    is_usual_delimiter: bool,
) -> NumberColumn:
    """What training knew stands, unless the file plainly has a mark that training never had."""
    mark = schema.decimal
    is_foreign = bool((in_file - in_training) & MARKS) and mark not in spelling.shown
    if mark in in_training and not is_foreign:
        new = (separator for separator in MARKS if separator not in schema.separators)
        if not any(map(spelling.unclear, new)):
            return schema
        if is_usual_delimiter:
            return replace(schema, separators=both_separators(mark))
    own = spelling.settle(in_file, delimiter)
    return replace(schema, separators=spelling.separators(own, is_sure=True))


def date_for_file(
    schema: DateColumn, spelling: DateSpelling, in_file: set[str], in_training: set[str]
) -> DateColumn:
    """As `number_for_file`."""
    is_foreign = bool((in_file - in_training) & ORDERS) and schema.order not in spelling.shown
    if schema.order and not is_foreign:
        return schema
    return with_order(schema, spelling.settle(in_file))
