"""Which steps can be published, and those that only hold other steps or pass columns on."""

from collections.abc import Callable, Sequence
from typing import Any

from service.conversion import categories, numbers, texts
from service.conversion.refusal import UnsupportedError, kind_of, naming, within
from service.conversion.trace import Symbol, Trace


def _selector(trace: Trace, step: Any, row: list[Symbol]) -> list[Symbol]:
    return [row[at] for at in step.get_support(indices=True)]


def _function_transformer(trace: Trace, step: Any, row: list[Symbol]) -> list[Symbol]:
    """A fitted ColumnTransformer has one without a function in place of "passthrough"."""
    if step.func is not None:
        raise UnsupportedError("calls a function, and the server runs no code")
    return row


_CONVERTERS: dict[str | None, Callable[[Trace, Any, list[Symbol]], Sequence[Symbol]]] = {
    "StandardScaler": numbers.standard_scaler,
    "MinMaxScaler": numbers.min_max_scaler,
    "MaxAbsScaler": numbers.max_abs_scaler,
    "RobustScaler": numbers.robust_scaler,
    "Normalizer": numbers.normalizer,
    "PCA": numbers.pca,
    "TruncatedSVD": numbers.truncated_svd,
    "SimpleImputer": categories.simple_imputer,
    "OneHotEncoder": categories.one_hot_encoder,
    "CountVectorizer": texts.count_vectorizer,
    "TfidfVectorizer": texts.tfidf_vectorizer,
    "TfidfTransformer": texts.tfidf_transformer,
    "VarianceThreshold": _selector,
    "SelectKBest": _selector,
    "SelectPercentile": _selector,
    "SelectFromModel": _selector,
}


def transform(trace: Trace, step: Any, row: list[Symbol], path: str) -> list[Symbol]:
    """What the fitted step makes of a row."""
    if step is None or isinstance(step, str):
        return [] if step == "drop" else row
    with naming(step, path):
        match kind := kind_of(step):
            case "Pipeline":
                for name, inner in step.steps:
                    row = transform(trace, inner, row, within(path, name))
                return row
            case "ColumnTransformer" | "FeatureUnion":
                return _side_by_side(trace, step, row, path)
            case "FrozenEstimator":
                return transform(trace, step.estimator, row, path)
            case "FunctionTransformer":
                return _function_transformer(trace, step, row)
        if kind not in _CONVERTERS:
            known = ", ".join(map(str, _CONVERTERS))
            raise UnsupportedError(f"is none of the steps that a bundle holds: {known}")
        trace.kinds_of_step.append(type(step).__name__)
        return list(_CONVERTERS[kind](trace, step, row))


def _side_by_side(trace: Trace, step: Any, row: list[Symbol], path: str) -> list[Symbol]:
    result: list[Symbol] = []
    for name, inner, own in _branches(step, row):
        features = transform(trace, inner, own, within(path, name)) if own else []
        if (weight := (step.transformer_weights or {}).get(name)) is not None:
            features = [_times(trace, feature, weight) for feature in features]
        result += features
    return result


def _branches(step: Any, row: list[Symbol]) -> list[tuple[str, Any, list[Symbol]]]:
    if kind_of(step) == "FeatureUnion":
        return [(name, inner, row) for name, inner in step.transformer_list]
    # No public attribute has the positions that names, masks, slices and functions came to.
    positions = step._transformer_to_input_indices
    return [
        (name, inner, [row[at] for at in positions[name]]) for name, inner, _ in step.transformers_
    ]


def _times(trace: Trace, symbol: Symbol, weight: float) -> Symbol:
    feature = trace.number(symbol)
    if weight == 0:
        return feature._replace(slots=(), weights=(), offset=0.0)
    return feature.standardised(0.0, 1 / weight)
