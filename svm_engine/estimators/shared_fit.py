"""Running fits that share their rows and kernel, as those of a search do."""

from collections.abc import Sequence
from dataclasses import dataclass

from svm_engine.errors import FitError
from svm_engine.estimators import validation
from svm_engine.estimators.base import KernelMachine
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

    def fit_function(function: int, workspace: Workspace) -> dict[int, Fit]:
        fits: dict[int, Fit] = {}
        for index, fitter in fitters.items():
            variant = variants[index]
            try:
                if variant.error is None:
                    warm = fits.get(variant.warm_from)
                    fits[index] = fitter(function, context, workspace, warm, None)
            except FitError as error:
                variant.error, workspace.cache = error, None
        return {index: fit.compact() for index, fit in fits.items()}

    fits_each = sum(variant.estimator._fits_per_function for variant in variants)
    results = map_functions(fit_function, variants[0].data, context, fits_each)
    for index, variant in enumerate(variants):
        if variant.error is None:
            variant.estimator._adopt(variant.data, [fits[index] for fits in results])
