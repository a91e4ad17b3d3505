"""Learning the encoding, the scaling, the settings and the model from some of the rows."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import svm_engine
from service.errors import InvalidError
from service.features.encoder import Encoder
from service.features.scaling import Scaling
from service.formats.dataset import Dataset
from service.models.notes import Curve, Tuning
from service.training.plan import Plan
from service.training.resources import Resources
from service.training.trace import Trace
from service.training.tuning import tune
from svm_engine.arrays import IndexArray, Matrix

# Of a tuned fit's time, the search may take this share. The rest is for fitting its best point.
_SEARCH_SHARE = 0.7


@dataclass(frozen=True)
class Pipeline:
    plan: Plan
    rows: IndexArray  # those that it was learnt from
    encoder: Encoder | None
    scaling: Scaling
    target_scaling: Scaling | None
    estimator: Any = None
    tuning: Tuning | None = None
    convergence: list[Curve] | None = None

    def features(self, rows: IndexArray) -> Matrix:
        return self.scaling.apply(encode(self.plan, self.encoder, rows, self.rows))

    def scaled_targets(self, rows: IndexArray) -> Any:
        y = self.plan.targets.values
        if y is None or self.target_scaling is None:
            return None if y is None else y[rows]
        return self.target_scaling.apply(y[rows, None])[:, 0]


def encode(
    plan: Plan, encoder: Encoder | None, rows: IndexArray, training_rows: IndexArray
) -> Matrix:
    data = plan.data
    if isinstance(data, Dataset):
        X = data.X if len(rows) == plan.n_rows else data.X[rows]
        is_part = plan.spec.kernel.type == "precomputed" and len(training_rows) < plan.n_rows
        return X[:, training_rows] if is_part else X
    assert encoder is not None
    return encoder.encode([values[rows] for values in data.values])


def fit_pipeline(plan: Plan, rows: IndexArray, resources: Resources) -> Pipeline:
    """A fit to every row is the one that gets published, so its steps are recorded."""
    spec, y = plan.spec, plan.targets.values
    weights = None if plan.weights is None else plan.weights[rows]
    encoder = None
    if not isinstance(plan.data, Dataset):
        encoder = Encoder.learn(plan.data.schema, [values[rows] for values in plan.data.values])
    X = encode(plan, encoder, rows, rows)
    if spec.kernel.type == "precomputed":
        scaling = Scaling.identity(X.shape[1])
    elif spec.scale == "auto" and encoder and not (is_quantity := encoder.is_quantity()).all():
        scaling = Scaling.learn_some(X, np.flatnonzero(is_quantity), weights)
    else:
        scaling = Scaling.learn(X, spec.scale, weights)
    parameters, target_scaling = dict(plan.parameters), None
    if plan.targets.task == "regression" and y is not None:
        method: Any = "none" if spec.scale == "none" else "standard"
        target_scaling = Scaling.learn(y[rows, None], method, weights)
    unit = target_scaling.scale.item() if target_scaling else 1.0
    if "epsilon" in parameters:
        parameters["epsilon"] /= unit
    if plan.estimator != "Perceptron":
        parameters |= {"n_jobs": resources.threads, "cache_size": resources.cache_size_mb}

    pipeline = Pipeline(plan, rows, encoder, scaling, target_scaling)
    estimator, tuning = getattr(svm_engine, plan.estimator)(**parameters), None
    X, y = scaling.apply(X), pipeline.scaled_targets(rows)
    if spec.tune:
        tuning = tune(plan, estimator, X, y, rows, unit, resources.part(0, _SEARCH_SHARE))
        resources = resources.part(_SEARCH_SHARE, 1)
    if len(rows) < plan.n_rows or plan.estimator == "Perceptron":
        _fit(estimator, X, y, weights, resources)
        return replace(pipeline, estimator=estimator, tuning=tuning)
    trace = Trace(plan, X, encoder, scaling, resources.on_event)
    _fit(estimator, X, y, weights, resources, observe=trace.observe)
    return replace(pipeline, estimator=estimator, tuning=tuning, convergence=trace.convergence())


def _fit(
    estimator: Any, X: Matrix, y: Any, weights: Any, resources: Resources, **options: Any
) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("error", ConvergenceWarning)
        try:
            estimator.fit(
                X,
                y,
                weights,
                progress=lambda report: resources.on_progress(report.fraction),
                **options,
            )
        except ConvergenceWarning as warning:
            raise InvalidError(str(warning), code="not_converged") from warning
        except ValueError as error:
            raise InvalidError(str(error), code="cannot_fit") from error
