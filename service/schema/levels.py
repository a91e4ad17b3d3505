"""How the cells of a column of categories or text are read. A missing one is empty text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from service.cells.marks import Marks
from service.cells.moments import read_hours, read_moment
from service.cells.numbers import read_numeral
from service.cells.text import spaced, tidy, written

MOST_LEVELS = 1000
# A tensor, or a frame turned into an array, holds booleans as numbers.
_BOOLEANS = {"true": "1", "false": "0"}
# Short as these are, people type them in either case.
_SHORT_ANSWERS = {"y", "n", "no", "ok", "t", "f", "m", "w", "ja", "si", "x"}


@dataclass(frozen=True, kw_only=True)
class TextColumn:
    name: str
    kind: Literal["text"] = "text"

    def read(self, cell: Any, marks: Marks) -> str:
        text = tidy(written(cell))
        return "" if text in marks.anywhere else text


@dataclass(frozen=True, kw_only=True)
class CategoryColumn:
    name: str
    kind: Literal["category"] = "category"
    levels: list[str]  # as written in training
    case_matters: bool = False

    def read(self, cell: Any, marks: Marks) -> str | None:
        """The cell's level, or None if training had no such level."""
        text = written(cell)
        if text in self._exact:
            return text
        if level := self._by_text.get(self._fold(text)):
            return level
        if tidy(text) in marks.anywhere or marks.has_number(text):
            return ""
        # A spreadsheet saves 01067 as 1067, and 09:30 as a time.
        for meaning in _meanings(text) if self._has_meanings else ():
            if level := self._by_text.get(meaning) or self._by_meaning.get(meaning):
                return level
        return None

    @property
    def _fold(self) -> Callable[[str], str]:
        return spaced if self.case_matters else tidy

    @cached_property
    def _exact(self) -> frozenset[str]:
        return frozenset(["", *self.levels])

    @cached_property
    def _by_text(self) -> dict[str, str]:
        return _unique((self._fold(level), level) for level in self.levels)

    @cached_property
    def _has_meanings(self) -> bool:
        return any(map(_meanings, self.levels))

    @cached_property
    def _by_meaning(self) -> dict[str, str]:
        return _unique((key, level) for level in self.levels for key in _meanings(level)[:1])


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Without the keys that several levels share."""
    found: dict[str, list[str]] = defaultdict(list)
    for key, level in pairs:
        found[key].append(level)
    return {key: levels[0] for key, levels in found.items() if len(levels) == 1}


def _meanings(text: str) -> list[str]:
    """What the text stands for however it is spelt, the likeliest first."""
    if boolean := _BOOLEANS.get(text.casefold()):
        return [boolean]
    if (numeral := read_numeral(text)) is not None and not numeral.unit:
        rounded = [f"{number:.15g}" for number in numeral.by_mark.values()]
        # A long code keeps all its digits, unless the level itself was rounded.
        return [text.lstrip("0")] * (len(text) > 15 and text.isdigit()) + rounded
    if (moment := read_moment(text)) is not None:
        return [] if moment.is_unclear else [f"{moment.days} days"]
    return [] if (hours := read_hours(text)) is None else [f"{hours} hours"]


@dataclass(frozen=True)
class Levels:
    """The distinct things that a column's spellings stand for."""

    of_spelling: dict[str, str]  # a missing value has no entry
    counts: Counter[str]
    case_matters: bool


def find_levels(spellings: Mapping[str, int], missing: Callable[[str], bool]) -> Levels:
    """Each level has its commonest spelling. `spellings` counts the rows of each."""
    present = {text: n for text, n in spellings.items() if not missing(text)}
    if len(set(map(tidy, present))) == len(present):  # as in most columns, and much quicker
        return Levels(dict(zip(present, present, strict=True)), Counter(present), False)
    groups = _grouped(present, tidy)
    if case_matters := _case_matters(groups):
        groups = _grouped(present, spaced)
    of_spelling: dict[str, str] = {}
    counts = Counter[str]()
    for group in groups.values():
        level = max(group, key=group.__getitem__)
        of_spelling |= dict.fromkeys(group, level)
        counts[level] = sum(group.values())
    return Levels(of_spelling, counts, case_matters)


def _grouped(counts: dict[str, int], key: Callable[[str], str]) -> dict[str, dict[str, int]]:
    groups: dict[str, dict[str, int]] = defaultdict(dict)
    for text, count in counts.items():
        groups[key(text)][text] = count
    return groups


def _case_matters(groups: dict[str, dict[str, int]]) -> bool:
    """In words, another case is a slip. In codes, as in AA, Aa and aa, only if it is rare."""
    mixed = [_grouped(group, spaced) for group in groups.values() if len(group) > 1]
    are_answers = groups.keys() <= _SHORT_ANSWERS and len(groups) > 1
    are_codes = all(len(key) <= 2 for key in groups) and not are_answers
    for cases in mixed:
        if len(cases) == 1:
            continue
        irregular = [
            text
            for text in cases
            if text not in (text.lower(), text.upper(), text.title(), text.capitalize())
        ]
        *others, commonest = sorted(sum(group.values()) for group in cases.values())
        is_common = 10 * sum(others) > commonest or len(groups) == 1
        if is_common and (are_codes or len(irregular) > 1):
            return True
    return False


def _is_na_a_code(spellings: Iterable[str], marks: Marks) -> bool:
    """Whether NA stands among codes such as EU and US, and so is one itself."""
    codes = [text for text in spellings if tidy(text) not in marks.anywhere]
    are_capitals = all(text.isalpha() and text.isupper() for text in codes) and "YES" not in codes
    are_mostly_pairs = 2 * sum(len(text) == 2 for text in codes) >= len(codes) > 0
    return marks.are_usual and are_capitals and are_mostly_pairs


def missing_among(spellings: Mapping[str, int], marks: Marks) -> Callable[[str], bool]:
    """The test for a missing value in a column of labels."""
    code = "NA" if "NA" in spellings and _is_na_a_code(spellings, marks) else None
    return lambda text: text != code and (tidy(text) in marks.anywhere or marks.has_number(text))
