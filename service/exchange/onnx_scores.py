"""A model's decision functions, in an ONNX graph."""

import numpy as np

from service.exchange.onnx_features import scaled
from service.exchange.onnx_graph import Graph
from service.models.artifact import Artifact
from svm_engine.arrays import FloatArray, to_dense


def scores_of(graph: Graph, artifact: Artifact, features: str) -> str:
    """(rows, functions), from features that are not yet scaled."""
    model = artifact.model
    if model.weights is not None:
        values, coefficients = scaled(graph, features, artifact.scaling), to_dense(model.weights)
    else:
        vectors, coefficients = to_dense(model.support_vectors), to_dense(model.coefficients)
        # A model without support vectors gets one that counts for nothing, as MatMul needs a size.
        if len(vectors) == 0:
            vectors = np.zeros((1, model.n_features))
            coefficients = np.zeros((len(model.intercepts), 1))
        values = _kernel_values(graph, artifact, features, vectors)
    return graph("Add", graph("MatMul", values, coefficients.T), model.intercepts)


def _kernel_values(graph: Graph, artifact: Artifact, features: str, vectors: FloatArray) -> str:
    kernel, X = artifact.kernel, scaled(graph, features, artifact.scaling)
    if kernel.type == "rbf":
        return graph("Exp", graph("Mul", _squared_distances(graph, X, vectors), -kernel.gamma))
    if kernel.type == "laplacian":
        distances = _l1_distances(graph, artifact, features, X, vectors)
        return graph("Exp", graph("Mul", distances, -kernel.gamma))
    inner = graph("Add", graph("MatMul", X, kernel.gamma * vectors.T), float(kernel.coef0))
    if kernel.type == "poly":
        return graph("Pow", inner, float(kernel.degree))
    return graph("Tanh", inner)


def _squared_distances(graph: Graph, X: str, vectors: FloatArray) -> str:
    centre = vectors.mean(axis=0)  # which keeps the digits of data far from the origin
    X, vectors = graph("Sub", X, centre), vectors - centre
    norms = graph("Add", graph("ReduceSumSquare", X, axes=[1]), np.square(vectors).sum(axis=1))
    return graph("Sub", norms, graph("MatMul", X, 2 * vectors.T))


def _l1_distances(
    graph: Graph, artifact: Artifact, features: str, X: str, vectors: FloatArray
) -> str:
    """Feature by feature, since all at once would take rows x vectors x features numbers."""
    width, encoder = vectors.shape[1], artifact.encoder
    is_flag = encoder.roles == "flag" if encoder else np.zeros(width, np.bool_)
    flags, others = np.flatnonzero(is_flag), np.flatnonzero(~is_flag)

    # A flag is 0 or 1, so its distance is linear in it, and one product serves every category.
    ends = to_dense(artifact.scaling.apply(np.array([np.zeros(width), np.ones(width)])))
    if_off, if_on = (np.abs(vectors[:, flags] - end[flags]) for end in ends)
    one_column = graph("Shape", graph("Gather", X, [0], axis=1))
    distances = graph("Expand", if_off.sum(axis=1), one_column)
    if len(flags):
        changes = graph("MatMul", graph("Gather", features, flags, axis=1), (if_on - if_off).T)
        distances = graph("Add", distances, changes)
    if len(others) == 0:
        return distances
    by_feature = graph("Transpose", graph("Gather", X, others[None], axis=1), perm=[2, 0, 1])
    return graph.add_up(
        distances, lambda step, x, z: step("Abs", step("Sub", x, z)), by_feature, vectors.T[others]
    )
