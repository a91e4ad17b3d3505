"""Searching for C, gamma and epsilon within a time limit."""

import math
import time
import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from service.training.folds import deal_folds
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine import Progress, SVMSearchCV
from svm_engine.arrays import IndexArray, Matrix
from svm_engine.kernels.kernel import resolve_gamma

Point = dict[str, float]

_SCORING = {"rmse": "neg_root_mean_squared_error", "mae": "neg_mean_absolute_error"}
# Multiples of each setting's default. The default comes first, in case time runs out.
_FIRST_GRID = {"C": (1, 1 / 4, 4, 16, 64), "gamma": (1, 1 / 4, 4, 1 / 16), "epsilon": (1, 4)}
# How far the grid may widen, likewise.
_REACH = {"C": (4**-5, 4**6), "gamma": (4**-6, 4**4), "epsilon": (4**-2, 4)}
_MOST_WIDENINGS = 6
# The default search of more rows than this looks at a sample of this many.
_MOST_ROWS = 10_000


class _OutOfTimeError(Exception):
    pass


class _Search:
    """Scores grids by cross-validation, and remembers every point."""

    def __init__(
        self, plan: Plan, estimator: Any, X: Matrix, y: Any, rows: IndexArray, resources: Resources
    ) -> None:
        self.metric = plan.spec.metric or ("accuracy" if plan.targets.classes else "r2")
        self.scores: dict[tuple[tuple[str, float], ...], tuple[float, float]] = {}
        self.folds = deal_folds(plan.targets, rows, plan.weights, plan.spec.seed)
        self._estimator, self._data = clone(estimator), (X, y)
        if plan.targets.classes:
            self._estimator.set_params(probability=False)
        self._weights = None if plan.weights is None else plan.weights[rows]
        self._resources, self._deadline = resources, time.monotonic() + resources.seconds

    def run(self, grid: dict[str, list[float]]) -> None:
        """Score new points a kernel at a time, so that little is lost to the deadline."""
        points = [p for p in ParameterGrid(grid) if tuple(sorted(p.items())) not in self.scores]
        batches = [
            [p for p in points if p.get("gamma") == gamma] for gamma in grid.get("gamma", [None])
        ]
        if not self.scores:
            batches.insert(0, [batches[0].pop(0)])
        for batch in filter(None, batches):
            candidates = [{name: [value] for name, value in point.items()} for point in batch]
            scoring = _SCORING.get(self.metric, self.metric)
            search = SVMSearchCV(
                self._estimator, candidates, scoring=scoring, cv=self.folds, refit=False
            )
            try:
                with warnings.catch_warnings(action="ignore"):
                    search.fit(*self._data, sample_weight=self._weights, progress=self._report)
                results = zip(
                    *(search.cv_results_[f"{k}_test_score"].tolist() for k in ("mean", "std")),
                    strict=True,
                )
            except ValueError:  # no point of the batch could be fitted
                results = zip([math.nan] * len(batch), [math.nan] * len(batch), strict=True)
            self.scores |= {
                tuple(sorted(p.items())): r for p, r in zip(batch, results, strict=True)
            }

    def _report(self, _: Progress) -> None:
        self._resources.on_progress(len(self.scores) / (len(self.scores) + 10))
        if time.monotonic() > self._deadline:
            raise _OutOfTimeError

    def best(self) -> Point:
        """Among equal scores the earliest wins, which keeps to the defaults and off the edges."""
        scored = [point for point, (mean, _) in self.scores.items() if not math.isnan(mean)]
        return dict(max(scored, key=lambda point: round(self.scores[point][0], 12), default=()))


def tune(
    plan: Plan,
    estimator: Any,
    X: Matrix,
    y: Any,
    rows: IndexArray,
    unit: float,
    resources: Resources,
) -> dict[str, Any]:
    """Set the estimator's parameters to the best found, and report. `unit` scales the target."""
    given = plan.spec.tune
    if given is True and len(rows) > _MOST_ROWS and plan.spec.kernel.type != "precomputed":
        sample = np.sort(np.random.default_rng(plan.spec.seed).permutation(len(rows))[:_MOST_ROWS])
        X, y, rows = X[sample], y[sample], rows[sample]
    search, is_complete = _Search(plan, estimator, X, y, rows, resources), True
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
        mean, spread = search.scores[tuple(sorted(point.items()))]
        factor = -unit if search.metric in _SCORING else 1.0
        settings = {
            name: value * unit if name == "epsilon" else value for name, value in point.items()
        }
        if math.isnan(mean):
            return settings | {"score": None, "std": None}
        return settings | {"score": mean * factor, "std": spread * abs(factor)}

    return {
        "metric": search.metric,
        "n_rows": len(rows),
        "complete": is_complete,
        "best": entry(best) if best else None,
        "table": [entry(dict(point)) for point in search.scores],
    }


def _explore(search: _Search, defaults: Point) -> None:
    """A coarse grid, widened while its best point is on an edge, then refined around it."""
    grid = {
        name: [value * factor for factor in _FIRST_GRID[name]] for name, value in defaults.items()
    }
    search.run(grid)
    for _ in range(_MOST_WIDENINGS):
        best, further = search.best(), {}
        for name, value in best.items():
            beyond = (
                value / 4
                if value == min(grid[name])
                else value * 4
                if value == max(grid[name])
                else 0
            )
            if (
                defaults[name] * _REACH[name][0] <= beyond <= defaults[name] * _REACH[name][1]
                and beyond
            ):
                further[name] = beyond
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
