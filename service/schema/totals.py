"""Recognising a last row that adds up the others."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from service.schema.parsing import Values

# With fewer, a row is the sum of those before it too often by chance.
_FEWEST_TERMS = 3
_FEWEST_TERMS_IF_ALONE = 8
# Among thousands of columns, a few end in their sum by chance.
_LEAST_SHARE_OF_COLUMNS = 0.1


@dataclass(frozen=True)
class Sum:
    """Of a column of numbers so far, apart from the last."""

    last: float = 0.0
    total: float = 0.0
    largest: float = 0.0
    n_terms: int = 0

    def with_more(self, values: Values) -> Sum:
        assert isinstance(values, np.ndarray)
        terms = np.append(self.last, values[:-1])
        if (total := terms.sum()) != total:
            terms = terms[~np.isnan(terms)]
            total = terms.sum()
        largest = max(terms.max(initial=self.largest), -terms.min(initial=0))
        n_terms = self.n_terms + int(np.count_nonzero(terms))
        return Sum(float(values[-1]), self.total + total, largest, n_terms)

    @property
    def is_last(self) -> bool:
        # Cells are often rounded for show, and their total is not. Among values of both signs,
        # only an exact match of a fraction is more than chance.
        error = abs(self.last - self.total) / abs(self.last)
        is_exact = error < 1e-9 and not (4 * self.last).is_integer()
        return is_exact or (error < 1e-3 and abs(self.last) > self.largest)


def ends_in_totals(columns: Iterable[Sum]) -> bool:
    """Other columns may hold a mean or nothing there, so two sums are enough, or one long one."""
    filled = [column for column in columns if abs(column.last) > 0]
    n_terms = [column.n_terms for column in filled if column.is_last]
    if len(n_terms) < _LEAST_SHARE_OF_COLUMNS * len(filled):
        return False
    long_enough = [n for n in n_terms if n >= _FEWEST_TERMS]
    return len(long_enough) > 1 or max(n_terms, default=0) >= _FEWEST_TERMS_IF_ALONE
