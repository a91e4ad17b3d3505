"""Dates, times of day and durations, as people write them."""

import re
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np

from service.cells.text import tidy, written

SECONDS_A_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_NAME = (
    r"(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = (
    r"(?P<hour>\d{1,4})(?:(?P<colon>[:.])(?P<minute>[0-5]\d)"
    r"(?:(?P=colon)(?P<second>[0-5]\d(?:[.,]\d+)?))?)? ?(?:(?P<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?:z|[a-z]{2,3}t|utc)? ?(?:(?P<sign>[-+])(?P<zone>\d\d?)(?::?(?P<zone_minutes>\d\d))?)?"
_DATES = [
    re.compile(rf"{_WEEKDAY}(?:{form})(?:(?:t|,? )(?:{_CLOCK}){_ZONE})?", re.ASCII)
    for form in (
        r"(?P<year>\d{4})(?P<dash>[-/.])(?P<month>\d\d?)(?P=dash)(?P<day>\d\d?)",
        rf"(?P<a>\d\d?)(?P<dash>[-/])(?P<b>\d\d?)(?P=dash){_YEAR}",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"{_DAY}[-/ ]?{_NAME}[-/ ,]*{_YEAR}",
        rf"{_NAME}[-/ ]{_DAY}(?:[-/]|,? ){_YEAR}",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?:(?P<day>\d\d?)日)?",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
    )
] + [
    re.compile(form, re.ASCII)
    for form in (
        r"(?P<year>[12]\d{3})[-/m](?P<month>\d\d)",
        r"(?P<month>\d\d?)/(?P<year>(?:19|20)\d\d)",
        rf"{_NAME}(?:-|,? (?=\d{{4}})){_YEAR}",
        rf"(?P<year>\d{{4}})[- ]{_NAME}(?:[- ]{_DAY})?",
        r"(?P<year>\d{4})[- ]?q(?P<quarter>[1-4])",
        r"q(?P<quarter>[1-4])[- ](?P<year>\d{4})",
    )
]
_TIME = re.compile(rf"(?:(?P<days>-?\d{{1,9}}) days?,? \+?)?{_CLOCK}", re.ASCII)
_LONGEST = 60


class Moment(NamedTuple):
    # Days since 1970 in UTC, for each order of day and month that it can have, or under None
    # if its form leaves no room for doubt.
    by_order: dict[str | None, float]

    @property
    def is_unclear(self) -> bool:
        return len(set(self.by_order.values())) > 1

    @property
    def days(self) -> float:
        return next(iter(self.by_order.values()))

    @property
    def shown_order(self) -> str | None:
        return next(iter(self.by_order)) if len(self.by_order) == 1 else None


def read_moment(text: str, first_year: int = 1950) -> Moment | None:
    """A year of two digits lies in the hundred years from `first_year`."""
    if len(text) > _LONGEST:
        return None
    text = tidy(text)
    match = next(filter(None, (form.fullmatch(text) for form in _DATES)), None)
    if match is None or (seconds := _seconds(parts := match.groupdict())) is None:
        return None
    if seconds > SECONDS_A_DAY:
        return None
    if parts.get("zone"):
        offset = 3600 * int(parts["zone"]) + 60 * int(parts["zone_minutes"] or 0)
        seconds += offset if parts["sign"] == "-" else -offset
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year = first_year + (year - first_year) % 100
    by_order = {}
    for order, (month, day) in _months_and_days(parts).items():
        try:
            days = date(year, month, day).toordinal() - _EPOCH
        except ValueError:
            continue
        by_order[order] = (days * SECONDS_A_DAY + seconds) / SECONDS_A_DAY
    return Moment(by_order) if by_order else None


def _months_and_days(parts: dict[str, Any]) -> dict[str | None, tuple[int, int]]:
    if "a" in parts:
        first, second = int(parts["a"]), int(parts["b"])
        return {"dmy": (second, first), "mdy": (first, second)}
    if "name" in parts:
        month = _MONTHS.index(parts["name"][:3]) + 1
    else:
        month = int(parts["month"]) if "month" in parts else 3 * int(parts["quarter"]) - 2
    return {None: (month, int(parts.get("day") or 1))}


def _seconds(parts: dict[str, Any]) -> float | None:
    if not parts.get("hour"):
        return 0
    hour = int(parts["hour"])
    if parts["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + 12 * (parts["half"] == "p")
    second = float((parts["second"] or "0").replace(",", "."))
    return 3600 * hour + 60 * int(parts["minute"] or 0) + second


def read_hours(cell: Any) -> float | None:
    """A time of day as hours since midnight, or a duration in hours."""
    if isinstance(cell, timedelta | np.timedelta64):
        return float(np.timedelta64(cell) / np.timedelta64(1, "s")) / 3600
    if len(text := written(cell)) > _LONGEST or not (match := _TIME.fullmatch(tidy(text))):
        return None
    parts = match.groupdict()
    # 18 and 18.30 are numbers, and 45:10 may be minutes and seconds.
    is_whole = parts["second"] is not None
    if not (is_whole or parts["half"] or parts["colon"] == ":"):
        return None
    if int(parts["hour"]) > 24 and not (is_whole and parts["colon"] == ":"):
        return None
    seconds = _seconds(parts)
    return None if seconds is None else (SECONDS_A_DAY * int(parts["days"] or 0) + seconds) / 3600
