"""Running fits that share their rows and kernel. A plain fit is the case of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from svm_engine.errors import FitError
from svm_engine.estimators import validation
from svm_engine.estimators.steps import MOST_OBSERVED_FUNCTIONS, Step, StepCallback
from svm_engine.estimators.training_set import Fitter, TrainingSet
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit

if TYPE_CHECKING:
    from svm_engine.estimators.base import KernelMachine


@dataclass
class Variant:
    """One of several fits to the same rows and kernel, with its own weights and bounds."""

    estimator: "KernelMachine"
    data: TrainingSet
    warm_from: int = -1  # the earlier variant to start from
    error: ValueError | None = None


def fit_variants(
    variants: Sequence[Variant], context: Context, observe: StepCallback | None = None
) -> None:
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
            if observe and function < MOST_OBSERVED_FUNCTIONS:
                data = variants[0].data
                workspace.observe = lambda fit: observe(
                    Step(function, fit.steps, fit.gap, data, fit)
                )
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
