"""Scoring a search's points, in batches that give the same result wherever they are run."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sklearn.metrics import average_precision_score, make_scorer

import svm_engine
from svm_engine.arrays import FloatArray, IndexArray, Matrix
from svm_engine.model import matrix_from_plain, matrix_to_plain

# scikit-learn's name stands for the second class, and a name is all that other workers are sent.
FIRST_CLASS_PRECISION = "average_precision of class 0"
_SCORERS = {
    FIRST_CLASS_PRECISION: make_scorer(
        average_precision_score, response_method="decision_function", pos_label=0
    )
}

Point = dict[str, float]
# The mean and standard deviation over the folds, or None if the point could not be fitted.
Score = tuple[float | None, float | None]


@dataclass(frozen=True)
class SearchData:
    estimator: str
    parameters: dict[str, Any]
    X: Matrix
    y: Any
    weights: FloatArray | None
    folds: list[tuple[IndexArray, IndexArray]]
    scoring: str

    def to_plain(self) -> dict[str, Any]:
        parameters = dict(self.parameters)
        if isinstance(weights := parameters.get("class_weight"), dict):
            parameters["class_weight"] = list(weights.items())  # its keys are numbers
        return vars(self) | {"X": matrix_to_plain(self.X), "parameters": parameters}

    @classmethod
    def from_plain(cls, plain: dict[str, Any], **own_parameters: Any) -> SearchData:
        parameters = plain["parameters"] | own_parameters
        if isinstance(weights := parameters.get("class_weight"), list):
            parameters["class_weight"] = dict(weights)
        return cls(**plain | {"X": matrix_from_plain(plain["X"]), "parameters": parameters})

    def score(self, batch: list[Point], report: Callable[[], None]) -> list[Score]:
        """`report` is called about ten times a second, and stops the work by raising."""
        search = svm_engine.SVMSearchCV(
            getattr(svm_engine, self.estimator)(**self.parameters),
            [{name: [value] for name, value in point.items()} for point in batch],
            scoring=_SCORERS.get(self.scoring, self.scoring),
            cv=self.folds,
            refit=False,
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                search.fit(self.X, self.y, sample_weight=self.weights, progress=lambda _: report())
        except ValueError:  # no point of the batch could be fitted
            return [(None, None)] * len(batch)
        means, spreads = (search.cv_results_[f"{k}_test_score"].tolist() for k in ("mean", "std"))
        pairs = zip(means, spreads, strict=True)
        return [(None, None) if math.isnan(mean) else (mean, spread) for mean, spread in pairs]


# Puts each batch's scores in the dict as they come, so that they outlast an interruption.
Spread = Callable[[SearchData, list[list[Point]], dict[int, list[Score]], Callable[[], None]], None]


def score_here(
    data: SearchData,
    batches: list[list[Point]],
    done: dict[int, list[Score]],
    report: Callable[[], None],
) -> None:
    for index, batch in enumerate(batches):
        if index not in done:
            done[index] = data.score(batch, report)
