"""A few made-up rows that stand for the training data, for a row to be compared with.

None of them is a training row, so reasons can be given to any key.
"""

from dataclasses import dataclass

import numpy as np

from service.features.steps import take_columns
from service.models.artifact import Artifact
from service.models.sample import are_words, most_filled, once_per_artifact, sample_matrix
from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense

_FEWEST_ROWS_OF_A_GROUP = 5
_FEATURES_THAT_GROUP = 100
_FEATURES_AT_A_TIME = 500


@dataclass(frozen=True)
class TypicalRows:
    features: IndexArray  # rising; the others are zero
    values: FloatArray  # (rows, features)


@once_per_artifact
def typical_rows(artifact: Artifact, count: int) -> TypicalRows:
    """One for each of up to `count` groups of like rows. They have no words.

    A word's effect is therefore that of its presence. So is that of a feature of sparse X.
    """
    X, encoder = sample_matrix(artifact), artifact.encoder
    if encoder is None and not isinstance(X, np.ndarray):
        return TypicalRows(np.empty(0, np.int64), np.empty((1, 0)))
    features = np.arange(X.shape[1])
    features = features[~are_words(artifact, features)]
    is_number = np.ones(len(features), np.bool_)
    if encoder is not None:
        is_number = encoder.roles[features] == "value"
    X = take_columns(X, features)
    groups = _like_rows(X, count)
    values = np.array([np.asarray(X[rows].mean(axis=0)).ravel() for rows in groups])
    numbers = np.flatnonzero(is_number)
    for first in range(0, len(numbers), _FEATURES_AT_A_TIME):
        some = numbers[first : first + _FEATURES_AT_A_TIME]
        values[:, some] = _spread(values[:, some], to_dense(take_columns(X, some)))
    return TypicalRows(features, values)


def _spread(means: FloatArray, columns: FloatArray) -> FloatArray:
    """Each column's quantiles, dealt to the groups in the order of their means.

    Means alone would lie too close together, and an outlier would carry them away.
    """
    if len(means) == 1:
        return means
    quantiles = np.quantile(columns, (np.arange(len(means)) + 0.5) / len(means), axis=0)
    return np.take_along_axis(quantiles, means.argsort(axis=0).argsort(axis=0), axis=0)


def _like_rows(X: Matrix, count: int) -> list[IndexArray]:
    """Groups of equal size, by halving each along the direction in which it varies most."""
    groups = [np.arange(X.shape[0])]
    points = to_dense(take_columns(X, most_filled(X, _FEATURES_THAT_GROUP)))
    if not points.size:
        return groups
    # Ranks, so that no unit or outlier decides the direction.
    ranks = np.column_stack([np.searchsorted(np.sort(own), own) for own in points.T]) * 1.0
    while 2 * len(groups) <= count and len(groups[-1]) >= 2 * _FEWEST_ROWS_OF_A_GROUP:
        halves = []
        for rows in groups:
            centred = ranks[rows] - ranks[rows].mean(axis=0)
            direction = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -1]
            halves += np.array_split(rows[np.argsort(centred @ direction, kind="stable")], 2)
        groups = halves
    return groups
