"""What the kernel machines share: preparing data, running fits, and the fitted attributes."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense
from svm_engine.errors import FitError
from svm_engine.estimators import validation
from svm_engine.kernels.computed import ComputedGram
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.kernel import Kernel, resolve_gamma
from svm_engine.kernels.linear import LinearGram
from svm_engine.kernels.stored import (
    CallableGram,
    KernelFunction,
    PrecomputedGram,
    count_rows,
    take,
)
from svm_engine.model import Model, flat_if_single
from svm_engine.solvers.context import Context, ProgressCallback
from svm_engine.solvers.formulations import Fit, Formulation
from svm_engine.solvers.problem import Outcome
from svm_engine.solvers.workspace import Workspace


@dataclass(frozen=True)
class TrainingSet:
    """Validated data with its kernel. Fits that differ only in C, nu or epsilon can share it."""

    X: Any
    y: Any  # class indices, quantities, or zeros
    weights: FloatArray
    kernel: Kernel | KernelFunction
    gram: Gram
    # Each decision function's rows, in order.
    function_rows: list[IndexArray]
    # How often each row is in the training part, in a search.
    counts: IndexArray | None = None


# Takes the function's index, the context, a workspace and a fit to start from.
Fitter = Callable[[int, Context, Workspace, Fit | None], Fit]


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
        return flat_if_single(self.model_.map_scores(X, self.model_.distances_of, self._threads))

    @property
    def _threads(self) -> int | None:
        return getattr(self, "n_jobs", None)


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
    ) -> Self:
        """Fit to X of shape (n_samples, n_features), dense or sparse.

        `progress` receives a `Progress` about ten times a second. To cancel, raise from it.
        """
        self.__dict__.pop("model_", None)  # a failed fit must not leave a mix of old and new
        data = self.prepare(X, y, sample_weight)
        with _progress_bar(type(self).__name__, progress, self.verbose) as callback:
            context = self.context(callback)
            fit_variants([variant := Variant(self, data)], context)
            if variant.error:
                raise variant.error
            context.finish()
        return self

    def prepare(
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

    def context(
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
    def fitter(self, data: TrainingSet) -> Fitter:
        """What fits one of this machine's functions to the data."""

    @abstractmethod
    def adopt(self, data: TrainingSet, fits: Sequence[Fit]) -> None:
        """Become the model that these functions make up."""

    @property
    def fits_per_function(self) -> int:
        return 1

    def _function_rows(self, y: Any) -> list[IndexArray]:
        return [np.arange(len(y))]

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

    def _adopt(self, data: TrainingSet, fits: Sequence[Fit], model: Model) -> None:
        """Set the attributes that every machine has."""
        self.support_, self.intercept_ = model.support.astype(np.int32), model.intercepts
        self.support_vectors_ = model.support_vectors
        if callable(data.kernel) or data.kernel.type == "precomputed":
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(data.X):
            self.support_vectors_ = _users_sparse(model.support_vectors)
        self.shape_fit_ = getattr(data.X, "shape", (len(data.weights),))
        outcome = next((f.outcome for f in fits if f.outcome.value), Outcome.CONVERGED)
        self.converged_ = outcome is Outcome.CONVERGED
        self.fit_status_ = int(not self.converged_)
        self.kkt_gap_ = max(fit.gap for fit in fits)
        objectives = [fit.objective for fit in fits]
        self.objective_ = objectives[0] if len(fits) == 1 else np.array(objectives)
        self.model_ = model
        if not self.converged_:
            message = (
                f"The solver stopped at a KKT gap of {self.kkt_gap_:.3g} (tol={self.tol:g}) "
                f"without converging, because {outcome.value}."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=5)

    def _like_support_vectors(self, matrix: Matrix) -> Any:
        """scikit-learn gives coefficients as sparse matrices after a sparse fit."""
        if sparse.issparse(self.support_vectors_):
            return _users_sparse(matrix)
        return to_dense(matrix)

    @property
    def coef_(self) -> Any:
        """w, of shape (n_functions, n_features). Only the linear kernel has it."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_support_vectors(self.model_.weights).copy()


@dataclass
class Variant:
    """One of several fits to the same rows and kernel, with its own weights and bounds."""

    estimator: KernelMachine
    data: TrainingSet
    warm_from: int = -1  # the earlier variant to start from
    error: ValueError | None = None


def fit_variants(variants: Sequence[Variant], context: Context) -> None:
    """Fit each variant's estimator or set its error, one decision function at a time."""
    fitters: dict[int, Fitter] = {}
    for index, variant in enumerate(variants):
        try:
            if len(variants) > 1:  # `prepare` has checked a lone one
                validation.check_parameters(variant.estimator)
            fitters[index] = variant.estimator.fitter(variant.data)
        except ValueError as error:
            variant.error = error
    repeats = sum(variant.estimator.fits_per_function for variant in variants)

    def fit_function(function: int) -> dict[int, Fit]:
        fits: dict[int, Fit] = {}
        with context.workspace(is_repeated=repeats > 1) as workspace:
            for index, fitter in fitters.items():
                variant = variants[index]
                try:
                    if variant.error is None:
                        fits[index] = fitter(
                            function, context, workspace, fits.get(variant.warm_from)
                        )
                except FitError as error:
                    variant.error, workspace.cache = error, None
        return {index: fit.compact() for index, fit in fits.items()}

    sizes = [len(rows) for rows in variants[0].data.function_rows]
    # Largest first, so that no thread is left alone with a long problem at the end.
    order = sorted(range(len(sizes)), key=lambda function: -sizes[function])
    threads = context.divide(len(sizes), max(sizes), repeats)
    results = dict(zip(order, context.team.map(fit_function, order, threads), strict=True))
    for index, variant in enumerate(variants):
        if variant.error is None:
            variant.estimator.adopt(variant.data, [results[f][index] for f in range(len(sizes))])


def assemble_model(
    data: TrainingSet,
    fits: Sequence[Fit],
    tol: float,
    classes: IndexArray | None = None,
    **extra: Any,
) -> Model:
    """Gather compact fits' support vectors, grouped by class if `classes` gives each row's."""
    rows = np.concatenate([fit.rows for fit in fits])
    values = np.concatenate([fit.coefficients for fit in fits])
    support = np.flatnonzero(np.bincount(rows, minlength=1))
    if classes is not None:
        support = support[np.argsort(classes[support], kind="stable")]
    position = np.empty(len(data.weights), np.int64)
    position[support] = np.arange(len(support))
    starts = np.cumsum([0] + [len(fit.rows) for fit in fits])
    coefficients = sparse.csr_array((values, position[rows], starts), (len(fits), len(support)))
    coefficients.sort_indices()
    is_precomputed = not callable(data.kernel) and data.kernel.type == "precomputed"
    return Model(
        kernel=data.kernel,
        support=support,
        support_vectors=np.empty((len(support), 0)) if is_precomputed else take(data.X, support),
        coefficients=coefficients,
        intercepts=np.array([fit.intercept for fit in fits]),
        squared_norms=np.array([fit.squared_norm for fit in fits]),
        n_features=0 if callable(data.kernel) else data.X.shape[1],
        tol=tol,
        **extra,
    )


def _users_sparse(matrix: Matrix) -> Any:
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    return (sparse.csr_array if wants_arrays else sparse.csr_matrix)(matrix)


def _indexable(X: Any) -> Any:
    """Rows for a kernel function, which may be anything that it understands, such as text."""
    return X.tocsr() if sparse.issparse(X) else X


@contextmanager
def _progress_bar(
    title: str, callback: ProgressCallback | None, verbose: int
) -> Iterator[ProgressCallback | None]:
    if not verbose:
        yield callback
        return
    from rich import progress as bars

    columns = (
        *bars.Progress.get_default_columns()[:3],
        bars.TextColumn("gap {task.fields[gap]:.2g}"),
    )
    with bars.Progress(*columns, bars.TimeElapsedColumn()) as bar:
        task = bar.add_task(title, total=1.0, gap=float("inf"))

        def show(progress: Any) -> None:
            bar.update(task, completed=progress.fraction, gap=progress.gap)
            if callback:
                callback(progress)

        yield show
