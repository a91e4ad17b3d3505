"""Support vector classifiers."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from svm_engine import multiclass
from svm_engine.arrays import FloatArray, IndexArray, RealArray
from svm_engine.errors import InfeasibleNuError, NoMarginError
from svm_engine.estimators import platt, validation
from svm_engine.estimators.base import KernelMachine, Plan
from svm_engine.estimators.batched import PairProblems
from svm_engine.estimators.fit_table import FitTable
from svm_engine.estimators.training_set import Fitter, FunctionRows, TrainingSet, assemble_model
from svm_engine.model import flat_if_single
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import CSvc, Fit, Formulation, NuSvc, Task, Watcher
from svm_engine.solvers.workspace import Workspace


def _wants_probabilities(classifier: Any) -> bool:
    return classifier.probability != "deprecated" and bool(classifier.probability)


class _Classifier(ClassifierMixin, KernelMachine):  # type: ignore[misc]
    def _encode_targets(self, y: Any, weights: FloatArray) -> IndexArray:
        self.classes_, classes = validation.check_labels(self, y, len(weights))
        self._pairs = multiclass.class_pairs(len(self.classes_), len(weights), self.multiclass)
        return classes

    def _function_rows(self, y: IndexArray) -> FunctionRows:
        if len(self._pairs) == 1 or self.multiclass == "ovr":
            return FunctionRows.everyone(len(y), len(self._pairs))
        counts, pairs = np.bincount(y), self._pairs
        by_class, starts = y.argsort(kind="stable"), [0, *counts.cumsum().tolist()]

        def rows_of(function: int) -> IndexArray:
            both = [by_class[starts[label] : starts[label + 1]] for label in pairs[function]]
            return np.sort(np.concatenate(both), kind="stable")

        return FunctionRows(counts[pairs].sum(axis=1), rows_of)

    @property
    def _fits_per_function(self) -> int:
        return 1 + platt.N_FOLDS * _wants_probabilities(self)

    def _plan(self, data: TrainingSet) -> Plan:
        self.class_weight_ = validation.check_class_weights(
            self.class_weight, self.classes_, data.y, data.weights, data.counts
        )
        weights, folds = data.weights * self.class_weight_[data.y], None
        if _wants_probabilities(self):
            folds = platt.assign_folds(data.y, weights, self.random_state)
        return Plan(self._fitter(data, weights, folds), self._pair_problems(data, weights, folds))

    def _pair_problems(
        self, data: TrainingSet, weights: FloatArray, folds: IndexArray | None
    ) -> PairProblems | None:
        return None

    def _fitter(self, data: TrainingSet, weights: FloatArray, folds: IndexArray | None) -> Fitter:
        formulation = self._formulation()

        def fit_function(
            index: int,
            context: Context,
            workspace: Workspace,
            warm: Fit | None,
            watch: Watcher | None,
        ) -> Fit:
            rows = data.function_rows.of(index)
            task = Task(
                rows, np.where(data.y[rows] == self._pairs[index, 0], 1.0, -1.0), weights[rows]
            )
            fit = formulation.fit(task, data.gram, context, workspace, warm, watch)
            if folds is None or fit.scores is None:
                return fit
            own_folds = folds[rows]

            def scores_without(fold: int) -> FloatArray | None:
                # A held-out row is a variable with no room, so its score comes with the solution.
                without = replace(task, weights=task.weights * (own_folds != fold))
                try:
                    return formulation.fit(without, data.gram, context, workspace, fit).scores
                except InfeasibleNuError, NoMarginError:
                    return None  # nu suits the whole but not this part

            sigmoid = platt.calibrate(
                task, fit.scores, own_folds, data.weights[rows], scores_without
            )
            return replace(fit, sigmoid=sigmoid)

        return fit_function

    def _adopt(self, data: TrainingSet, fits: FitTable) -> None:
        sigmoids = fits.sigmoids if len(fits.sigmoids) else None
        is_weighted = sigmoids is not None and self.class_weight is not None
        preferences = self.class_weight_ if is_weighted else None
        model = assemble_model(
            data,
            fits,
            self.tol,
            data.y,
            pairs=self._pairs,
            sigmoids=sigmoids,
            preferences=preferences,
        )
        support_classes = data.y[model.support]
        self.n_support_ = np.bincount(support_classes, minlength=len(self.classes_)).astype(
            np.int32
        )
        self.n_iter_ = fits.column("steps").astype(np.int64)
        # LIBSVM's sigmoid is 1 / (1 + exp(A * score + B)), with two classes the other way round.
        negated = -fits.sigmoids
        self.probA_, self.probB_ = negated[:, 0], negated[:, 1] * (-1 if len(fits) == 1 else 1)
        self._set_attributes(data, fits, model)
        layout = model.coefficients
        if len(fits) > 1 and self.multiclass == "ovo":
            layout = multiclass.libsvm_layout(model.coefficients, self._pairs, support_classes)
        self.dual_coef_ = self._like_support_vectors(layout)

    def decision_function(self, X: Any) -> FloatArray:
        """(n_samples,) for two classes, where positive means `classes_[1]`.

        Otherwise (n_samples, n_classes), or a column for each pair of classes if
        `decision_function_shape` and `multiclass` are both "ovo".
        """
        X, pairs = self._check_rows(X), self._pairs
        is_pairwise = len(pairs) > 1 and pairs[0, 1] != multiclass.REST
        if is_pairwise and self.decision_function_shape == "ovr":
            return self.model_.map_scores(
                X, lambda s: multiclass.tally(s, pairs, True), self.n_jobs
            )
        return flat_if_single(self.model_.scores(X, self.n_jobs))

    def predict(self, X: Any) -> RealArray:
        """Each row's class; with `probability=True`, by probability times class weight."""
        X = self._check_rows(X)
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return np.asarray(self.classes_[self.model_.classify(X, self.n_jobs, self.break_ties)])

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> FloatArray:
        """(n_samples, n_classes), with columns in the order of `classes_`."""
        X = self._check_rows(X)
        if self.model_.sigmoids is None:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self.model_.map_scores(X, self.model_.probabilities_of, self.n_jobs)

    @available_if(_wants_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> FloatArray:
        return np.asarray(np.log(self.predict_proba(X)))


class SVC(_Classifier):
    """C-support vector classification. `C=inf` asks for a hard margin."""

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> Formulation:
        return CSvc(float(self.C))

    def _pair_problems(
        self, data: TrainingSet, weights: FloatArray, folds: IndexArray | None
    ) -> PairProblems | None:
        is_plain = self.max_iter == -1 and np.isfinite(self.C)
        if len(self._pairs) == 1 or self.multiclass == "ovr" or not is_plain:
            return None
        return PairProblems(data, self._pairs, self.C * weights, folds)


class NuSVC(_Classifier):
    """Classification where at most `nu` of the rows violate the margin."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        sigma: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _formulation(self) -> NuSvc:
        return NuSvc(float(self.nu))

    def _plan(self, data: TrainingSet) -> Plan:
        plan = super()._plan(data)
        totals = np.bincount(data.y, data.weights) * self.class_weight_
        worst_total = totals.sum() if self.multiclass == "ovr" else totals.min() + totals.max()
        self._formulation().check(totals.min(), worst_total)
        return plan
