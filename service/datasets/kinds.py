"""Telling what kind of values a column holds."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from service.datasets.spelling import possible_marks
from service.datasets.table import Column
from service.datasets.values import date_order, is_blank_quantity, meaning
from svm_engine.arrays import FloatArray

FeatureKind = Literal["number", "category", "text", "date", "date_dmy", "date_mdy"]
Kind = FeatureKind | Literal["identifier", "constant"]

_IDENTIFIER_NAME = re.compile(
    r"(?i:(?:^|[\s_.-])(?:id|index|uuid)$|^id[\s_.-]|^unnamed: 0$|^column 0$)|[a-z]I[dD]$"
)
# With fewer rows, values that never repeat say nothing about the column.
_FEWEST_ROWS_TO_JUDGE = 20
# A column is numbers or dates if this share of its values are; the others are then errors.
_CONVINCING_SHARE = 0.9
_WORDS_IN_TEXT = 2.5


@dataclass(frozen=True)
class Profile:
    kind: Kind
    n_missing: int


def profile(column: Column) -> Profile:
    if column.numbers is not None:
        is_missing = np.isnan(column.numbers)
        present = column.numbers[~is_missing] if is_missing.any() else column.numbers
        return Profile(_number_kind(column.name, present), int(is_missing.sum()))

    counts = column.count(meaning)
    quantities = Counter({value: n for value, n in counts.items() if not is_blank_quantity(value)})
    n_blank, convincing = (
        counts.total() - quantities.total(),
        _CONVINCING_SHARE * quantities.total(),
    )
    numbers = {value: n for value, n in quantities.items() if isinstance(value, float)}
    # A few numbers among labels, as in 1, 2, 3+, are labels too.
    is_pure = len(numbers) == len(quantities)
    if numbers and (is_pure or (sum(numbers.values()) >= convincing and len(numbers) > 10)):
        present = np.repeat(list(numbers), list(numbers.values()))
        return Profile(_number_kind(column.name, present) if is_pure else "number", n_blank)
    if quantities and all(isinstance(v, float) or possible_marks(str(v)) for v in quantities):
        return Profile("number", n_blank)  # which names the first of them as an error
    orders: Counter[str | None] = Counter()
    for value, n in quantities.items():
        orders[date_order(value)] += n
    if len(quantities) > 1 and orders.total() - orders[None] >= convincing:
        by_order: Kind = "date_dmy" if orders["dmy"] else "date_mdy"
        return Profile(by_order if bool(orders["dmy"]) != bool(orders["mdy"]) else "date", n_blank)
    return Profile(_label_kind(counts), counts[None])


def _number_kind(name: str, present: FloatArray) -> Kind:
    if len(present) == 0 or (low := present.min()) == (high := present.max()):
        return "constant"
    is_named = _IDENTIFIER_NAME.search(name)
    is_row_number = (
        len(present) >= _FEWEST_ROWS_TO_JUDGE and low in (0, 1) and high - low + 1 == len(present)
    )
    if (is_named or is_row_number) and (present == np.rint(present)).all():
        least_distinct = 0.9 if is_named else 1
        if len(np.unique(present)) >= least_distinct * len(present):
            return "identifier"
    return "number"


def _label_kind(counts: Counter[float | str | None]) -> Kind:
    if len(counts) == 1:
        return "constant"
    labels = [label for label in counts if label is not None]
    n_present = counts.total() - counts[None]
    words = sum(str(label).count(" ") + 1 for label in labels) / len(labels)
    rarely_repeats = 2 * len(labels) > n_present
    if words >= _WORDS_IN_TEXT and (rarely_repeats or len(labels) > 100):
        return "text"
    return "identifier" if rarely_repeats and n_present >= _FEWEST_ROWS_TO_JUDGE else "category"
