"""Showing the solver's iterates to a caller, without changing the path that it takes."""

from collections.abc import Callable
from dataclasses import dataclass

from svm_engine.arrays import FloatArray, IndexArray

# Most happens early, so the looks grow further apart by this factor.
_SPACING = 1.3


@dataclass(frozen=True)
class Iterate:
    """A point on the way to a solution. Its arrays are valid only during the call."""

    rows: IndexArray
    beta: FloatArray
    levels: FloatArray
    gap: float
    steps: int


class Observer:
    def __init__(self, callback: Callable[[Iterate], None]) -> None:
        self._callback = callback
        self.due = 1  # the count of steps at which the next look is wanted

    def show(self, iterate: Iterate) -> None:
        self.due = max(iterate.steps + 1, int(iterate.steps * _SPACING))
        self._callback(iterate)

    def replay(self, iterate_after: Callable[[int], Iterate], steps: int) -> None:
        """Show a descent that took one call. Run again, it takes the same path."""
        while self.due < steps:
            self.show(iterate_after(self.due))
