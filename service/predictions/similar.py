"""The kept training rows that are most like a row, with their values in the user's units."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from service.features.encoder import Encoder, Feature
from service.features.labels import OneHot, Words
from service.features.quantities import Quantity
from service.features.steps import take_columns
from service.models.artifact import Artifact
from service.models.sample import (
    most_filled,
    once_per_artifact,
    require_sample,
    sample_matrix,
    stored_entries,
)
from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense

MOST_COLUMNS = 100
_MOST_WORDS = 12


class SimilarRow(BaseModel):
    row: int = Field(description="Its position in the training data, from 0.")
    label: Any
    values: dict[str, Any] = Field(description="Null if missing. Of a text, its rarest words.")


def similar_rows(artifact: Artifact, scaled: Matrix, top: int) -> list[list[dict[str, Any]]]:
    """For each row, the nearest first, as the model measures distance."""
    sample = require_sample(artifact, "similar", "no_sample")
    labels: list[Any] = [None] * len(sample.rows)
    if sample.y is not None:
        labels = artifact.labels_of(sample.y) if artifact.classes else sample.y.tolist()
    nearest = [
        np.argsort(_distances(artifact, scaled, index), kind="stable")[:top].tolist()
        for index in range(scaled.shape[0])
    ]
    described = {
        at: {"row": int(sample.rows[at]), "label": labels[at], "values": _values(artifact, at)}
        for at in set().union(*nearest)
    }
    return [[described[at] for at in own] for own in nearest]


@once_per_artifact
def _scaled_sample(artifact: Artifact) -> tuple[IndexArray, Matrix]:
    """The features that any kept row has, and the rows in those features."""
    scaled = artifact.scaling.apply(sample_matrix(artifact))
    features = most_filled(scaled, scaled.shape[1])
    return features, take_columns(scaled, features)


def _distances(artifact: Artifact, scaled: Matrix, index: int) -> FloatArray:
    """Up to what is the same for every kept row."""
    features, kept = _scaled_sample(artifact)
    row = to_dense(take_columns(scaled[index : index + 1], features))[0]
    size = np.abs if artifact.kernel.type == "laplacian" else np.square
    with np.errstate(over="ignore", invalid="ignore"):
        if isinstance(kept, np.ndarray):
            return np.asarray(size(kept - row).sum(axis=1))
        own = row[kept.indices]
        beyond_zero = size(kept.data - own) - size(own), kept.indices, kept.indptr
        return np.asarray(sparse.csr_array(beyond_zero, kept.shape).sum(axis=1))


def _values(artifact: Artifact, at: int) -> dict[str, Any]:
    X, names = sample_matrix(artifact), artifact.column_names
    if (encoder := artifact.encoder) is None:
        features, values = stored_entries(X, at)
        if len(names) <= MOST_COLUMNS:
            features, values = np.arange(len(names)), to_dense(X[at : at + 1])[0]
        pairs = zip(features[:MOST_COLUMNS].tolist(), values.tolist(), strict=False)
        return {names[feature]: value for feature, value in pairs}
    row, importance = to_dense(X[at : at + 1])[0], artifact.notes.importance or {}
    columns = sorted(range(len(names)), key=lambda column: -importance.get(names[column], 0))
    return {names[at]: _cell(encoder, at, row) for at in sorted(columns[:MOST_COLUMNS])}


def _cell(encoder: Encoder, column: int, row: FloatArray) -> Any:
    own = row[encoder.starts[column] : encoder.starts[column + 1]]
    is_gap = column in encoder.gaps and row[encoder.starts[-1] + encoder.gaps.index(column)]
    if is_gap or not len(own):
        return None
    return _decoded(encoder.features[column], encoder.schema.columns[column].kind, own)


def _decoded(feature: Feature, kind: str, own: FloatArray) -> Any:
    if isinstance(feature, OneHot):
        return (feature.levels[own.argmax()] or None) if own.any() else None
    if isinstance(feature, Words):
        stored = np.flatnonzero(own)
        rarest = stored[np.argsort(-own[stored], kind="stable")[:_MOST_WORDS]]
        return " ".join(feature.words[at] for at in rarest) or None
    if not isinstance(feature, Quantity):
        return own.tolist()
    value = float(own[0])
    if kind.startswith("date") and -700_000 < value < 2_900_000:
        moment = datetime(1970, 1, 1) + timedelta(seconds=round(value * 86_400))
        return moment.isoformat(" ").removesuffix(" 00:00:00")
    if kind == "time" and value >= 0:
        minutes, seconds = divmod(round(value * 3600), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}" + f":{seconds:02}" * bool(seconds)
    return value
