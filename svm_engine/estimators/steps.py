"""What `fit(..., observe=)` hands to its callback."""

from collections.abc import Callable
from dataclasses import dataclass, field

from svm_engine.estimators.training_set import TrainingSet, assemble_model
from svm_engine.model import Model
from svm_engine.solvers.formulations import Fit, Watcher

# With many classes, watching every pair would cost more than fitting it.
_MOST_OBSERVED_FUNCTIONS = 10


@dataclass(frozen=True)
class Step:
    """One decision function as it stood during a fit."""

    function: int
    steps: int  # pair steps so far
    gap: float  # the KKT gap, among the variables that shrinking has left in play
    _data: TrainingSet = field(repr=False)
    _fit: Fit = field(repr=False)

    def model(self) -> Model:
        """This function alone."""
        return assemble_model(self._data, [self._fit], tol=1e-3)


StepCallback = Callable[[Step], None]


def watcher(observe: StepCallback | None, function: int, data: TrainingSet) -> Watcher | None:
    """What passes one function's fit on to `observe` as it develops."""
    if observe is None or function >= _MOST_OBSERVED_FUNCTIONS:
        return None
    return lambda fit: observe(Step(function, fit.steps, fit.gap, data, fit))
