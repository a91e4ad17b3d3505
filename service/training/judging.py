"""A model's answers beside the truth, and all that is reported of them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from service.features.scaling import Scaling
from service.training import metrics
from service.training.metrics import Answers
from service.training.ranking import Ranking
from service.training.targets import Targets
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray
from svm_engine.model import Model, inlier_signs
from svm_engine.multiclass import REST, tally

Figures = Mapping[str, float | None]

_RESAMPLES = 50
# Errors shrink with the root of the rows, so those of more rows than this follow from a sample.
_MOST_ROWS_RESAMPLED = 50_000


def answers_of(model: Model, X: Matrix, target_scaling: Scaling | None) -> Answers:
    """X is scaled. The answers of a regression are in the target's units."""
    if target_scaling:
        return Answers(target_scaling.undo(model.scores(X)[:, 0]))
    if model.pairs is None:
        scores = model.scores(X)
        return Answers(inlier_signs(scores), -scores)
    both = model.map_scores(X, lambda s: np.column_stack([model.classes_of(s), _merits(model, s)]))
    classes, merits = both[:, 0].astype(np.int64), np.asarray(both[:, 1:], np.float64)
    return Answers(classes, merits, are_probabilities=model.sigmoids is not None)


def _merits(model: Model, scores: FloatArray) -> FloatArray:
    assert model.pairs is not None
    if model.sigmoids is not None:
        return model.probabilities_of(scores)
    if len(model.pairs) == 1:
        return np.hstack([-scores, scores])
    return scores if model.pairs[0, 1] == REST else tally(scores, model.pairs, True)


def trivial_guess(targets: Targets, weights: FloatArray, n_rows: int) -> Answers:
    """The mean or the commonest class of these targets, so many times."""
    assert targets.values is not None
    if not targets.classes:
        return Answers(np.full(n_rows, np.average(targets.values, weights=weights)))
    shares = np.bincount(targets.values, weights, len(targets.classes)) / weights.sum()
    merits = np.broadcast_to(shares, (n_rows, len(shares)))
    return Answers(np.full(n_rows, shares.argmax()), merits, True)


@dataclass(frozen=True)
class Judged:
    targets: Targets
    answers: Answers
    weights: FloatArray

    def take(self, rows: IndexArray) -> Judged:
        return Judged(self.targets.take(rows), self.answers.take(rows), self.weights[rows])

    def reweighted(self, factors: FloatArray) -> Judged:
        return replace(self, weights=self.weights * factors)

    def figures(self) -> Figures:
        """Those that are cheap enough to resample."""
        if (y := self.targets.values) is not None:
            return metrics.quick_figures(y, self.answers, self.weights, self.targets.positive)
        is_flagged = self.answers.predictions < 0
        result = {"novel_share": float(np.average(is_flagged, weights=self.weights))}
        if (known := self.targets.is_novel) is None or (ranking := self._ranking()) is None:
            return result
        hits = float(self.weights[(known == 1) & is_flagged].sum())
        return result | {
            "auc": ranking.auc,
            "average_precision": ranking.average_precision,
            "precision": hits / (float(self.weights[(known >= 0) & is_flagged].sum()) or 1),
            "recall": hits / float(self.weights[known == 1].sum()),
        }

    def measure(self) -> dict[str, Any]:
        if (y := self.targets.values) is None:
            return dict(self.figures())
        return metrics.measure(y, self.answers, self.weights, self.targets.positive)

    def report(self, clusters: IndexArray, guess: Answers | None) -> dict[str, Any]:
        result, targets = self.measure(), self.targets
        if guess is not None:
            result["baseline"] = replace(self, answers=guess).measure()
        result["standard_error"] = standard_errors(lambda one: one.figures(), [self], clusters)
        if targets.classes and targets.values is not None:
            predicted = self.answers.predictions
            result |= metrics.by_class(targets.classes, targets.values, predicted, self.weights)
            if targets.positive is not None:
                result["positive"] = targets.classes[targets.positive]
        if ranking := self._ranking():
            result["precision_recall"] = ranking.curve()
            result["threshold_unit"] = "probability" if self.answers.are_probabilities else "score"
        return result

    def _ranking(self) -> Ranking | None:
        """Of the positive or the novel rows."""
        targets, merits = self.targets, self.answers.merits
        if merits is not None and (known := targets.is_novel) is not None:
            return Ranking.of(known == 1, merits[:, 0], self.weights * (known >= 0))
        if merits is None or (positive := targets.positive) is None:
            return None
        return Ranking.of(targets.values == positive, merits[:, positive], self.weights)


def standard_errors(
    figures: Callable[..., Figures],
    judged: list[Judged],
    clusters: IndexArray,
    n_resamples: int = _RESAMPLES,
) -> dict[str, float]:
    """Of figures(*judged), which all have the same rows.

    This is the Bayesian bootstrap, in which the rows of a cluster gain and lose weight together.
    """
    random, n_clusters = np.random.default_rng(0), clusters.max() + 1
    share = min(1.0, max(_MOST_ROWS_RESAMPLED / len(clusters), 1000 / n_clusters))
    if share < 1:
        rows = np.flatnonzero((random.random(n_clusters) < share)[clusters])
        judged = [one.take(rows) for one in judged]
        clusters = np.unique(clusters[rows], return_inverse=True)[1]
    draws = []
    for _ in range(n_resamples):
        factors = random.standard_exponential(clusters.max() + 1)[clusters]
        draws.append(figures(*(one.reweighted(factors) for one in judged)))
    return {
        name: math.sqrt(share) * float(np.std([draw[name] or 0.0 for draw in draws], ddof=1))
        for name, value in draws[0].items()
        if value is not None
    }


def rows_per_group(groups: RealArray) -> float:
    """The size of a row's group, on average over the rows."""
    return float(np.square(np.bincount(groups)).sum() / len(groups))
