"""Teaching skl2onnx our estimators, with the outputs and options that it gives scikit-learn's.

Its own converters use ONNX's SVM operators, which compute in float32. These compute in float64.
"""

# mypy: disable-error-code="import-untyped, import-not-found"

from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from skl2onnx import update_registered_converter
from skl2onnx._parse import _parse_sklearn_classifier, sklearn_parsers_map
from skl2onnx._supported_operators import sklearn_operator_name_map
from skl2onnx.common.data_types import (
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    StringTensorType,
)
from sklearn.model_selection import GridSearchCV

import svm_engine
from svm_engine.export import classes
from svm_engine.export.graph import Graph
from svm_engine.export.scores import scores_of
from svm_engine.multiclass import REST

_OLDEST_OPSET = 13
_CLASSIFIER_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    "raw_scores": [True, False],
}
# From the graph, the estimator, its scores and skl2onnx's container, to the outputs.
_Finish = Callable[[Graph, Any, str, Any], list[str]]


def register() -> None:
    for classifier in (svm_engine.SVC, svm_engine.NuSVC):
        _register(classifier, _classify, parser=_parse_classifier, options=_CLASSIFIER_OPTIONS)
    for regressor in (svm_engine.SVR, svm_engine.NuSVR):
        _register(regressor, lambda graph, estimator, scores, container: [scores])
    _register(svm_engine.OneClassSVM, _detect)
    for registry in (sklearn_operator_name_map, sklearn_parsers_map):
        registry[svm_engine.SVMSearchCV] = registry[GridSearchCV]


def _register(estimator: type, finish: _Finish, **extra: Any) -> None:
    def convert(scope: Any, operator: Any, container: Any) -> None:
        _convert(scope, operator, container, finish)

    alias = f"SvmEngine{estimator.__name__}"
    update_registered_converter(estimator, alias, _declare_shapes, convert, **extra)


def _parse_classifier(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    if model.model_.sigmoids is None:  # scores are never made into a map
        scope.add_options(id(model), scope.get_options(model) | {"zipmap": False})
    return _parse_sklearn_classifier(scope, model, inputs, custom_parsers)


def _declare_shapes(operator: Any) -> None:
    estimator, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    *labels, numbers = operator.outputs
    number_type = DoubleTensorType if _is_double(operator) else FloatTensorType
    if hasattr(estimator, "classes_"):
        label_type = StringTensorType if isinstance(estimator.classes_[0], str) else Int64TensorType
        labels[0].type = label_type([n_rows])
        is_fixed = len(estimator.classes_) <= 3 or estimator.decision_function_shape == "ovr"
        numbers.type = number_type([n_rows, len(estimator.classes_) if is_fixed else None])
        return
    numbers.type = number_type([n_rows, 1])
    for label in labels:
        label.type = Int64TensorType([n_rows, 1])


def _is_double(operator: Any) -> bool:
    return isinstance(operator.inputs[0].type, DoubleTensorType)


def _convert(scope: Any, operator: Any, container: Any, finish: _Finish) -> None:
    if container.target_opset < _OLDEST_OPSET:
        raise RuntimeError(f"svm_engine's models need a target_opset of at least {_OLDEST_OPSET}.")
    graph = Graph(names=(scope.get_unique_variable_name(f"svm{n}") for n in count()))
    estimator = operator.raw_operator
    X = graph("Concat", *map(graph.numbers, operator.input_full_names), axis=1)
    *labels, numbers = finish(graph, estimator, scores_of(graph, estimator.model_, X), container)
    element = TensorProto.DOUBLE if _is_double(operator) else TensorProto.FLOAT
    results = [*labels, graph("Cast", numbers, to=element)]
    for result, output in zip(results, operator.output_full_names, strict=True):
        graph.nodes.append(helper.make_node("Identity", [result], [output]))
    _copy(graph, scope, container)


def _copy(graph: Graph, scope: Any, container: Any) -> None:
    for constant in graph.constants:
        content = constant if constant.raw_data else numpy_helper.to_array(constant).ravel()
        container.add_initializer(constant.name, constant.data_type, list(constant.dims), content)
    for node in graph.nodes:
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        name = scope.get_unique_operator_name(node.op_type)
        container.add_node(node.op_type, [*node.input], [*node.output], name=name, **attributes)


def _classify(graph: Graph, estimator: Any, scores: str, container: Any) -> list[str]:
    winners, numbers = classes.classify(graph, estimator.model_, scores, estimator.break_ties)
    wants_scores = container.get_options(estimator, {"raw_scores": False})["raw_scores"]
    if numbers is None or wants_scores:
        numbers = _decision_function(graph, estimator, scores, wants_scores)
    is_text = isinstance(estimator.classes_[0], str)
    labels = estimator.classes_.astype(object if is_text else np.int64)
    return [graph("Gather", labels, winners), numbers]


def _decision_function(graph: Graph, estimator: Any, scores: str, is_raw: bool) -> str:
    pairs = estimator.model_.pairs
    if len(pairs) == 1:  # skl2onnx gives a score and its negative, in an order set by the option
        return graph("Mul", scores, [-1.0, 1.0] if is_raw else [1.0, -1.0])
    if pairs[0, 1] == REST or estimator.decision_function_shape == "ovo":
        return scores
    return classes.tally(graph, scores, pairs, True)


def _detect(graph: Graph, estimator: Any, scores: str, container: Any) -> list[str]:
    return [classes.inlier_signs(graph, scores), scores]
