"""An independent judge of fitted models: float64 NumPy and SciPy, and public attributes only.

It reads our estimators and scikit-learn's alike, and shares no code with the engine.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix, dtype=float)


def gamma_of(model, X):
    if getattr(model, "sigma", None):
        return 1 / (2 * model.sigma**2)
    if model.gamma == "scale":
        return 1 / (X.shape[1] * X.var()) if X.var() else 1.0
    return 1 / X.shape[1] if model.gamma == "auto" else model.gamma


def kernel_matrix(name, A, B, gamma=1.0, degree=3, coef0=0.0):
    if name == "rbf":
        a, b = np.square(A).sum(axis=1), np.square(B).sum(axis=1)
        # Much faster on wide rows, and exact enough where the norms are moderate.
        if A.shape[1] > 8 and gamma * max(a.max(), b.max(initial=0)) < 1e4:
            return np.exp(-gamma * (a[:, None] + b - 2 * A @ B.T))
        return np.exp(-gamma * cdist(A, B, "sqeuclidean"))
    if name == "laplacian":
        return np.exp(-gamma * cdist(A, B, "cityblock"))
    if name == "poly":
        return (gamma * A @ B.T + coef0) ** degree
    return np.tanh(gamma * A @ B.T + coef0) if name == "sigmoid" else A @ B.T


def functions(model):
    """Each function's (positive class, negative class or None, coefficients on support_)."""
    dual = dense(model.dual_coef_)
    classes = getattr(model, "classes_", [None, None])
    if len(classes) == 2:
        return [(classes[1], classes[0], dual[0])]
    if getattr(model, "multiclass", "ovo") == "ovr":
        return [(label, None, row) for label, row in zip(classes, dual, strict=True)]
    owner = np.repeat(np.arange(len(classes)), model.n_support_)
    return [
        (classes[i], classes[j], dual[j - 1] * (owner == i) + dual[i] * (owner == j))
        for i, j in combinations(range(len(classes)), 2)
    ]


def resolution(model, X_train, X_new):
    """(rows, functions): the usual bound on the rounding error of the formula in float64."""
    coefficients = np.abs([row for _, _, row in functions(model)]).T
    sizes = np.tile(coefficients.sum(axis=0), (len(X_new), 1))
    if model.kernel in ("linear", "poly"):
        vectors = np.abs(X_train[model.support_])
        settings = gamma_of(model, X_train), model.degree, abs(model.coef0)
        sizes = kernel_matrix(model.kernel, np.abs(X_new), vectors, *settings) @ coefficients
    operations = len(coefficients) + model.degree * (X_new.shape[1] + 2)
    return np.finfo(float).eps / 2 * (operations * sizes + np.abs(model.intercept_))


def scores(model, X_train, X_new, dtype=float):
    """(rows, functions), by the formula. Only kernels of a dot product heed `dtype`."""
    coefficients = np.array([row for _, _, row in functions(model)], dtype).T
    if model.kernel == "linear":
        return X_new @ (X_train[model.support_].T @ coefficients) + model.intercept_
    X_train, X_new = dense(X_train), dense(X_new)
    if model.kernel == "precomputed":
        return X_new[:, model.support_] @ coefficients + model.intercept_
    settings = gamma_of(model, X_train), model.degree, model.coef0
    X_new = X_new.astype(dtype) if model.kernel in ("poly", "sigmoid") else X_new
    pieces = [
        kernel_matrix(model.kernel, piece, X_train[model.support_], *settings) @ coefficients
        for piece in np.array_split(X_new, len(X_new) // 2000 + 1)
    ]
    return np.vstack(pieces) + model.intercept_


@dataclass
class Verdict:
    gap: float
    objective: float  # the dual, as minimised, summed over the functions


def judge(model, X, y=None, sample_weight=None, slack=1e-9, dtype=float):
    """Check that the coefficients are feasible to within `slack`, and measure how good they are."""
    products = scores(model, X, X, dtype) - model.intercept_
    weights = np.ones(len(products)) if sample_weight is None else np.asarray(sample_weight, float)
    kind, verdicts = getattr(model, "kind", type(model).__name__), []
    if hasattr(model, "classes_"):
        weights = weights * model.class_weight_[np.searchsorted(model.classes_, y)]
    for (positive, negative, coefficients), f in zip(functions(model), products.T, strict=True):
        beta = np.zeros(len(f))
        beta[model.support_] = coefficients
        rows, target = weights > 0, y
        if positive is not None:
            rows &= negative is None or np.isin(y, [positive, negative])
            target = np.where(y == positive, 1.0, -1.0)
        assert not beta[~rows].any()
        target = None if target is None else target[rows]
        verdicts.append(_JUDGES[kind](model, beta[rows], f[rows], target, weights[rows], slack))
    return Verdict(max(v.gap for v in verdicts), sum(v.objective for v in verdicts))


def _gap(alpha, cap, gradient, sign, slack):
    """LIBSVM's m - M, for 0 <= alpha <= cap with sum(sign * alpha) fixed."""
    assert (alpha >= 0).all()
    assert (alpha <= cap * (1 + slack)).all()
    can_grow, can_fall = alpha < cap * (1 - slack), alpha > 0
    slope = -sign * gradient
    highest = slope[np.where(sign > 0, can_grow, can_fall)].max(initial=-np.inf)
    lowest = slope[np.where(sign > 0, can_fall, can_grow)].min(initial=np.inf)
    return max(0.0, highest - lowest)


def _assert_sum(values, expected, slack):
    assert abs(values.sum() - expected) <= slack * np.abs(values).sum() + 1e-300


def _c_svc(model, beta, f, y, weights, slack):
    _assert_sum(beta, 0, slack)
    return Verdict(_gap(y * beta, model.C * weights, y * f - 1, y, slack), beta @ f / 2 - y @ beta)


def _nu_svc(model, beta, f, y, weights, slack):
    _assert_sum(beta, 0, slack)
    # The coefficients were divided by the margin, which their known sum gives back.
    scale = np.abs(beta).sum() / (model.nu * weights.sum())
    sides = [y > 0, y < 0]
    gap = max(_gap((y * beta)[s], scale * weights[s], (y * f)[s], y[s], slack) for s in sides)
    return Verdict(gap, beta @ f / 2 / scale**2)


def _one_class(model, beta, f, y, weights, slack):
    _assert_sum(beta, model.nu * weights.sum(), slack)
    return Verdict(_gap(beta, weights, f, np.ones(len(f)), slack), beta @ f / 2)


def _svr(model, beta, f, y, weights, slack):
    _assert_sum(beta, 0, slack)
    alpha, sign = np.maximum(np.r_[beta, -beta], 0), np.repeat([1, -1], len(f))
    gap = _gap(
        alpha, model.C * np.r_[weights, weights], model.epsilon + np.r_[f - y, y - f], sign, slack
    )
    return Verdict(gap, beta @ f / 2 - y @ beta + model.epsilon * np.abs(beta).sum())


def _nu_svr(model, beta, f, y, weights, slack):
    _assert_sum(beta, 0, slack)
    cap, ones = model.C * weights, np.ones(len(f))
    spare = model.nu * cap.sum() - np.abs(beta).sum()
    assert spare >= -slack * cap.sum()
    if spare > slack * cap.sum():  # the budget does not bind, so the tube has no width
        gap = _gap(beta + cap, 2 * cap, f - y, ones, slack)
    else:
        gap = max(_gap(np.maximum(s * beta, 0), cap, s * (f - y), ones, slack) for s in (1, -1))
    return Verdict(gap, beta @ f / 2 - y @ beta)


_JUDGES = {
    "SVC": _c_svc,
    "NuSVC": _nu_svc,
    "OneClassSVM": _one_class,
    "SVR": _svr,
    "NuSVR": _nu_svr,
}


def assert_optimal(model, X, y=None, sample_weight=None):
    assert model.converged_
    verdict = judge(model, X, y, sample_weight)
    assert verdict.gap <= 2 * model.tol
    return verdict
