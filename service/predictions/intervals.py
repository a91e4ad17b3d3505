"""Ranges that hold the truth as often as asked, by conformal prediction from held-out errors.

Each error is divided by the usual error at its prediction. A quantile of those ratios, times the
usual error at a new prediction, is the half-width (Lei and others' locally weighted method).
"""

import math
from dataclasses import dataclass

import numpy as np

from service.errors import InvalidError, counted, field_error
from service.models.artifact import Artifact
from service.models.sample import once_per_artifact
from svm_engine.arrays import FloatArray

# The usual error is measured near this many predictions at most, from so many rows each.
_MOST_KNOTS, _FEWEST_ROWS_EACH = 10, 60
_USUAL = 0.85  # the quantile of the errors' sizes that stands for them
_LEAST_SHARE_OF_THE_MEAN = 0.01


@dataclass(frozen=True)
class _Errors:
    knots: FloatArray  # rising predictions
    usual: FloatArray  # the usual error at each
    ratios: FloatArray  # each held-out error over the usual one, rising


def intervals(artifact: Artifact, predictions: FloatArray, level: float) -> FloatArray:
    """(rows, 2): the low and the high end."""
    if artifact.task != "regression":
        raise field_error("outputs", "intervals apply only to a regression.")
    if artifact.notes.held_out is None:
        raise InvalidError(
            "This model has no errors on held-out rows, which intervals are made from. "
            "Train it again here, on at least 10 rows and without turning `evaluate` off.",
            {"field": "outputs"},
            code="no_intervals",
        )
    errors = _errors(artifact)
    n_rows = len(errors.ratios)
    if (rank := math.ceil((n_rows + 1) * level - 1e-9)) > n_rows:
        most = math.floor(1e4 * n_rows / (n_rows + 1)) / 1e4
        problem = (
            f"the model was judged on {counted(n_rows, 'row')}, which allows {most:g} at most."
        )
        raise field_error("level", problem)
    half = errors.ratios[max(rank, 1) - 1] * np.interp(predictions, errors.knots, errors.usual)
    return np.column_stack([predictions - half, predictions + half])


@once_per_artifact
def _errors(artifact: Artifact) -> _Errors:
    held_out = artifact.notes.held_out
    assert held_out is not None
    order = np.argsort(held_out.predictions, kind="stable")
    predictions, sizes = np.array(held_out.predictions)[order], np.abs(held_out.errors)[order]
    knots, usual = _usual_errors(predictions, sizes)
    usual = np.maximum(usual, _LEAST_SHARE_OF_THE_MEAN * sizes.mean() or 1.0)
    return _Errors(knots, usual, np.sort(sizes / np.interp(predictions, knots, usual)))


def _usual_errors(predictions: FloatArray, sizes: FloatArray) -> tuple[FloatArray, FloatArray]:
    """From windows of like predictions, each of which overlaps its neighbours by half."""
    n_halves = int(np.clip(2 * len(sizes) // _FEWEST_ROWS_EACH, 2, _MOST_KNOTS + 1))
    edges = np.linspace(0, len(sizes), n_halves + 1).astype(np.int64)
    windows = list(map(slice, edges, edges[2:], strict=False))
    knots = np.array([predictions[window].mean() for window in windows])
    usual = np.array([np.quantile(sizes[window], _USUAL) for window in windows])
    middle = len(knots) // 2

    def carried_on(last: int, end: float) -> float:
        """Errors that grow towards an end go on growing, as far as there are predictions."""
        span = knots[last] - knots[middle]
        growth = max(0.0, usual[last] - usual[middle]) * (end - knots[last]) / span if span else 0
        return float(usual[last] + growth)

    low, high = predictions[0], predictions[-1]
    return np.r_[low, knots, high], np.r_[carried_on(0, low), usual, carried_on(-1, high)]
