"""What the kernel machines share: preparing data, running fits, and the fitted attributes."""

import copy
import warnings
from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svm_engine.arrays import BoolArray, FloatArray, IndexArray, Matrix, to_dense
from svm_engine.estimators import validation
from svm_engine.estimators.batched import PairProblems, fit_in_batches
from svm_engine.estimators.fit_table import FitTable
from svm_engine.estimators.progress_bar import progress_bar
from svm_engine.estimators.steps import StepCallback, watchers
from svm_engine.estimators.training_set import (
    Fitter,
    FunctionRows,
    TrainingSet,
    assemble_model,
    functions_left,
    map_functions,
)
from svm_engine.kernels.computed import ComputedGram
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.kernel import Kernel, resolve_gamma
from svm_engine.kernels.linear import LinearGram
from svm_engine.kernels.precomputed import CallableGram, KernelFunction, PrecomputedGram, count_rows
from svm_engine.model import Model, flat_if_single
from svm_engine.solvers.context import Context, ProgressCallback
from svm_engine.solvers.formulations import Formulation, Task
from svm_engine.solvers.problem import Outcome
from svm_engine.solvers.workspace import Workspace


class Plan(NamedTuple):
    """How a machine's functions are fitted to one training set."""

    fitter: Fitter  # one at a time
    pair_problems: PairProblems | None = None  # in batches, if they can be


class FittedFunctions(BaseEstimator):  # type: ignore[misc]
    """An estimator whose fitted state is `model_`."""

    model_: Model

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, untouched, as attributes of the same names."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _check_rows(self, X: Any) -> Any:
        if not hasattr(self, "model_"):
            check_is_fitted(self)
        if callable(self.model_.kernel):
            return _indexable(X)
        return validation.check_features(self, X, reset=False)

    def hyperplane_distance(self, X: Any) -> FloatArray:
        """Signed distances from each decision function's zero set, in the kernel's feature space.

        The shape is (n_samples, n_functions), or (n_samples,) when there is one function.
        """
        X = self._check_rows(X)
        n_jobs = getattr(self, "n_jobs", None)
        return flat_if_single(self.model_.map_scores(X, self.model_.distances_of, n_jobs))


class KernelMachine(FittedFunctions, ABC):
    """docs/engine.md describes the parameters and attributes, which are scikit-learn's."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        progress: ProgressCallback | None = None,
        observe: StepCallback | None = None,
    ) -> Self:
        """Fit to X of shape (n_samples, n_features), dense or sparse.

        `progress` receives a `Progress` about ten times a second. To cancel, raise from it.
        `observe` receives a `Step` now and then, from any thread, and each function's last.
        """
        self.__dict__.pop("model_", None)  # a failed fit must not leave a mix of old and new
        data = self._prepare(X, y, sample_weight)
        with progress_bar(type(self).__name__, progress, self.verbose) as callback:
            context, plan = self._context(callback), self._plan(data)
            watching = watchers(observe, data)
            batched: list[FitTable] = []

            def fit_batches() -> BoolArray:
                if plan.pair_problems:
                    batched.extend(fit_in_batches([plan.pair_problems], context, watching)[0])
                return functions_left(data, batched)

            def fit_function(function: int, workspace: Workspace) -> FitTable:
                fit = plan.fitter(function, context, workspace, None, watching.get(function))
                return FitTable.of(function, fit)

            rest = map_functions(fit_function, data, context, self._fits_per_function, fit_batches)
            self._adopt(data, FitTable.join(batched + rest))
            context.finish()
        return self

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any = None, gamma_rows: IndexArray | None = None
    ) -> TrainingSet:
        """Validate, and set up the kernel. gamma="scale" looks at `gamma_rows`, or at all."""
        validation.check_parameters(self)
        if callable(self.kernel):
            X = _indexable(X)
        else:
            X = validation.check_features(self, X, reset=True)
        weights = validation.check_weights(sample_weight, count_rows(X))
        y = self._encode_targets(y, weights)
        return TrainingSet(X, y, weights, *self._kernel_on(X, gamma_rows), self._function_rows(y))

    def _context(
        self, callback: ProgressCallback | None = None, within: Context | None = None
    ) -> Context:
        return Context(
            tol=float(self.tol),
            max_steps=None if self.max_iter == -1 else int(self.max_iter),
            shrinking=bool(self.shrinking),
            memory_bytes=int(self.cache_size * 2**20),
            # A user's kernel function may not be safe to call from several threads.
            n_jobs=1 if callable(self.kernel) else self.n_jobs,
            callback=callback,
            within=within,
        )

    @abstractmethod
    def _plan(self, data: TrainingSet) -> Plan: ...

    @abstractmethod
    def _adopt(self, data: TrainingSet, fits: FitTable) -> None:
        """Become the model that these functions make up."""

    @property
    def _fits_per_function(self) -> int:
        return 1

    def _function_rows(self, y: Any) -> FunctionRows:
        return FunctionRows.everyone(len(y))

    @abstractmethod
    def _formulation(self) -> Formulation: ...

    @abstractmethod
    def _encode_targets(self, y: Any, weights: FloatArray) -> Any: ...

    def _kernel_on(
        self, X: Any, gamma_rows: IndexArray | None
    ) -> tuple[Kernel | KernelFunction, Gram]:
        if self.sigma is not None and (self.kernel != "rbf" or self.gamma != "scale"):
            raise ValueError("sigma is the rbf kernel's alternative to gamma; give only one.")
        if callable(self.kernel):
            return self.kernel, CallableGram(X, self.kernel)
        if self.kernel == "precomputed":
            if sparse.issparse(X):
                raise TypeError("Sparse precomputed kernels are not supported.")
            return Kernel("precomputed"), PrecomputedGram(X)
        if self.kernel == "linear":
            return Kernel("linear"), LinearGram(X, Kernel("linear"))
        gamma = self.gamma if self.sigma is None else 0.5 / float(self.sigma) ** 2
        gamma = resolve_gamma(gamma, X if gamma_rows is None or gamma != "scale" else X[gamma_rows])
        kernel = Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))
        return kernel, ComputedGram(X, kernel)

    def _set_attributes(self, data: TrainingSet, fits: FitTable, model: Model) -> None:
        """Set the attributes that every machine has."""
        self.support_, self.intercept_ = model.support.astype(np.int32), read_only(model.intercepts)
        self.support_vectors_ = model.support_vectors
        if callable(data.kernel) or data.kernel.type == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(data.X):
            self.support_vectors_ = _users_sparse(model.support_vectors)
        self.shape_fit_ = getattr(data.X, "shape", (len(data.weights),))
        self.converged_ = fits.outcome is Outcome.CONVERGED
        self.fit_status_ = int(not self.converged_)
        self.kkt_gap_ = float(fits.column("gap").max())
        objectives = fits.column("objective")
        self.objective_ = float(objectives[0]) if len(fits) == 1 else objectives
        self.model_ = model
        self.message_ = "The solver converged."
        if not self.converged_:
            self.message_ = (
                f"The solver stopped at a KKT gap of {self.kkt_gap_:.3g} (tol={self.tol:g}) "
                f"without converging, because {fits.outcome.value}."
            )
            warnings.warn(self.message_, ConvergenceWarning, stacklevel=4)

    def _like_support_vectors(self, matrix: Matrix) -> Any:
        """scikit-learn gives coefficients as sparse matrices after a sparse fit."""
        if sparse.issparse(self.support_vectors_):
            return read_only(_users_sparse(matrix))
        return read_only(to_dense(matrix))

    @property
    def coef_(self) -> Any:
        """w, of shape (n_functions, n_features). Only the linear kernel has it."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_support_vectors(self.model_.weights)


class SingleFunctionMachine(KernelMachine):
    """A machine with one decision function and no classes."""

    def _plan(self, data: TrainingSet) -> Plan:
        task = Task(data.function_rows.of(0), data.y, data.weights)
        formulation = self._formulation()
        return Plan(lambda _, *resources: formulation.fit(task, data.gram, *resources))

    def _adopt(self, data: TrainingSet, fits: FitTable) -> None:
        self._set_attributes(data, fits, assemble_model(data, fits, self.tol))
        self.n_support_ = np.array([len(self.support_)], np.int32)
        self.n_iter_ = int(fits.column("steps")[0])
        self.dual_coef_ = self._like_support_vectors(self.model_.coefficients)

    def _scores(self, X: Any) -> FloatArray:
        X = self._check_rows(X)
        return self.model_.scores(X, self.n_jobs)[:, 0]


def read_only(matrix: Any) -> Any:
    """A view that refuses edits, since predictions would not follow them."""
    if sparse.issparse(matrix):
        matrix = copy.copy(matrix)
        matrix.data = read_only(matrix.data)
    else:
        matrix = matrix.view()
        matrix.flags.writeable = False
    return matrix


def _users_sparse(matrix: Matrix) -> Any:
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if wants_arrays else sparse.csr_matrix)(matrix)


def _indexable(X: Any) -> Any:
    """Rows for a kernel function, which may be anything that it understands, such as text."""
    return X.tocsr() if sparse.issparse(X) else X
