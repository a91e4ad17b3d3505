"""The inputs of an ONNX graph, and their way to scaled features, as in `service.features`."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from service.errors import shown
from service.exchange.refusal import cannot_export
from service.features.encoder import Encoder, Feature
from service.features.labels import OneHot, Words
from service.features.quantities import DAYS_IN, WAVE_STEPS, Cycle, Vector
from service.features.scaling import Scaling
from service.features.steps import LEAST_NORM, Step
from service.models.artifact import Artifact
from service.schema.parsing import ColumnSchema
from svm_engine.arrays import to_dense
from svm_engine.export.graph import Graph
from svm_engine.export.scores import Flags
from svm_engine.maps import FeatureMaps


class _Encoded(NamedTuple):
    features: str  # (rows, width)
    is_present: str  # (rows, width); a column has a gap where none of its features is present


def encoded(graph: Graph, artifact: Artifact) -> str:
    """Declares the inputs, and gives (rows, features)."""
    if (encoder := artifact.encoder) is None:
        return graph.input("X", np.float64, artifact.n_encoded)
    columns, marks = encoder.schema.columns, encoder.schema.marks.numbers
    if all(column.kind == "number" for column in columns):
        return _table_of_numbers(graph, encoder)
    pairs = zip(columns, encoder.features, strict=True)
    parts = [_column(graph, column, feature, marks) for column, feature in pairs]
    gaps = [
        graph("Sub", 1.0, graph("ReduceMax", graph.numbers(parts[at].is_present), axes=[1]))
        for at in encoder.gaps
    ]
    return graph("Concat", *(part.features for part in parts), *gaps, axis=1)


def _table_of_numbers(graph: Graph, encoder: Encoder) -> str:
    fills = [vars(feature)["fill"] for feature in encoder.features]
    X = graph.input("X", np.float64, len(fills))
    features, is_present = _filled(graph, X, fills, encoder.schema.marks.numbers)
    if not encoder.gaps:
        return features
    gaps = graph("Where", graph("Gather", is_present, encoder.gaps, axis=1), 0.0, 1.0)
    return graph("Concat", features, gaps, axis=1)


def _column(
    graph: Graph, column: ColumnSchema, feature: Feature, marks: Collection[float]
) -> _Encoded:
    if isinstance(feature, Words):
        reason = f"it cannot split text into words, and column {shown(column.name)} is text"
        raise cannot_export("ONNX", reason, "Train without that column, by `ignore`.")
    if isinstance(feature, Vector):
        return _filled(graph, graph.input(column.name, np.float64, feature.width), feature.fill)
    is_category = isinstance(feature, OneHot)
    cells = graph("Unsqueeze", graph.input(column.name, object if is_category else np.float64), [1])
    if isinstance(feature, OneHot):
        return _one_hot(graph, cells, feature.levels)
    values, is_present = _filled(
        graph, cells, [feature.fill], marks if column.kind == "number" else ()
    )
    waves = [_waves(graph, values, cycle) for cycle in feature.cycles]
    return _Encoded(graph("Concat", values, *waves, axis=1), is_present)


def _filled(
    graph: Graph, cells: str, fills: list[float], marks: Collection[float] = ()
) -> _Encoded:
    """NaN, infinity and the numbers in `marks` are missing values."""
    is_present = graph("Less", graph("Abs", cells), math.inf)
    for mark in sorted(marks):
        is_present = graph("And", is_present, graph("Not", graph("Equal", cells, float(mark))))
    return _Encoded(graph("Where", is_present, cells, np.array(fills, np.float64)), is_present)


def _one_hot(graph: Graph, cells: str, levels: list[str]) -> _Encoded:
    positions = {"": -1} | {level: position for position, level in enumerate(levels)}
    codes = graph(
        "LabelEncoder",
        cells,
        domain="ai.onnx.ml",
        keys_strings=list(positions),
        values_int64s=list(positions.values()),
        default_int64=-1,
    )
    is_level = graph("Equal", codes, np.arange(len(levels)))
    return _Encoded(graph.numbers(is_level), is_level)


def _waves(graph: Graph, days: str, cycle: Cycle) -> str:
    """The cosine and the sine of each date's place in the cycle, rounded as the service does."""
    turns = days if cycle == "day" else graph("Div", graph("Floor", days), DAYS_IN[cycle])
    angles = graph("Mul", graph("Sub", turns, graph("Floor", turns)), 2 * math.pi)
    waves = graph("Concat", graph("Cos", angles), graph("Sin", angles), axis=1)
    return graph("Div", graph("Round", graph("Mul", waves, WAVE_STEPS)), WAVE_STEPS)


def scaled(graph: Graph, features: str, scaling: Scaling) -> str:
    if scaling.maps is not None and len(places := scaling.maps.features):
        mapped = _interpolated(graph, graph("Gather", features, places, axis=1), scaling.maps)
        order = np.arange(len(scaling.offset))
        order[places] = len(order) + np.arange(len(places))
        features = graph("Gather", graph("Concat", features, mapped, axis=1), order, axis=1)
    row = result = _standardised(graph, features, scaling)
    for step in scaling.steps:
        result = _computed(graph, row, step)
        if step is not scaling.steps[-1]:
            row = graph("Concat", row, result, axis=1)
    return result


def _standardised(graph: Graph, X: str, by: Scaling | Step) -> str:
    return graph("Div", graph("Sub", X, by.offset), by.scale)


def _computed(graph: Graph, row: str, step: Step) -> str:
    product = graph("MatMul", graph("Gather", row, step.inputs, axis=1), to_dense(step.weights))
    X = _standardised(graph, product, step)
    match step.operation:
        case "none":
            return X
        case "clip":
            return graph("Clip", X, -1.0, 1.0)
        case "is_zero":
            return graph.numbers(graph("Equal", X, 0.0))
        case "l1":
            lengths = graph("ReduceSum", graph("Abs", X), [1])
        case "l2":
            lengths = graph("Sqrt", graph.squared_norms(X))
        case "max":
            lengths = graph("ReduceMax", graph("Abs", X), axes=[1])
    return graph("Div", X, graph("Where", graph("Less", lengths, LEAST_NORM), 1.0, lengths))


def flags_of(artifact: Artifact) -> Flags | None:
    if (encoder := artifact.encoder) is None or artifact.scaling.steps:
        return None
    positions = np.flatnonzero(encoder.roles == "flag")
    ends = artifact.scaling.apply(np.array([np.zeros(encoder.width), np.ones(encoder.width)]))
    return Flags(positions, *to_dense(ends)[:, positions])


def _interpolated(graph: Graph, X: str, maps: FeatureMaps) -> str:
    """A map is its first value, plus each segment's rise times the share of it that is passed."""

    def climbed(step: Graph, start: str, width: str, rise: str) -> str:
        share = step("Clip", step("Div", step("Sub", X, start), width), 0.0, 1.0)
        return step("Mul", share, rise)

    widths = np.maximum(np.diff(maps.knots), np.finfo(np.float64).tiny)  # knots may repeat
    first = graph("Expand", maps.values[:, 0], graph("Shape", X))
    return graph.add_up(first, climbed, maps.knots[:, :-1].T, widths.T, np.diff(maps.values).T)
