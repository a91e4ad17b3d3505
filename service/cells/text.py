"""A cell as text."""

import re
import unicodedata
from datetime import date, datetime, time
from typing import Any

from service.errors import shown

_WORD = re.compile(r"\w+")
# Thai, Lao, Burmese, Khmer, kana and Han, which are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+")


def spaced(text: str) -> str:
    """Without stray spaces or Unicode's other ways to write the same characters."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).split())


def tidy(text: str) -> str:
    """As `spaced`, and without letter case."""
    return spaced(text).casefold()


def terms(text: str, *, has_pairs: bool) -> list[str]:
    """Words; with `has_pairs`, characters and their pairs in place of words without spaces."""
    if not has_pairs or text.isascii():
        return _WORD.findall(text)
    runs = _UNSPACED.findall(text)
    pairs = [run[at : at + 2] for run in runs for at in range(len(run) - 1)]
    return [*_WORD.findall(_UNSPACED.sub(" ", text)), *"".join(runs), *pairs]


def count_words(text: str) -> float:
    """Without spaces, a word is about two or three characters."""
    if text.isascii():
        return len(text.split())
    return len(_UNSPACED.sub(" ", text).split()) + sum(map(len, _UNSPACED.findall(text))) / 2.5


def is_single_value(cell: Any) -> bool:
    """Unlike a list, an object or binary data."""
    try:
        written(cell)
    except ValueError:
        return False
    return True


def written(cell: Any) -> str:
    """Text as it stands, and a typed value as a text file would have it. Missing is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, float):
        if cell != cell:
            return ""
        return str(int(cell)) if cell.is_integer() and abs(cell) <= 2**53 else f"{cell:.15g}"
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, list | dict | tuple):
        raise ValueError(f"{shown(cell)} is not a single value.")
    if isinstance(cell, bytes):
        try:
            return cell.decode().strip()
        except UnicodeError:
            raise ValueError(f"{shown(cell)} is binary data, not text.") from None
    return str(cell)
