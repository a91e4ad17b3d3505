"""What one cell means. A value means the same whether it came as text or typed."""

import math
import re
import unicodedata
from datetime import UTC, date, datetime
from typing import Any

from dateutil import parser as dates

from service.datasets.spelling import possible_marks, respell
from service.errors import shown

_MISSING_MARKS = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "?", "#n/a", "<na>", "\\n"})
# These are real labels often enough that they mean "missing" only among numbers and dates.
_NO_QUANTITY = frozenset({"none", "nil", "missing", "unknown", "-", "--", ".", "\u2013", "\u2014"})

_NUMBER = re.compile(
    r"([-+]?)[$€£¥]? ?([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([%$€£¥]?)", re.ASCII
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?:\d{{4}}([-/.])\d\d?\1\d\d?|(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?:\d{{4}}|\d\d)"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[t ,]+\d\d?:.{{2,25}})?"
)
_SECONDS_A_DAY = 86_400


def tidy(text: str) -> str:
    """Without stray spaces, letter case or Unicode's other ways to write the same characters."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def meaning(value: Any) -> float | str | None:
    """A number, tidy text, or None for a missing value."""
    if isinstance(value, str):
        text = tidy(value)
        if text in _MISSING_MARKS:
            return None
        plain = text
        if "," in text and len(marks := possible_marks(text)) == 1:
            plain = respell(text, marks[0])
        if (match := _NUMBER.fullmatch(plain.replace("\u2212", "-"))) is None:
            return text
        number = float(match[2]) / (100 if match[3] == "%" else 1)
        return -number if match[1] == "-" else number
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return None if value != value else float(value) if abs(value) < 1e308 else math.inf
    if isinstance(value, date):
        return value.isoformat().casefold()
    if isinstance(value, list | dict):
        raise ValueError(f"{shown(value)} is not a single value.")
    return None if value is None else meaning(str(value))


def is_blank_quantity(meant: float | str | None) -> bool:
    return meant is None or meant in _NO_QUANTITY


def to_number(value: Any) -> float:
    """NaN if the value is missing."""
    meant = meaning(value)
    if isinstance(meant, float) and abs(meant) < 1e150:
        return meant
    if is_blank_quantity(meant):
        return math.nan
    problem = "is too large" if isinstance(meant, float) else "is not a number"
    if isinstance(meant, str) and possible_marks(meant):
        problem = "is ambiguous; write it without grouping, and with a decimal point"
    raise ValueError(f"{shown(value)} {problem}.")


def date_order(meant: float | str | None) -> str | None:
    """None if it is no date; otherwise "dmy", "mdy", "either", or "clear" if order is no issue."""
    match = _DATE.fullmatch(meant) if isinstance(meant, str) else None
    if match is None:
        return None
    if match["a"] is None or int(match["a"]) == int(match["b"]):
        return "clear"
    if int(match["a"]) > 12 or match["s"] == ".":
        return "dmy"
    return "mdy" if int(match["b"]) > 12 else "either"


def to_days(value: Any, order: str | None) -> float:
    """Days since 1970, or NaN if the value is missing. `order` settles dates like 01/02/2024."""
    meant = meaning(value)
    if is_blank_quantity(meant):
        return math.nan
    own_order, text = date_order(meant), str(meant).upper()
    if own_order == "either" and order is None:
        raise ValueError(
            f"{shown(value)} could be day-first or month-first. Write it as 2024-12-31."
        )
    try:
        if own_order is None:
            raise ValueError
        if text[4] == "-" and text[7:8] == "-" and len(text) == 10:  # the usual form, much faster
            moment = datetime.fromisoformat(text)
        else:
            moment = dates.parse(
                text, dayfirst=(order if own_order == "either" else own_order) == "dmy"
            )
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _SECONDS_A_DAY
    except (ValueError, OverflowError):
        raise ValueError(f"{shown(value)} is not a date.") from None
