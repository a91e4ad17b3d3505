"""Finding the SVM inside pipelines, searches and other wrappers."""

from dataclasses import dataclass, field
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from service.conversion.refusal import UnsupportedError, kind_of, naming, within

SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC", "LinearSVR")
_SEARCHES = (
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "SVMSearchCV",
)


@dataclass
class Parts:
    """Each step comes with its name in the whole."""

    svm: Any = None
    path: str = ""
    steps: list[tuple[str, Any]] = field(default_factory=list)
    target_steps: list[tuple[str, Any]] = field(default_factory=list)
    calibrators: list[Any] | None = None

    @classmethod
    def of(cls, fitted: Any) -> Parts:
        parts = cls(fitted)
        while True:
            with naming(parts.svm, parts.path):
                if kind_of(parts.svm) in SVMS:
                    _check_fitted(parts.svm)
                    return parts
                parts._unwrap()

    def _unwrap(self) -> None:
        outer, kind = self.svm, kind_of(self.svm)
        if kind == "Pipeline":
            *steps, (name, self.svm) = outer.steps
            self.steps += [(within(self.path, own), step) for own, step in steps]
            self.path = within(self.path, name)
        elif kind == "FrozenEstimator":
            self.svm = outer.estimator
        elif kind in _SEARCHES:
            if not hasattr(outer, "best_estimator_"):
                raise UnsupportedError("has no best_estimator_; fit it with refit=True")
            self.svm = outer.best_estimator_
        elif kind == "TransformedTargetRegressor":
            self.svm = _check_fitted(outer).regressor_
            self.target_steps.append((within(self.path, "transformer"), outer.transformer_))
        elif kind == "CalibratedClassifierCV" and self.calibrators is None:
            calibrated, *others = _check_fitted(outer).calibrated_classifiers_
            if others or outer.method != "sigmoid":
                raise UnsupportedError("should have ensemble=False and method='sigmoid'")
            self.svm, self.calibrators = calibrated.estimator, calibrated.calibrators
        else:
            raise UnsupportedError(
                f"is none of the estimators that a bundle holds: {', '.join(SVMS)}"
            )


def _check_fitted(estimator: Any) -> Any:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise UnsupportedError("is not fitted") from None
    return estimator
