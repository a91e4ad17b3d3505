"""A model as an ONNX graph of standard operators in float64.

ONNX's own SVM operators compute in float32, which would not keep scores within `tol`.
"""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from service.exchange.refusal import cannot_export, require_plain_numbers
from service.models.artifact import Artifact
from svm_engine.arrays import IndexArray, to_dense
from svm_engine.calibration import LEAST_PROBABILITY
from svm_engine.multiclass import REST

_OPSET, _IR_VERSION = 17, 8
# An ONNX file holds at most 2 GB.
_MOST_NUMBERS = 250_000_000


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its result's name. An input that is no name is a constant."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def output(self, name: str, value: str, dtype: Any, *shape: int) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.outputs.append(helper.make_tensor_value_info(name, element, ["rows", *shape]))

    def column(self, matrix: str, index: int = 0) -> str:
        return self("Gather", matrix, index, axis=1)


def export_onnx(artifact: Artifact, name: str) -> bytes:
    require_plain_numbers(artifact, "ONNX")
    model, graph = artifact.model, _Graph()
    n_functions, n_support = model.coefficients.shape
    is_linear = model.weights is not None
    size = (
        n_functions * model.n_features
        if is_linear
        else n_support * (model.n_features + n_functions)
    )
    if size + 2 * n_functions * len(artifact.classes or ()) > _MOST_NUMBERS:
        raise cannot_export("ONNX", "written out in full, it passes the format's limit of 2 GB")

    scores = _scores(graph, artifact)
    if artifact.classes:
        _classify(graph, artifact, scores)
    elif target := artifact.target_scaling:
        quantities = graph("Add", graph("Mul", graph.column(scores), target.scale), target.offset)
        graph.output("predictions", quantities, np.float64)
    else:
        signs = graph("Where", graph("GreaterOrEqual", graph.column(scores), 0.0), 1, -1)
        graph.output("predictions", signs, np.int64)
    if n_functions == 1:
        graph.output("scores", graph.column(scores), np.float64)
    else:
        graph.output("scores", scores, np.float64, n_functions)

    rows = helper.make_tensor_value_info(
        "X", TensorProto.DOUBLE, ["rows", len(artifact.column_names)]
    )
    result = helper.make_model(
        helper.make_graph(graph.nodes, name, [rows], graph.outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="svm-service",
    )
    return bytes(result.SerializeToString())


def _scores(graph: _Graph, artifact: Artifact) -> str:
    model, kernel, X = artifact.model, artifact.kernel, "X"
    if encoder := artifact.encoder:
        is_present = graph("Equal", X, X)  # NaN is a missing value
        X = graph("Where", is_present, X, [vars(feature)["fill"] for feature in encoder.features])
        if encoder.gaps:
            gaps = graph("Where", graph("Gather", is_present, encoder.gaps, axis=1), 0.0, 1.0)
            X = graph("Concat", X, gaps, axis=1)
    X = graph("Div", graph("Sub", X, artifact.scaling.offset), artifact.scaling.scale)
    if model.weights is not None:
        return graph("Add", graph("MatMul", X, to_dense(model.weights).T), model.intercepts)
    # A model without support vectors gets one that counts for nothing, as MatMul needs a size.
    vectors, coefficients = to_dense(model.support_vectors), to_dense(model.coefficients).T
    if len(vectors) == 0:
        vectors, coefficients = (
            np.zeros((1, model.n_features)),
            np.zeros((1, len(model.intercepts))),
        )
    if kernel.type == "rbf":
        centre = vectors.mean(axis=0)  # which keeps the digits of data far from the origin
        X, vectors = graph("Sub", X, centre), vectors - centre
        norms = graph("Add", graph("ReduceSumSquare", X, axes=[1]), np.square(vectors).sum(axis=1))
        distances = graph("Sub", norms, graph("MatMul", X, 2 * vectors.T))
        values = graph("Exp", graph("Mul", distances, -kernel.gamma))
    else:
        inner = graph("Add", graph("MatMul", X, kernel.gamma * vectors.T), float(kernel.coef0))
        is_poly = kernel.type == "poly"
        values = graph("Pow", inner, float(kernel.degree)) if is_poly else graph("Tanh", inner)
    return graph("Add", graph("MatMul", values, coefficients), model.intercepts)


def _classify(graph: _Graph, artifact: Artifact, scores: str) -> None:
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
        wins = graph("Cast", has_won, to=TensorProto.DOUBLE)
        merits = graph("Add", graph("MatMul", wins, positive - negative), negative.sum(axis=0))
    labels = np.array(classes, object if isinstance(classes[0], str) else None)
    winners = graph("ArgMax", merits, axis=1, keepdims=0)
    graph.output("predictions", graph("Gather", labels, winners), labels.dtype)
    if sigmoids is not None:
        graph.output("probabilities", merits, np.float64, len(classes))


def _probabilities(graph: _Graph, logits: str, pairs: IndexArray, n_classes: int) -> str:
    """As `svm_engine.calibration.probabilities`."""
    positive = graph("Div", 1.0, graph("Add", 1.0, graph("Exp", graph("Neg", logits))))
    if len(pairs) == 1:
        return graph("Concat", graph("Sub", 1.0, positive), positive, axis=1)
    joint = graph("Min", graph("Max", positive, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
    if pairs[0, 1] != REST:
        joint = _couple(graph, joint, pairs, n_classes)
    return graph("Div", joint, graph("ReduceSum", joint, [1]))


def _couple(graph: _Graph, pairwise: str, pairs: IndexArray, k: int) -> str:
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
