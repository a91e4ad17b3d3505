"""Learning the encoding, the scaling, the settings and the model from some of the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import svm_engine
from service.errors import InvalidError
from service.features.encoder import Encoder
from service.features.scaling import Method, Scaling
from service.formats.dataset import Dataset
from service.models.notes import Curve, Tuning
from service.training import automatic, decisions
from service.training.folds import deal_folds
from service.training.plan import Plan
from service.training.resources import Resources
from service.training.scaling import learn_scaling
from service.training.trace import Trace
from service.training.tuning import tune
from svm_engine.arrays import FloatArray, IndexArray, Matrix
from svm_engine.auto.held_out import HeldOut, score_held_out
from svm_engine.model import Model

# Of a fit's time, a search may take this share. The rest is for fitting its best point.
_SEARCH_SHARE = 0.7


@dataclass(frozen=True)
class Pipeline:
    plan: Plan
    rows: IndexArray  # those that it was learnt from
    weights: FloatArray  # and theirs
    encoder: Encoder | None
    scaling: Scaling
    target_scaling: Scaling | None
    estimator: Any
    model: Model  # the estimator's, with its probabilities and its line drawn
    threshold: float | None
    tuning: Tuning | None
    convergence: list[Curve] | None

    def encoded(self, rows: IndexArray) -> Matrix:
        return _encode(self.plan, self.encoder, rows, self.rows)

    def features(self, rows: IndexArray) -> Matrix:
        return self.scaling.apply(self.encoded(rows))


def _encode(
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
    is_recorded = len(rows) == plan.n_rows and plan.estimator != "Perceptron"
    weights = plan.row_weights(rows)
    if plan.is_auto:
        most = automatic.most_rows(plan, resources.seconds * (1 - _SEARCH_SHARE))
        rows, weights = automatic.sample_rows(plan, rows, most)
    given_weights = None if plan.weights is None and not plan.is_auto else weights
    encoder = None
    if not isinstance(plan.data, Dataset):
        columns = [values[rows] for values in plan.data.values]
        is_novelty = plan.targets.task == "novelty"
        encoder = Encoder.learn(plan.data.schema, columns, marks_every_gap=is_novelty)
    encoded = _encode(plan, encoder, rows, rows)
    y, target_scaling = _targets(plan, rows, given_weights)
    unit = target_scaling.scale.item() if target_scaling else 1.0
    estimator = _estimator(plan, unit, resources)

    searching = resources.part(0, _SEARCH_SHARE)
    tuning = held_out = None
    if plan.is_auto:
        with _explaining_failure():
            choice = automatic.choose(
                plan, estimator, encoder, encoded, y, weights, rows, unit, searching
            )
        scaling, tuning, held_out = choice.scaling, choice.tuning, choice.held_out
    else:
        scaling = learn_scaling(plan, encoder, encoded, given_weights)
    X = scaling.apply(encoded)
    if plan.spec.tune and not plan.is_auto:
        tuning = tune(plan, estimator, X, y, rows, unit, searching)
    fitting = resources.part(_SEARCH_SHARE, 1) if tuning else resources

    trace = Trace(plan, encoded, y, encoder, scaling, fitting.on_event) if is_recorded else None
    options = {"observe": trace.observe} if trace else {}
    with _explaining_failure():
        estimator.fit(
            X, y, given_weights, progress=lambda now: fitting.on_progress(now.fraction), **options
        )
        if not getattr(estimator, "converged_", True):
            raise InvalidError(estimator.message_, code="not_converged")
        model, threshold = estimator.model_, None
        if plan.targets.classes and (plan.is_auto or plan.draws_threshold):
            held_out = held_out or _held_out(plan, estimator, X, y, weights, rows, fitting)
            model, threshold = decisions.calibrated(plan, estimator, held_out)
    if plan.sets_novel_share:
        model = decisions.with_usual_novelty(model, X, weights)
    convergence = trace.convergence() if trace else None
    return Pipeline(
        plan,
        rows,
        weights,
        encoder,
        scaling,
        target_scaling,
        estimator,
        model,
        threshold,
        tuning,
        convergence,
    )


def _targets(
    plan: Plan, rows: IndexArray, weights: FloatArray | None
) -> tuple[Any, Scaling | None]:
    """As the estimator takes them, and how they were scaled."""
    if (y := plan.targets.values) is None:
        return None, None
    if plan.targets.classes:
        return y[rows], None
    method: Method = "none" if plan.spec.scale == "none" else "standard"
    scaling = Scaling.learn(y[rows, None], method, weights)
    return scaling.apply(y[rows, None])[:, 0], scaling


def _estimator(plan: Plan, unit: float, resources: Resources) -> Any:
    parameters = dict(plan.parameters)
    if "epsilon" in parameters:
        parameters["epsilon"] /= unit
    if plan.estimator != "Perceptron":
        parameters |= {"n_jobs": resources.threads, "cache_size": resources.cache_size_mb}
    return getattr(svm_engine, plan.estimator)(**parameters)


def _held_out(
    plan: Plan,
    estimator: Any,
    X: Matrix,
    y: Any,
    weights: FloatArray,
    rows: IndexArray,
    resources: Resources,
) -> HeldOut:
    """With too few rows to hold any out, they keep their own scores."""
    classes = np.searchsorted(estimator.classes_, y)
    folds = [(train, test) for train, test in deal_folds(plan, rows) if np.ptp(y[train])]
    if plan.is_auto or not folds:
        return HeldOut(estimator.model_.scores(X), classes, weights, estimator.model_.pairs)
    return HeldOut.join(
        score_held_out(estimator, X, classes, weights, folds, 2, lambda: resources.on_progress(1))
    )


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InvalidError(str(error), code="cannot_fit") from error
