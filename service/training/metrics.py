"""How good predictions on held-out rows are."""

import warnings
from typing import Any

import numpy as np
from sklearn import metrics

from svm_engine.arrays import FloatArray, RealArray


def headline(
    task: str, truth: RealArray, predicted: RealArray, weights: FloatArray
) -> dict[str, float]:
    if task == "classification":
        return {"accuracy": float(np.average(truth == predicted, weights=weights))}
    return {
        "r2": float(metrics.r2_score(truth, predicted, sample_weight=weights)),
        "rmse": float(np.sqrt(np.average(np.square(truth - predicted), weights=weights))),
        "mae": float(np.average(np.abs(truth - predicted), weights=weights)),
    }


def by_class(
    classes: list[Any], truth: RealArray, predicted: RealArray, weights: FloatArray
) -> dict[str, Any]:
    """The confusion matrix counts rows, with one line for each true class."""
    indices = np.arange(len(classes))
    with warnings.catch_warnings(action="ignore"):  # about classes that were never held out
        confusion = metrics.confusion_matrix(truth, predicted, labels=indices)
    *figures, _ = metrics.precision_recall_fscore_support(
        truth, predicted, labels=indices, sample_weight=weights, zero_division=0
    )
    rows = zip(
        classes,
        *(figure.tolist() for figure in figures),
        confusion.sum(axis=1).tolist(),
        strict=True,
    )
    names = ("class", "precision", "recall", "f1", "n_rows")
    return {
        "per_class": [dict(zip(names, row, strict=True)) for row in rows],
        "confusion_matrix": confusion.tolist(),
    }


def area_under_curve(
    truth: RealArray, scores: FloatArray, known: RealArray, weights: FloatArray
) -> float | None:
    """The mean over the `known` classes of each against the rest; one column means two classes."""
    if scores.ndim == 1:
        scores, known = scores[:, None], known[1:]
    areas = [
        metrics.auc(*metrics.roc_curve(truth == label, column, sample_weight=weights)[:2])
        for label, column in zip(known, scores.T, strict=True)
        if 0 < np.count_nonzero(truth == label) < len(truth)
    ]
    return float(np.mean(areas)) if areas else None
