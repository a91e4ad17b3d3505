"""Fitting one-vs-one classifiers' small functions in batches, ahead of the general solver."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import numpy as np

from svm_engine.arrays import BoolArray, FloatArray, IndexArray
from svm_engine.estimators import platt
from svm_engine.estimators.fit_table import FitTable
from svm_engine.estimators.training_set import TrainingSet
from svm_engine.solvers import class_pairs
from svm_engine.solvers.class_pairs import Stopper
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Task, Watcher, observer_for
from svm_engine.solvers.observer import Iterate
from svm_engine.solvers.pair_batch import GAP, INTERCEPT, OBJECTIVE, SOLVED, STATUS, STEPS, Solved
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
    watchers: dict[int, Watcher],
) -> list[list[FitTable]]:
    """For each request, the fits that succeeded. All share their rows and kernel."""
    sets = [request.sets_of_bounds() for request in requests]
    edges = [0, *accumulate(map(len, sets))]
    tables: list[list[FitTable]] = [[] for _ in requests]

    def receive(functions: IndexArray, solved: Solved, stopped: Stopper) -> None:
        for request, own, start, stop in zip(requests, tables, edges, edges[1:], strict=False):
            is_solved = solved.figures[start:stop, :, STATUS].max(axis=0) == SOLVED
            if is_solved.any():
                own.append(table := _tabulate(request, functions, solved, start, is_solved))
                gap, objective = solved.figures[start, is_solved][-1, [GAP, OBJECTIVE]].tolist()
                context.note(1.0, gap, objective, n_problems=len(table) * (stop - start))
            for function, watch in watchers.items():
                for at in np.flatnonzero(is_solved & (functions == function)).tolist():
                    _replay(watch, partial(stopped, at), int(solved.figures[start, at, STEPS]))

    data, bounds = requests[0].data, np.array([bounds for own in sets for bounds in own])
    class_pairs.solve(data.gram, data.y, requests[0].pairs, bounds, context, receive)
    return tables


def _tabulate(
    request: PairProblems, functions: IndexArray, solved: Solved, which: int, is_solved: BoolArray
) -> FitTable:
    is_used = (solved.beta[which] != 0) & is_solved.repeat(solved.starts[1:] - solved.starts[:-1])
    used = is_used.nonzero()[0]
    edges = used.searchsorted(solved.starts)
    calibrated = [] if request.folds is None else np.flatnonzero(is_solved).tolist()
    return FitTable(
        functions[is_solved],
        (edges[1:] - edges[:-1])[is_solved],
        solved.rows[used],
        solved.beta[which][used],
        solved.figures[which, is_solved, :STATUS],
        np.array([_calibrate(request, solved, which, at) for at in calibrated]).reshape(-1, 2),
        Outcome.CONVERGED,
    )


def _calibrate(request: PairProblems, solved: Solved, which: int, at: int) -> tuple[float, float]:
    assert request.folds is not None
    variables, data = slice(solved.starts[at], solved.starts[at + 1]), request.data
    rows, scores = solved.rows[variables], solved.scores[which:, variables]
    task = Task(rows, np.where(data.y[rows] == data.y[rows[0]], 1.0, -1.0), request.bounds[rows])
    folds, weights = request.folds[rows], data.weights[rows]
    return platt.calibrate(task, scores[0], folds, weights, lambda fold: scores[1 + fold])


def _replay(watch: Watcher, stopped_after: Callable[[int], Solved], steps: int) -> None:
    def iterate_after(steps: int) -> Iterate:
        then = stopped_after(steps)
        figures = then.figures[0, 0]
        levels = figures[[INTERCEPT]]
        return Iterate(then.rows, then.beta[0], levels, float(figures[GAP]), int(figures[STEPS]))

    observer = observer_for(watch, lambda levels: 1.0)
    observer.replay(iterate_after, steps)
    observer.show(iterate_after(steps))
