"""Support vector regressors."""

from typing import Any

from sklearn.base import RegressorMixin

from svm_engine.arrays import FloatArray
from svm_engine.estimators import validation
from svm_engine.estimators.base import SingleFunctionMachine
from svm_engine.solvers.formulations import EpsilonSvr, Formulation, NuSvr


class _Regressor(RegressorMixin, SingleFunctionMachine):  # type: ignore[misc]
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
