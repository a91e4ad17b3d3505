"""Axes that carry a column's name, and show its numbers, dates or times as people write them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import Formatter, MaxNLocator

from service.models.artifact import Artifact
from service.plots.canvas import letters_across
from service.plots.labels import label, wrapped
from svm_engine.arrays import FloatArray

_LETTERS_PER_TICK, _TICKS_UP = 14, 6
_LETTERS_UP = 36
# Below this, a number may be a year, which takes no separator.
_SEPARATED_FROM = 10_000
# For ticks that are years, months, days, hours, minutes and seconds apart.
_DATE_FORMS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "%Y", "%Y", "%Y", "%d %b %Y", "%d %b %Y"],
}


@dataclass(frozen=True)
class Scale:
    name: str
    kind: str = "number"  # as in the schema, where a date is days since 1970 and a time is hours


def set_scales(axes: Axes, across: Scale, up: Scale) -> None:
    room = letters_across(axes)
    _set_ticks(axes.xaxis, across.kind, max(3, room // _LETTERS_PER_TICK))
    _set_ticks(axes.yaxis, up.kind, _TICKS_UP)
    axes.set_xlabel(wrapped(across.name, int(0.8 * room)))
    axes.set_ylabel(wrapped(up.name, max(_LETTERS_UP, room // 2)))


def _set_ticks(axis: Axis, kind: str, most: int) -> None:
    if kind.startswith("date"):
        # Matplotlib counts days from 1970 too.
        days = AutoDateLocator(minticks=2, maxticks=most + 3)  # type: ignore[no-untyped-call]
        axis.set_major_locator(days)
        axis.set_major_formatter(ConciseDateFormatter(days, **_DATE_FORMS))  # type: ignore[no-untyped-call]
    elif kind == "time":
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 3, 6, 10]))
        axis.set_major_formatter(lambda hours, _: _spell_time(hours))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(_InFull())


def _spell_time(hours: float) -> str:
    minutes, seconds = divmod(round(3600 * abs(hours)), 60)
    text = f"{'-' * bool(hours < 0)}{minutes // 60}:{minutes % 60:02}"
    return f"{text}:{seconds:02}" if seconds else text


class _InFull(Formatter):
    """1,500,000 and 52.508, where Matplotlib would move a factor or an offset into a corner."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.12g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        step = min(np.diff(values), default=0.0)
        size = max(map(abs, values), default=0.0)
        if not (step > 1e-7 and size < 1e13):
            return [self(value) for value in values]
        decimals = max(0, -math.floor(math.log10(step) + 0.01))
        separator = "," if size >= _SEPARATED_FROM else ""
        return [f"{value:z{separator}.{decimals}f}" for value in values]


def in_digits(value: float, digits: int) -> str:
    """With so many significant digits, and without an exponent unless it is extreme."""
    rounded = Decimal(f"{value:.{digits}g}")
    return f"{rounded:,f}" if abs(rounded.adjusted()) < 10 else f"{rounded:g}"


def target_name(artifact: Artifact, otherwise: str) -> str:
    return label(artifact.target_name, 24) if artifact.target_name else otherwise


def padded_range(values: FloatArray, count: int) -> FloatArray:
    room = 0.06 * (float(np.ptp(values)) or 1.0)
    return np.linspace(values.min() - room, values.max() + room, count)
