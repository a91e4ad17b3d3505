"""Fitting one-vs-one classifiers' small functions in batches, ahead of the general solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.estimators import platt
from svm_engine.estimators.training_set import TrainingSet
from svm_engine.solvers import class_pairs
from svm_engine.solvers.class_pairs import Solved
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit, Task, Watcher, observer_for
from svm_engine.solvers.observer import Iterate
from svm_engine.solvers.problem import Outcome


@dataclass(frozen=True)
class PairProblems:
    """What one C-SVC asks of each pair of classes."""

    data: TrainingSet
    pairs: IndexArray
    bounds: FloatArray  # (rows,)
    folds: IndexArray | None  # for probabilities

    def sets_of_bounds(self) -> list[FloatArray]:
        """Its own, and then those that leave each fold out."""
        n_folds = 0 if self.folds is None else platt.N_FOLDS
        return [self.bounds, *(self.bounds * (self.folds != fold) for fold in range(n_folds))]


def fit_in_batches(
    requests: Sequence[PairProblems],
    context: Context,
    watcher_of: Callable[[int], Watcher | None] | None = None,
) -> list[dict[int, Fit]]:
    """For each request, the compact fits that succeeded. All share their rows and kernel."""
    sets = [request.sets_of_bounds() for request in requests]
    edges = np.cumsum([0, *map(len, sets)]).tolist()
    fits: list[dict[int, Fit]] = [{} for _ in requests]

    def receive(
        functions: list[int], solved: Solved, stopped: Callable[[int, int], Solved]
    ) -> None:
        for request, own, start, stop in zip(requests, fits, edges, edges[1:], strict=False):
            statuses = solved.figures[start:stop, :, class_pairs.STATUS].max(axis=0).tolist()
            for at, fit in enumerate(_read(solved, start)):
                if statuses[at] != class_pairs.SOLVED:
                    continue
                if request.folds is not None:
                    fit = replace(fit, sigmoid=_calibrate(request, solved, start, at))
                if watcher_of and (watch := watcher_of(functions[at])):
                    _replay(fit, watch, lambda steps, at=at: stopped(at, steps))  # type: ignore[misc]
                for _ in range((stop - start) * context.wants_progress):
                    context.note(1.0, fit.gap, fit.objective)
                own[functions[at]] = fit

    data, bounds = requests[0].data, np.array([bounds for own in sets for bounds in own])
    class_pairs.solve(data.gram, data.y, requests[0].pairs, bounds, context, receive)
    return fits


def _read(solved: Solved, which: int) -> list[Fit]:
    used = solved.beta[which].nonzero()[0]
    rows, beta = solved.rows[used], solved.beta[which, used]
    edges = np.searchsorted(used, solved.starts).tolist()
    return [
        Fit(rows[a:b], beta[a:b], intercept, norm, gap, objective, int(steps), Outcome.CONVERGED)
        for a, b, (intercept, norm, gap, objective, steps, _) in zip(
            edges, edges[1:], solved.figures[which].tolist(), strict=False
        )
    ]


def _calibrate(request: PairProblems, solved: Solved, which: int, at: int) -> tuple[float, float]:
    assert request.folds is not None
    variables, data = slice(solved.starts[at], solved.starts[at + 1]), request.data
    rows, scores = solved.rows[variables], solved.scores[which:, variables]
    task = Task(rows, np.where(data.y[rows] == data.y[rows[0]], 1.0, -1.0), request.bounds[rows])
    folds, weights = request.folds[rows], data.weights[rows]
    return platt.calibrate(task, scores[0], folds, weights, lambda fold: scores[1 + fold])


def _replay(fit: Fit, watch: Watcher, stopped_after: Callable[[int], Solved]) -> None:
    """The descent is deterministic: stopped after k steps, it gives iterate k."""
    observer = observer_for(watch, lambda levels: 1.0)
    while observer.due < fit.steps:
        then = _read(stopped_after(observer.due), 0)[0]
        levels = np.array([then.intercept])
        observer.show(Iterate(then.rows, then.coefficients, levels, then.gap, then.steps))
    watch(fit)
