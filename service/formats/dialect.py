"""How a delimited file parts its cells, going by its first lines.

The sniffers of Python and CleverCSV take a comma for the delimiter in many files that have
decimal commas or names like "Doe, Jane", and cannot be told which names to look for.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from service.cells.numbers import read_numeral
from service.cells.text import tidy
from service.formats.header import Row
from service.formats.options import Delimiter, Expected

# In order of preference, since the later ones also stand inside values. None is for one column.
CHARACTERS: dict[Delimiter | None, str] = {
    "tab": "\t",
    ";": ";",
    "|": "|",
    ",": ",",
    "space": " ",
    None: "\x1f",
}
_SAMPLE_LINES, _SAMPLE_BYTES, _FEWEST_LINES = 200, 2**16, 8
_LONGEST_LINE = 2**22
_COMMENT = re.compile(rb"#[#\s]")

csv.field_size_limit(2**31 - 1)


def first_lines(all_lines: Iterable[bytes]) -> tuple[int, list[str]]:
    """The number of comment lines that were passed over, and the lines after them."""
    remaining, n_comments = iter(all_lines), 0
    first = [next(remaining, b"")]
    for line in remaining:
        if not (_COMMENT.match(first[0]) and _COMMENT.match(line)):
            first.append(line)
            break
        first, n_comments = [line], n_comments + 1  # the last comment may be the header
    lines, size = [], 0
    for line in islice(chain(first, remaining), _SAMPLE_LINES):
        lines.append(line[:_LONGEST_LINE].decode(errors="ignore"))
        if (size := size + len(line)) > _SAMPLE_BYTES and len(lines) >= _FEWEST_LINES:
            break
    return n_comments, lines


def split(
    lines: Iterable[str], delimiter: Delimiter | None, quotes: bool = True, **options: Any
) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE
    return csv.reader(lines, delimiter=CHARACTERS[delimiter], quoting=quoting, **options)


def split_rows(lines: list[str], delimiter: Delimiter | None, before: int = 0) -> Iterator[Row]:
    """Each row, with the number of its last line."""
    if delimiter == "space":
        lines = [" ".join(line.split()) for line in lines]
    quotes = delimiter != "tab" or first_bad_quote(lines, delimiter) is None
    reader = split(lines, delimiter, quotes, skipinitialspace=True)
    return (Row(before + reader.line_num, cells) for cells in reader)


def first_bad_quote(lines: Iterable[str], delimiter: Delimiter | None) -> int | None:
    """The first line of a row in which a quote is not closed at the end of a cell."""
    reader, line = split(lines, delimiter, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        return line + 1
    return None


def choose_delimiter(lines: list[str], expected: Expected) -> Delimiter | None:
    """The one that finds the expected names, else the model's, else the steadiest."""
    names = {tidy(name) for name in expected.names if not name.lstrip("-").isdigit()}
    usual, whole = expected.container, "".join(lines)

    def merit(delimiter: Delimiter | None) -> tuple[int, bool, float]:
        rows = [row for row in split_rows(lines, delimiter) if row.filled]
        headers = (row for row in rows[:60] if len(row.cells) > 1 or delimiter is None)
        found = (len(names & set(map(tidy, row.cells))) for row in headers)
        n_found = max(found, default=0) if names else 0
        widths = Counter(len(row.cells) for row in rows[len(rows) // 4 :])
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        share = count / max(1, widths.total())
        if delimiter is None:
            return n_found, False, 0
        # Prose has spaces and commas too, but no steady number of them.
        if width == 1 or share < (0.7 if delimiter == "space" else 0.5):
            return n_found * (width > 1 or len(names) > 1), False, -1
        cells = [cell for row in rows for cell in row.filled[:50]]
        cut_quotes = sum(cell.count('"') % 2 for cell in cells) / len(cells)
        is_usual = usual is not None and usual.delimiter == delimiter
        return n_found, is_usual, 1 + share - cut_quotes - 0.1 * list(CHARACTERS).index(delimiter)

    present = [d for d, character in CHARACTERS.items() if character in whole or d is None]
    best = max(present, key=merit)
    if usual and not usual.has_names and usual.width == 2 and best != usual.delimiter:
        # Without the target there is one column, whose commas and spaces then part nothing.
        rows = [row for row in split_rows(lines, best) if row.filled]
        is_pair = len(rows) > 2 and all(len(row.cells) == 2 for row in rows)
        is_one_column = not is_pair or all(map(read_numeral, filter(str.strip, lines)))
        if best in (",", "space") and is_one_column:
            return None
    return best
