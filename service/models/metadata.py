"""What users may read about a model."""

from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from service.features.scaling import Scaling
from service.features.steps import Operation, Step, take_columns
from service.models.artifact import VERY_WIDE, Artifact, Source
from service.models.functions import DecisionFunction, decision_functions
from service.models.notes import Tuning
from service.models.summary import VersionSummary
from service.models.verdict import Verdict, verdict_on
from svm_engine.arrays import FloatArray, IndexArray, to_dense

Plot = Literal["decision", "confusion", "precision_recall", "tuning", "convergence"]

_KERNEL_PARAMETERS = {
    "poly": ("gamma", "degree", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "laplacian": ("gamma",),
}
# No reply holds more numbers than this.
_MOST_NUMBERS = 5_000_000
# 1,000 classes have half a million functions. Beyond this many, their lists must be asked for.
_FUNCTIONS_UNASKED = 5_000
# What a column's description may hold for a key that is not to see training values.
_PUBLIC_FIELDS = ("name", "kind", "encoding", "length", "unit", "is_required")


class Affine(BaseModel):
    """scaled = (value - offset) / scale."""

    offset: list[float] | float
    scale: list[float] | float


class FeatureMap(BaseModel):
    """mapped = numpy.interp(value, knots, values), which comes before offset and scale."""

    feature: int
    knots: list[float]
    values: list[float]


class StepSummary(BaseModel):
    """Features computed from others, after offset and scale. The bundle has the weights."""

    operation: Operation
    n_inputs: int
    n_outputs: int


class Preprocessing(BaseModel):
    """Without the scope `train`, all that shows training values is left out or null."""

    method: str
    columns: list[dict[str, Any]] | None = Field(description="How a table's columns are encoded.")
    encoded: list[str] | None = Field(None, description="The features that those columns become.")
    maps: list[FeatureMap] | None = None
    features: Affine | None = None
    steps: list[StepSummary]
    target: Affine | None = None
    index_base: int | None = Field(description="The first index of the LIBSVM training file.")


class Hyperplane(BaseModel):
    w: list[list[float]]
    b: list[float]


class Metadata(VersionSummary):
    """Lists named b, w, margin and objective have an entry for each decision function.

    With more than 5,000 functions they are null, unless `functions` asks for them.
    """

    algorithm: str
    kernel: dict[str, Any]
    settings: dict[str, Any]
    classes: list[Any] | None
    has_probabilities: bool
    source: Source | None = Field(description="What a published model was converted from.")
    features: list[str]
    n_features: int
    is_abridged: bool = Field(
        description="Whether lists by feature have only those that the model has values for."
    )
    n_rows: int | None = Field(description="Not known for an imported LIBSVM model.")
    preprocessing: Preprocessing
    n_functions: int
    decision_functions: list[DecisionFunction] | None = None
    b: list[float] | None = None
    w: list[list[float]] | None = Field(None, description="Linear kernels only, in scaled units.")
    hyperplane: Hyperplane | None = Field(None, description="w and b in the user's own units.")
    margin: list[float | None] | None = Field(
        None, description="1 / |w|: from the boundary to a score of 1."
    )
    kkt_gap: float | None
    objective: list[float] | None = None
    metrics: dict[str, Any] | None
    tuning: Tuning | None
    importance: dict[str, float] | None = Field(description="Each column's share, largest first.")
    positive: Any = Field(description="Of two classes, that of interest.")
    threshold: float | None = Field(description="The probability from which it is predicted.")
    warnings: list[str]
    verdict: Verdict
    left_out: dict[str, str] = Field(description="The columns that training did not use, and why.")
    has_intervals: bool
    has_reasons: bool
    plots: list[Plot] = Field(description="The kinds that can be drawn for this model.")


class SupportVectors(BaseModel):
    """score[f] = sum over i of dual_coef[f][i] * kernel(vectors[i], scaled row) + b[f]."""

    total: int
    offset: int
    limit: int = Field(description="Lower than asked if the page would be too large.")
    indices: list[int] = Field(description="Rows of the training data, from 0.")
    labels: list[Any] | None
    vectors: list[list[float]] = Field(description="Abridged if the metadata is.")
    dual_coef: list[list[float]]


def describe(
    summary: VersionSummary,
    artifact: Artifact,
    *,
    shows_training_values: bool = True,
    lists_functions: bool = False,
) -> Metadata:
    model, notes, kernel = artifact.model, artifact.notes, artifact.kernel
    parameters = {name: getattr(kernel, name) for name in _KERNEL_PARAMETERS.get(kernel.type, ())}
    listed = _listed_features(artifact)
    by_function = {}
    if lists_functions or len(model.intercepts) <= _FUNCTIONS_UNASKED:
        by_function = _by_function(artifact, listed)
    if not shows_training_values:
        by_function.pop("w", None)  # beside the hyperplane, it gives away the offsets and scales
    return Metadata(
        **vars(summary),
        **by_function,
        algorithm=notes.algorithm,
        kernel={"type": kernel.type} | parameters,
        settings=notes.settings,
        classes=artifact.classes,
        has_probabilities=model.sigmoids is not None,
        source=artifact.source,
        features=_names(artifact, listed),
        n_features=model.n_features if artifact.encoder else artifact.n_encoded,
        is_abridged=len(listed) < artifact.n_encoded,
        n_rows=notes.n_rows,
        preprocessing=_preprocessing(artifact, listed, shows_training_values),
        n_functions=len(model.intercepts),
        kkt_gap=notes.kkt_gap,
        metrics=notes.metrics,
        tuning=notes.tuning,
        importance=notes.importance,
        positive=artifact.positive_class,
        threshold=notes.threshold,
        warnings=notes.warnings,
        verdict=verdict_on(artifact),
        left_out=notes.left_out,
        has_intervals=notes.held_out is not None,
        has_reasons=notes.sample is not None,
        plots=available_plots(artifact),
    )


def _listed_features(artifact: Artifact) -> IndexArray:
    """Every encoded one, or of a very wide model those that it has values for."""
    width, scaling, vectors = artifact.n_encoded, artifact.scaling, artifact.model.support_vectors
    if artifact.encoder or width <= VERY_WIDE or not scaling.is_identity:
        return np.arange(width)
    if scaling.steps:
        inputs = np.unique(np.concatenate([step.inputs for step in scaling.steps]))
        return inputs[inputs < width]
    return np.unique(vectors.indices) if sparse.issparse(vectors) else np.arange(width)


def _names(artifact: Artifact, listed: IndexArray) -> list[str]:
    names = artifact.column_names
    return list(names) if artifact.encoder else [names[at] for at in listed.tolist()]


def _by_function(artifact: Artifact, listed: IndexArray) -> dict[str, Any]:
    model, scaling = artifact.model, artifact.scaling
    lists = {
        "decision_functions": decision_functions(artifact),
        "b": model.intercepts.tolist(),
        "margin": [norm**-0.5 if norm > 0 else None for norm in model.squared_norms.tolist()],
        "objective": artifact.notes.objective,
    }
    width = model.n_features if scaling.steps else len(listed)
    if len(model.intercepts) * width > _MOST_NUMBERS or model.weights is None:
        return lists
    if scaling.steps:
        return lists | {"w": to_dense(model.weights).tolist()}
    w = to_dense(take_columns(model.weights, listed))
    own = Scaling(scaling.offset[listed], scaling.scale[listed])
    plane = _in_own_units(w, model.intercepts, own, artifact.target_scaling)
    return lists | {"w": w.tolist(), "hyperplane": plane}


def _preprocessing(artifact: Artifact, listed: IndexArray, shows_values: bool) -> Preprocessing:
    encoder, scaling, target = artifact.encoder, artifact.scaling, artifact.target_scaling
    columns = encoder.describe_columns() if encoder else None
    public: dict[str, Any] = {
        "method": artifact.notes.scale,
        "steps": list(map(_summarise_step, scaling.steps)),
        "index_base": artifact.index_base,
    }
    if not shows_values:
        outlines = [{key: c[key] for key in _PUBLIC_FIELDS if key in c} for c in columns or ()]
        return Preprocessing(**public, columns=outlines or None)
    offset, scale = scaling.offset[listed], scaling.scale[listed]
    return Preprocessing(
        **public,
        columns=columns,
        encoded=encoder.feature_names() if encoder else None,
        maps=_maps(scaling),
        features=Affine(offset=offset.tolist(), scale=scale.tolist()),
        target=Affine(offset=target.offset[0], scale=target.scale[0]) if target else None,
    )


def _summarise_step(step: Step) -> StepSummary:
    return StepSummary(operation=step.operation, n_inputs=len(step.inputs), n_outputs=step.width)


def _maps(scaling: Scaling) -> list[FeatureMap]:
    if (maps := scaling.maps) is None:
        return []
    lengths = 1 + (np.diff(maps.knots) > 0).sum(axis=1)
    return [
        FeatureMap(feature=at, knots=knots[:n].tolist(), values=values[:n].tolist())
        for at, knots, values, n in zip(
            maps.features.tolist(), maps.knots, maps.values, lengths, strict=True
        )
    ]


def available_plots(artifact: Artifact) -> list[Plot]:
    notes = artifact.notes
    has_data: dict[Plot, Any] = {
        "decision": artifact.source is None and notes.sample,  # a published sample has no targets
        "confusion": artifact.classes and (notes.metrics or {}).get("confusion_matrix"),
        "precision_recall": (notes.metrics or {}).get("precision_recall"),
        "tuning": notes.tuning and notes.tuning.best,
        "convergence": notes.convergence,
    }
    return [kind for kind, data in has_data.items() if data]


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
    listed = np.arange(model.n_features) if artifact.scaling.steps else _listed_features(artifact)
    listed = listed[: model.support_vectors.shape[1]]  # none with a precomputed kernel
    numbers_each = len(listed) + len(model.intercepts)
    limit = min(limit, max(1, _MOST_NUMBERS // numbers_each))
    page = slice(offset, min(offset + limit, artifact.n_support))
    return SupportVectors(
        total=artifact.n_support,
        offset=offset,
        limit=limit,
        indices=artifact.notes.support_rows[page].tolist(),
        labels=artifact.support_labels(page),
        vectors=to_dense(take_columns(model.support_vectors[page], listed)).tolist(),
        dual_coef=to_dense(model.coefficients[:, page]).tolist(),
    )
