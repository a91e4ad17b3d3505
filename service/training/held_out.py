"""Judging a plan on rows that nothing which chose or fitted the model has seen."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np

from service.models.notes import MOST_ERRORS, HeldOutErrors
from service.training.folds import deal_folds
from service.training.judging import Judged, answers_of, trivial_guess
from service.training.metrics import Answers
from service.training.pipeline import Pipeline, fit_pipeline
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.arrays import IndexArray
from svm_engine.auto.held_out import Split
from svm_engine.auto.search import first_folds

# Up to this many rows, every row is held out once. Beyond, a fifth of them is judge enough.
_MOST_ROWS_FOR_FOLDS, _MOST_ROWS_FOR_TUNED_FOLDS = 5000, 2000
# Choosing a model again for each fold is slow, so folds are used until so many rows are judged.
_ROWS_JUDGING_A_CHOSEN_MODEL = 1500
# Errors of neighbouring times go together, so they are resampled in this many stretches.
_STRETCHES = 12


def choose_splits(plan: Plan, *, at_random: bool = False) -> list[Split]:
    folds = deal_folds(plan, np.arange(plan.n_rows), at_random=at_random)
    if plan.time is not None:
        return folds[:1]
    if plan.is_auto:
        return first_folds(folds, _ROWS_JUDGING_A_CHOSEN_MODEL)
    most = _MOST_ROWS_FOR_TUNED_FOLDS if plan.spec.tune else _MOST_ROWS_FOR_FOLDS
    return folds if plan.n_rows <= most else folds[:1]


def judge_held_out(
    plan: Plan, splits: list[Split], resources: Resources, *, with_rivals: bool = False
) -> tuple[dict[str, Any], HeldOutErrors | None]:
    """The metrics, and for a regression the errors."""

    def answer(split: Split, own: Resources) -> dict[str, Answers]:
        return _answers(fit_pipeline(plan, split[0], own), split[1], with_rivals=with_rivals)

    tasks, shares = [partial(answer, split) for split in splits], [1 / len(splits)] * len(splits)
    parts: dict[str, list[Answers]] = defaultdict(list)
    for by_model in resources.share_out(tasks, shares, at_once=plan.fits_side_by_side):
        for name, answers in by_model.items():
            parts[name].append(answers)
    rows = np.concatenate([test for _, test in splits])
    joined = {name: Answers.join(own) for name, own in parts.items() if len(own) == len(splits)}
    targets, weights = plan.targets.take(rows), plan.row_weights(rows)
    ours = Judged(targets, joined.pop("ours"), weights)
    train = splits[0][0]
    guess = None
    if targets.values is not None:
        guess = trivial_guess(plan.targets.take(train), plan.row_weights(train), len(rows))
    result = ours.report(_clusters(plan, rows), guess)
    # Nadeau and Bengio's correction, since other training rows would give another model too.
    factor = math.sqrt(1 + len(rows) / len(train))
    result["standard_error"] = {name: factor * e for name, e in result["standard_error"].items()}
    result |= {"method": _method(plan, len(splits)), "n_held_out": len(rows)}
    if plan.group:
        result["group"] = plan.group.name
    if plan.time:
        result["time"] = plan.time.name
    if with_rivals:
        result["comparison"] = {
            name: Judged(targets, answers, weights).measure() for name, answers in joined.items()
        }
    return result, _errors(ours, plan.spec.seed)


def _errors(judged: Judged, seed: int) -> HeldOutErrors | None:
    if judged.targets.task != "regression":
        return None
    some = judged.take(np.random.default_rng(seed).permutation(len(judged.weights))[:MOST_ERRORS])
    assert some.targets.values is not None
    errors = some.targets.values - some.answers.predictions
    if not np.isfinite(errors).all():
        return None
    return HeldOutErrors(predictions=some.answers.predictions.tolist(), errors=errors.tolist())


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


def _answers(pipeline: Pipeline, test: IndexArray, *, with_rivals: bool) -> dict[str, Answers]:
    """Ours and any rivals', in the target's own units."""
    ours = answers_of(pipeline.model, pipeline.features(test), pipeline.target_scaling)
    if classes := pipeline.plan.targets.classes:
        ours = ours.among(pipeline.estimator.classes_, len(classes))  # a fold may lack a class
    if not with_rivals:
        return {"ours": ours}
    from service.training.rivals import answers_of_rivals  # slow to import, and seldom used

    return {"ours": ours} | answers_of_rivals(pipeline, test)
