"""Whether a version beats another on the same rows, or falls short of its own past."""

import math
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtrit

from service.errors import field_error, listed
from service.models.scores import LOWER_IS_BETTER, METRIC_NAMES, headline_scores
from service.models.verdict import amount
from service.training.judging import Judged, standard_errors
from svm_engine.arrays import IndexArray

_CONFIDENCE = 0.95
_RESAMPLES = 200
_CLEAR = 3  # standard errors, since this is asked month after month
# With fewer, resampling understates how much the difference could vary.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 20, 5


class Comparison(BaseModel):
    model: str = Field(description="The version that it was compared with.")
    metrics: dict[str, Any] = Field(description="That version's, on the same rows.")
    metric: str
    difference: float = Field(description="This version's value less that one's.")
    interval: tuple[float, float] = Field(
        description="It holds the true difference 95% of the time."
    )
    better: bool | None = Field(description="Null if these rows cannot tell.")


def choose_metric(asked: str | None, own: dict[str, Any], ours: Judged, theirs: Judged) -> str:
    """By default the main one of the metrics `own`, among those that both versions have."""
    figures = ours.figures(), theirs.figures()
    shared = [name for name in figures[0] if all(found.get(name) is not None for found in figures)]
    shared = [name for name in shared if name != "novel_share"]  # which is neither good nor bad
    if not shared:
        raise field_error("against", "comparing needs rows of both kinds, usual and novel.")
    if asked is None:
        return next(name for name in headline_scores(own) if name in shared)
    if (name := asked.removeprefix("roc_")) not in shared:
        raise field_error(
            "metric", f"on these rows, the versions can be compared by {listed(shared)}."
        )
    return name


def compare(ours: Judged, theirs: Judged, metric: str, clusters: IndexArray) -> dict[str, Any]:
    """The difference, its interval and the winner.

    Both are resampled with the same weights, so what is hard for both does not count as noise.
    """

    def difference(first: Judged, second: Judged) -> dict[str, float]:
        return {metric: (first.figures().get(metric) or 0) - (second.figures().get(metric) or 0)}

    found, n_clusters = difference(ours, theirs)[metric], int(clusters.max()) + 1
    error = standard_errors(difference, [ours, theirs], clusters, _RESAMPLES)[metric]
    margin = error * float(stdtrit(max(1, n_clusters - 1), (1 + _CONFIDENCE) / 2))
    is_enough = n_clusters >= _FEWEST_ROWS and _rarer_side(ours, metric) >= _FEWEST_OF_A_CLASS
    is_clear = is_enough and abs(found) > margin
    return {
        "metric": metric,
        "difference": found,
        "interval": (found - margin, found + margin),
        "better": (found < 0) == (metric in LOWER_IS_BETTER) if is_clear else None,
    }


def _rarer_side(judged: Judged, metric: str) -> int:
    """How many rows a metric of the positive class rests on."""
    targets = judged.targets
    if targets.is_novel is not None:
        is_positive = targets.is_novel == 1
    elif metric in ("auc", "average_precision"):
        is_positive = targets.values == targets.positive
    else:
        return len(judged.weights)
    n_positive = int(np.count_nonzero(is_positive))
    return min(n_positive, len(judged.weights) - n_positive)


def describe(comparison: Comparison, model: str, own: dict[str, Any]) -> str:
    outcome = {True: "better than", False: "worse than", None: "not clearly better or worse than"}
    name, (low, high) = comparison.metric, comparison.interval
    ours, theirs = _number(own[name]), _number(comparison.metrics[name])
    return (
        f"{model} is {outcome[comparison.better]} {comparison.model} on these rows: its "
        f"{METRIC_NAMES[name]} is {ours} against {theirs}, "
        f"and the true difference is likely between {_number(low)} and {_number(high)}."
    )


def decline(now: dict[str, Any], in_training: dict[str, Any]) -> str | None:
    """A warning if a version does clearly worse than it did on its own held-out rows."""
    name = next(iter(headline_scores(in_training)), "")
    errors = [metrics.get("standard_error", {}).get(name) for metrics in (now, in_training)]
    if None in errors or now.get("positive") != in_training.get("positive"):
        return None
    if name == "novel_share" or in_training[name] - now[name] <= _CLEAR * math.hypot(*errors):
        return None
    return (
        f"It does worse than in training: its {METRIC_NAMES[name]} is {_number(now[name])} on "
        f"these rows, and was {_number(in_training[name])} on the rows held out then."
    )


def _number(value: float) -> str:
    return f"{value:.3f}" if 0.001 <= abs(value) < 10 else amount(value)
