"""Which rows of a table belong together, and which come later than others."""

from dataclasses import dataclass

import numpy as np

from service.cells.text import is_single_value, tidy, written
from service.errors import field_error
from service.formats.table import Table
from service.schema.inference import Inferred
from service.schema.parsing import fault_error
from svm_engine.arrays import IndexArray, RealArray

_FEWEST_DATES = 10
_SHARE_IN_ORDER = 0.98


@dataclass(frozen=True)
class Key:
    """A column that rows are held out by."""

    name: str
    values: RealArray  # each row's group, from 0, or its time

    def take(self, rows: IndexArray) -> Key:
        return Key(self.name, self.values[rows])


def number_groups(codes: IndexArray, texts: list[str]) -> IndexArray:
    """Each row's group, from its index among the texts. A row without a value is its own group."""
    tidied = np.array(list(map(tidy, texts)), object)
    merged = np.unique(tidied, return_inverse=True)[1][codes]
    own = len(texts) + np.arange(len(codes))
    return np.unique(np.where((tidied == "")[codes], own, merged), return_inverse=True)[1]


def groups_of(table: Table, position: int) -> Key:
    cells, codes = table.columns[position].distinct
    texts = [written(cell) if is_single_value(cell) else "" for cell in cells]
    groups = number_groups(codes, texts)
    if groups.max() == 0:
        raise field_error("group", f"every row has the same {table.names[position]!r}.")
    return Key(table.names[position], groups)


def times_of(table: Table, inferred: Inferred) -> Key:
    """A row without a value counts as early, so that it is never held out."""
    name, values = inferred.schema.name, inferred.parsed.values
    if not isinstance(values, np.ndarray) or values.ndim > 1:
        raise field_error(
            "time", f"{name!r} should hold dates or numbers, not {inferred.schema.kind}."
        )
    if inferred.parsed.faults:
        raise fault_error(table, inferred.parsed.faults)
    return Key(name, np.where(np.isnan(values), -np.inf, values))


def is_in_date_order(inferred: Inferred) -> bool:
    """Oldest or newest first."""
    if not inferred.schema.kind.startswith("date") or inferred.parsed.faults:
        return False
    days = np.asarray(inferred.parsed.values)
    steps = np.diff(days[~np.isnan(days)])
    n_up, n_down = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    is_complete = len(steps) >= 0.9 * (len(days) - 1)
    is_sorted = max(n_up, n_down) >= _SHARE_IN_ORDER * (n_up + n_down)
    # A log that is in order but for a few late entries still goes one way.
    is_one_way = abs(steps.sum()) > 0.5 * np.abs(steps).sum()
    return bool(is_complete and n_up + n_down >= _FEWEST_DATES and (is_sorted or is_one_way))
