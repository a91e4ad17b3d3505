"""Numbers that are written with a decimal comma, or with their thousands grouped."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from service.errors import field_error, shown

_SIGN, _UNIT = r"[-+\u2212]?[$€£¥]? ?", r"(?:[eE][-+]?\d+)? ?[%$€£¥]?"
_SPELT_WITH = {
    ",": re.compile(rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[. \xa0\u202f']\d{{3}})+|\d+)(?:,\d+)?{_UNIT}"),
    ".": re.compile(rf"{_SIGN}(?:[1-9]\d{{0,2}}(?:[, \xa0\u202f']\d{{3}})+|\d+)(?:\.\d+)?{_UNIT}"),
}
_TO_PLAIN = {
    ",": str.maketrans(",", ".", ". \xa0\u202f'"),
    ".": str.maketrans("", "", ", \xa0\u202f'"),
}


def possible_marks(text: str) -> list[str]:
    """The decimal marks under which the text is a number."""
    return [mark for mark, form in _SPELT_WITH.items() if form.fullmatch(text.strip())]


def respell(cell: Any, decimal: str) -> Any:
    """A number with this decimal mark as Python would write it, and anything else as it is."""
    is_number = isinstance(cell, str) and _SPELT_WITH[decimal].fullmatch(cell.strip())
    return cell.translate(_TO_PLAIN[decimal]) if is_number else cell


def choose_decimal(lines: Iterable[tuple[int, Iterable[Any]]], *, doubts_points: bool) -> str:
    """The mark that these numbered lines show. `doubts_points` makes 1.234 ambiguous too."""
    votes: Counter[str] = Counter()
    unclear = None
    for line, cells in lines:
        for cell in cells:
            if isinstance(cell, str) and ("," in cell or "." in cell):
                if len(marks := possible_marks(cell)) == 1:
                    votes[marks[0]] += 1
                elif marks and ("," in cell or doubts_points):
                    unclear = unclear or f"{shown(cell)} on line {line + 1}"
    if unclear and not votes:
        problem = f"{unclear} could be a fraction or thousands. Give the decimal mark, ',' or '.'."
        raise field_error("decimal", problem)
    return "," if votes[","] > votes["."] else "."
