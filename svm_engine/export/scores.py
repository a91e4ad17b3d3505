"""A model's decision functions, in an ONNX graph."""

from typing import NamedTuple

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, to_dense
from svm_engine.export.graph import Graph
from svm_engine.kernels.kernel import Kernel
from svm_engine.model import Model


class Flags(NamedTuple):
    """The features that have only two values, and those."""

    positions: IndexArray
    off: FloatArray
    on: FloatArray


_NO_FLAGS = Flags(np.empty(0, np.int64), np.empty(0), np.empty(0))


def scores_of(graph: Graph, model: Model, X: str, flags: Flags | None = None) -> str:
    """(rows, functions), from rows of float64."""
    if not isinstance(kernel := model.kernel, Kernel):
        raise NotImplementedError("ONNX cannot hold a kernel that is a Python function.")
    if model.weights is not None:
        values, coefficients = X, to_dense(model.weights)
    elif len(model.support) == 0:  # MatMul needs a size, so it gets weights that count for nothing
        values, coefficients = X, np.zeros((len(model.intercepts), model.n_features))
    elif kernel.type == "precomputed":
        values = graph("Gather", X, model.support, axis=1)
        coefficients = to_dense(model.coefficients)
    else:
        values = _kernel_values(graph, kernel, X, to_dense(model.support_vectors), flags)
        coefficients = to_dense(model.coefficients)
    return graph("Add", graph("MatMul", values, coefficients.T), model.intercepts)


def _kernel_values(
    graph: Graph, kernel: Kernel, X: str, vectors: FloatArray, flags: Flags | None
) -> str:
    if kernel.type == "rbf":
        return graph("Exp", graph("Mul", _squared_distances(graph, X, vectors), -kernel.gamma))
    if kernel.type == "laplacian":
        distances = _l1_distances(graph, X, vectors, flags or _NO_FLAGS)
        return graph("Exp", graph("Mul", distances, -kernel.gamma))
    inner = graph("Add", graph("MatMul", X, kernel.gamma * vectors.T), float(kernel.coef0))
    if kernel.type == "poly":
        return graph("Pow", inner, float(kernel.degree))
    return graph("Tanh", inner)


def _squared_distances(graph: Graph, X: str, vectors: FloatArray) -> str:
    centre = vectors.mean(axis=0)  # which keeps the digits of data far from the origin
    X, vectors = graph("Sub", X, centre), vectors - centre
    norms = graph("Add", graph.squared_norms(X), np.square(vectors).sum(axis=1))
    return graph("Sub", norms, graph("MatMul", X, 2 * vectors.T))


def _l1_distances(graph: Graph, X: str, vectors: FloatArray, flags: Flags) -> str:
    """Feature by feature, since all at once would take rows x vectors x features numbers."""
    others = np.delete(np.arange(vectors.shape[1]), flags.positions)

    # A flag's distance is linear in it, so one product serves every category.
    if_off, if_on = (np.abs(vectors[:, flags.positions] - end) for end in (flags.off, flags.on))
    one_column = graph("Shape", graph("Gather", X, [0], axis=1))
    distances = graph("Expand", if_off.sum(axis=1), one_column)
    if len(flags.positions):
        slopes = (if_on - if_off) / np.where(flags.on == flags.off, 1.0, flags.on - flags.off)
        moves = graph("Sub", graph("Gather", X, flags.positions, axis=1), flags.off)
        distances = graph("Add", distances, graph("MatMul", moves, slopes.T))
    if len(others) == 0:
        return distances
    by_feature = graph("Transpose", graph("Gather", X, others[None], axis=1), perm=[2, 0, 1])
    return graph.add_up(
        distances, lambda step, x, z: step("Abs", step("Sub", x, z)), by_feature, vectors.T[others]
    )
