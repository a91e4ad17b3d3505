"""The kernel `auto`: letting the engine choose maps and settings for a plan's rows."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from service.features.encoder import Encoder
from service.features.scaling import Scaling
from service.models.notes import Tuning
from service.models.scores import LOWER_IS_BETTER
from service.training import metrics
from service.training.folds import deal_folds
from service.training.metrics import Answers
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray
from svm_engine.auto.held_out import HeldOut
from svm_engine.auto.rows import Rows
from svm_engine.auto.search import THOROUGH, USUAL, Search, Trial

# Kernel fits grow with the square of the rows, and a prediction with the support vectors.
_USUAL_MOST_ROWS = 40_000
# About twice what the slowest fits of the benchmark take, for each pair of rows.
_SECONDS_PER_PAIR, _SECONDS_PER_PAIR_AND_CELL = 1e-8, 1e-10
_FEWEST_ROWS = 2000
# Of a search's time, this share is for choosing. The rest is for the scores to calibrate by.
_SHARE_FOR_CHOOSING = 0.7


@dataclass(frozen=True)
class Choice:
    scaling: Scaling
    held_out: HeldOut | None
    tuning: Tuning


def most_rows(plan: Plan, seconds: float = math.inf) -> int:
    """`max_rows`, or fewer if a fit could not be sure to end in that time."""
    most = plan.spec.max_rows or _USUAL_MOST_ROWS
    cells_per_row = plan.n_cells / plan.n_rows
    per_pair = _SECONDS_PER_PAIR + _SECONDS_PER_PAIR_AND_CELL * cells_per_row
    # By halves, so that a moment more or less in the queue does not change the model.
    while most**2 * per_pair > seconds and most > _FEWEST_ROWS:
        most //= 2
    return most


def sample_rows(plan: Plan, rows: IndexArray, most: int) -> tuple[IndexArray, FloatArray]:
    """So many at most, and their weights. Common classes give up rows first, and gain weight."""
    rows = rows[plan.row_weights(rows) > 0]
    weights = plan.row_weights(rows)
    if len(rows) <= most:
        return rows, weights
    y = plan.targets.values
    classes = y[rows] if y is not None and plan.targets.classes else np.zeros(len(rows), np.int64)
    order = np.random.default_rng(plan.spec.seed).permutation(len(rows))
    order = order[np.argsort(classes[order], kind="stable")]
    counts = np.bincount(classes)
    turns = np.arange(len(rows)) - (np.cumsum(counts) - counts)[classes[order]]
    kept = np.sort(order[np.argsort(turns, kind="stable")[:most]])
    factors = counts[classes[kept]] / np.bincount(classes[kept])[classes[kept]]
    return rows[kept], weights[kept] * factors / factors.mean()


def choose(
    plan: Plan,
    estimator: Any,
    encoder: Encoder | None,
    X: Matrix,
    y: Any,
    weights: FloatArray,
    rows: IndexArray,
    unit: float,
    resources: Resources,
) -> Choice:
    """Sets the estimator's parameters. X is not scaled, and y has been divided by `unit`."""
    classes = np.unique(y if plan.targets.classes else [])
    y = np.searchsorted(classes, y) if len(classes) else y
    columns, roles = _columns_and_roles(encoder, X)
    groups = None if plan.group is None else plan.group.values[rows]
    is_quantity = np.isin(roles, ["value", "cycle"])
    class_weights = _class_weights(estimator, classes, y, weights)
    if class_weights:  # the search numbers only the classes that these rows have
        estimator.set_params(class_weight=dict(enumerate(class_weights.values())))
    search = Search(
        estimator,
        Rows(X, y, weights, groups, len(classes), columns, is_quantity, roles == "block"),
        deal_folds(plan, rows),
        effort=THOROUGH if plan.spec.tune else USUAL,
        seed=plan.spec.seed,
        seconds=resources.seconds * _SHARE_FOR_CHOOSING,
        loss=HeldOut.loss if plan.spec.metric is None else partial(_loss, plan),
        on_progress=resources.on_progress,
    )
    best = search.run()
    held_out = search.held_out(best) if len(classes) else None
    estimator.set_params(kernel=best.kernel, **best.point)
    if class_weights:
        estimator.set_params(class_weight=class_weights)
    scale = 1 / best.metric.weights
    scaling = Scaling(np.zeros(len(scale)), scale, best.metric.maps)
    return Choice(scaling, held_out, _tuning(plan, search, best, unit))


def _columns_and_roles(encoder: Encoder | None, X: Matrix) -> tuple[IndexArray, RealArray]:
    """Of each feature. Plain sparse rows count as one block, as the words of a text do."""
    if encoder is not None:
        return encoder.column_of_each_feature(), encoder.roles
    if isinstance(X, np.ndarray):
        return np.arange(X.shape[1]), np.full(X.shape[1], "value")
    return np.zeros(X.shape[1], np.int64), np.full(X.shape[1], "block")


def _class_weights(
    estimator: Any, classes: IndexArray, y: IndexArray, weights: FloatArray
) -> dict[int, float] | None:
    """For each of `classes`, among which y has positions. None leaves the estimator's setting."""
    given = estimator.get_params().get("class_weight")
    if isinstance(given, dict):
        return {label: given.get(label, 1) for label in classes.tolist()}
    if given is not None or len(classes) != 2:
        return None
    # Equal weight for both classes ranks better. The probabilities do not inherit it.
    return dict(zip(classes.tolist(), weights.sum() / 2 / np.bincount(y, weights), strict=True))


def _tuning(plan: Plan, search: Search, best: Trial, unit: float) -> Tuning:
    """The trials with the best one's kernel and maps, which alone share their scale."""
    metric = plan.spec.metric or ("log_loss" if plan.targets.classes else "rmse")

    def entry(trial: Trial) -> dict[str, float | None]:
        score = _measure(plan, HeldOut.join(trial.parts), metric)
        point = {name: v * unit if name == "epsilon" else v for name, v in trial.point.items()}
        return {**point, "score": score * unit if metric in ("rmse", "mae") else score, "std": None}

    alike = [t for t in search.trials if t.kernel == best.kernel and t.metric is best.metric]
    is_reported = bool(alike and plan.spec.tune)
    return Tuning(
        metric=metric,
        n_rows=min(len(search.rows), search.effort.most_rows),
        complete=search.is_complete,
        best=entry(best) if is_reported else None,
        table=list(map(entry, alike)) if is_reported else [],
    )


def _measure(plan: Plan, held_out: HeldOut, metric: str) -> float:
    answers = Answers(held_out.scores[:, 0])
    if held_out.pairs is not None:
        chances = held_out.probabilities(held_out.sigmoids())
        answers = Answers(chances.argmax(axis=1), chances, True)
    found = metrics.measure(held_out.y, answers, held_out.weights, plan.targets.positive)
    return float(found["auc" if metric == "roc_auc" else metric] or 0)


def _loss(plan: Plan, held_out: HeldOut) -> float:
    value = _measure(plan, held_out, metric := str(plan.spec.metric))
    return value if metric in LOWER_IS_BETTER else -value
