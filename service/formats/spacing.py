"""Taking out the spaces that people and programs put around the cells of delimited text."""

import re
from bisect import bisect_right

from service.formats import dialect
from service.formats.options import Delimiter

_WORD = re.compile(r"\S+")
_LINES_COMPARED = 200


def with_plain_spacing(
    text: bytes, delimiter: Delimiter | None, lines: list[str], header_line: int | None
) -> bytes:
    """`lines` are the first few."""
    character = dialect.CHARACTERS[delimiter]
    if delimiter == "space":
        rows = text.decode().split("\n")
        if header_line is not None:
            rows[header_line:] = _by_position(rows[header_line - 1], rows[header_line:])
        return "\n".join(" ".join(row.split()) for row in rows).encode()
    if delimiter != "tab" and any(f'{character} "' in line for line in lines):
        # PyArrow knows a quote only right after the delimiter. Quoted values match whole.
        return re.sub(rf'("[^"]*")|(?<={re.escape(character)}) +(?=")'.encode(), rb"\1", text)
    return text


def _by_position(header: str, rows: list[str]) -> list[str]:
    """Where cells are lined up under their names, a row with gaps or several words gets quotes."""
    names = [match.span() for match in _WORD.finditer(header)]
    starts, every = [start for start, _ in names], list(range(len(names)))

    def columns_of(row: str) -> list[int]:
        """A word belongs to the last name that starts before it ends."""
        return [bisect_right(starts, word.end() - 1) - 1 for word in _WORD.finditer(row)]

    def quoted(row: str) -> str:
        columns, words = columns_of(row), row.split()
        if len(words) in (0, len(names)) or '"' in row or "  " not in row or columns[0] < 0:
            return row
        cells: list[list[str]] = [[] for _ in names]
        for column, word in zip(columns, words, strict=True):
            cells[column].append(word)
        return " ".join(f'"{" ".join(cell)}"' for cell in cells)

    whole = [row for row in rows[:_LINES_COMPARED] if len(row.split()) == len(names)]
    is_lined_up = "  " in header and all(columns_of(row) == every for row in whole)
    return list(map(quoted, rows)) if is_lined_up and not header.startswith("#") else rows
