"""A model as an ONNX graph of standard operators in float64.

ONNX's own SVM operators compute in float32, which would not keep scores within `tol`.
"""

import numpy as np

from service.exchange.onnx_features import encoded, flags_of, scaled
from service.exchange.refusal import cannot_export
from service.models.artifact import Artifact
from service.models.scikit_learn import ScikitLearnModel
from svm_engine.export import classes
from svm_engine.export.graph import Graph
from svm_engine.export.scores import scores_of
from svm_engine.multiclass import REST

# An ONNX file holds at most 2 GB.
_MOST_NUMBERS = 250_000_000


def export_onnx(artifact: Artifact, name: str) -> bytes:
    _check(artifact)
    graph = Graph(artifact.column_names if artifact.encoder else ())
    X = scaled(graph, encoded(graph, artifact), artifact.scaling)
    scores = scores_of(graph, artifact.model, X, flags_of(artifact))
    if artifact.classes:
        _classify(graph, artifact, scores)
    elif target := artifact.target_scaling:
        quantities = graph("Add", graph("Mul", graph.column(scores), target.scale), target.offset)
        graph.output("predictions", quantities, np.float64)
    else:
        graph.output("predictions", classes.inlier_signs(graph, graph.column(scores)), np.int64)
    if (n_functions := len(artifact.model.intercepts)) == 1:
        graph.output("scores", graph.column(scores), np.float64)
    else:
        graph.output("scores", scores, np.float64, n_functions)
    return graph.to_bytes(name)


def _check(artifact: Artifact) -> None:
    if artifact.kernel.type == "precomputed":
        raise cannot_export("ONNX", "its kernel is precomputed, so the model has no formula for it")
    model = artifact.model
    if isinstance(model, ScikitLearnModel) and model.calibration == "libsvm":
        reason = "the graph has no counterpart of how scikit-learn's SVC finds its probabilities"
        raise cannot_export("ONNX", reason, "Convert the pipeline itself with skl2onnx.")
    n_functions, n_support = model.coefficients.shape
    size = n_support * (model.n_features + n_functions)
    if model.weights is not None:
        size = n_functions * model.n_features
    size += sum(len(step.inputs) * step.width for step in artifact.scaling.steps)
    if size + 2 * n_functions * len(artifact.classes or ()) > _MOST_NUMBERS:
        raise cannot_export("ONNX", "written out in full, it passes the format's limit of 2 GB")


def _classify(graph: Graph, artifact: Artifact, scores: str) -> None:
    model, known = artifact.model, artifact.classes or []
    probabilities: str | None
    if isinstance(model, ScikitLearnModel) and model.calibration == "per_class":
        probabilities = _calibrated_per_class(graph, model, scores)
        winners = graph("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        break_ties = isinstance(model, ScikitLearnModel) and model.break_ties
        winners, probabilities = classes.classify(graph, model, scores, break_ties)
    labels = np.array(known, object if isinstance(known[0], str) else None)
    graph.output("predictions", graph("Gather", labels, winners), labels.dtype)
    if probabilities is not None:
        graph.output("probabilities", probabilities, np.float64, len(known))


def _calibrated_per_class(graph: Graph, model: ScikitLearnModel, scores: str) -> str:
    assert model.pairs is not None
    assert model.sigmoids is not None
    if model.pairs[0, 1] != REST:
        scores = classes.tally(graph, scores, model.pairs, True)
    chances = classes.sigmoid(graph, scores, model.sigmoids)
    return classes.shares(graph, graph("Max", chances, np.finfo(np.float64).tiny))
