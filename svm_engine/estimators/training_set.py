"""Prepared training data, and the model that fits to it make up."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from svm_engine.arrays import BoolArray, FloatArray, IndexArray
from svm_engine.estimators.fit_table import FitTable
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.precomputed import KernelFunction, take
from svm_engine.model import Model
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit, Watcher
from svm_engine.solvers.workspace import Workspace


@dataclass(frozen=True)
class FunctionRows:
    """Each decision function's rows, in order. With many classes, they are too many to keep."""

    counts: IndexArray
    of: Callable[[int], IndexArray]

    @classmethod
    def everyone(cls, n_rows: int, n_functions: int = 1) -> FunctionRows:
        return cls(np.full(n_functions, n_rows), lambda function: np.arange(n_rows))


@dataclass(frozen=True)
class TrainingSet:
    """Validated data with its kernel. Fits that differ only in C, nu or epsilon can share it."""

    X: Any
    y: Any  # class indices, quantities, or zeros
    weights: FloatArray
    kernel: Kernel | KernelFunction
    gram: Gram
    function_rows: FunctionRows
    # How often each row is in the training part, in a search.
    counts: IndexArray | None = None


# Takes the function's index, the context, a workspace, a fit to start from, and a watcher.
Fitter = Callable[[int, Context, Workspace, Fit | None, Watcher | None], Fit]


def map_functions[T](
    work: Callable[[int, Workspace], T],
    data: TrainingSet,
    context: Context,
    fits_each: int,
    head_start: Callable[[], BoolArray],
) -> list[T]:
    """Call `work` for each function that `head_start` leaves, on the threads that fit in memory."""

    def run(function: int) -> T:
        with context.workspace(is_repeated=fits_each > 1) as workspace:
            return work(function, workspace)

    sizes = data.function_rows.counts
    threads = context.divide(len(sizes), int(sizes.max()), fits_each)
    # Largest first, so that no thread is left alone with a long problem at the end.
    order = sorted(head_start().nonzero()[0].tolist(), key=lambda function: -sizes[function])
    return context.team.map(run, order, threads)


def functions_left(data: TrainingSet, tables: list[FitTable]) -> BoolArray:
    is_left = np.ones(len(data.function_rows.counts), np.bool_)
    for table in tables:
        is_left[table.functions] = False
    return is_left


def assemble_model(
    data: TrainingSet,
    fits: FitTable,
    tol: float,
    classes: IndexArray | None = None,
    **extra: Any,
) -> Model:
    """Gather the support vectors, grouped by class if `classes` gives each row's."""
    support = np.bincount(fits.rows, minlength=1).nonzero()[0]
    if classes is not None:
        support = support[classes[support].argsort(kind="stable")]
    position = np.empty(len(data.weights), np.int64)
    position[support] = np.arange(len(support))
    parts = fits.coefficients, position[fits.rows], np.concatenate([[0], fits.counts.cumsum()])
    coefficients = sparse.csr_array(parts, (len(fits), len(support)))
    coefficients.sort_indices()
    is_precomputed = not callable(data.kernel) and data.kernel.type == "precomputed"
    return Model(
        kernel=data.kernel,
        support=support,
        support_vectors=np.empty((len(support), 0)) if is_precomputed else take(data.X, support),
        coefficients=coefficients,
        intercepts=fits.column("intercept"),
        squared_norms=fits.column("squared_norm"),
        n_features=0 if callable(data.kernel) else data.X.shape[1],
        tol=tol,
        **extra,
    )
