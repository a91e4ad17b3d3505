"""A cell as text."""

import unicodedata
from datetime import date, datetime, time
from typing import Any

from service.errors import shown


def spaced(text: str) -> str:
    """Without stray spaces or Unicode's other ways to write the same characters."""
    return " ".join((text if text.isascii() else unicodedata.normalize("NFKC", text)).split())


def tidy(text: str) -> str:
    """As `spaced`, and without letter case."""
    return spaced(text).casefold()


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
