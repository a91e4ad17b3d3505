"""What `fit(..., observe=)` hands to its callback."""

from collections.abc import Callable
from dataclasses import dataclass, field

from svm_engine.estimators.fit_table import FitTable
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
        return assemble_model(self._data, FitTable.of(self.function, self._fit), tol=1e-3)


StepCallback = Callable[[Step], None]


def watchers(observe: StepCallback | None, data: TrainingSet) -> dict[int, Watcher]:
    """For each function that is observed, what passes its fit on as it develops."""
    if observe is None:
        return {}

    def watcher(function: int) -> Watcher:
        return lambda fit: observe(Step(function, fit.steps, fit.gap, data, fit))

    return {function: watcher(function) for function in range(_MOST_OBSERVED_FUNCTIONS)}
