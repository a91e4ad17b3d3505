"""Running fits that share their rows and kernel, as those of a search do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from svm_engine.arrays import BoolArray
from svm_engine.errors import FitError
from svm_engine.estimators import validation
from svm_engine.estimators.base import KernelMachine, Plan
from svm_engine.estimators.batched import fit_in_batches
from svm_engine.estimators.fit_table import FitTable
from svm_engine.estimators.training_set import TrainingSet, functions_left, map_functions
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit
from svm_engine.solvers.workspace import Workspace


@dataclass
class Variant:
    """One of several fits to the same rows and kernel, with its own weights and bounds."""

    estimator: KernelMachine
    data: TrainingSet
    warm_from: int = -1  # the earlier variant to start from
    error: ValueError | None = None


def fit_variants(variants: Sequence[Variant], context: Context) -> None:
    """Fit each variant's estimator or set its error, one decision function at a time."""
    plans, data = _plan_each(variants), variants[0].data
    tables: dict[int, list[FitTable]] = {index: [] for index in plans}
    is_left = np.zeros((len(variants), len(data.function_rows.counts)), np.bool_)

    def fit_batches() -> BoolArray:
        requests = {at: plan.pair_problems for at, plan in plans.items() if plan.pair_problems}
        if requests:
            batched = fit_in_batches([*requests.values()], context, {})
            tables.update(zip(requests, batched, strict=True))
        for index, own in tables.items():
            is_left[index] = functions_left(data, own)
        return np.asarray(is_left.any(axis=0))

    def fit_function(function: int, workspace: Workspace) -> dict[int, FitTable]:
        fits: dict[int, Fit] = {}
        for index, plan in plans.items():
            variant = variants[index]
            try:
                if variant.error is None and is_left[index, function]:
                    warm = fits.get(variant.warm_from)
                    fits[index] = plan.fitter(function, context, workspace, warm, None)
            except FitError as error:
                variant.error, workspace.cache = error, None
        return {index: FitTable.of(function, fit) for index, fit in fits.items()}

    fits_each = sum(variant.estimator._fits_per_function for variant in variants)
    results = map_functions(fit_function, data, context, fits_each, fit_batches)
    for index, variant in enumerate(variants):
        if variant.error is None:
            rest = [fits[index] for fits in results if index in fits]
            variant.estimator._adopt(variant.data, FitTable.join(tables.pop(index) + rest))


def _plan_each(variants: Sequence[Variant]) -> dict[int, Plan]:
    plans = {}
    for index, variant in enumerate(variants):
        try:
            validation.check_parameters(variant.estimator)
            plans[index] = variant.estimator._plan(variant.data)
        except ValueError as error:
            variant.error = error
    return plans
