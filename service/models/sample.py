"""The training rows that a model keeps, and what is worked out from a model only once."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, Concatenate

import numpy as np

from service.errors import InvalidError
from service.features.labels import Words
from service.models.artifact import Artifact
from service.models.notes import TrainingSample
from svm_engine.arrays import IndexArray, Matrix
from svm_engine.model import matrix_from_plain


def once_per_artifact[**P, T](
    build: Callable[Concatenate[Artifact, P], T],
) -> Callable[Concatenate[Artifact, P], T]:
    """The result stays on the artifact, as a cached property's does, and so is freed with it."""

    @wraps(build)
    def cached(artifact: Artifact, /, *args: P.args, **kwargs: P.kwargs) -> T:
        known: dict[Hashable, Any] = vars(artifact).setdefault("_derived", {})
        if (key := (build.__module__, build.__name__, args, *kwargs.items())) not in known:
            known[key] = build(artifact, *args, **kwargs)
        result: T = known[key]
        return result

    return cached


def draw_rows(n_rows: int, most: int, seed: int = 0) -> IndexArray:
    """So many positions at most, at random, and rising."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def require_sample(artifact: Artifact, output: str, code: str) -> TrainingSample:
    if artifact.notes.sample is None:
        raise InvalidError(
            f"This model keeps no training rows, which the output {output!r} needs. That is so for "
            "an imported LIBSVM model and for a precomputed kernel.",
            {"field": "outputs"},
            code=code,
        )
    return artifact.notes.sample


@once_per_artifact
def sample_matrix(artifact: Artifact) -> Matrix:
    """Encoded, but not scaled."""
    assert artifact.notes.sample is not None
    X: Matrix = matrix_from_plain(artifact.notes.sample.X)
    return X


def stored_entries(X: Matrix, row: int) -> tuple[IndexArray, Any]:
    """The features of a row that are not zero, and their values."""
    if isinstance(X, np.ndarray):
        features = np.flatnonzero(X[row])
        return features, X[row, features]
    stored = slice(X.indptr[row], X.indptr[row + 1])
    return X.indices[stored].astype(np.int64), X.data[stored]


def most_filled(X: Matrix, count: int) -> IndexArray:
    """So many features at most, rising: those that the most rows have a value for."""
    if isinstance(X, np.ndarray):
        features, n_rows = np.arange(X.shape[1]), np.count_nonzero(X, axis=0)
    else:
        features, n_rows = np.unique(X.indices, return_counts=True)
    return np.sort(features[np.argsort(-n_rows, kind="stable")[:count]]).astype(np.int64)


def columns_behind(artifact: Artifact, features: IndexArray) -> IndexArray:
    """The column of each of these encoded features."""
    return features if artifact.encoder is None else _column_of_each(artifact)[features]


@once_per_artifact
def _column_of_each(artifact: Artifact) -> IndexArray:
    assert artifact.encoder is not None
    return artifact.encoder.column_of_each_feature()


def are_words(artifact: Artifact, features: IndexArray) -> np.typing.NDArray[np.bool_]:
    if (encoder := artifact.encoder) is None:
        return np.zeros(len(features), np.bool_)
    is_text = np.array([isinstance(feature, Words) for feature in encoder.features])
    return np.asarray(is_text[columns_behind(artifact, features)] & (features < encoder.starts[-1]))
