"""The marks that stand for a missing value. Each is compared as tidy text."""

from collections.abc import Sequence

from service.cells.moments import read_moment
from service.cells.numbers import read_numeral
from service.cells.text import tidy

_USUAL = frozenset({"na", "n/a", "n.a.", "nan", "null", "?", "#n/a", "<na>", "\\n"})
# These are real labels often enough that they mean "missing" only among quantities.
_USUAL_FOR_QUANTITIES = frozenset(
    {"none", "nil", "nat", "missing", "unknown", "-", "--", ".", "\u2013", "\u2014"}
)
# A value was meant to be here, so the user is told that it counts as missing.
_FAILURES = frozenset(
    {"#div/0!", "#ref!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"}
)
_FAILURES_FOR_QUANTITIES = frozenset(
    {"..", "...", "---", ":", "*", "n.d.", "n/d"}
    | {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "\u221e")}
)


class Marks:
    """`given` replaces the usual marks, and `extra` adds to either. An empty cell is missing."""

    def __init__(self, given: Sequence[str] | None = None, extra: Sequence[str] = ()) -> None:
        own = {tidy(mark) for mark in ["", *(given or ()), *extra]}
        self.are_usual = given is None
        self.anywhere = self.for_quantities = self.expected = frozenset(own)
        if self.are_usual:
            self.anywhere |= _USUAL | _FAILURES
            self.expected |= _USUAL | _USUAL_FOR_QUANTITIES
            self.for_quantities = self.expected | _FAILURES | _FAILURES_FOR_QUANTITIES
        numerals = (read_numeral(mark) for mark in own)
        # So that -999 also matches -999.0, and a typed number.
        self.numbers = frozenset(n.value for n in numerals if n is not None and not n.unit)
        self.has_dates = any(map(read_moment, own))

    def has_number(self, text: str) -> bool:
        numeral = read_numeral(text) if self.numbers else None
        return numeral is not None and not numeral.unit and numeral.value in self.numbers


USUAL_MARKS = Marks()
