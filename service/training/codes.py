"""Telling whole numbers that name classes from those that count or measure."""

import re

import numpy as np

from service.features.encoder import Encoder
from service.models.sample import draw_rows, most_filled
from service.schema.labels import MOST_AUTOMATIC_CLASSES
from service.schema.selection import LabelledTable
from service.settings import limits
from svm_engine.arrays import to_dense

_NAME_OF_A_CLASS = re.compile(
    r"(?i)(?:^|[\W_])(?:class|label|category|code|type|cluster|intent|id)(?:$|[\W_])"
)
_MOST_ROWS, _MOST_FEATURES, _FEWEST_ROWS_EACH = 5000, 1000, 3


def are_unordered_codes(data: LabelledTable) -> bool:
    """Whether the rows of neighbouring numbers are no more alike than those of any two."""
    if not data.y or not all(isinstance(value, float) for value in data.y[:100]):
        return False
    y = np.array(data.y)
    distinct, counts = np.unique(y, return_counts=True)
    is_named = bool(_NAME_OF_A_CLASS.search(data.target_name or ""))
    if (
        not MOST_AUTOMATIC_CLASSES < len(distinct) <= limits().max_classes
        or (distinct != np.rint(distinct)).any()
        or np.quantile(counts, 0.1) < _FEWEST_ROWS_EACH
        or not (is_named or np.ptp(distinct) < 1.2 * len(distinct))
    ):
        return False

    rows = draw_rows(len(y), _MOST_ROWS)
    columns = [values[rows] for values in data.values]
    X = Encoder.learn(data.schema, columns).encode(columns)
    X = to_dense(X[:, most_filled(X, _MOST_FEATURES)])
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    _, codes, counts = np.unique(y[rows], return_inverse=True, return_counts=True)
    means = np.zeros((len(counts), X.shape[1]))
    np.add.at(means, codes, X / counts[codes, None])
    # For each feature, half the squared distance between two means, less what noise adds to it.
    within_class = np.square(X - means[codes]).sum(axis=0) / (len(rows) - len(counts))
    noise = within_class * np.mean(1 / counts)
    any_two = means.var(axis=0, ddof=1) - noise
    neighbours = np.square(np.diff(means, axis=0)).mean(axis=0) / 2 - noise
    is_telling = any_two > 2 * noise + 1e-12
    if not is_telling.any():
        return is_named
    return bool(neighbours[is_telling].sum() > 0.6 * any_two[is_telling].sum())
