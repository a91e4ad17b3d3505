"""The steps that take numbers: scalers and projections."""

from typing import Any

import numpy as np

from service.conversion.trace import Affine, Sum, Symbol, Trace


def _standardised(trace: Trace, row: list[Symbol], offset: Any, scale: Any) -> list[Sum]:
    offsets, scales = (np.broadcast_to(part, len(row)).tolist() for part in (offset, scale))
    return list(map(Sum.standardised, map(trace.number, row), offsets, scales, strict=True))


def _clipped(trace: Trace, features: list[Sum], low: float, high: float) -> list[Sum]:
    middle, reach = (low + high) / 2, (high - low) / 2
    results = trace.compute("clip", [feature.standardised(middle, reach) for feature in features])
    return [
        result.standardised(-middle / reach, 1 / reach)._replace(unfilled=feature.unfilled)
        for result, feature in zip(results, features, strict=True)
    ]


def standard_scaler(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    offset = step.mean_ if step.with_mean else 0.0
    return _standardised(trace, row, offset, step.scale_ if step.with_std else 1.0)


def robust_scaler(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    offset = step.center_ if step.with_centering else 0.0
    return _standardised(trace, row, offset, step.scale_ if step.with_scaling else 1.0)


def min_max_scaler(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    factors = step.scale_.astype(np.float64)
    features = _standardised(trace, row, -step.min_ / factors, 1 / factors)
    return _clipped(trace, features, *step.feature_range) if step.clip else features


def max_abs_scaler(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    features = _standardised(trace, row, 0.0, step.scale_)
    return _clipped(trace, features, -1.0, 1.0) if step.clip else features


def normalizer(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    return trace.compute(step.norm, trace.complete_numbers(row))


def pca(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    spread = np.sqrt(step.explained_variance_)
    scale = np.maximum(spread, np.finfo(spread.dtype).eps) if step.whiten else np.ones(len(spread))
    projected = _projected(trace, row, step.mean_, step.components_)
    return [one.standardised(0.0, by) for one, by in zip(projected, scale.tolist(), strict=True)]


def truncated_svd(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    return _projected(trace, row, 0.0, step.components_)


def _projected(trace: Trace, row: list[Symbol], mean: Any, components: Any) -> list[Sum]:
    """(row - mean) @ components.T."""
    affine = Affine.of(trace.complete_numbers(row))
    weights = affine.weights @ (components / affine.scale).T
    offsets = components @ (affine.offset / affine.scale + mean)
    return [Sum(affine.slots, own, at) for own, at in zip(weights.T, offsets.tolist(), strict=True)]
