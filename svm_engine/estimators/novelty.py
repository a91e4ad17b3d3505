"""Novelty detection."""

from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.estimators.base import SingleFunctionMachine
from svm_engine.model import inlier_signs
from svm_engine.solvers.formulations import Formulation, OneClass


class OneClassSVM(OutlierMixin, SingleFunctionMachine):  # type: ignore[misc]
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
