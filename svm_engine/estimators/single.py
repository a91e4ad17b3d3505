"""The machines with one decision function and no classes: regression and novelty detection."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin, RegressorMixin

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.estimators import validation
from svm_engine.estimators.base import KernelMachine
from svm_engine.estimators.training_set import Fitter, TrainingSet, assemble_model
from svm_engine.model import inlier_signs
from svm_engine.solvers.formulations import EpsilonSvr, Fit, Formulation, NuSvr, OneClass, Task


class _SingleFunction(KernelMachine):
    def fitter(self, data: TrainingSet) -> Fitter:
        task, formulation = Task(data.function_rows[0], data.y, data.weights), self._formulation()
        return lambda _, *resources: formulation.fit(task, data.gram, *resources)

    def adopt(self, data: TrainingSet, fits: Sequence[Fit]) -> None:
        self._adopt(data, fits, assemble_model(data, fits, self.tol))
        self.n_support_, self.n_iter_ = np.array([len(self.support_)], np.int32), fits[0].steps
        self.dual_coef_ = self._like_support_vectors(self.model_.coefficients)

    def _scores(self, X: Any) -> FloatArray:
        X = self._check_rows(X)
        return self.model_.scores(X, self.n_jobs)[:, 0]


class _Regressor(RegressorMixin, _SingleFunction):  # type: ignore[misc]
    def _encode_targets(self, y: Any, weights: FloatArray) -> FloatArray:
        return validation.check_quantities(self, y, len(weights))

    def predict(self, X: Any) -> FloatArray:
        return self._scores(X)


class SVR(_Regressor):
    """Regression that ignores errors up to `epsilon`."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> Formulation:
        return EpsilonSvr(float(self.C), float(self.epsilon))


class NuSVR(_Regressor):
    """Regression whose tube adapts so that at most `nu` of the rows lie outside it."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> Formulation:
        return NuSvr(float(self.C), float(self.nu))


class OneClassSVM(OutlierMixin, _SingleFunction):  # type: ignore[misc]
    """Novelty detection: a region that holds all but `nu` of the training rows."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int = -1,
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> Formulation:
        return OneClass(float(self.nu))

    def _encode_targets(self, y: Any, weights: FloatArray) -> FloatArray:
        return np.zeros(len(weights))

    @property
    def offset_(self) -> FloatArray:
        return np.asarray(-self.intercept_)

    def decision_function(self, X: Any) -> FloatArray:
        """Positive inside the region and negative outside."""
        return self._scores(X)

    def score_samples(self, X: Any) -> FloatArray:
        return self._scores(X) + self.offset_

    def predict(self, X: Any) -> IndexArray:
        """+1 for a row like the training rows, and -1 for a novel one."""
        X = self._check_rows(X)
        return self.model_.map_scores(X, inlier_signs, self.n_jobs, tolerance=np.inf)
