"""From scores to classes and probabilities, in an ONNX graph."""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.calibration import LEAST_PROBABILITY
from svm_engine.export.graph import Graph
from svm_engine.model import Model
from svm_engine.multiclass import REST


def classify(graph: Graph, model: Model, scores: str, break_ties: bool) -> tuple[str, str | None]:
    """As `Model.classes_of`: each row's class index, and its probabilities if there are any."""
    pairs, probabilities = model.pairs, None
    assert pairs is not None
    if model.sigmoids is not None:
        chances = sigmoid(graph, scores, model.sigmoids)
        probabilities = merits = _probabilities(graph, chances, pairs)
        if model.preferences is not None:
            merits = graph("Mul", merits, model.preferences)
    elif pairs[0, 1] == REST:
        merits = scores
    else:
        merits = tally(graph, scores, pairs, break_ties)
    return graph("ArgMax", merits, axis=1, keepdims=0), probabilities


def tally(graph: Graph, scores: str, pairs: IndexArray, with_confidence: bool) -> str:
    """As `svm_engine.multiclass.tally`. Of two classes, the positive wins at a score of 0."""
    comparison = "GreaterOrEqual" if with_confidence or len(pairs) == 1 else "Greater"
    wins = graph.numbers(graph(comparison, scores, 0.0))
    positive, negative = np.eye(pairs.max() + 1)[pairs.T]
    votes = graph("Add", graph("MatMul", wins, positive - negative), negative.sum(axis=0))
    if not with_confidence:
        return votes
    confidence = graph("MatMul", scores, positive - negative)
    limit = graph("Mul", graph("Add", graph("Abs", confidence), 1.0), 3.0)
    return graph("Add", votes, graph("Div", confidence, limit))


def inlier_signs(graph: Graph, scores: str) -> str:
    return graph("Where", graph("GreaterOrEqual", scores, 0.0), 1, -1)


def sigmoid(graph: Graph, scores: str, sigmoids: FloatArray) -> str:
    exponents = graph("Sub", graph("Mul", scores, -sigmoids[:, 0]), sigmoids[:, 1])
    return graph("Div", 1.0, graph("Add", 1.0, graph("Exp", exponents)))


def shares(graph: Graph, amounts: str) -> str:
    return graph("Div", amounts, graph("ReduceSum", amounts, [1]))


def _probabilities(graph: Graph, positive: str, pairs: IndexArray) -> str:
    """As `svm_engine.calibration.probabilities`."""
    if len(pairs) == 1:
        return graph("Concat", graph("Sub", 1.0, positive), positive, axis=1)
    joint = graph("Min", graph("Max", positive, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    if pairs[0, 1] != REST:
        joint = _couple(graph, joint, pairs, int(pairs.max()) + 1)
    return shares(graph, joint)


def _couple(graph: Graph, pairwise: str, pairs: IndexArray, k: int) -> str:
    """Solves (Q + 1) p = 1 for each row by Gauss-Jordan steps, since ONNX has no solver."""
    places, eye = np.zeros((k, k), np.int64), np.eye(k)
    places[pairs[:, 0], pairs[:, 1]] = np.arange(len(pairs))
    places[pairs[:, 1], pairs[:, 0]] = np.arange(len(pairs)) + len(pairs)
    both = graph("Concat", pairwise, graph("Sub", 1.0, pairwise), axis=1)
    wins, losses = (
        graph("Mul", graph("Gather", both, at, axis=1), 1 - eye) for at in (places, places.T)
    )
    diagonal = graph("Mul", graph.squared_norms(losses, axis=2), eye)
    Q = graph("Sub", diagonal, graph("Mul", wins, losses))
    system = graph("Add", graph("Pad", Q, [0, 0, 0, 0, 0, 1]), 1.0)  # with its right-hand side
    for step in range(k):
        row = graph("Gather", system, [step], axis=1)
        row = graph("Div", row, graph("Gather", row, [step], axis=2))
        factors = graph("Sub", graph("Gather", system, [step], axis=2), eye[:, [step]])
        system = graph("Sub", system, graph("Mul", factors, row))
    return graph("Gather", system, k, axis=2)
