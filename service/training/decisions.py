"""From a fitted model's scores to its answers: probabilities, and where the line is drawn."""

from dataclasses import replace
from typing import Any

import numpy as np

from service.training.plan import NOVEL_SHARE, Plan
from service.training.ranking import Ranking
from svm_engine.arrays import FloatArray, Matrix
from svm_engine.auto.held_out import HeldOut
from svm_engine.model import Model

_LEAST_LIKENESS = 1e-9


def calibrated(plan: Plan, estimator: Any, held_out: HeldOut) -> tuple[Model, float | None]:
    """The model with probabilities, and the positive class's threshold if it has one."""
    sigmoids = held_out.sigmoids()
    positive, given = plan.targets.positive, plan.spec.threshold
    preferences = estimator.class_weight_ if plan.spec.class_weight else None
    threshold = given if isinstance(given, float) else None
    if positive is not None and threshold is None and plan.draws_threshold:
        chances = held_out.probabilities(sigmoids)[:, positive]
        ranking = Ranking.of(held_out.y == positive, chances, held_out.weights)
        goal = given if isinstance(given, dict) else None
        threshold = ranking.threshold(goal) if ranking else 0.5
    if threshold is not None:
        preferences = np.where(np.arange(2) == positive, 1 - threshold, threshold)
    return replace(estimator.model_, sigmoids=sigmoids, preferences=preferences), threshold


def with_usual_novelty(model: Model, X: Matrix, weights: FloatArray) -> Model:
    """With b moved so that NOVEL_SHARE of new rows like X are novel. The kernel is radial."""
    likeness = model.scores(X)[:, 0] - model.intercepts[0]
    # A new row lacks the support that a training row gives itself.
    likeness[model.support] -= model.coefficients.toarray()[0]
    cut = np.quantile(likeness, NOVEL_SHARE, weights=weights, method="inverted_cdf")
    # Ties are usual, and a row that is like no other is novel however narrow the kernel.
    level = max(cut - min(2 * model.tol, cut / 100), _LEAST_LIKENESS)
    return replace(model, intercepts=np.array([-level]))
