"""Finding where a table starts among the first rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_low
from typing import Any

from service.cells.marks import USUAL_MARKS
from service.cells.moments import read_hours, read_moment
from service.cells.numbers import read_numeral
from service.cells.text import tidy, written
from service.formats.options import Expected
from service.formats.table import unreadable

_MOST_ROWS_ABOVE, _ROWS_COMPARED = 60, 30
_COLUMNS_COMPARED_AT_EACH_END = 60
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,4}[°%/$€£].{0,5}|[kcmnμ]?(?:m[23]?|g|s|l|w|wh|v|hz|pa)|t|h|k|in|ft|lbs?|mph"
    r"|ppm|ppb|hpa|bar|deg\w*|sec|min|hours|days|months|years|usd|eur|gbp|chf|units?|[-=_]{4,}"
)
TEXT, _NUMBER = "text", "number"


def sort_of(text: str) -> str | None:
    """Roughly what a cell holds, or None if nothing: enough to tell names from values."""
    if tidy(text) in USUAL_MARKS.for_quantities:
        return None
    if (numeral := read_numeral(text)) is not None:
        return _NUMBER + numeral.unit
    return TEXT if read_moment(text) is None and read_hours(text) is None else "moment"


class Row:
    def __init__(self, line: int, cells: Sequence[Any]) -> None:
        self.line, self.cells = line, [written(cell) for cell in cells]
        self.filled = [cell for cell in self.cells if cell]
        self._sorts: dict[int, str | None] = {}

    def cell(self, at: int) -> str:
        """Empty beyond the row's end."""
        return self.cells[at] if at < len(self.cells) else ""

    def sort(self, at: int) -> str | None:
        if at not in self._sorts:
            self._sorts[at] = sort_of(self.cell(at))
        return self._sorts[at]

    @property
    def extent(self) -> int:
        """Its length without the empty cells at its end."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


class Body:
    """What a table's rows look like, going by some that lie well below its start."""

    def __init__(self, rows: Sequence[Row]) -> None:
        lower = rows[(len(rows) + 1) // 2 :] or rows
        self.first_rows = rows[:_ROWS_COMPARED]
        # Titles thin out the upper rows, and notes the lower ones.
        self.filled = max(median_low(len(row.filled) for row in part) for part in (rows, lower))
        self.width = max(Counter(len(row.cells) for row in lower).items(), key=lambda p: p[::-1])[0]
        self.rows = [row for row in lower if not self.is_sparse(row)][:_ROWS_COMPARED]
        ends = _COLUMNS_COMPARED_AT_EACH_END
        self.compared = [at for at in range(self.width) if not ends <= at < self.width - ends]
        self.quantities: dict[int, str] = {}  # the sort of each column that holds one
        for at in self.compared:
            sorts = [sort for row in self.rows if (sort := row.sort(at))]
            for sort, n in Counter(sorts).items():
                is_usual = n >= 0.8 * len(sorts) or n == len(sorts) - 1 > 1  # but for a note
                if sort != TEXT and is_usual:
                    self.quantities[at] = sort

    def is_sparse(self, row: Row) -> bool:
        """As a title or a note is. pandas leaves the name of its index empty."""
        lacks_only_first = len(row.cells) == self.width and row.cells[1:] == row.filled
        return not row.filled or (2 * len(row.filled) <= self.filled and not lacks_only_first)

    def agreement(self, row: Row) -> tuple[int, int]:
        """How many of the row's cells hold their column's sort of quantity, and how many not."""
        pairs = [(row.sort(at), sort) for at, sort in self.quantities.items()]
        agreeing = sum(own == sort for own, sort in pairs)
        return agreeing, sum(own is not None for own, _ in pairs) - agreeing

    def has_text_for_quantity(self, row: Row) -> bool:
        return any(row.sort(at) == TEXT for at in self.quantities)

    def numbers_in(self, row: Row) -> list[str]:
        return [row.cells[at] for at in self.compared if row.sort(at) == _NUMBER]

    def below(self, row: Row, at: int) -> list[str]:
        """The cells of a column, in the rows that lie lower than this one."""
        return [tidy(r.cells[at]) for r in self.rows if r.line > row.line and at < len(r.cells)]


@dataclass(frozen=True)
class Start:
    header: Row | None
    names: list[str]  # as given, so perhaps empty or repeated
    last_line: int  # before the data
    skipped: list[Row]
    body: Body


def find_start(rows: Sequence[Row], header: bool | None, expected: Expected) -> Start:
    used = [row for row in rows if row.filled]
    if not used:
        raise unreadable("The data has no rows.")
    body, top = Body(used), used[:_MOST_ROWS_ABOVE]
    usual = expected.container
    if header is None and usual and usual.is_header_given and not usual.has_names:
        header = False
    above = top[: _count_above_data(top, body)]
    found = None if header is False else _with_names(top, len(above), body, expected)
    if found is None and header is not False:
        found = _likeliest_header(above or top[:1], body)
        if not (header or _looks_like_header(found, body, needs_proof=expected.has_no_header)):
            found = None
    if found is None:
        titles = list(takewhile(lambda row: _is_title(row, body), top[:-1]))
        return Start(None, [], titles[-1].line if titles else 0, titles, body)

    names, skipped, last = found.cells, used[: used.index(found)], found
    for row in used[used.index(found) + 1 : -1][:2]:
        completed = _completed(names, row, body)
        if completed is None and not _holds_units(row, body):
            break
        names, last = completed or names, row
        if not completed:
            skipped.append(row)
    return Start(found, names, last.line, skipped, body)


def _count_above_data(top: Sequence[Row], body: Body) -> int:
    for index, row in enumerate(top):
        if not body.quantities and len(row.filled) >= body.filled and not _is_title(row, body):
            return index + 1  # among text alone, a header cannot be told from the first row
        if _is_data(row, body):
            # Such as "Year, 2024", with a gap between it and the header.
            following = top[index + 1 : index + 2]
            if not any(r.line > row.line + 1 and body.has_text_for_quantity(r) for r in following):
                return index
    return len(top)


def _is_data(row: Row, body: Body) -> bool:
    agreeing, disagreeing = body.agreement(row)
    return agreeing > disagreeing and not body.is_sparse(row) and not _counts_columns(row, body)


def _counts_columns(row: Row, body: Body) -> bool:
    """Whether its numbers are names: years in order, or 0, 1, 2, ... as pandas writes."""
    cells = body.numbers_in(row)
    if len(cells) < 2 or not all(cell.isascii() and cell.isdigit() for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    digits = [cell for cell in row.cells if cell.isdigit()]
    if len(cells) <= len(digits) and digits == list(map(str, range(len(digits)))):
        # A short row of whole numbers could also be that.
        all_cells = (cell for other in body.first_rows for cell in other.cells)
        has_fractions = any(re.search(r"\d[.,]\d", cell) for cell in all_cells)
        return len(numbers) > 6 or (len(numbers) > 2 and has_fractions)
    is_ordered = len({a < b for a, b in pairwise(numbers)}) == 1 and len(set(cells)) == len(cells)
    others = [cell for other in body.rows if other is not row for cell in body.numbers_in(other)]
    return is_ordered and all(map(_is_year, cells)) and 2 * sum(map(_is_year, others)) < len(others)


def _is_year(cell: str) -> bool:
    return bool(re.fullmatch(r"(?:1[89]|20)\d\d", cell))


def _with_names(top: Sequence[Row], n_above: int, body: Body, expected: Expected) -> Row | None:
    """The row that has the most of the expected names."""
    if expected.has_no_header:
        return None
    names = set(map(tidy, expected.names))
    if expected.container is None:  # a request may give a position in place of a name
        names -= {str(at) for at in range(-body.width, body.width)}
    words = {name for name in names if sort_of(name) in (TEXT, None)}

    def merit(index: int) -> tuple[int, bool]:
        row, known = top[index], names if index <= n_above else words
        hits = [at for at, cell in enumerate(row.cells) if tidy(cell) in known]
        is_label = len(hits) == 1 and tidy(row.cells[hits[0]]) in body.below(row, hits[0])
        if is_label and expected.container is None and _is_data(row, body):
            hits = []
        return len(hits), not body.is_sparse(row)

    best = max(range(len(top)), key=merit) if names else 0
    return top[best] if names and merit(best)[0] else None


def _likeliest_header(rows: Sequence[Row], body: Body) -> Row:
    """Of equals the last, since titles stand above it."""

    def merit(row: Row) -> tuple[Any, ...]:
        is_plausible = not body.is_sparse(row) and _looks_like_header(row, body, needs_proof=False)
        is_proven = _looks_like_header(row, body, needs_proof=True)
        fullness = -abs(body.width - len(row.filled))
        has_names, n_distinct = not _holds_units(row, body), len(set(row.filled))
        return is_plausible, is_proven, has_names, fullness, n_distinct, row.line

    return max(rows, key=merit)


def _looks_like_header(row: Row, body: Body, *, needs_proof: bool) -> bool:
    """Proof is text above a quantity, a word above prose, or the names that pandas makes up."""
    if body.is_sparse(row):
        return False
    if _counts_columns(row, body):
        return not needs_proof or "0" in row.cells
    if needs_proof and not body.quantities:
        columns = [body.below(row, at) for at in range(len(row.cells))]
        are_words = all(
            cell.isidentifier() and tidy(cell) not in below
            for cell, below in zip(row.cells, columns, strict=True)
        )
        return are_words and any(below and all(" " in cell for cell in below) for below in columns)
    agreeing, disagreeing = body.agreement(row)
    if needs_proof and disagreeing < max(1, agreeing):
        return False
    votes = 3 * disagreeing - agreeing
    for at in body.compared:
        if not (cell := row.cell(at)) or at in body.quantities:
            continue
        below = body.below(row, at)
        if tidy(cell) in below:
            votes -= 3
        elif below and 2 * len(set(below)) <= len(below):  # unlike the labels that repeat below it
            votes += 1
    return votes > 0 if body.quantities else votes >= 0


def _is_title(row: Row, body: Body) -> bool:
    """Without a header to end the titles, a row with few values may well be data."""
    if len(row.cells) != body.width:
        return row.cells[0].startswith("#") or (body.is_sparse(row) and row.sort(0) == TEXT)
    is_lone_text = len(row.filled) == 1 < body.filled and row.sort(0) == TEXT
    return is_lone_text and (0 in body.quantities or " " in row.cells[0])


def _holds_units(row: Row, body: Body) -> bool:
    # A dash stands for no unit.
    above_quantities = [cell for at in body.quantities if (cell := row.cell(at)) not in ("", "-")]
    units = [cell for cell in above_quantities if _UNIT.fullmatch(tidy(cell)) and sort_of(cell)]
    has_no_values = all(row.sort(at) in (TEXT, None) for at in body.compared)
    return has_no_values and bool(units) and 2 * len(units) >= len(above_quantities)


def _completed(names: list[str], row: Row, body: Body) -> list[str] | None:
    """The names, if the row is a second line of them that tells repeated or empty ones apart."""
    holds_names = not body.agreement(row)[0] and body.has_text_for_quantity(row)
    if not holds_names or len(row.cells) != len(names):
        return None
    counts = Counter(names)
    lacking = [
        at for at, name in enumerate(names) if row.cells[at] and (counts[name] > 1 or not name)
    ]
    if not lacking:
        return None
    return [
        f"{name} {row.cells[at]}".strip() if at in lacking else name
        for at, name in enumerate(names)
    ]
