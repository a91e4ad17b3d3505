"""Fitting a model by a plan."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import svm_engine
from service.datasets.dataset import Dataset, stored_by_values
from service.datasets.scaling import Scaling
from service.errors import InvalidError
from service.models.artifact import Artifact
from service.training.plan import Plan, make_plan
from service.training.spec import TrainingSpec
from svm_engine.arrays import Matrix, to_dense
from svm_engine.model import matrix_to_plain

_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Resources:
    threads: int | None = None
    cache_size_mb: float = 200
    # Receives the share done, about ten times a second. An exception from it ends the training.
    on_progress: Callable[[float], None] = lambda fraction: None


def train(
    spec: TrainingSpec, dataset: Dataset, resources: Resources
) -> tuple[Artifact, dict[str, Any]]:
    """The model, and a report on it for the job."""
    plan = make_plan(spec, dataset)
    is_precomputed = spec.kernel.type == "precomputed"
    X = to_dense(dataset.X) if is_precomputed else stored_by_values(dataset.X)
    scaling = Scaling.learn(X, "none" if is_precomputed else spec.scale, plan.weights)
    y, parameters, target_scaling = plan.targets.values, dict(plan.parameters), None
    if plan.targets.task == "regression" and y is not None:
        method: Any = "none" if spec.scale == "none" else "standard"
        target_scaling = Scaling.learn(y[:, None], method, plan.weights)
        y = target_scaling.apply(y[:, None])[:, 0]
        if "epsilon" in parameters:
            parameters["epsilon"] /= target_scaling.scale.item()
    estimator = _fit(plan, parameters, scaling.apply(X), y, resources)
    artifact = Artifact(
        task=plan.targets.task,
        model=estimator.model_,
        classes=plan.targets.classes,
        scaling=scaling,
        target_scaling=target_scaling,
        index_base=dataset.index_base,
        notes=_notes(plan, estimator, X, target_scaling),
    )
    report = {name: artifact.notes[name] for name in ("n_rows", "kkt_gap", "objective", "metrics")}
    return artifact, report | {"task": artifact.task, "n_support": len(artifact.model.support)}


def _fit(plan: Plan, parameters: dict[str, Any], X: Matrix, y: Any, resources: Resources) -> Any:
    if plan.estimator != "Perceptron":
        parameters |= {"n_jobs": resources.threads, "cache_size": resources.cache_size_mb}
    estimator = getattr(svm_engine, plan.estimator)(**parameters)
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            return estimator.fit(
                X,
                y,
                plan.weights,
                progress=lambda progress: resources.on_progress(progress.fraction),
            )
        except ConvergenceWarning as warning:
            raise InvalidError(str(warning), code="not_converged") from warning
        except ValueError as error:
            raise InvalidError(str(error), code="cannot_fit") from error


def _notes(plan: Plan, estimator: Any, X: Matrix, target_scaling: Scaling | None) -> dict[str, Any]:
    spec, y, n_rows = plan.spec, plan.targets.values, X.shape[0]
    names = ("C", "nu", "epsilon", "tol", "multiclass", "probability")
    settings = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    if math.isinf(settings.get("C", 0)):
        settings["C"] = "inf"
    if "epsilon" in settings and target_scaling:
        settings["epsilon"] *= target_scaling.scale.item()
    if spec.class_weight:
        settings["class_weight"] = spec.class_weight
    sample = None
    if spec.kernel.type != "precomputed":
        rows = np.sort(np.random.default_rng(spec.seed).permutation(n_rows)[:_SAMPLE_ROWS])
        sample = {"rows": rows, "X": matrix_to_plain(X[rows]), "y": None if y is None else y[rows]}
    is_svm = spec.algorithm == "svm"
    return {
        "algorithm": spec.algorithm,
        "settings": settings | {"seed": spec.seed},
        "scale": spec.scale,
        "n_rows": n_rows,
        "kkt_gap": estimator.kkt_gap_ if is_svm else None,
        "objective": np.atleast_1d(estimator.objective_).tolist() if is_svm else None,
        "metrics": None,
        "support_targets": None if y is None else y[estimator.model_.support],
        "sample": sample,
    }
