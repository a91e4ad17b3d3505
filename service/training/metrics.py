"""How good predictions on held-out rows are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from service.training.ranking import Ranking
from svm_engine.arrays import FloatArray, IndexArray, RealArray

ERRORS = ("rmse", "mae", "log_loss")  # the metrics that are better when lower
_RESAMPLES = 50
_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Answers:
    predictions: RealArray  # class indices or quantities
    merits: FloatArray | None = None  # (rows, classes), higher for the likelier class
    are_probabilities: bool = False

    @classmethod
    def join(cls, parts: list["Answers"]) -> "Answers":
        merits = [part.merits for part in parts if part.merits is not None]
        return cls(
            np.concatenate([part.predictions for part in parts]),
            np.concatenate(merits) if merits else None,
            all(part.are_probabilities for part in parts),
        )


def measure(
    truth: RealArray, answers: Answers, weights: FloatArray, positive: int | None
) -> dict[str, Any]:
    """`positive` is the class of interest, if there are two."""
    result: dict[str, Any] = _headlines(truth, answers, weights, positive)
    if answers.merits is None:
        return result | {
            "mae": float(np.average(np.abs(truth - answers.predictions), weights=weights))
        }
    n_classes = answers.merits.shape[1]
    _, recall, f1 = _per_class(truth, answers.predictions, weights, n_classes)
    occurs = np.bincount(truth, weights, n_classes) > 0
    result |= {
        "balanced_accuracy": float(recall[occurs].mean()),
        "f1_macro": float(f1[occurs].mean()),
    }
    if positive is None:
        rankings = (
            Ranking.of(truth == label, merit, weights)
            for label, merit in enumerate(answers.merits.T)
        )
        figures = [(ranking.auc, ranking.average_precision) for ranking in rankings if ranking]
        means = np.mean(figures, axis=0).tolist() if figures else [None, None]
        result |= {"auc": means[0], "average_precision": means[1]}
    chances = np.maximum(answers.merits[np.arange(len(truth)), truth], _LEAST_PROBABILITY)
    loss = (
        float(np.average(-np.log(chances), weights=weights)) if answers.are_probabilities else None
    )
    return result | {"log_loss": loss}


def _headlines(
    truth: RealArray, answers: Answers, weights: FloatArray, positive: int | None
) -> dict[str, float | None]:
    """Those that are cheap enough to resample."""
    if answers.merits is None:
        error = float(np.average(np.square(truth - answers.predictions), weights=weights))
        variance = float(
            np.average(np.square(truth - np.average(truth, weights=weights)), weights=weights)
        )
        return {"r2": 1 - error / variance if variance > 0 else 0.0, "rmse": error**0.5}
    result: dict[str, float | None] = {
        "accuracy": float(np.average(truth == answers.predictions, weights=weights))
    }
    if positive is not None:
        ranking = Ranking.of(truth == positive, answers.merits[:, positive], weights)
        result["auc"] = ranking.auc if ranking else None
        result["average_precision"] = ranking.average_precision if ranking else None
    return result


def standard_errors(
    truth: RealArray,
    answers: Answers,
    weights: FloatArray,
    positive: int | None,
    clusters: IndexArray,
) -> dict[str, float]:
    """By the Bayesian bootstrap, in which the rows of a cluster gain and lose weight together."""
    random, n_clusters = np.random.default_rng(0), clusters.max() + 1
    draws = [
        _headlines(
            truth, answers, weights * random.standard_exponential(n_clusters)[clusters], positive
        )
        for _ in range(_RESAMPLES)
    ]
    known = [name for name, value in draws[0].items() if value is not None]
    return {name: float(np.std([draw[name] or 0.0 for draw in draws], ddof=1)) for name in known}


def _per_class(
    truth: RealArray, predicted: RealArray, weights: FloatArray, n_classes: int
) -> tuple[FloatArray, ...]:
    """Precision, recall and F1."""
    hits = np.bincount(truth, weights * (truth == predicted), n_classes)
    actual, claimed = (np.bincount(labels, weights, n_classes) for labels in (truth, predicted))
    return tuple(
        hits / np.where(total > 0, total, 1) for total in (claimed, actual, (claimed + actual) / 2)
    )


def by_class(
    classes: list[Any], truth: RealArray, predicted: RealArray, weights: FloatArray
) -> dict[str, Any]:
    """The confusion matrix counts rows, with one line for each true class."""
    k = len(classes)
    confusion = np.bincount(truth * k + predicted, minlength=k * k).reshape(k, k)
    figures = (figure.tolist() for figure in _per_class(truth, predicted, weights, k))
    rows = zip(classes, *figures, confusion.sum(axis=1).tolist(), strict=True)
    names = ("class", "precision", "recall", "f1", "n_rows")
    return {
        "per_class": [dict(zip(names, row, strict=True)) for row in rows],
        "confusion_matrix": confusion.tolist(),
    }
