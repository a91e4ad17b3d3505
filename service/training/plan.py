"""Checking settings against the data. It is quick, so a request can be refused at once."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from service.errors import field_error
from service.formats.dataset import Dataset, stored_by_values
from service.formats.table import Table
from service.models.scores import RARE_SHARE
from service.schema.selection import LabelledTable, Selection, select
from service.schema.structure import Key
from service.settings import limits
from service.training.codes import are_unordered_codes
from service.training.memory import check_memory, count_cells
from service.training.spec import TrainingSpec
from service.training.targets import (
    Targets,
    class_index,
    encode_targets,
    novelty_labels,
    with_positive,
)
from svm_engine.arrays import FloatArray, IndexArray, to_dense

# The share of rows like the training rows that a novelty model flags, unless nu is given.
NOVEL_SHARE = 0.05
_SUPPORT_FOR_NOVELTY = 1000
_RADIAL_KERNELS = ("rbf", "laplacian")
# The kernel matrices of such a table and of its folds fit in the default cache together.
_MOST_ROWS_SIDE_BY_SIDE = 6000
_CHOSEN_BY_AUTO = {"C", "nu", "epsilon", "scale", "algorithm"}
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
    data: Dataset | LabelledTable
    n_rows_read: int
    n_cells: int  # about how many numbers the encoded rows store
    row_numbers: IndexArray  # of the rows that are used, among those read
    targets: Targets
    weights: FloatArray | None
    estimator: str
    # For the estimator's constructor, with epsilon still in the target's units.
    parameters: dict[str, Any]
    tunable: list[str]  # what `tune: true` searches
    is_auto: bool  # whether the kernel and its settings are to be chosen
    draws_threshold: bool  # whether the positive class is predicted from some probability on

    @property
    def n_rows(self) -> int:
        return len(self.row_numbers)

    @property
    def fits_side_by_side(self) -> bool:
        """Choosing a small table's model keeps only one core busy, and needs little memory."""
        return self.is_auto and self.n_rows <= _MOST_ROWS_SIDE_BY_SIDE and not self.spec.compare

    @property
    def group(self) -> Key | None:
        return None if isinstance(self.data, Dataset) else self.data.group

    @property
    def time(self) -> Key | None:
        return None if isinstance(self.data, Dataset) else self.data.time

    @property
    def sets_novel_share(self) -> bool:
        is_radial = self.parameters.get("kernel") in _RADIAL_KERNELS
        return self.targets.task == "novelty" and self.spec.nu is None and is_radial

    def row_weights(self, rows: IndexArray) -> FloatArray:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]


def make_plan(spec: TrainingSpec, source: Dataset | Table) -> Plan:
    data = _prepare(spec, source)
    n_read = data.X.shape[0] if isinstance(data, Dataset) else data.n_rows_read
    rows = np.arange(n_read) if isinstance(data, Dataset) else data.rows
    weights = _row_weights(spec, n_read)
    weights = None if weights is None else weights[rows]
    targets = _targets(spec, data, len(rows), weights)
    estimator = _choose_estimator(spec, targets)
    is_auto = _is_auto(spec, data, targets)
    n_cells = count_cells(spec, data)
    check_memory(len(rows), n_cells, targets)
    parameters = _parameters(spec, estimator, targets, len(rows))
    # Accuracy cannot choose a model for rare positives, since finding none scores well by it.
    is_chosen = is_auto or (isinstance(data, LabelledTable) and spec.tune and not spec.metric)
    is_rare = is_chosen and not spec.class_weight and _has_rare_positives(targets, weights)
    draws_threshold = bool(is_rare or spec.threshold is not None)
    if is_auto or draws_threshold:
        parameters.pop("probability", None)  # they are calibrated on the plan's own folds
    if spec.metric == "log_loss" and not is_auto:
        raise field_error("metric", "tuning by log_loss needs the kernel auto.")
    _check_compare(spec, targets)
    tunable = _check_tuning(spec, targets, _ESTIMATORS[estimator][1])
    return Plan(
        spec,
        data,
        n_read,
        n_cells,
        rows,
        targets,
        weights,
        estimator,
        parameters,
        tunable,
        is_auto,
        draws_threshold,
    )


def _has_rare_positives(targets: Targets, weights: FloatArray | None) -> bool:
    if targets.positive is None:
        return False
    return bool(np.average(targets.values == targets.positive, weights=weights) < RARE_SHARE)


def _targets(
    spec: TrainingSpec, data: Dataset | LabelledTable, n_rows: int, weights: FloatArray | None
) -> Targets:
    y = data.y
    task: str = spec.task
    if isinstance(data, LabelledTable):
        task = data.task
        if task == "auto" and are_unordered_codes(data):
            y, task = [int(code) for code in y or []], "classification"
    targets = with_positive(encode_targets(y, n_rows, task), spec.positive, weights)
    if isinstance(data, LabelledTable) and data.labels:
        targets = replace(targets, is_novel=novelty_labels(data.labels, n_rows, spec.positive))
    if spec.positive is not None and targets.positive is None and targets.is_novel is None:
        raise field_error("positive", "it applies only to a target with two classes.")
    if spec.threshold is not None and (targets.positive is None or spec.algorithm != "svm"):
        raise field_error("threshold", "it applies only to an SVM with two classes.")
    if spec.threshold is not None and spec.kernel.type == "precomputed":
        raise field_error("threshold", "it does not apply to a precomputed kernel.")
    return targets


def _is_auto(spec: TrainingSpec, data: Dataset | LabelledTable, targets: Targets) -> bool:
    named = sorted(spec.model_fields_set & _CHOSEN_BY_AUTO)
    if isinstance(spec.tune, dict):
        named.append("tune")
    is_asked = spec.kernel.type == "auto"
    if is_asked and named:
        problem = "the kernel auto chooses that itself. Name a kernel, such as rbf."
        raise field_error(named[0], problem)
    is_default = isinstance(data, LabelledTable) and "kernel" not in spec.model_fields_set
    is_auto = (is_asked or is_default) and not named and targets.task != "novelty"
    if spec.max_rows is not None and not is_auto:
        raise field_error("max_rows", "it applies only to the kernel auto, with a target.")
    return is_auto


def _parameters(
    spec: TrainingSpec, estimator: str, targets: Targets, n_rows: int
) -> dict[str, Any]:
    description, applicable = _ESTIMATORS[estimator]
    given = spec.model_fields_set - ({"probability"} if not spec.probability else set())
    if misplaced := (given & _OPTIONAL) - applicable:
        hint = " Set `task` if that is not what the targets mean." if spec.task == "auto" else ""
        raise field_error(min(misplaced), f"it does not apply to {description}.{hint}")
    if estimator == "NuSVR" and math.isinf(spec.C):
        raise field_error("C", "it must be finite when nu is given.")
    parameters = {name: getattr(spec, name) for name in applicable - {"kernel"}}
    kernel = "rbf" if spec.kernel.type == "auto" else spec.kernel.type
    if "kernel" in applicable:
        parameters |= spec.kernel.model_dump(exclude={"type"}) | {"kernel": kernel}
    if isinstance(weights := spec.class_weight, dict):
        classes = targets.classes or []
        parameters["class_weight"] = {
            class_index(k, classes, "class_weight"): weights[k] for k in weights
        }
    if targets.classes:
        parameters["random_state"] = spec.seed
    if estimator == "OneClassSVM" and spec.nu is None:
        # More support vectors rank rows better. The line is drawn afterwards, if it can be.
        most = 0.5 if kernel in _RADIAL_KERNELS else NOVEL_SHARE
        parameters["nu"] = max(NOVEL_SHARE, min(most, _SUPPORT_FOR_NOVELTY / n_rows))
    return {name: value for name, value in parameters.items() if value is not None}


def _prepare(spec: TrainingSpec, source: Dataset | Table) -> Dataset | LabelledTable:
    is_precomputed = spec.kernel.type == "precomputed"
    if isinstance(source, Table):
        if is_precomputed:
            raise field_error("kernel", "send a precomputed kernel as X, not as a table.")
        return select(source, spec, spec, spec.task)
    if misplaced := spec.model_fields_set & Selection.model_fields.keys():
        raise field_error(
            min(misplaced), "it applies to tables, not to X and y or to a LIBSVM file."
        )
    if not is_precomputed:
        return replace(source, X=stored_by_values(source.X))
    n_rows, width = source.X.shape
    if n_rows != width:
        raise field_error("X", f"a precomputed kernel must be square, not {n_rows} x {width}.")
    if spec.scale not in ("auto", "none"):
        raise field_error("scale", "a precomputed kernel cannot be scaled.")
    return replace(source, X=to_dense(source.X))


def _check_compare(spec: TrainingSpec, targets: Targets) -> None:
    is_possible = spec.evaluate and targets.task != "novelty" and spec.kernel.type != "precomputed"
    if spec.compare and not is_possible:
        raise field_error("compare", "it needs `evaluate`, a target, and features to learn from.")


def _check_tuning(spec: TrainingSpec, targets: Targets, applicable: set[str]) -> list[str]:
    """The settings that apply, are not given, and so may be searched."""
    if spec.metric and not spec.tune:
        raise field_error("metric", "it applies only with `tune`.")
    if not spec.tune:
        return []
    if targets.task == "novelty" or spec.algorithm == "perceptron":
        raise field_error("tune", "it does not apply to novelty detection or the perceptron.")
    if spec.metric and (spec.metric in ("r2", "rmse", "mae")) != (targets.task == "regression"):
        raise field_error("metric", f"{spec.metric} does not apply to {targets.task}.")
    if spec.metric in ("roc_auc", "average_precision") and len(targets.classes or ()) > 2:
        raise field_error("metric", f"tuning by {spec.metric} needs two classes.")
    # nu is open to a grid although given, since giving it is what selects the nu form.
    free = (applicable - spec.model_fields_set) | (applicable & {"nu"})
    has_gamma = "gamma" in type(spec.kernel).model_fields
    if has_gamma and not {"gamma", "sigma"} & spec.kernel.model_fields_set:
        free.add("gamma")
    tunable: list[str] = [name for name in ("C", "gamma", "epsilon") if name in free]
    if spec.tune is True and not tunable:
        raise field_error(
            "tune", "nothing is left to search; C, gamma and epsilon are given or do not apply."
        )
    grid = spec.tune if isinstance(spec.tune, dict) else {}
    for name, values in grid.items():
        if name not in free:
            raise field_error("tune", f"{name} does not apply here, or is also given as a setting.")
        if (name != "epsilon" and min(values) == 0) or (name == "nu" and max(values) > 1):
            raise field_error("tune", f"{name} has a value outside its range.")
    if math.prod(map(len, grid.values())) > (most := limits().max_grid_points):
        raise field_error("tune", f"the grid has more than {most:,} points.")
    return tunable


def _choose_estimator(spec: TrainingSpec, targets: Targets) -> str:
    if spec.algorithm == "perceptron":
        if targets.task != "classification":
            raise field_error(
                "algorithm", f"the perceptron classifies; the task is {targets.task}."
            )
        if spec.trace:
            raise field_error("trace", "it does not apply to the perceptron.")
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
