"""Prepared training data, and the model that fits to it make up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.gram import Gram
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.precomputed import KernelFunction, take
from svm_engine.model import Model
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit, Watcher
from svm_engine.solvers.workspace import Workspace

T = TypeVar("T")


@dataclass(frozen=True)
class FunctionRows:
    """Each decision function's rows, in order. With many classes, they are too many to keep."""

    counts: IndexArray
    of: Callable[[int], IndexArray]

    @classmethod
    def everyone(cls, n_rows: int, n_functions: int = 1) -> "FunctionRows":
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


def map_functions(
    work: Callable[[int, Workspace], T],
    data: TrainingSet,
    context: Context,
    fits_each: int,
    head_start: Callable[[], dict[int, T]],
) -> list[T]:
    """Call `work` for each function that `head_start` leaves, on the threads that fit in memory."""

    def run(function: int) -> T:
        with context.workspace(is_repeated=fits_each > 1) as workspace:
            return work(function, workspace)

    sizes = data.function_rows.counts.tolist()
    threads = context.divide(len(sizes), max(sizes), fits_each)
    results = head_start()
    # Largest first, so that no thread is left alone with a long problem at the end.
    order = sorted(set(range(len(sizes))) - set(results), key=lambda at: (-sizes[at], at))
    results |= zip(order, context.team.map(run, order, threads), strict=True)
    return [results[function] for function in range(len(sizes))]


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
