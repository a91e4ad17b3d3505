"""A model as an ONNX graph of standard operators in float64.

ONNX's own SVM operators compute in float32, which would not keep scores within `tol`.
"""

import numpy as np

from service.exchange.onnx_features import encoded
from service.exchange.onnx_graph import Graph
from service.exchange.onnx_scores import scores_of
from service.exchange.refusal import cannot_export
from service.models.artifact import Artifact
from svm_engine.arrays import IndexArray
from svm_engine.calibration import LEAST_PROBABILITY
from svm_engine.multiclass import REST

# An ONNX file holds at most 2 GB.
_MOST_NUMBERS = 250_000_000


def export_onnx(artifact: Artifact, name: str) -> bytes:
    _check(artifact)
    graph = Graph(artifact.column_names if artifact.encoder else ())
    scores = scores_of(graph, artifact, encoded(graph, artifact))
    if artifact.classes:
        _classify(graph, artifact, scores)
    elif target := artifact.target_scaling:
        quantities = graph("Add", graph("Mul", graph.column(scores), target.scale), target.offset)
        graph.output("predictions", quantities, np.float64)
    else:
        signs = graph("Where", graph("GreaterOrEqual", graph.column(scores), 0.0), 1, -1)
        graph.output("predictions", signs, np.int64)
    if (n_functions := len(artifact.model.intercepts)) == 1:
        graph.output("scores", graph.column(scores), np.float64)
    else:
        graph.output("scores", scores, np.float64, n_functions)
    return graph.to_bytes(name)


def _check(artifact: Artifact) -> None:
    if artifact.kernel.type == "precomputed":
        raise cannot_export("ONNX", "its kernel is precomputed, so the model has no formula for it")
    model = artifact.model
    n_functions, n_support = model.coefficients.shape
    size = n_support * (model.n_features + n_functions)
    if model.weights is not None:
        size = n_functions * model.n_features
    if size + 2 * n_functions * len(artifact.classes or ()) > _MOST_NUMBERS:
        raise cannot_export("ONNX", "written out in full, it passes the format's limit of 2 GB")


def _classify(graph: Graph, artifact: Artifact, scores: str) -> None:
    pairs, sigmoids, classes = artifact.model.pairs, artifact.model.sigmoids, artifact.classes or []
    assert pairs is not None
    if sigmoids is not None:
        logits = graph("Add", graph("Mul", scores, sigmoids[:, 0]), sigmoids[:, 1])
        merits = _probabilities(graph, logits, pairs, len(classes))
    elif pairs[0, 1] == REST:
        merits = scores
    else:
        has_won = graph("GreaterOrEqual" if len(pairs) == 1 else "Greater", scores, 0.0)
        positive, negative = np.eye(len(classes))[pairs.T]
        wins = graph.numbers(has_won)
        merits = graph("Add", graph("MatMul", wins, positive - negative), negative.sum(axis=0))
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    preferences = None if sigmoids is None else artifact.model.preferences
    preferred = merits if preferences is None else graph("Mul", merits, preferences)
    winners = graph("ArgMax", preferred, axis=1, keepdims=0)
    graph.output("predictions", graph("Gather", labels, winners), labels.dtype)
    if sigmoids is not None:
        graph.output("probabilities", merits, np.float64, len(classes))


def _probabilities(graph: Graph, logits: str, pairs: IndexArray, n_classes: int) -> str:
    """As `svm_engine.calibration.probabilities`."""
    positive = graph("Div", 1.0, graph("Add", 1.0, graph("Exp", graph("Neg", logits))))
    if len(pairs) == 1:
        return graph("Concat", graph("Sub", 1.0, positive), positive, axis=1)
    joint = graph("Min", graph("Max", positive, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    if pairs[0, 1] != REST:
        joint = _couple(graph, joint, pairs, n_classes)
    return graph("Div", joint, graph("ReduceSum", joint, [1]))


def _couple(graph: Graph, pairwise: str, pairs: IndexArray, k: int) -> str:
    """Solves (Q + 1) p = 1 for each row by Gauss-Jordan steps, since ONNX has no solver."""
    places, eye = np.zeros((k, k), np.int64), np.eye(k)
    places[pairs[:, 0], pairs[:, 1]] = np.arange(len(pairs))
    places[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs)) + len(pairs)
    both = graph("Concat", pairwise, graph("Sub", 1.0, pairwise), axis=1)
    wins, losses = (
        graph("Mul", graph("Gather", both, at, axis=1), 1 - eye) for at in (places, places.T)
    )
    diagonal = graph("Mul", graph("ReduceSumSquare", losses, axes=[2]), eye)
    Q = graph("Sub", diagonal, graph("Mul", wins, losses))
    system = graph("Add", graph("Pad", Q, [0, 0, 0, 0, 0, 1]), 1.0)  # with its right-hand side
    for step in range(k):
        row = graph("Gather", system, [step], axis=1)
        row = graph("Div", row, graph("Gather", row, [step], axis=2))
        factors = graph("Sub", graph("Gather", system, [step], axis=2), eye[:, [step]])
        system = graph("Sub", system, graph("Mul", factors, row))
    return graph("Gather", system, k, axis=2)
