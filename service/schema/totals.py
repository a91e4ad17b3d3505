"""Recognising a last row that adds up the others."""

from collections.abc import Iterable

import numpy as np

from service.schema.parsing import Values

# With fewer, a row is the sum of those before it too often by chance.
_FEWEST_TERMS = 3
_FEWEST_TERMS_IF_ALONE = 8
# Among thousands of columns, a few end in their sum by chance.
_LEAST_SHARE_OF_COLUMNS = 0.1


def ends_in_totals(number_columns: Iterable[Values]) -> bool:
    """Other columns may hold a mean or nothing there, so two sums are enough, or one long one."""
    n_terms, n_filled = [], 0
    for values in number_columns:
        assert isinstance(values, np.ndarray)
        last, terms = values[-1], values[:-1]
        if last == 0 or last != last:
            continue
        total, n_filled = terms.sum(), n_filled + 1
        if total != total:
            total = np.nansum(terms)
        # Cells are often rounded for show, and their total is not. Among values of both signs,
        # only an exact match of a fraction is more than chance.
        error, is_largest = (
            abs(last - total) / abs(last),
            abs(last) > np.fmax.reduce(np.abs(terms), initial=0),
        )
        if (error < 1e-3 and is_largest) or (error < 1e-9 and not (4 * last).is_integer()):
            n_terms.append(int(np.count_nonzero(terms[~np.isnan(terms)])))
    if len(n_terms) < _LEAST_SHARE_OF_COLUMNS * n_filled:
        return False
    long_enough = [n for n in n_terms if n >= _FEWEST_TERMS]
    return len(long_enough) > 1 or max(n_terms, default=0) >= _FEWEST_TERMS_IF_ALONE
