"""The line or plane in which a model's training rows are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from service.features.encoder import Encoder
from service.features.quantities import DAYS_IN, Quantity
from service.features.steps import take_columns
from service.models.artifact import Artifact
from service.plots.labels import label
from service.plots.sample import Sample
from service.plots.scales import Scale
from svm_engine.arrays import FloatArray, IndexArray, Matrix, stored_values, to_dense

# More days or weeks than this would blur into one another.
_MOST_CYCLES = 60
_MOST_COLUMNS_NAMED, _SHARE_WORTH_NAMING = 2, 0.2


@dataclass(frozen=True)
class Space:
    points: FloatArray  # (sample rows, one or two)
    scales: list[Scale]
    lift: Callable[[FloatArray], Matrix]  # from places in it to scaled rows
    numbers_per_row: int  # that `lift` makes


def in_own_units(artifact: Artifact, sample: Sample) -> Space | None:
    """If the model takes at most two quantities, or has at most two features."""
    encoder, scaling, width = artifact.encoder, artifact.scaling, artifact.model.n_features
    if encoder and len(encoder.features) <= 2 and all(map(_is_drawable, encoder.features)):
        return Space(
            to_dense(sample.X)[:, encoder.starts[:-1]],
            [Scale(label(column.name), column.kind) for column in encoder.schema.columns],
            lambda places: scaling.apply(encoder.encode(list(places.T))),
            width,
        )
    if width > 2:
        return None
    names = encoder.feature_names() if encoder else [f"feature {n}" for n in artifact.column_names]
    return Space(to_dense(sample.X), [Scale(label(name)) for name in names], scaling.apply, width)


def _is_drawable(feature: object) -> bool:
    if not isinstance(feature, Quantity):
        return False
    span = (feature.high or 0) - (feature.low or 0)
    return all(span <= _MOST_CYCLES * DAYS_IN[cycle] for cycle in feature.cycles)


def principal_plane(artifact: Artifact, sample: Sample) -> Space:
    """Only the features that the sample stores take memory, however wide the model is."""
    X, used = _without_empty_features(sample.scaled)
    mean = np.asarray(X.mean(axis=0)).ravel()
    directions = _principal_directions(X, mean)
    points = X @ directions.T - mean @ directions.T
    variance = np.square(stored_values(X)).sum() / X.shape[0] - mean @ mean
    shares = points.var(axis=0) / (variance if variance > 0 else 1)
    scales = []
    for rank, share, direction in zip(("first", "second"), shares, directions, strict=True):
        mainly = _mostly(artifact.encoder, used, direction)
        scales.append(Scale(f"{rank} component, {share:.0%} of the variance{mainly}"))

    def lift(places: FloatArray) -> Matrix:
        rows = mean + places @ directions
        if isinstance(X, np.ndarray):
            return rows
        stored = sparse.csr_array(rows)
        shape = len(rows), artifact.model.n_features
        return sparse.csr_array((stored.data, used[stored.indices], stored.indptr), shape)

    return Space(points, scales, lift, len(used))


def _without_empty_features(X: Matrix) -> tuple[Matrix, IndexArray]:
    """The narrower matrix, and which features it has. It has at least one."""
    if isinstance(X, np.ndarray):
        return X, np.arange(X.shape[1])
    used = np.union1d(X.indices, [0])
    return take_columns(X, used), used


def _principal_directions(X: Matrix, mean: FloatArray) -> FloatArray:
    # Centring would fill in sparse rows. Their first direction is near the mean's, and goes below.
    is_dense = isinstance(X, np.ndarray)
    *_, basis = randomized_svd(X - mean if is_dense else X, min(3, *X.shape), random_state=0)
    reduced = X @ basis.T - mean @ basis.T
    directions = np.zeros((2, len(mean)))
    directions[: len(basis)] = (np.linalg.svd(reduced, full_matrices=False)[2] @ basis)[:2]
    return directions


def _mostly(encoder: Encoder | None, used: IndexArray, direction: FloatArray) -> str:
    """Names the table's columns that make up most of a direction, if a few do."""
    if encoder is None:
        return ""
    shares = np.bincount(encoder.column_of_each_feature()[used], np.square(direction))
    largest = [at for at in np.argsort(-shares) if shares[at] >= _SHARE_WORTH_NAMING]
    names = [label(encoder.schema.names[at], 20) for at in largest[:_MOST_COLUMNS_NAMED]]
    return f" (mainly {' and '.join(names)})" if names else ""
