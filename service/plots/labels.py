"""Fitting users' names into a plot."""

import textwrap
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import Any


def label(value: Any, room: int = 36) -> str:
    """Without the control characters that SVG cannot hold, and cut in the middle if too long."""
    text = _printable(value)
    if text_width(text) <= room:
        return text
    tail = _start(text[::-1], room // 2)[::-1]
    return f"{_start(text, room - 1 - text_width(tail))}…{tail}"


def distinct_labels(values: Iterable[Any], room: int) -> list[str]:
    """As `label`, but names that would come out alike are cut to the part where they differ."""
    texts = list(map(_printable, values))
    labels = [label(text, room) for text in texts]
    for group in _alike(labels):
        shared = _length_shared([texts[at] for at in group])
        for at in group:
            rest = texts[at][max(0, shared - room // 3) :]
            labels[at] = labels[at] if rest == texts[at] else f"…{_start(rest, room - 2)}…"
    for group in _alike(labels):
        for number, at in enumerate(group, 1):
            labels[at] += f" ({number})"
    return labels


def wrapped(text: str, room: int) -> str:
    return textwrap.fill(text, max(1, room * len(text) // max(1, text_width(text))))


def text_width(text: str) -> int:
    """Of its longest line, in Latin letters. A Chinese or Japanese character counts as two."""
    return max(
        sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in line)
        for line in text.split("\n")
    )


def _printable(value: Any) -> str:
    return "".join(char if char.isprintable() else " " for char in str(value))


def _start(text: str, room: int) -> str:
    text = text[:room]
    while text_width(text) > room:
        text = text[:-1]
    return text


def _length_shared(texts: list[str]) -> int:
    return len(list(takewhile(lambda chars: len(set(chars)) == 1, zip(*texts, strict=False))))


def _alike(labels: list[str]) -> list[list[int]]:
    positions = defaultdict(list)
    for at, text in enumerate(labels):
        positions[text].append(at)
    return [group for group in positions.values() if len(group) > 1]
