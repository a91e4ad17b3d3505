"""Checking settings against the data. It is quick, so a request can be refused at once."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from service.datasets.dataset import Dataset
from service.errors import field_error, shown
from service.training.spec import TrainingSpec
from service.training.targets import Targets, encode_targets
from svm_engine.arrays import FloatArray

_OPTIONAL = {"kernel", "C", "epsilon", "nu", "tol", "class_weight", "multiclass", "probability"}
_CLASSIFIER = {"kernel", "tol", "class_weight", "multiclass", "probability"}
# Each estimator's description, and the optional settings that apply to it.
_ESTIMATORS = {
    "SVC": ("classification", _CLASSIFIER | {"C"}),
    "NuSVC": ("classification with nu", _CLASSIFIER | {"nu"}),
    "SVR": ("regression", {"kernel", "tol", "C", "epsilon"}),
    "NuSVR": ("regression with nu", {"kernel", "tol", "C", "nu"}),
    "OneClassSVM": ("novelty detection", {"kernel", "tol", "nu"}),
    "Perceptron": ("the perceptron", {"class_weight"}),
}


@dataclass(frozen=True)
class Plan:
    spec: TrainingSpec
    targets: Targets
    weights: FloatArray | None
    estimator: str
    # For the estimator's constructor, with epsilon still in the target's units.
    parameters: dict[str, Any]


def make_plan(spec: TrainingSpec, dataset: Dataset) -> Plan:
    n_rows, width = dataset.X.shape
    targets = encode_targets(dataset.y, n_rows, spec.task)
    estimator = _choose_estimator(spec, targets)
    description, applicable = _ESTIMATORS[estimator]
    given = spec.model_fields_set - ({"probability"} if not spec.probability else set())
    for name in sorted((given & _OPTIONAL) - applicable):
        hint = " Set `task` if that is not what the targets mean." if spec.task == "auto" else ""
        raise field_error(name, f"it does not apply to {description}.{hint}")
    if estimator == "NuSVR" and math.isinf(spec.C):
        raise field_error("C", "it must be finite when nu is given.")
    if spec.kernel.type == "precomputed":
        if n_rows != width:
            raise field_error("X", f"a precomputed kernel must be square, not {n_rows} x {width}.")
        if spec.scale not in ("auto", "none"):
            raise field_error("scale", "a precomputed kernel cannot be scaled.")

    parameters = {name: getattr(spec, name) for name in applicable - {"kernel"}}
    if "kernel" in applicable:
        parameters |= spec.kernel.model_dump(exclude={"type"}) | {"kernel": spec.kernel.type}
    if isinstance(spec.class_weight, dict):
        parameters["class_weight"] = _weights_by_index(spec.class_weight, targets.classes or [])
    if targets.classes:
        parameters["random_state"] = spec.seed
    parameters = {name: value for name, value in parameters.items() if value is not None}
    return Plan(spec, targets, _row_weights(spec, n_rows), estimator, parameters)


def _choose_estimator(spec: TrainingSpec, targets: Targets) -> str:
    if spec.algorithm == "perceptron":
        if targets.task != "classification":
            raise field_error(
                "algorithm", f"the perceptron classifies; the task is {targets.task}."
            )
        return "Perceptron"
    if targets.task == "novelty":
        return "OneClassSVM"
    return ("" if spec.nu is None else "Nu") + ("SVC" if targets.classes else "SVR")


def _row_weights(spec: TrainingSpec, n_rows: int) -> FloatArray | None:
    if spec.sample_weight is None:
        return None
    if len(spec.sample_weight) != n_rows:
        raise field_error(
            "sample_weight", f"it has {len(spec.sample_weight)} values for {n_rows} rows."
        )
    if not any(spec.sample_weight):
        raise field_error("sample_weight", "every weight is zero.")
    return np.array(spec.sample_weight)


def _weights_by_index(weights: dict[str, float], classes: list[Any]) -> dict[int, float]:
    """JSON's keys are text, whatever the labels are."""
    spellings: dict[str, int] = {}
    for index, label in enumerate(classes):
        spellings[str(label)] = index
        if isinstance(label, bool):
            spellings[str(label).lower()] = index
        elif not isinstance(label, str):
            spellings |= dict.fromkeys(
                [f"{label:.15g}", f"{label:+.15g}", str(float(label))], index
            )
    for key in weights.keys() - spellings.keys():
        raise field_error(
            "class_weight", f"{shown(key)} is not among the classes {shown(classes)}."
        )
    return {spellings[key]: weight for key, weight in weights.items()}
