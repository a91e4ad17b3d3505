"""What users may read about a model."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from service.features.scaling import Scaling
from service.models.artifact import Artifact
from service.models.notes import Tuning
from service.models.summary import VersionSummary
from svm_engine.arrays import FloatArray, to_dense
from svm_engine.multiclass import REST

Plot = Literal["decision", "confusion", "precision_recall", "tuning", "convergence"]

_KERNEL_PARAMETERS = {
    "poly": ("gamma", "degree", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "laplacian": ("gamma",),
}
# No reply holds more numbers than this.
_MOST_NUMBERS = 5_000_000


class Affine(BaseModel):
    """scaled = (value - offset) / scale."""

    offset: list[float] | float
    scale: list[float] | float


class FeatureMap(BaseModel):
    """mapped = numpy.interp(value, knots, values), which comes before offset and scale."""

    feature: int
    knots: list[float]
    values: list[float]


class Preprocessing(BaseModel):
    method: str
    columns: list[dict[str, Any]] | None = Field(description="How a table's columns are encoded.")
    encoded: list[str] | None = Field(description="The features that those columns become.")
    maps: list[FeatureMap]
    features: Affine
    target: Affine | None
    index_base: int | None = Field(description="The first index of the LIBSVM training file.")


class DecisionFunction(BaseModel):
    positive: Any = Field(description="The class that a positive score stands for.")
    negative: Any = Field(description="The other class, or null for all the rest.")


class Hyperplane(BaseModel):
    w: list[list[float]]
    b: list[float]


class Metadata(VersionSummary):
    """Lists named b, w, margin and objective have an entry for each decision function."""

    algorithm: str
    kernel: dict[str, Any]
    settings: dict[str, Any]
    classes: list[Any] | None
    has_probabilities: bool
    features: list[str]
    n_features: int
    n_rows: int | None = Field(description="Not known for an imported LIBSVM model.")
    preprocessing: Preprocessing
    decision_functions: list[DecisionFunction]
    b: list[float]
    w: list[list[float]] | None = Field(description="Linear kernels only, in scaled units.")
    hyperplane: Hyperplane | None = Field(description="w and b in the user's own units.")
    margin: list[float | None] = Field(description="1 / |w|: from the boundary to a score of 1.")
    kkt_gap: float | None
    objective: list[float] | None
    metrics: dict[str, Any] | None
    tuning: Tuning | None
    importance: dict[str, float] | None = Field(description="Each column's share, largest first.")
    positive: Any = Field(description="Of two classes, that of interest.")
    threshold: float | None = Field(description="The probability from which it is predicted.")
    warnings: list[str]
    plots: list[Plot] = Field(description="The kinds that can be drawn for this model.")


class SupportVectors(BaseModel):
    """score[f] = sum over i of dual_coef[f][i] * kernel(vectors[i], scaled row) + b[f]."""

    total: int
    offset: int
    limit: int = Field(description="Lower than asked if the page would be too large.")
    indices: list[int] = Field(description="Rows of the training data, from 0.")
    labels: list[Any] | None
    vectors: list[list[float]]
    dual_coef: list[list[float]]


def describe(summary: VersionSummary, artifact: Artifact) -> Metadata:
    model, notes, target = artifact.model, artifact.notes, artifact.target_scaling
    kernel = artifact.kernel
    parameters = {name: getattr(kernel, name) for name in _KERNEL_PARAMETERS.get(kernel.type, ())}
    encoder, w = artifact.encoder, None
    if model.weights is not None and len(model.intercepts) * model.n_features <= _MOST_NUMBERS:
        w = to_dense(model.weights)
    return Metadata(
        **vars(summary),
        algorithm=notes.algorithm,
        kernel={"type": kernel.type} | parameters,
        settings=notes.settings,
        classes=artifact.classes,
        has_probabilities=model.sigmoids is not None,
        features=artifact.column_names,
        n_features=model.n_features,
        n_rows=notes.n_rows,
        preprocessing=Preprocessing(
            method=notes.scale,
            columns=encoder.describe_columns() if encoder else None,
            encoded=encoder.feature_names() if encoder else None,
            maps=_maps(artifact.scaling),
            features=Affine(
                offset=artifact.scaling.offset.tolist(), scale=artifact.scaling.scale.tolist()
            ),
            target=Affine(offset=target.offset[0], scale=target.scale[0]) if target else None,
            index_base=artifact.index_base,
        ),
        decision_functions=decision_functions(artifact),
        b=model.intercepts.tolist(),
        w=None if w is None else w.tolist(),
        hyperplane=None
        if w is None
        else _in_own_units(w, model.intercepts, artifact.scaling, target),
        margin=[norm**-0.5 if norm > 0 else None for norm in model.squared_norms.tolist()],
        kkt_gap=notes.kkt_gap,
        objective=notes.objective,
        metrics=notes.metrics,
        tuning=notes.tuning,
        importance=notes.importance,
        positive=artifact.positive_class,
        threshold=notes.threshold,
        warnings=notes.warnings,
        plots=available_plots(artifact),
    )


def _maps(scaling: Scaling) -> list[FeatureMap]:
    if (maps := scaling.maps) is None:
        return []
    lengths = 1 + (np.diff(maps.knots) > 0).sum(axis=1)
    parts = zip(
        maps.features.tolist(), maps.knots.tolist(), maps.values.tolist(), lengths, strict=True
    )
    return [
        FeatureMap(feature=at, knots=knots[:n], values=values[:n]) for at, knots, values, n in parts
    ]


def available_plots(artifact: Artifact) -> list[Plot]:
    notes = artifact.notes
    has_data: dict[Plot, Any] = {
        "decision": notes.sample,
        "confusion": artifact.classes and (notes.metrics or {}).get("confusion_matrix"),
        "precision_recall": (notes.metrics or {}).get("precision_recall"),
        "tuning": notes.tuning and notes.tuning.best,
        "convergence": notes.convergence,
    }
    return [kind for kind, data in has_data.items() if data]


def decision_functions(artifact: Artifact) -> list[DecisionFunction]:
    pairs, classes = artifact.model.pairs, artifact.classes
    if pairs is None or classes is None:
        is_novelty = artifact.task == "novelty"
        return [
            DecisionFunction(
                positive=1 if is_novelty else None, negative=-1 if is_novelty else None
            )
        ]
    return [
        DecisionFunction(
            positive=classes[first], negative=None if second == REST else classes[second]
        )
        for first, second in pairs.tolist()
    ]


def _in_own_units(
    w: FloatArray, b: FloatArray, features: Scaling, target: Scaling | None
) -> Hyperplane:
    w = w / features.scale
    b = b - w @ features.offset
    if target is not None:
        w, b = w * target.scale, target.undo(b)
    return Hyperplane(w=w.tolist(), b=b.tolist())


def support_vectors(artifact: Artifact, offset: int, limit: int) -> SupportVectors:
    model = artifact.model
    numbers_each = model.support_vectors.shape[1] + len(model.intercepts)
    limit = min(limit, max(1, _MOST_NUMBERS // numbers_each))
    page = slice(offset, offset + limit)
    return SupportVectors(
        total=len(model.support),
        offset=offset,
        limit=limit,
        indices=artifact.notes.support_rows[page].tolist(),
        labels=artifact.support_labels(page),
        vectors=to_dense(model.support_vectors[page]).tolist(),
        dual_coef=to_dense(model.coefficients[:, page]).tolist(),
    )
