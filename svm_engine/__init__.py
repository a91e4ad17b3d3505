"""Exact support vector machines with scikit-learn's interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from svm_engine.after_import import after_import

if TYPE_CHECKING:
    from svm_engine.errors import FitError
    from svm_engine.estimators.classifiers import SVC, NuSVC
    from svm_engine.estimators.novelty import OneClassSVM
    from svm_engine.estimators.perceptron import Perceptron
    from svm_engine.estimators.regression import SVR, NuSVR
    from svm_engine.estimators.search import SVMSearchCV
    from svm_engine.estimators.steps import Step
    from svm_engine.solvers.context import Progress

__all__ = [
    "SVC",
    "SVR",
    "FitError",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "Perceptron",
    "Progress",
    "SVMSearchCV",
    "Step",
]

# Loaded on first use, so that a process that only scores never imports scikit-learn.
_MODULES = {
    "SVC": "estimators.classifiers",
    "NuSVC": "estimators.classifiers",
    "SVR": "estimators.regression",
    "NuSVR": "estimators.regression",
    "OneClassSVM": "estimators.novelty",
    "Perceptron": "estimators.perceptron",
    "SVMSearchCV": "estimators.search",
    "Step": "estimators.steps",
    "FitError": "errors",
    "Progress": "solvers.context",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


after_import("skl2onnx", lambda: import_module("svm_engine.export.converters").register())
