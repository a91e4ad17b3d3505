"""Finding where a table starts among the first rows of a sheet or a text file."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from service.datasets.spelling import possible_marks
from service.datasets.table import unreadable
from service.datasets.values import date_order, is_blank_quantity, meaning, tidy
from service.errors import shown

_MOST_TITLE_ROWS = 20


class ReadOptions(BaseModel, extra="forbid"):
    """For a file whose form is not told correctly from its content."""

    header: bool | None = Field(None, description="Whether the table's first row holds names.")
    delimiter: Literal[",", ";", "|", "tab", "space"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = Field(None, description="Such as cp1251.")

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "ascii")
        except (LookupError, ValueError):
            raise ValueError("should name a text encoding") from None
        return encoding


@dataclass(frozen=True)
class Start:
    first_data_row: int
    names: list[str]
    has_names: bool
    warnings: tuple[str, ...]


def find_start(
    rows: Sequence[Sequence[Any]], width: int, header: bool | None, known_names: Collection[str]
) -> Start:
    """`known_names` are names that the caller expects, such as the target's."""
    filled = [[cell for cell in row if str(cell).strip()] for row in rows]
    used = [index for index, cells in enumerate(filled) if cells]
    if not used:
        raise unreadable("The data has no rows.")
    typical = sorted(len(filled[index]) for index in used)[len(used) // 2]
    # A title fills far fewer cells than the rows below it, and a comment starts with #.
    candidates = (
        index
        for index in used[:_MOST_TITLE_ROWS]
        if 2 * len(filled[index]) > typical and not _is_comment(rows[index], width)
    )
    top = next(candidates, used[0])
    known = {tidy(name) for name in known_names if not isinstance(meaning(name), float)}
    named = (i for i in used[:_MOST_TITLE_ROWS] if known & {tidy(str(cell)) for cell in rows[i]})
    top = next((i for i in named if i >= top or len(rows[i]) == width == len(filled[i])), top)
    if header is None:
        is_named = any(tidy(str(cell)) in known for cell in rows[top])
        header = is_named or _looks_like_header(rows[top], [rows[i] for i in used if i > top])
    if not header:
        # Without a header to end the titles, a row with few values may well be data.
        top = min([top, *(i for i in used if len(rows[i]) == width and not _is_title(rows[i]))])
    titles = [" ".join(map(str, filled[index])) for index in used if index < top]
    warnings = (f"Text above the table was skipped: {shown(titles)}.",) if titles else ()
    names = _names(rows[top], width) if header else [str(position) for position in range(width)]
    return Start(top + header, names, header, warnings)


def _is_comment(row: Sequence[Any], width: int) -> bool:
    return str(row[0]).startswith("#") and len(row) != width


def _is_title(row: Sequence[Any]) -> bool:
    first, *others = (meaning(cell) for cell in row)
    return (
        isinstance(first, str) and " " in first and not any(other is not None for other in others)
    )


def _looks_like_header(first: Sequence[Any], body: Sequence[Sequence[Any]]) -> bool:
    cells = [meaning(cell) for cell in first]
    if not body:
        return False
    # pandas names columns 0, 1, 2, ..., which a short row of whole numbers could also be.
    counting = [cell for cell in cells if isinstance(cell, float)]
    if len(counting) > 2 and counting == list(range(len(counting))):
        meanings = (meaning(cell) for row in body for cell in row)
        if len(counting) > 6 or any(isinstance(m, float) and not m.is_integer() for m in meanings):
            return True
    votes = 0
    for position, cell in enumerate(cells):
        below = [meaning(row[position]) for row in body if position < len(row)]
        below = [value for value in below if not is_blank_quantity(value)]
        if is_blank_quantity(cell) or not below:
            continue
        if sum(map(_is_quantity, below)) > 0.9 * len(below):
            if not _is_quantity(cell):
                return True
            votes -= 1
        elif cell in below:
            votes -= 2
        else:
            votes += 2 * len(set(below)) <= len(below)
    return votes >= 0


def _is_quantity(meant: float | str | None) -> bool:
    if isinstance(meant, str):
        return date_order(meant) is not None or bool(possible_marks(meant))
    return meant is not None


def _names(cells: Sequence[Any], width: int) -> list[str]:
    texts = [f"{c:.15g}" if isinstance(c, float) else " ".join(str(c).split()) for c in cells]
    names = [text or f"column {at}" for at, text in enumerate([*texts, *[""] * width][:width])]
    for name, count in Counter(names).items():
        if count > 1:
            raise unreadable(
                f"The header has {count} columns named {shown(name)}.", {"column": name}
            )
    return names
