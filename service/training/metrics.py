"""How good predictions on held-out rows are."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from service.training.ranking import Ranking
from svm_engine.arrays import FloatArray, IndexArray, RealArray

_LEAST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Answers:
    predictions: RealArray  # class indices or quantities
    merits: FloatArray | None = None  # (rows, classes), higher for the likelier class
    are_probabilities: bool = False

    @classmethod
    def join(cls, parts: list[Answers]) -> Answers:
        merits = [part.merits for part in parts if part.merits is not None]
        return cls(
            np.concatenate([part.predictions for part in parts]),
            np.concatenate(merits) if merits else None,
            all(part.are_probabilities for part in parts),
        )

    def take(self, rows: IndexArray) -> Answers:
        merits = None if self.merits is None else self.merits[rows]
        return Answers(self.predictions[rows], merits, self.are_probabilities)

    def among(self, known: IndexArray, n_classes: int) -> Answers:
        """For a model that knows only some of the classes. The others have the least merit."""
        assert self.merits is not None
        least = 0.0 if self.are_probabilities else self.merits.min() - 1
        merits = np.full((len(self.merits), n_classes), least)
        merits[:, known] = self.merits
        return Answers(known[self.predictions], merits, self.are_probabilities)


def measure(
    truth: RealArray, answers: Answers, weights: FloatArray, positive: int | None
) -> dict[str, Any]:
    """`positive` is the class of interest, if there are two."""
    result = quick_figures(truth, answers, weights, positive)
    if answers.merits is not None and positive is None:
        rankings = (
            Ranking.of(truth == label, merit, weights)
            for label, merit in enumerate(answers.merits.T)
        )
        figures = [(ranking.auc, ranking.average_precision) for ranking in rankings if ranking]
        means = np.mean(figures, axis=0).tolist() if figures else [None, None]
        result |= {"auc": means[0], "average_precision": means[1]}
    return result


def quick_figures(
    truth: RealArray, answers: Answers, weights: FloatArray, positive: int | None
) -> dict[str, float | None]:
    """All but those that rank the rows again for each of many classes."""

    def mean(values: Any) -> float:
        return float(np.average(values, weights=weights))

    if answers.merits is None:
        errors = truth - answers.predictions
        squared, variance = mean(np.square(errors)), mean(np.square(truth - mean(truth)))
        r2 = 1 - squared / variance if np.ptp(truth) > 0 and variance > 0 else 0.0
        return {"r2": r2, "rmse": squared**0.5, "mae": mean(np.abs(errors))}
    n_classes = answers.merits.shape[1]
    _, recall, f1 = _per_class(truth, answers.predictions, weights, n_classes)
    occurs = np.bincount(truth, weights, n_classes) > 0
    chances = np.maximum(answers.merits[np.arange(len(truth)), truth], _LEAST_PROBABILITY)
    result = {
        "accuracy": mean(truth == answers.predictions),
        "balanced_accuracy": float(recall[occurs].mean()),
        "f1_macro": float(f1[occurs].mean()),
        "log_loss": mean(-np.log(chances)) if answers.are_probabilities else None,
    }
    if positive is not None:
        ranking = Ranking.of(truth == positive, answers.merits[:, positive], weights)
        result["auc"] = ranking.auc if ranking else None
        result["average_precision"] = ranking.average_precision if ranking else None
    return result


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
