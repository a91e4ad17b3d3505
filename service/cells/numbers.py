"""Numbers as people write them: with either decimal mark, grouped, with a currency or a unit."""

import re
from typing import NamedTuple

from service.cells.text import spaced

OTHER_MARK = {".": ",", ",": "."}
# The square of a larger number overflows.
TOO_LARGE = 1e150

_CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₽₩₺₪₫฿₴₦]|Rs\.?|USD|EUR|GBP|CHF|INR|JPY|CNY"
_NUMERAL = re.compile(
    rf"(?P<bracket>(?:{_CURRENCY})? ?\()?(?P<sign>[-+]?)(?P<before>{_CURRENCY})? ?"
    r"(?P<inner_sign>[-+]?)(?P<digits>[.,]?[0-9]+(?:[.,' ][0-9]+)*\.?)"
    r"(?P<exponent>[eE][-+]?[0-9]+)? ?"
    rf"(?:(?P<after>{_CURRENCY})|(?P<unit>%|°|°?[^\W\d_][\w/]{{0,11}}))?(?(bracket)\))"
)
# As SAP exports amounts. Without a fraction, such as 2-, it is more often a grade.
_TRAILING_MINUS = re.compile(r"[0-9][0-9.,' ]*[.,][0-9]+-")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
# Thousands come in threes, or in India in twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other} '][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{other}][0-9]{{2}})+[{other}][0-9]{{3}})(?:[{mark}][0-9]*)?"
    )
    for mark, other in OTHER_MARK.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in OTHER_MARK.items()}
_LONGEST = 400


class Numeral(NamedTuple):
    by_mark: dict[str, float]  # its value under each decimal mark that it can have
    unit: str = ""
    # The separator of one such as 1,234, which is a fraction or thousands.
    unclear: str | None = None
    currency_mark: str | None = None  # the decimal mark that its currency suggests
    is_grouped: bool = False  # whether it plainly has points or commas between thousands

    @property
    def value(self) -> float:
        """With a decimal point, if it can have either mark."""
        return next(iter(self.by_mark.values()))

    @property
    def shown_mark(self) -> str | None:
        return next(iter(self.by_mark)) if len(self.by_mark) == 1 else None


def read_numeral(text: str) -> Numeral | None:
    """A percentage is a share, and brackets are an accountant's minus."""
    if len(text) > _LONGEST:
        return None
    if text.isascii() and text.isdigit():
        return Numeral(dict.fromkeys(OTHER_MARK, float(text)))
    text = spaced(text).replace("\u2212", "-").replace("\u2019", "'")
    if _HEXADECIMAL.fullmatch(text):
        return Numeral(dict.fromkeys(OTHER_MARK, float(int(text, 16))))
    if text.endswith("-") and _TRAILING_MINUS.fullmatch(text):
        text = f"-{text[:-1]}"
    if (match := _NUMERAL.fullmatch(text)) is None:
        return None
    digits, unit = match["digits"].removesuffix("."), match["unit"] or ""
    is_negative = match["bracket"] or "-" in match["sign"] + match["inner_sign"]
    divisor = (-1 if is_negative else 1) * (100 if unit == "%" else 1)
    by_mark = {
        mark: float(digits.translate(_TO_PYTHON[mark]) + (match["exponent"] or "")) / divisor
        for mark, form in _DIGITS.items()
        if form.fullmatch(digits)
    }
    if not by_mark:
        return None
    unit = "" if unit == "%" else unit
    separator = next((mark for mark in OTHER_MARK if mark in digits), None)
    if len(by_mark) == 1 or separator is None:
        return Numeral(by_mark, unit, is_grouped=OTHER_MARK[next(iter(by_mark))] in digits)
    if match["exponent"]:  # which nobody writes after thousands
        return Numeral({separator: by_mark[separator]}, unit)
    return Numeral(by_mark, unit, separator, _currency_mark(match, separator))


def _currency_mark(match: re.Match[str], separator: str) -> str | None:
    if match["before"] in ("$", "US$", "£", "¥", "₹"):
        return "."
    if match["after"] == "€":
        return ","
    # Where either mark is in use, it is still rare for money to have three decimals.
    return OTHER_MARK[separator] if match["before"] or match["after"] else None
