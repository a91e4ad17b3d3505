"""Scaling for a kernel that the user named."""

from dataclasses import replace

import numpy as np

from service.features.encoder import Encoder
from service.features.quantities import Quantity
from service.features.scaling import Scaling
from service.formats.dataset import WIDE_COLUMNS
from service.training.plan import Plan
from svm_engine.arrays import FloatArray, Matrix
from svm_engine.maps import FeatureMaps

# For novelty, a change of this share in what was constant counts as a standard deviation.
_SCALE_OF_A_CONSTANT = 0.01


def learn_scaling(
    plan: Plan, encoder: Encoder | None, X: Matrix, weights: FloatArray | None
) -> Scaling:
    spec = plan.spec
    if spec.kernel.type == "precomputed":
        return Scaling.identity(X.shape[1])
    if spec.scale != "auto" or encoder is None or (encoder.roles == "value").all():
        scaling = Scaling.learn(X, spec.scale, weights)
    else:
        scaling = Scaling.learn_some(X, np.flatnonzero(encoder.roles == "value"), weights)
    if encoder is None:
        return scaling
    if plan.targets.task == "novelty" and spec.scale == "auto":
        scaling = Scaling(scaling.offset.copy(), scaling.scale.copy())
        _stress_the_unseen(scaling, encoder, X)
    return replace(scaling, maps=_clipping(plan, encoder, X))


def _quantities(encoder: Encoder) -> list[tuple[int, str, Quantity]]:
    """The position, kind and feature of each that had a value in training."""
    triples = zip(encoder.starts, encoder.schema.columns, encoder.features, strict=False)
    return [
        (at, column.kind, f)
        for at, column, f in triples
        if isinstance(f, Quantity) and f.low is not None
    ]


def _stress_the_unseen(scaling: Scaling, encoder: Encoder, X: Matrix) -> None:
    """A gap counts as many standard deviations as make a normal value equally rare."""
    counts, columns = np.asarray(X.sum(axis=0)).ravel(), encoder.column_of_each_feature()
    # By Good and Turing, new levels come as often as training had levels of one row.
    once = np.bincount(columns, (counts == 1) & (encoder.roles == "flag"))[encoder.gaps]
    chances = np.minimum((counts[encoder.starts[-1] :] + once + 1) / X.shape[0], 0.9)
    scaling.scale[encoder.starts[-1] :] = 1 / np.sqrt(-2 * np.log(chances))
    for at, _, feature in _quantities(encoder):
        if feature.low == feature.high:
            scaling.offset[at] = feature.fill
            scaling.scale[at] = _SCALE_OF_A_CONSTANT * (abs(feature.fill) or 1)


def _clipping(plan: Plan, encoder: Encoder, X: Matrix) -> FeatureMaps | None:
    """Beyond the training range a kernel fades or runs wild, and a date always gets there."""
    is_novelty, quantities = plan.targets.task == "novelty", _quantities(encoder)
    is_linear = plan.parameters.get("kernel", "linear") == "linear"
    is_sparse = len(quantities) >= WIDE_COLUMNS and not isinstance(X, np.ndarray)
    clips_numbers = not (is_linear or is_novelty or is_sparse or plan.spec.scale == "none")
    chosen = {at: f for at, kind, f in quantities if clips_numbers or kind.startswith("date")}
    if not chosen:
        return None
    knots = np.array([[feature.low, feature.high] for feature in chosen.values()])
    # Being later than training is nothing novel.
    values = np.array([[f.fill] * 2 for f in chosen.values()]) if is_novelty else knots
    return FeatureMaps(np.array(list(chosen)), knots, values)
