"""Searching for C, gamma and epsilon within a time limit."""

import time
from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from service.models.notes import Tuning
from service.models.sample import draw_rows
from service.training.batches import FIRST_CLASS_PRECISION, Point, Score, SearchData, score_here
from service.training.folds import deal_folds
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.arrays import IndexArray, Matrix
from svm_engine.kernels.kernel import resolve_gamma

_SCORING = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}
# Multiples of each setting's default. The default comes first, in case time runs out.
_FIRST_GRID = {"C": (1, 1 / 4, 4, 16, 64), "gamma": (1, 1 / 4, 4, 1 / 16), "epsilon": (1, 4)}
# How far the grid may widen, likewise.
_REACH = {"C": (4**-5, 4**6), "gamma": (4**-6, 4**4), "epsilon": (4**-2, 4)}
_MOST_WIDENINGS = 6
# The default search of more rows than this looks at a sample of this many.
_MOST_ROWS = 10_000
# Points of a batch share their kernel values, and different batches can go to different workers.
_MOST_POINTS_PER_BATCH = 12
_SECONDS_WORTH_SPREADING = 2.0


class _OutOfTimeError(Exception):
    pass


def _key(point: Point) -> tuple[tuple[str, float], ...]:
    return tuple(sorted(point.items()))


class _Search:
    """Scores grids by cross-validation, and remembers every point."""

    def __init__(
        self, plan: Plan, estimator: Any, X: Matrix, y: Any, rows: IndexArray, resources: Resources
    ) -> None:
        for_classes = "average_precision" if plan.draws_threshold else "accuracy"
        self.metric = plan.spec.metric or (for_classes if plan.targets.classes else "r2")
        self.scores: dict[tuple[tuple[str, float], ...], Score] = {}
        self.folds = deal_folds(plan, rows)
        parameters = estimator.get_params()
        if plan.targets.classes:
            parameters["probability"] = False
        weights = None if plan.weights is None else plan.weights[rows]
        scoring = _SCORING.get(self.metric, self.metric)
        if scoring == "average_precision" and plan.targets.positive == 0:
            scoring = FIRST_CLASS_PRECISION
        self._data = SearchData(plan.estimator, parameters, X, y, weights, self.folds, scoring)
        self._resources, self._deadline = resources, time.monotonic() + resources.seconds
        self._seconds_per_point = 0.0

    def run(self, grid: dict[str, list[float]]) -> None:
        """Score new points a kernel at a time, so that little is lost to the deadline."""
        points = [p for p in ParameterGrid(grid) if _key(p) not in self.scores]
        kernels = [
            [p for p in points if p.get("gamma") == gamma] for gamma in grid.get("gamma", [None])
        ]
        if not self.scores:
            started = time.monotonic()
            self._score([[kernels[0].pop(0)]], is_long=False)
            self._seconds_per_point = time.monotonic() - started
        size = _MOST_POINTS_PER_BATCH
        batches = [same[at : at + size] for same in kernels for at in range(0, len(same), size)]
        self._score(batches, len(points) * self._seconds_per_point > _SECONDS_WORTH_SPREADING)

    def _score(self, batches: list[list[Point]], is_long: bool) -> None:
        done: dict[int, list[Score]] = {}

        def report() -> None:
            count = len(self.scores) + sum(map(len, done.values()))
            self._resources.on_progress(count / (count + 10))
            if time.monotonic() > self._deadline:
                raise _OutOfTimeError

        try:
            (self._resources.spread if is_long else score_here)(self._data, batches, done, report)
        finally:
            for index in sorted(done):  # whichever came first, since order breaks ties
                self.scores |= zip(map(_key, batches[index]), done[index], strict=True)

    def best(self) -> Point:
        """Among equal scores the earliest wins, which keeps to the defaults and off the edges."""
        means = {point: mean for point, (mean, _) in self.scores.items() if mean is not None}
        return dict(max(means, key=lambda point: round(means[point], 12), default=()))


def tune(
    plan: Plan,
    estimator: Any,
    X: Matrix,
    y: Any,
    rows: IndexArray,
    unit: float,
    resources: Resources,
) -> Tuning:
    """Set the estimator's parameters to the best found, and report. `unit` scales the target."""
    given = plan.spec.tune
    if given is True and len(rows) > _MOST_ROWS and plan.spec.kernel.type != "precomputed":
        sample = draw_rows(len(rows), _MOST_ROWS, plan.spec.seed)
        X, y, rows = X[sample], y[sample], rows[sample]
    search = _Search(plan, estimator, X, y, rows, resources)
    is_complete = True
    try:
        if search.folds and isinstance(given, dict):
            search.run({k: [v / unit if k == "epsilon" else v for v in given[k]] for k in given})
        elif search.folds:
            defaults = {
                "C": 1.0,
                "gamma": resolve_gamma("scale", X),
                "epsilon": 0.1 * float(np.std(y)),
            }
            _explore(search, {name: defaults[name] for name in plan.tunable})
    except _OutOfTimeError:
        is_complete = False
    best = search.best()
    estimator.set_params(**best)

    def entry(point: Point) -> dict[str, Any]:
        # Errors are reported as they are usually read: positive, and in the target's units.
        mean, spread = search.scores[_key(point)]
        factor = -unit if search.metric in _SCORING else 1.0
        settings = {
            name: value * unit if name == "epsilon" else value for name, value in point.items()
        }
        if mean is None or spread is None:
            return settings | {"score": None, "std": None}
        return settings | {"score": mean * factor, "std": spread * abs(factor)}

    return Tuning(
        metric=search.metric,
        n_rows=len(rows),
        complete=is_complete,
        best=entry(best) if best else None,
        table=[entry(dict(point)) for point in search.scores],
    )


def _next_beyond(name: str, best: float, tried: list[float], default: float) -> float | None:
    """The value that widens the grid, if the best lies on its edge and that is within reach."""
    if min(tried) < best < max(tried):
        return None
    beyond = best / 4 if best == min(tried) else best * 4
    lowest, highest = _REACH[name]
    return beyond if default * lowest <= beyond <= default * highest else None


def _explore(search: _Search, defaults: Point) -> None:
    """A coarse grid, widened while its best point is on an edge, then refined around it."""
    grid = {
        name: [value * factor for factor in _FIRST_GRID[name]] for name, value in defaults.items()
    }
    search.run(grid)
    for _ in range(_MOST_WIDENINGS):
        best = search.best()
        further = {
            name: beyond
            for name, value in best.items()
            if (beyond := _next_beyond(name, value, grid[name], defaults[name]))
        }
        if not further:
            break
        for name, value in further.items():
            grid[name].append(value)
        # Only near the best point: far corners are slow to fit and will not win.
        near = {
            name: [v for v in grid[name] if best[name] / 4 <= v <= best[name] * 4] for name in grid
        }
        search.run(near)
    if best := search.best():
        search.run(
            {name: [v] if name == "epsilon" else [v, v / 2, v * 2] for name, v in best.items()}
        )
