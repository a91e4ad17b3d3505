"""The rows that a user gives with an estimator, and what they tell of its input."""

import copy
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing  # public, despite its name

from service.conversion.refusal import cannot_publish
from service.errors import shown

_FORMS = "a DataFrame, a list of dicts, an array, a sparse matrix or a list of texts"


@dataclass(frozen=True)
class Sample:
    rows: Any  # as the estimator takes them
    names: list[str] | None  # of the estimator's input columns, unless it takes them by position
    width: int

    @classmethod
    def of(cls, fitted: Any, given: Any) -> Sample:
        rows = _as_array_or_frame(given)
        if len(rows.shape) not in (1, 2) or 0 in rows.shape:
            raise cannot_publish(f"`sample` should be {_FORMS}, with at least one row")
        if len(rows.shape) == 1:
            # The client sends a Series as a table of one column.
            name = rows.to_frame().columns[0] if hasattr(rows, "to_frame") else "text"
            return cls(rows, [str(name)], 1)
        labels = list(getattr(rows, "columns", ()))
        if not (labels and all(isinstance(label, str) for label in labels)):
            return cls(rows, None, rows.shape[1])
        names = list(map(str, getattr(fitted, "feature_names_in_", labels)))
        present = set(labels)
        return cls(rows[[name for name in names if name in present]], names, len(names))

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    @property
    def is_sparse(self) -> bool:
        return bool(sparse.issparse(self.rows))

    def name(self, column: int) -> str:
        return self.names[column] if self.names else str(column)

    def take(self, rows: Any) -> Any:
        """A copy, since a step with copy=False overwrites what it is given."""
        return copy.deepcopy(_safe_indexing(self.rows, rows))

    def typical_number(self, column: int) -> float | None:
        """The median, or None if the column holds other things than numbers."""
        if self.is_sparse or len(self.rows.shape) == 1:
            return 0.0
        cells = _safe_indexing(self.rows, self.name(column) if self.names else column, axis=1)
        try:
            numbers = np.asarray(cells).astype(np.float64, casting="same_kind")
        except TypeError:
            return None
        finite = numbers[np.isfinite(numbers)]
        return float(np.median(finite)) if len(finite) else 0.0


def _as_array_or_frame(given: Any) -> Any:
    if sparse.issparse(given):
        return given.tocsr()
    if hasattr(given, "shape"):
        return given
    if not isinstance(given, list | tuple):
        raise cannot_publish(f"`sample` should be {_FORMS}, not {shown(given)}")
    if given and isinstance(given[0], dict):
        return import_module("pandas").DataFrame(given)  # whoever fitted to names has pandas
    cells = np.array(given, object)
    return cells if any(isinstance(cell, str | list) for cell in cells.flat) else np.array(given)
