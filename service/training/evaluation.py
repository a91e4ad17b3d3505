"""Judging a plan on rows that nothing which chose or fitted the model has seen."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from service.training import metrics
from service.training.folds import Split, deal_folds
from service.training.metrics import Answers
from service.training.pipeline import Pipeline, fit_pipeline
from service.training.plan import Plan
from service.training.ranking import Ranking
from service.training.resources import Resources
from svm_engine.arrays import FloatArray, IndexArray, Matrix
from svm_engine.auto.search import first_folds
from svm_engine.model import inlier_signs

# Up to this many rows, every row is held out once. Beyond, a fifth of them is judge enough.
_MOST_ROWS_FOR_FOLDS, _MOST_ROWS_FOR_TUNED_FOLDS = 5000, 2000
# Choosing a model again for each fold is dear, so folds are used until so many rows are judged.
_ROWS_JUDGING_A_CHOSEN_MODEL = 1500
# Errors of neighbouring times go together, so they are resampled in this many stretches.
_STRETCHES = 12
_STANDARD_ERRORS_THAT_COUNT = 2


def choose_splits(plan: Plan, *, at_random: bool = False) -> list[Split]:
    folds = deal_folds(plan, np.arange(plan.n_rows), at_random=at_random)
    if plan.time is not None:
        return folds[:1]
    if plan.is_auto:
        return first_folds(folds, _ROWS_JUDGING_A_CHOSEN_MODEL)
    most = _MOST_ROWS_FOR_TUNED_FOLDS if plan.spec.tune else _MOST_ROWS_FOR_FOLDS
    return folds if plan.n_rows <= most else folds[:1]


def evaluate(
    plan: Plan, splits: list[Split], resources: Resources, *, with_rivals: bool
) -> dict[str, Any]:
    parts: dict[str, list[Answers]] = defaultdict(list)
    for index, (train, test) in enumerate(splits):
        pipeline = fit_pipeline(
            plan, train, resources.part(index / len(splits), (index + 1) / len(splits))
        )
        for name, answers in _answers(pipeline, test, with_rivals=with_rivals).items():
            parts[name].append(answers)
    rows = np.concatenate([test for _, test in splits])
    joined = {name: Answers.join(own) for name, own in parts.items() if len(own) == len(splits)}
    ours, weights, targets = joined.pop("ours"), plan.row_weights(rows), plan.targets
    about = {"method": _method(plan, len(splits)), "n_held_out": len(rows)}
    about |= {field: key.name for field, key in (("group", plan.group), ("time", plan.time)) if key}
    if targets.values is None:
        return about | _about_novelty(plan, rows, ours, weights)

    y, positive = targets.values[rows], targets.positive
    scored = {
        name: metrics.measure(y, answers, weights, positive) for name, answers in joined.items()
    }
    trivial = metrics.measure(y, _trivial_guess(plan, splits[0][0], len(rows)), weights, positive)
    result = metrics.measure(y, ours, weights, positive) | {"baseline": trivial} | about
    errors = metrics.standard_errors(y, ours, weights, positive, _clusters(plan, rows))
    # Nadeau and Bengio's correction, since other training rows would give another model too.
    factor = math.sqrt(1 + len(rows) / len(splits[0][0]))
    result["standard_error"] = {name: factor * error for name, error in errors.items()}
    if targets.classes:
        result |= metrics.by_class(targets.classes, y, ours.predictions, weights)
    if targets.classes and positive is not None and ours.merits is not None:
        ranking = Ranking.of(y == positive, ours.merits[:, positive], weights)
        result |= {
            "positive": targets.classes[positive],
            "precision_recall": ranking and ranking.curve(),
        }
    return result | ({"comparison": scored} if with_rivals else {})


def _method(plan: Plan, n_splits: int) -> str:
    method = f"{n_splits} folds" if n_splits > 1 else "one split"
    if plan.time is not None:
        method = f"the latest rows by time ({plan.time.name})"
    return method if plan.group is None else f"{method}, by group ({plan.group.name})"


def _clusters(plan: Plan, rows: IndexArray) -> IndexArray:
    if plan.group is not None:
        return np.unique(plan.group.values[rows], return_inverse=True)[1]
    if plan.time is None:
        return np.arange(len(rows))
    return np.argsort(np.argsort(plan.time.values[rows], kind="stable")) * _STRETCHES // len(rows)


def _trivial_guess(plan: Plan, train: IndexArray, n_rows: int) -> Answers:
    assert plan.targets.values is not None
    y, weights = plan.targets.values[train], plan.row_weights(train)
    if not (classes := plan.targets.classes):
        return Answers(np.full(n_rows, np.average(y, weights=weights)))
    shares = np.bincount(y, weights, len(classes)) / weights.sum()
    return Answers(np.full(n_rows, shares.argmax()), np.tile(shares, (n_rows, 1)), True)


def _answers(pipeline: Pipeline, test: IndexArray, *, with_rivals: bool) -> dict[str, Answers]:
    """Ours and any rivals', in the target's own units."""
    result = {"ours": _our_answers(pipeline, pipeline.features(test))}
    if with_rivals:
        from service.training.rivals import answers_of_rivals  # slow to import, and seldom used

        result |= answers_of_rivals(pipeline, test)
    return result


def _our_answers(pipeline: Pipeline, X: Matrix) -> Answers:
    model, estimator, classes = pipeline.model, pipeline.estimator, pipeline.plan.targets.classes
    if pipeline.target_scaling:
        return Answers(pipeline.target_scaling.undo(model.scores(X)[:, 0]))
    if not classes:
        return Answers(inlier_signs(scores := model.scores(X)), -scores)
    # A fold may lack a class, which then has the least merit.
    known, has_probabilities = estimator.classes_, model.sigmoids is not None
    own = (
        model.map_scores(X, model.probabilities_of)
        if has_probabilities
        else estimator.decision_function(X)
    )
    own = np.column_stack([-own, own]) if own.ndim == 1 else own
    merits = np.full((len(own), len(classes)), 0.0 if has_probabilities else own.min() - 1)
    merits[:, known] = own
    return Answers(known[model.classify(X)], merits, has_probabilities)


def _about_novelty(
    plan: Plan, rows: IndexArray, ours: Answers, weights: FloatArray
) -> dict[str, Any]:
    is_novel = ours.predictions < 0
    result: dict[str, Any] = {"novel_share": float(np.average(is_novel, weights=weights))}
    if (known := plan.targets.is_novel) is None or ours.merits is None:
        return result
    truth, weights = known[rows] == 1, weights * (known[rows] >= 0)
    if (ranking := Ranking.of(truth, ours.merits[:, 0], weights)) is None:
        return result
    hits = float(weights[truth & is_novel].sum())
    return result | {
        "auc": ranking.auc,
        "average_precision": ranking.average_precision,
        "precision": hits / (float(weights[is_novel].sum()) or 1),
        "recall": hits / float(weights[truth].sum()),
        "precision_recall": ranking.curve(),
    }


def shortfall(found: dict[str, Any], *, has_threshold: bool) -> str | None:
    """A warning, unless the model beats the trivial guess by more than chance."""
    if "baseline" not in found:
        return None
    errors, trivial = found["standard_error"], found["baseline"]
    name = next(name for name in ("r2", "auc", "accuracy") if name in errors)
    if found[name] - _STANDARD_ERRORS_THAT_COUNT * errors[name] > max(0, trivial[name]):
        # It ranks well. A threshold gives up accuracy on purpose, but without one that counts too.
        name = "accuracy"
        if name not in found or has_threshold or found[name] > trivial[name]:
            return None
    return (
        f"This model does not clearly beat a trivial guess: on held-out rows its {name} is "
        f"{found[name]:.3g}, and the guess gets {trivial[name]:.3g}. Do not rely on it."
    )
