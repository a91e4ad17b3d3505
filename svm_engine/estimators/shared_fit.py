"""Running fits that share their rows and kernel, as those of a search do."""

from collections.abc import Sequence
from dataclasses import dataclass

from svm_engine.errors import FitError
from svm_engine.estimators import validation
from svm_engine.estimators.base import KernelMachine
from svm_engine.estimators.batched import fit_in_batches
from svm_engine.estimators.training_set import Fitter, TrainingSet, map_functions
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
    fitters: dict[int, Fitter] = {}
    for index, variant in enumerate(variants):
        try:
            validation.check_parameters(variant.estimator)
            fitters[index] = variant.estimator._fitter(variant.data)
        except ValueError as error:
            variant.error = error

    asked = {at: variants[at].estimator._pair_problems(variants[at].data) for at in fitters}
    requests = {index: problems for index, problems in asked.items() if problems}
    batched: dict[int, dict[int, Fit]] = {}

    def fit_batches() -> dict[int, dict[int, Fit]]:
        """The functions that every variant has a fit for."""
        if requests:
            batched.update(
                zip(requests, fit_in_batches([*requests.values()], context), strict=True)
            )
        if not batched or len(batched) < len(fitters):
            return {}
        whole = set.intersection(*map(set, batched.values()))
        return {at: {index: own[at] for index, own in batched.items()} for at in whole}

    def fit_function(function: int, workspace: Workspace) -> dict[int, Fit]:
        fits = {index: own[function] for index, own in batched.items() if function in own}
        for index, fitter in fitters.items():
            variant = variants[index]
            try:
                if variant.error is None and index not in fits:
                    warm = fits.get(variant.warm_from)
                    fits[index] = fitter(function, context, workspace, warm, None)
            except FitError as error:
                variant.error, workspace.cache = error, None
        return {index: fit.compact() for index, fit in fits.items()}

    fits_each = sum(variant.estimator._fits_per_function for variant in variants)
    results = map_functions(fit_function, variants[0].data, context, fits_each, fit_batches)
    for index, variant in enumerate(variants):
        if variant.error is None:
            variant.estimator._adopt(variant.data, [fits[index] for fits in results])
