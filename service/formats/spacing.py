"""Taking out the spaces that people and programs put around the cells of delimited text."""

import re
from bisect import bisect_right

from service.formats import dialect
from service.formats.options import Delimiter

_WORD = re.compile(r"\S+")


class Spacing:
    def __init__(self, delimiter: Delimiter | None, lines: list[str], header: int | None) -> None:
        """`lines` are the first few, and `header` is its position among them."""
        self._character = dialect.CHARACTERS[delimiter]
        self._starts: list[int] = []  # of the names, where cells are lined up under them
        self.precedes_quotes = delimiter != "tab" and any(
            f'{self._character} "' in line for line in lines
        )
        if delimiter == "space" and header is not None:
            self._line_up(lines[header], lines[header + 1 :])

    def plain(self, text: bytes) -> bytes:
        """`text` holds whole rows from below the header."""
        if self._character == " ":
            rows = map(self._quoted, text.decode().split("\n"))
            return "\n".join(" ".join(row.split()) for row in rows).encode()
        if self.precedes_quotes:
            # PyArrow knows a quote only right after the delimiter. Quoted values match whole.
            pattern = rf'("[^"]*")|(?<={re.escape(self._character)}) +(?=")'
            return re.sub(pattern.encode(), rb"\1", text)
        return text

    def _line_up(self, header: str, rows: list[str]) -> None:
        self._starts = [match.start() for match in _WORD.finditer(header)]
        every = list(range(len(self._starts)))
        whole = (row for row in rows if len(row.split()) == len(every))
        is_lined_up = "  " in header and all(self._columns_of(row) == every for row in whole)
        if not is_lined_up or header.startswith("#"):
            self._starts = []

    def _columns_of(self, row: str) -> list[int]:
        """A word belongs to the last name that starts before it ends."""
        return [bisect_right(self._starts, word.end() - 1) - 1 for word in _WORD.finditer(row)]

    def _quoted(self, row: str) -> str:
        """Where cells are lined up, a row with gaps or several words in a cell gets quotes."""
        if not self._starts or '"' in row or "  " not in row:
            return row
        columns, words = self._columns_of(row), row.split()
        if len(words) in (0, len(self._starts)) or columns[0] < 0:
            return row
        cells: list[list[str]] = [[] for _ in self._starts]
        for column, word in zip(columns, words, strict=True):
            cells[column].append(word)
        return " ".join(f'"{" ".join(cell)}"' for cell in cells)
