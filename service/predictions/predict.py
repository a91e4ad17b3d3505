"""From rows in the user's units to predictions. Every wire format ends here."""

from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from service.errors import InvalidError, field_error
from service.models.artifact import Artifact
from service.predictions.explanations import DEFAULT_TOP, explain
from svm_engine.arrays import FloatArray, Matrix
from svm_engine.model import flat_if_single, inlier_signs

Output = Literal["scores", "probabilities", "distances", "explanations"]

_QUICK_NANOSECONDS = 1_000_000
_NANOSECONDS_PER_NUMBER = 30


def is_quick(artifact: Artifact, n_rows: int) -> bool:
    """Whether to predict on the event loop, since handing over to a thread would cost more."""
    model = artifact.model
    row_cost = model.nanoseconds_per_row + _NANOSECONDS_PER_NUMBER * model.n_features
    return n_rows * row_cost < _QUICK_NANOSECONDS


def predict(
    artifact: Artifact, X: Matrix, outputs: Collection[Output] = (), top: int = DEFAULT_TOP
) -> dict[str, Any]:
    """`predictions` and each of `outputs`, as lists or arrays with an entry for each row."""
    model = artifact.model
    if "probabilities" in outputs and model.sigmoids is None:
        raise field_error(
            "outputs", "probabilities need a classifier trained with probability=true."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        X = artifact.scaling.apply(X)
        if artifact.classes and not outputs and model.is_bounded:
            return {"predictions": artifact.labels_of(model.classify(X))}
        scores = model.scores(X)
    if not np.isfinite(scores).all():
        row = int(np.argmin(np.isfinite(scores).all(axis=1)))
        raise InvalidError(f"Row {row} has values so large that its score overflows.", {"row": row})

    result = {"predictions": _predictions(artifact, scores)}
    if outputs and artifact.classes:
        result["classes"] = artifact.classes
    if "scores" in outputs:
        result["scores"] = flat_if_single(scores)
    if "probabilities" in outputs:
        result["probabilities"] = model.probabilities_of(scores)
    if "distances" in outputs:
        try:
            result["distances"] = flat_if_single(model.distances_of(scores))
        except ValueError as error:
            raise field_error("outputs", str(error)) from error
    if "explanations" in outputs:
        result["explanations"] = explain(artifact, X, scores, top)
    return result


def _predictions(artifact: Artifact, scores: FloatArray) -> Any:
    if artifact.classes:
        return artifact.labels_of(artifact.model.classes_of(scores))
    if artifact.target_scaling:
        return artifact.target_scaling.undo(scores[:, 0])
    return inlier_signs(scores)
