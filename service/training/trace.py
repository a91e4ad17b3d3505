"""Recording a fit's steps: the gap always, and for `trace` events that show the boundary."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from service.features.encoder import Encoder
from service.features.scaling import Scaling
from service.models.notes import Curve
from service.models.sample import draw_rows
from service.training.plan import Plan
from svm_engine.arrays import Matrix, to_dense
from svm_engine.multiclass import class_pairs

if TYPE_CHECKING:
    from svm_engine import Step

_GRID_SIDE, _MOST_POINTS = 40, 800


class Trace:
    def __init__(
        self,
        plan: Plan,
        X: Matrix,
        y: Any,
        encoder: Encoder | None,
        scaling: Scaling,
        emit: Callable[[str, dict[str, Any]], None],
    ) -> None:
        """X is not yet scaled."""
        self._gaps: dict[int, dict[int, float]] = defaultdict(dict)
        self._emit, self._is_wanted = emit, plan.spec.trace
        self._grid: Matrix | None = None
        is_flat = X.shape[1] == 2 and plan.spec.kernel.type != "precomputed"
        if self._is_wanted and is_flat and plan.targets.task != "regression":
            self._announce_plane(plan, to_dense(X), y, encoder, scaling)

    def _announce_plane(
        self, plan: Plan, X: Matrix, y: Any, encoder: Encoder | None, scaling: Scaling
    ) -> None:
        self._rows = draw_rows(len(X), _MOST_POINTS)
        points, classes = X[self._rows], plan.targets.classes
        room = 0.1 * np.where(np.ptp(points, axis=0) > 0, np.ptp(points, axis=0), 1)
        corners = np.array([points.min(axis=0) - room, points.max(axis=0) + room])
        across, up = np.meshgrid(*np.linspace(corners[0], corners[1], _GRID_SIDE).T)
        self._grid = scaling.apply(np.column_stack([across.ravel(), up.ravel()]))
        pairs = class_pairs(len(classes), len(X), plan.spec.multiclass) if classes else None
        plane = {
            "features": encoder.feature_names() if encoder else ["0", "1"],
            "corners": corners,
            "side": _GRID_SIDE,
            "points": points,
            "classes": classes,
            "point_classes": None if y is None else y[self._rows],
            "pairs": pairs,
        }
        self._emit("plane", plane)

    def observe(self, step: Step) -> None:
        gap = max(0.0, step.gap)
        self._gaps[step.function][step.steps] = gap
        if not self._is_wanted:
            return
        event: dict[str, Any] = {"function": step.function, "steps": step.steps, "gap": gap}
        if self._grid is not None:
            model = step.model()
            event["scores"] = np.round(model.scores(self._grid, n_jobs=1)[:, 0], 3)
            event["support"] = np.flatnonzero(np.isin(self._rows, model.support))
        self._emit("step", event)

    def convergence(self) -> list[Curve]:
        """For the first few decision functions."""
        return [
            Curve(function=function, steps=list(gaps), gaps=list(gaps.values()))
            for function, gaps in sorted(self._gaps.items())
        ]
