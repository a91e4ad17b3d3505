"""What LIBSVM's files cannot hold, so that an export never quietly answers otherwise."""

import numpy as np

from service.errors import InvalidError, shown
from service.exchange.refusal import cannot_export
from service.features.encoder import Encoder
from service.models.artifact import Artifact
from service.models.scikit_learn import ScikitLearnModel
from svm_engine.arrays import to_dense
from svm_engine.multiclass import REST

_CLIPPING = (
    "The service moves a value outside the training range to that range's nearer end, and LIBSVM "
    "does not. Clip such values first, or the answers will differ."
)


def refusal(reason: str, advice: str | None = None) -> InvalidError:
    return cannot_export("A LIBSVM file", reason, advice)


def check_exportable(artifact: Artifact) -> None:
    if artifact.notes.settings.get("kernel") == "auto":
        raise _refusal_of_maps()
    if artifact.kernel.type in ("laplacian", "precomputed"):
        advice = "For LIBSVM, train with the kernel rbf, linear, poly or sigmoid."
        raise refusal(f"it has no counterpart of the {artifact.kernel.type} kernel", advice)
    if artifact.scaling.steps:
        raise refusal("it has no place for features that are computed from others, as by PCA")
    if artifact.encoder:
        _check_columns(artifact, artifact.encoder)
    if (maps := artifact.scaling.maps) and not np.array_equal(maps.knots, maps.values):
        raise _refusal_of_maps()  # these do more than clip
    if artifact.classes:
        _check_classes(artifact)


def differences(artifact: Artifact) -> list[str]:
    """Warnings about the rows for which an exported model answers otherwise."""
    return [] if artifact.scaling.maps is None else [_CLIPPING]


def _refusal_of_maps() -> InvalidError:
    return refusal(
        "it has no place for the feature maps that the kernel auto learns",
        "For LIBSVM, train on columns of numbers and name a `kernel`, such as rbf.",
    )


def _check_columns(artifact: Artifact, encoder: Encoder) -> None:
    for column in encoder.schema.columns:
        if column.kind != "number":
            reason = f"it takes only numbers, and column {shown(column.name)} is {column.kind}"
            raise refusal(reason, "For LIBSVM, train without such columns, by `ignore`.")
    # A novelty model marks gaps even if training had none. Such marks are 0 in every complete row
    # and every support vector, so they can be left out.
    marks = slice(encoder.starts[-1], None)
    is_used = to_dense(artifact.model.support_vectors[:, marks]).any(axis=0)
    if len(used := np.flatnonzero(is_used | (artifact.scaling.offset[marks] != 0))):
        name = shown(encoder.schema.names[encoder.gaps[used[0]]])
        reason = f"it has no missing values, and the model has learnt from those of column {name}"
        raise refusal(reason, "For LIBSVM, fill them in or drop their rows before training.")


def _check_classes(artifact: Artifact) -> None:
    model = artifact.model
    assert model.pairs is not None
    if model.preferences is not None:
        reason = "it cannot apply a threshold or class weights to probabilities"
        advice = "For LIBSVM, give no `threshold`, and not both `class_weight` and `probability`."
        raise refusal(reason, advice)
    if isinstance(model, ScikitLearnModel) and (
        model.break_ties or model.calibration == "per_class"
    ):
        raise refusal("it chooses among classes by votes alone, and calibrates only pairs")
    if model.pairs[0, 1] == REST:
        reason = "it has a function for each pair of classes, not one-vs-rest"
        raise refusal(reason, "For LIBSVM, leave `multiclass` at ovo.")
    for label in artifact.classes or []:
        if isinstance(label, str | bool) or label != int(label) or abs(label) >= 2**31:
            reason = f"its labels are 32-bit integers, and {shown(label)} is not"
            raise refusal(reason, "For LIBSVM, number the classes.")
