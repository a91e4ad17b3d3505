"""From a fitted SVM, ours or scikit-learn's, to a model."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from service.conversion.parts import Parts
from service.conversion.refusal import UnsupportedError, kind_of, library_of
from service.exchange.libsvm_import import squared_norms
from service.formats.dataset import stored_by_values
from service.models.scikit_learn import ScikitLearnModel
from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense
from svm_engine.kernels.kernel import Kernel
from svm_engine.model import Model
from svm_engine.multiclass import class_pairs, from_libsvm_layout

# Far too small for float32, so that scores are computed in float64.
_FLOAT64_TOL = 1e-12
_TINY = float(np.finfo(np.float64).tiny)


def has_support_vectors(svm: Any) -> bool:
    return kind_of(svm) not in ("LinearSVC", "LinearSVR")


def convert_svm(parts: Parts) -> Model:
    svm = parts.svm
    if callable(getattr(svm, "kernel", None)):
        raise UnsupportedError("has a function as its kernel, and the server runs no code")
    if library_of(svm) == "svm_engine":
        model: Model = svm.model_
    else:
        model = _of_libsvm(svm) if has_support_vectors(svm) else _of_liblinear(svm)
    if parts.calibrators is not None:
        return _calibrated(model, svm, parts.calibrators)
    if library_of(svm) == "sklearn" and len(getattr(svm, "_probA", ())):
        # LIBSVM's sigmoid is 1 / (1 + exp(A * score + B)), with two classes the other way round.
        offsets = svm._probB if len(svm.classes_) == 2 else -svm._probB
        sigmoids = np.column_stack([-svm._probA, offsets])
        return _with_rules(model, sigmoids, calibration="libsvm", break_ties=bool(svm.break_ties))
    if getattr(svm, "break_ties", False) and model.sigmoids is None:
        return _with_rules(model, None, break_ties=True)
    return model


def support_classes(svm: Any) -> IndexArray | None:
    if not hasattr(svm, "classes_"):
        return None
    n_classes = len(svm.classes_)
    if has_support_vectors(svm):
        return np.repeat(np.arange(n_classes), svm.n_support_)
    return np.array([1]) if n_classes == 2 else np.arange(n_classes)


def _of_libsvm(svm: Any) -> Model:
    is_precomputed = svm.kernel == "precomputed"
    kernel = Kernel(svm.kernel)
    if svm.kernel != "linear" and not is_precomputed:
        kernel = Kernel(svm.kernel, float(svm._gamma), int(svm.degree), float(svm.coef0))
    support = svm.support_.astype(np.int64)
    vectors = np.empty((len(support), 0)) if is_precomputed else _rows(svm.support_vectors_)
    layout = to_dense(svm.dual_coef_)
    pairs = None
    coefficients = sparse.csr_array(layout)
    if (classes := support_classes(svm)) is not None:
        pairs = class_pairs(len(svm.classes_), 2**40, "ovo")
        if len(pairs) > 1:
            coefficients = from_libsvm_layout(layout, pairs, classes)
    model = Model(
        kernel=kernel,
        support=support,
        support_vectors=vectors,
        coefficients=coefficients,
        intercepts=_intercepts(svm, len(svm.intercept_)),
        squared_norms=np.zeros(len(svm.intercept_)),
        n_features=int(svm.shape_fit_[1]),
        tol=min(float(svm.tol), 1e-3) or _FLOAT64_TOL,
        pairs=pairs,
    )
    return model if is_precomputed else replace(model, squared_norms=squared_norms(model))


def _of_liblinear(svm: Any) -> Model:
    """It has no support vectors, so each function's w stands in as its only one."""
    w = np.atleast_2d(to_dense(svm.coef_))
    n_classes = len(getattr(svm, "classes_", ()))
    return Model(
        kernel=Kernel("linear"),
        support=np.arange(len(w)),
        support_vectors=_rows(w),
        coefficients=sparse.eye_array(len(w), format="csr"),
        intercepts=_intercepts(svm, len(w)),
        squared_norms=np.square(w, dtype=np.float64).sum(axis=1),
        n_features=w.shape[1],
        tol=min(float(svm.tol), 1e-3),
        pairs=class_pairs(n_classes, 2**40, "ovr") if n_classes else None,
    )


def _intercepts(svm: Any, count: int) -> FloatArray:
    intercepts: FloatArray = np.zeros(count) + svm.intercept_
    # These two count a score of exactly 0, as a text without a known word may get, as negative.
    is_strict = kind_of(svm) in ("LinearSVC", "OneClassSVM")
    return intercepts - _TINY if is_strict and count == 1 else intercepts


def _rows(vectors: Any) -> Matrix:
    if not sparse.issparse(vectors):
        return stored_by_values(np.ascontiguousarray(vectors, np.float64))
    copy = sparse.csr_array(vectors, dtype=np.float64, copy=True)
    copy.sum_duplicates()
    return stored_by_values(copy)


def reordered(model: Model, order: IndexArray) -> Model:
    """No kernel depends on the order of the features."""
    return replace(model, support_vectors=_rows(model.support_vectors[:, order]))


def _calibrated(model: Model, svm: Any, calibrators: list[Any]) -> Model:
    sigmoids = -np.array([[one.a_, one.b_] for one in calibrators], np.float64)
    model = replace(model, preferences=None)
    if len(svm.classes_) == 2:
        return replace(model, sigmoids=sigmoids)
    if getattr(svm, "decision_function_shape", "ovr") != "ovr":
        raise UnsupportedError("can be calibrated only with decision_function_shape='ovr'")
    return _with_rules(model, sigmoids, calibration="per_class")


def _with_rules(model: Model, sigmoids: FloatArray | None, **rules: Any) -> Model:
    """These rules have jumps, so that even a small error in a score could show."""
    changes: dict[str, Any] = {"sigmoids": sigmoids, "tol": _FLOAT64_TOL}
    return ScikitLearnModel(**model.__getstate__() | changes | rules)
