"""Checking parameters and inputs. Plain float64 matrices skip scikit-learn's slower checks."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray, is_finite, stored_values
from svm_engine.kernels.kernel import BUILT_IN

_Rule = tuple[Callable[[Any], bool], str]


def _one_of(*options: str) -> _Rule:
    return lambda v: isinstance(v, str) and v in options, " or ".join(map(repr, options))


def _number(test: Callable[[Any], bool], description: str, kind: type = Real) -> _Rule:
    # Plain types come first, since abstract ones take several times as long to check.
    kinds = (float, int, Real) if kind is Real else (int, kind)
    return lambda v: isinstance(v, kinds) and test(v), description


def _either(first: _Rule, second: _Rule) -> _Rule:
    return lambda v: first[0](v) or second[0](v), f"{first[1]} or {second[1]}"


_NONE: _Rule = (lambda v: v is None, "None")
_FLAG: _Rule = (lambda v: isinstance(v, bool | np.bool_), "True or False")
_POSITIVE = _number(lambda v: 0 < v < math.inf, "a finite number above 0")
_NOT_NEGATIVE = _number(lambda v: 0 <= v < math.inf, "a finite number of at least 0")
_WHOLE = _number(lambda v: v >= 0, "a whole number of at least 0", Integral)

_RULES: dict[str, _Rule] = {
    "C": _number(lambda v: v > 0, "a number above 0"),
    "nu": _number(lambda v: 0 < v <= 1, "a number above 0 and at most 1"),
    "epsilon": _NOT_NEGATIVE,
    "kernel": _either(_one_of(*BUILT_IN, "precomputed"), (callable, "a function")),
    "degree": _WHOLE,
    "gamma": _either(_one_of("scale", "auto"), _NOT_NEGATIVE),
    "sigma": _either(_NONE, _number(lambda v: 1e-150 < v < 1e150, "a finite number above 0")),
    "coef0": _number(math.isfinite, "a finite number"),
    "tol": _POSITIVE,
    "cache_size": _POSITIVE,
    "max_iter": _number(lambda v: v == -1 or v > 0, "-1 or a whole number above 0", Integral),
    "shrinking": _FLAG,
    # "deprecated" is what scikit-learn's get_params() gives for its default.
    "probability": (lambda v: _FLAG[0](v) or v == "deprecated", _FLAG[1]),
    "break_ties": _FLAG,
    "verbose": _either(_FLAG, _WHOLE),
    "class_weight": (
        lambda v: v is None or isinstance(v, dict) or v == "balanced",
        "None, 'balanced' or a dict",
    ),
    "decision_function_shape": _one_of("ovr", "ovo"),
    "multiclass": _one_of("ovo", "ovr"),
    "n_jobs": _either(_NONE, _number(lambda v: v != 0, "a whole number other than 0", Integral)),
    "eta0": _POSITIVE,
    "shuffle": _FLAG,
    "fit_intercept": _FLAG,
    "n_iter_no_change": _number(lambda v: v >= 1, "a whole number of at least 1", Integral),
}


def check_parameters(estimator: Any) -> None:
    for name, value in vars(estimator).items():
        if name in _RULES and not _RULES[name][0](value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{_RULES[name][1]}. Got {value!r} instead."
            )


def _as_plain(X: Any) -> Matrix | None:
    """X, if it already has a form that the engine takes."""
    is_csr = type(X) in (sparse.csr_array, sparse.csr_matrix)
    if (
        not (is_csr or type(X) is np.ndarray)
        or X.dtype != np.float64
        or X.ndim != 2
        or 0 in X.shape
    ):
        return None
    if not is_csr:
        return np.ascontiguousarray(X)
    return sparse.csr_array(X) if X.has_canonical_format else None


def check_features(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as finite, C-ordered float64 or canonical CSR. The caller's arrays are left alone."""
    plain = None if hasattr(estimator, "feature_names_in_") else _as_plain(X)
    if plain is not None and is_finite(stored_values(plain)[None]):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return plain
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, order="C")
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    return X


def _check_target(estimator: Any, y: Any, n_rows: int, dtype: Any) -> RealArray:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    is_plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biuf"
    if not (is_plain and np.isfinite(y).all()):
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=dtype, input_name="y")
    if len(y) != n_rows:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {n_rows} rows and {len(y)} targets."
        )
    return np.asarray(y, dtype=dtype)


def check_quantities(estimator: Any, y: Any, n_rows: int) -> FloatArray:
    quantities = np.array(_check_target(estimator, y, n_rows, np.float64))
    if (size := np.abs(quantities).max()) > 1e25:
        raise ValueError(f"y reaches {size:.1e}, too large to solve for. Scale it.")
    return quantities


def check_labels(estimator: Any, y: Any, n_rows: int) -> tuple[RealArray, IndexArray]:
    """The sorted classes, and each row's index among them."""
    y = _check_target(estimator, y, n_rows, None)
    if y.dtype.kind not in "biuU" and not (y.dtype.kind == "f" and (y == np.rint(y)).all()):
        check_classification_targets(y)
    classes = np.unique(y)
    return classes, classes.searchsorted(y)


def check_weights(sample_weight: Any, n_rows: int) -> FloatArray:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights: FloatArray = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if (weights < 0).any():
        row = int(np.argmax(weights < 0))
        raise ValueError(f"Negative values in sample_weight: row {row} has {weights[row]:g}.")
    if not weights.any():
        raise ValueError("Every sample weight is zero; at least one must be a non-zero number.")
    return weights


def check_class_weights(
    class_weight: Any,
    labels: RealArray,
    classes: IndexArray,
    weights: FloatArray,
    counts: IndexArray | None = None,
) -> FloatArray:
    """One weight for each of `labels`; `classes` gives each row's index among them."""
    result = np.ones(len(labels))
    if class_weight is not None:
        # A search balances by each fold's training rows, as a fit to them alone would.
        with np.errstate(divide="ignore"):
            result = compute_class_weight(
                class_weight, classes=labels, y=labels[classes], sample_weight=counts
            )
        if class_weight == "balanced":
            result[np.isinf(result)] = 0.0
    if not (np.isfinite(result) & (result >= 0)).all():
        raise ValueError(f"Class weights must be finite and not negative. Got {class_weight!r}.")
    if np.count_nonzero(np.bincount(classes, weights) * result) < 2:
        raise ValueError(
            "Rows with positive weights must come from at least two classes, not 1 class."
        )
    return result
