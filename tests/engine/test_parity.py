"""Every formulation against LIBSVM, through scikit-learn."""

import numpy as np
import pytest
import sklearn.svm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits, load_wine, make_classification
from sklearn.preprocessing import scale

import svm_engine
from tests import outside_data
from tests.engine import checker
from tests.slow import slow_case, slow_if

FORMULATIONS = {
    "SVC": {"C": 3.0},
    "NuSVC": {"nu": 0.5},
    "SVR": {"C": 2.0, "epsilon": 0.2},
    "NuSVR": {"C": 2.0, "nu": 0.4},
    "OneClassSVM": {"nu": 0.3},
}
KERNELS = ["linear", "poly", "rbf", "laplacian", "precomputed"]


def fit_libsvm(name, X, y, weights, **settings):
    """LIBSVM has no laplacian kernel, so it gets the matrix."""
    reference = getattr(sklearn.svm, name)(**settings)
    if reference.kernel != "laplacian":
        return reference.fit(X, y, sample_weight=weights)
    matrix = checker.kernel_matrix("laplacian", X, X, checker.gamma_of(reference, X))
    reference.set_params(kernel="precomputed").fit(matrix, y, sample_weight=weights)
    return reference.set_params(kernel="laplacian")


def compare(name, kernel, X, y, weights, is_sparse, compare_scores=True, **settings):
    if kernel == "precomputed":
        X, is_sparse = checker.kernel_matrix("rbf", X, X, 1 / X.shape[1]), False
    if name == "OneClassSVM" and kernel == "linear":
        X = X + 1  # around the origin the solution is w = 0
    settings = FORMULATIONS[name] | {"kernel": kernel, "coef0": 1.0} | settings
    given_X = sparse.csr_matrix(X) if is_sparse else X
    reference = fit_libsvm(name, X, y, weights, **settings, tol=1e-6)
    best = checker.judge(reference, X, y, weights).objective

    ours = getattr(svm_engine, name)(**settings, tol=1e-3 if compare_scores else 1e-5)
    objective = checker.assert_optimal(ours.fit(given_X, y, weights), X, y, weights).objective
    assert objective <= best + 1e-4 * abs(best) + 1e-9

    ours.set_params(tol=1e-7).fit(given_X, y, weights)
    checker.assert_optimal(ours, X, y, weights)
    expected, found = checker.scores(reference, X, X), checker.scores(ours, X, X)
    if not compare_scores:  # without a free support vector, a range of biases is optimal
        expected, found = expected - reference.intercept_, found - ours.intercept_
    # LIBSVM keeps kernel values in float32, which limits how well it can be matched.
    assert_allclose(found, expected, atol=2e-3 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("is_weighted", [False, True], ids=["unweighted", "weighted"])
@pytest.mark.parametrize("is_sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", FORMULATIONS)
def test_real_data_gives_libsvms_objective_and_scores(name, kernel, is_sparse, is_weighted):
    slow_if((name, kernel, is_sparse) == ("NuSVR", "poly", True))
    if is_sparse:  # mostly zeros, so that the sparse tiles run
        X, digits = load_digits(n_class=3, return_X_y=True)
        X = np.where(X > 13, X / 16, 0)
        y = scale(digits + X[:, 20]) if "SVR" in name else digits
    else:
        X, y = (load_diabetes if "SVR" in name else load_wine)(return_X_y=True)
        X, y = scale(X), scale(y) if "SVR" in name else y
    weights = np.random.default_rng(0).uniform(0.3, 3, len(y)) if is_weighted else None
    compare(name, kernel, X, y, weights, is_sparse)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("name", FORMULATIONS)
@given(
    seed=st.integers(0, 2**32 - 1),
    n_rows=st.integers(8, 90),
    width=st.sampled_from([2, 3, 7, 40]),
    is_sparse=st.booleans(),
    is_weighted=st.booleans(),
)
def test_random_data_gives_libsvms_objective(
    name, kernel, seed, n_rows, width, is_sparse, is_weighted
):
    random = np.random.default_rng(seed)
    y = np.arange(n_rows) % 2
    X = random.normal(size=(n_rows, width)) * (random.random((n_rows, width)) < max(0.1, 3 / width))
    X[:, 0] += 4 * y
    if "SVR" in name:
        y = X[:, 1] + random.normal(size=n_rows)
    weights = random.uniform(0.7, 1.4, n_rows) if is_weighted else None
    compare(name, kernel, X, y, weights, is_sparse, compare_scores=False)


@pytest.mark.parametrize(
    ("name", "data", "settings"),
    [
        ("SVC", "spambase", {"C": 10}),
        slow_case("SVC", "a9a", {}),
        slow_case("SVC", "a9a", {"kernel": "linear", "C": 0.1}),
        slow_case("NuSVC", "magic", {"nu": 0.35}),
        slow_case("SVR", "cadata", {}),
        slow_case("NuSVR", "cpusmall", {}),
        ("OneClassSVM", "shuttle", {"nu": 0.1}),
    ],
)
def test_larger_data_gives_libsvms_objective(name, data, settings):
    X, y = outside_data.numeric(data, rows=9000, standardize=data != "a9a")
    y = scale(y) if "SVR" in name else y
    ours = checker.assert_optimal(getattr(svm_engine, name)(**settings).fit(X, y), X, y)
    theirs = checker.judge(getattr(sklearn.svm, name)(**settings).fit(X, y), X, y)
    assert ours.objective <= theirs.objective + 1e-4 * abs(theirs.objective)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("to_input", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "rbf", "sigmoid"])
def test_classifier_attributes_have_scikit_learns_layout_and_signs(n_classes, to_input, kernel):
    X, y = make_classification(160, 6, n_informative=4, n_classes=n_classes, random_state=0)
    settings = {"kernel": kernel, "gamma": 0.02, "tol": 1e-8, "class_weight": {0: 2.0}}
    ours = svm_engine.SVC(**settings).fit(to_input(X), y)
    theirs = sklearn.svm.SVC(**settings).fit(to_input(X), y)

    for name in ["classes_", "support_", "n_support_", "class_weight_", "shape_fit_"]:
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ["dual_coef_", "intercept_", "support_vectors_"] + ["coef_"] * (kernel == "linear"):
        assert type(getattr(ours, name)) is type(getattr(theirs, name))
        found, expected = checker.dense(getattr(ours, name)), checker.dense(getattr(theirs, name))
        assert_allclose(found, expected, atol=2e-3)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for shape in ["ovr", "ovo"]:
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_novelty_methods_match_scikit_learn():
    X, new = np.random.default_rng(0).normal(size=(2, 200, 3))
    ours = svm_engine.OneClassSVM(nu=0.2, tol=1e-8).fit(X)
    theirs = sklearn.svm.OneClassSVM(nu=0.2, tol=1e-8).fit(X)
    assert_allclose(ours.offset_, theirs.offset_, atol=1e-5)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new), atol=1e-5)
    assert_array_equal(ours.predict(new), theirs.predict(new))


@pytest.mark.parametrize("name", FORMULATIONS)
def test_parameters_and_defaults_are_scikit_learns(name):
    ours, theirs = (
        getattr(svm_engine, name)().get_params(),
        getattr(sklearn.svm, name)().get_params(),
    )
    getattr(svm_engine, name)(**theirs).fit([[0], [1]], [0, 1])
    theirs.pop("probability", None)
    assert {key: ours[key] for key in theirs} == theirs
