"""Inferring what each column of a training table holds, from all of its cells."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, partial
from itertools import islice
from typing import Literal

import numpy as np

from service.cells.marks import Marks
from service.cells.moments import read_moment
from service.cells.numbers import read_numeral
from service.cells.text import count_words, is_single_value, written
from service.errors import listed
from service.formats.column import Column
from service.formats.options import ReadOptions
from service.formats.table import Table
from service.schema.conventions import DateSpelling, NumberSpelling, with_order
from service.schema.levels import (
    MOST_LEVELS,
    CategoryColumn,
    TextColumn,
    find_levels,
    missing_among,
)
from service.schema.parsing import ColumnSchema, Parsed, for_each_column, parse_column
from service.schema.quantities import DateColumn, NumberColumn, TimeColumn
from service.schema.survey import Kind, survey
from service.schema.vectors import VectorColumn, vector_length
from svm_engine.arrays import FloatArray

Useless = Literal["identifier", "group", "constant", "unsupported"]

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\s_.-])(?:id|uuid)$|^id[\s_.-]"
    r"|^(?:no|nr|#|编号|序号|番号)\.?$|^(?:row.?)?index$|^unnamed: 0$|^column 0$)|[a-z]I[dD]$"
)
_NAME_OF_A_GROUP = re.compile(
    r"(?i)^(?:customer|client|user|patient|subject|participant|account|session)(?:[\s_.-]?(?:no|nr|number|key|code))?$"
)
# With fewer values, such as ten shops, an id is more use as a category.
_FEWEST_GROUPS = 20
# With fewer rows, values that never repeat say nothing about the column.
_FEWEST_ROWS_TO_JUDGE = 20
_DISTINCT_SHARE_OF_IDS = 0.9
_WORDS_IN_TEXT = 2.5
_MOST_CODES = 500
# A year of two digits lies at most this far ahead, unless the column has later dates.
_YEARS_AHEAD = 15


@dataclass(frozen=True)
class Inferred:
    schema: ColumnSchema
    read: Callable[[], Parsed]  # put off, since an identifier is slow to read and seldom used
    useless: Useless | None = None  # why it is left out, unless it is asked for
    advice: str | None = None

    @cached_property
    def parsed(self) -> Parsed:
        return self.read()

    @property
    def type(self) -> str:
        return self.useless or self.schema.kind


@dataclass(frozen=True)
class Inference:
    columns: list[Inferred]
    conventions: set[str]  # the decimal marks and date orders that the table has


def infer(table: Table, options: ReadOptions, given: Mapping[int, Kind]) -> Inference:
    """`given` has the kinds of some columns, by position."""
    marks, positions = Marks(options.missing), range(len(table.columns))
    declared: dict[int, Kind] = {
        at: "category" for at in positions if table.names[at] in table.categories
    }
    kinds = declared | dict(given)
    surveys = for_each_column(
        lambda at: survey(table.columns[at], kinds.get(at), marks), positions, len(table)
    )
    shown = set[str]().union(*(found.shown for found in surveys))
    conventions = set(shown)

    def finish(at: int) -> Inferred:
        name, column, found = table.names[at], table.columns[at], surveys[at]
        schema: ColumnSchema = TimeColumn(name=name)
        if isinstance(spelling := found.spelling, NumberSpelling):
            mark = options.decimal or spelling.settle(shown, table.container.delimiter)
            separators = spelling.separators(mark, is_sure=bool(options.decimal) or mark in shown)
            schema = NumberColumn(name=name, separators=separators, unit=found.unit)
            conventions.update(filter(None, [mark]))
        elif isinstance(spelling, DateSpelling):
            order = str(found.kind).partition("_")[2] or spelling.settle(shown)
            dates = DateColumn(name=name, first_year=_first_year(column, spelling))
            schema = with_order(dates, order)
            conventions.update(filter(None, [order]))
        elif found.kind != "time":
            return _infer_labels(name, column, found.kind, marks)
        parsed = parse_column(schema, column, marks)
        assert isinstance(parsed.values, np.ndarray)
        if schema.kind == "number" and at not in given and _are_codes(column, parsed.values):
            return _infer_labels(name, column, "category", marks)
        useless = None if parsed.faults else _useless(schema, parsed.values)
        return Inferred(schema, lambda: parsed, useless)

    return Inference(for_each_column(finish, positions, len(table)), conventions)


def _first_year(column: Column, spelling: DateSpelling) -> int:
    usual = date.today().year + _YEARS_AHEAD - 99
    cells = spelling.rest.distinct.cells
    texts = (cell for cell in cells[:: len(cells) // 1000 + 1] if isinstance(cell, str))
    moments = (read_moment(text, usual) for text in texts if re.search(r"\d{4}", text))
    days = np.concatenate([column.plain("date").values, [m.days for m in moments if m]])
    if len(days := days[~np.isnan(days)]) == 0:
        return usual
    years = 1970 + days[:: len(days) // 10_000 + 1] / 365.25
    # Quantiles, since 9999-12-31 often stands for "never".
    early, late = np.quantile(years, [0.01, 0.9]).tolist()
    return int(min(max(usual, late - 90), early))


def _are_codes(column: Column, values: FloatArray) -> bool:
    """Whether its numbers only name a few things, as postcodes with a leading zero do."""
    present = np.flatnonzero(~np.isnan(values[: 10 * _MOST_CODES]))
    head = values[present]
    most = min(_MOST_CODES, max(len(values) // 10, min(10, len(values) // 2)))
    if (
        not len(head)
        or (head != np.rint(head)).any()
        or len(written(column.cell(present[0]))) < 4
        or len(np.unique(head)) > most
    ):
        return False
    digits = [text for text in map(written, column.distinct.cells) if text.isdigit()]
    lengths = set(map(len, digits))
    is_padded = len(lengths) == 1 and min(lengths) > 3 and any(text[0] == "0" for text in digits)
    # Beyond 15 digits, a float would make one number of several.
    return len(digits) <= most and (is_padded or min(lengths, default=0) > 15)


def _useless(schema: ColumnSchema, values: FloatArray) -> Useless | None:
    is_gap = np.isnan(values)
    present = values[~is_gap] if is_gap.any() else values
    if len(present) == 0:
        return "constant"
    if (low := present.min()) == (high := present.max()):
        return None if is_gap.any() else "constant"
    if schema.kind != "number":
        return None
    is_named = _names_an_identifier(schema.name)
    has_no_gaps = low in (0, 1) and high - low + 1 == len(present)
    is_row_number = has_no_gaps and len(present) >= _FEWEST_ROWS_TO_JUDGE
    if not (is_named or is_row_number) or (present != np.rint(present)).any():
        return None
    n_distinct = len(np.unique(present))
    if n_distinct >= (_DISTINCT_SHARE_OF_IDS if is_named else 1) * len(present):
        return "identifier"
    return "group" if _are_groups(schema.name, n_distinct, len(present)) else None


def _are_groups(name: str, n_distinct: int, n_rows: int) -> bool:
    """Whether the column is an identifier that repeats."""
    is_repeated = _FEWEST_GROUPS <= n_distinct < _DISTINCT_SHARE_OF_IDS * n_rows
    return is_repeated and _names_an_identifier(name)


def _names_an_identifier(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.search(name) or _NAME_OF_A_GROUP.match(name))


def count_spellings(column: Column) -> tuple[Counter[str], int]:
    """The rows of each spelling, and the number of rows with lists or binary data."""
    spellings, n_unsupported = Counter[str](), 0
    for cell, count in zip(column.distinct.cells, column.distinct.counts, strict=True):
        if type(cell) is str or is_single_value(cell):
            spellings[written(cell)] += count
        else:
            n_unsupported += count
    return spellings, n_unsupported


def _infer_labels(name: str, column: Column, given: Kind | None, marks: Marks) -> Inferred:
    if given in (None, "vector") and (length := vector_length(column, marks, is_given=bool(given))):
        vectors = VectorColumn(name=name, length=length)
        return Inferred(vectors, partial(parse_column, vectors, column, marks))
    spellings, n_unsupported = count_spellings(column)
    levels = find_levels(spellings, missing_among(spellings, marks))
    counts, n_present = levels.counts, levels.counts.total()
    rarely_repeats = 2 * len(counts) > n_present
    n_words = sum(map(count_words, counts)) / max(1, len(counts))
    is_text = n_words >= _WORDS_IN_TEXT and (rarely_repeats or len(counts) > 100)
    schema: ColumnSchema = TextColumn(name=name)
    if given == "category" or not (given or is_text):
        commonest = [level for level, _ in counts.most_common(MOST_LEVELS)]
        schema = CategoryColumn(
            name=name, levels=sorted(commonest), case_matters=levels.case_matters
        )
    advice = None if given or is_text else _about_numbers_among_labels(name, counts)
    inferred = Inferred(schema, partial(parse_column, schema, column, marks), advice=advice)
    if n_unsupported > n_present:
        return replace(inferred, useless="unsupported")
    if len(counts) + (n_present < len(column)) == 1:
        return replace(inferred, useless="constant")
    if not is_text and _are_groups(name, len(counts), n_present):
        return replace(inferred, useless="group")
    if not is_text and not given and rarely_repeats and n_present >= _FEWEST_ROWS_TO_JUDGE:
        return replace(inferred, useless="identifier")
    return inferred


def _about_numbers_among_labels(name: str, counts: Counter[str]) -> str | None:
    """A quantity loses its order as a category, and all its worth as an identifier."""
    levels = list(islice(counts, MOST_LEVELS))
    others = [level for level in levels if (numeral := read_numeral(level)) is None or numeral.unit]
    n_numbers = len(levels) - len(others)
    has_fractions = any("." in level or "," in level for level in set(levels) - set(others))
    if n_numbers <= max(10, len(others)) or (len(others) > 5 and not has_fractions):
        return None
    return (
        f"Column {name!r} has many numbers, but is not used as a number because of "
        f"{listed(others[:5])}. If those mean missing, list them in `missing`."
    )
