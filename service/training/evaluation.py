"""Judging a plan on rows that neither its preprocessing nor its tuning has seen."""

from collections import defaultdict
from typing import Any

import numpy as np

from service.training import metrics
from service.training.folds import Split, deal_folds
from service.training.pipeline import Pipeline, fit_pipeline
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.arrays import IndexArray, RealArray

# Up to this many rows, every row is held out once. Beyond, a fifth of them is judge enough.
_MOST_ROWS_FOR_FOLDS, _MOST_ROWS_FOR_TUNED_FOLDS = 5000, 2000


def choose_splits(plan: Plan) -> list[Split]:
    folds = deal_folds(plan.targets, np.arange(plan.n_rows), plan.weights, plan.spec.seed)
    most = _MOST_ROWS_FOR_TUNED_FOLDS if plan.spec.tune else _MOST_ROWS_FOR_FOLDS
    return folds if plan.n_rows <= most else folds[:1]


def evaluate(plan: Plan, splits: list[Split], resources: Resources) -> dict[str, Any]:
    weights = np.ones(plan.n_rows) if plan.weights is None else plan.weights
    y, task = plan.targets.values, plan.targets.task
    parts: dict[str, list[RealArray]] = defaultdict(list)
    areas = []
    for index, (train, test) in enumerate(splits):
        pipeline = fit_pipeline(
            plan, train, resources.part(index / len(splits), (index + 1) / len(splits))
        )
        X, estimator = pipeline.features(test), pipeline.estimator
        for name, predicted in _predictions(pipeline, X, weights[train]).items():
            parts[name].append(predicted)
        if y is not None and task == "classification":
            scores = estimator.decision_function(X)
            areas.append(
                metrics.area_under_curve(y[test], scores, estimator.classes_, weights[test])
            )

    rows: IndexArray = np.concatenate([test for _, test in splits])
    joined = {
        name: np.concatenate(pieces) for name, pieces in parts.items() if len(pieces) == len(splits)
    }
    method = f"{len(splits)} folds" if len(splits) > 1 else "one split"
    result: dict[str, Any] = {"method": method, "n_held_out": len(rows)}
    if y is None:
        return result | {
            "novel_share": float(np.average(joined["ours"] < 0, weights=weights[rows]))
        }
    scored = {name: metrics.headline(task, y[rows], joined[name], weights[rows]) for name in joined}
    result = scored.pop("ours") | {"baseline": scored.pop("baseline")} | result
    if plan.targets.classes:
        known_areas = [area for area in areas if area is not None]
        result["auc"] = float(np.mean(known_areas)) if known_areas else None
        result |= metrics.by_class(plan.targets.classes, y[rows], joined["ours"], weights[rows])
    return result | ({"comparison": scored} if plan.spec.compare else {})


def _predictions(pipeline: Pipeline, X: Any, weights: RealArray) -> dict[str, RealArray]:
    """Ours, the trivial baseline's and any rivals', in the target's own units."""
    plan, y = pipeline.plan, pipeline.scaled_targets(pipeline.rows)
    result = {"ours": pipeline.estimator.predict(X)}
    if y is not None:
        trivial = (
            np.bincount(y, weights).argmax()
            if plan.targets.classes
            else np.average(y, weights=weights)
        )
        result["baseline"] = np.full(X.shape[0], trivial)
    if plan.spec.compare:
        from service.training.rivals import predict_with_rivals  # slow to import, and seldom used

        training = pipeline.features(pipeline.rows), y, None if plan.weights is None else weights
        result |= predict_with_rivals(plan.targets.task, *training, X, plan.spec.seed)
    scaling = pipeline.target_scaling
    return {name: scaling.undo(values) if scaling else values for name, values in result.items()}
