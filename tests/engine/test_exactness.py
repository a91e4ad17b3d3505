"""`converged_` and `tol` mean what they say, in every precision and on every path."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.preprocessing import scale

from svm_engine import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests import outside_data
from tests.engine import awkward, checker
from tests.slow import slow_case, slow_if


def noisy_classes(n_rows, n_classes=2, width=8):
    return make_classification(
        n_rows, width, n_informative=5, n_classes=n_classes, flip_y=0.05, random_state=0
    )


@pytest.mark.parametrize("C", [1e-3, 1e-1, 1e1, 1e3, 1e5])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("machine", [SVC, SVR])
def test_gap_and_scores_hold_for_every_C(machine, kernel, C):
    slow_if(machine is SVR and kernel == "rbf" and C >= 1e3)
    X, y = (
        noisy_classes(1100) if machine is SVC else make_friedman1(1100, 6, noise=1, random_state=0)
    )
    y = y if machine is SVC else scale(y)
    model = machine(C=C, kernel=kernel, coef0=1).fit(X, y)
    verdict = checker.assert_optimal(model, X, y)
    assert model.kkt_gap_ < model.tol
    assert model.objective_ == pytest.approx(verdict.objective, rel=1e-4)

    score = model.decision_function if machine is SVC else model.predict
    new = X + 0.1
    expected = checker.scores(model, X, new)[:, 0]
    assert_allclose(score(new), expected, rtol=0, atol=model.tol)
    assert_allclose(
        [score(new[[row]])[0] for row in range(9)], expected[:9], rtol=0, atol=model.tol
    )


@pytest.mark.parametrize(
    ("data", "model", "standardize"),
    [
        slow_case("magic", SVC(C=100), True),
        ("spambase", SVC(C=1000), True),
        ("spambase", SVC(C=100, gamma=0.01), False),
        ("spambase", SVC(kernel="linear"), False),
        slow_case("w8a", SVC(C=10), False),
        slow_case("a9a", SVC(C=30, kernel="laplacian", tol=1e-5), False),
        slow_case("skin", SVC(C=1000), True),
        slow_case("usps", SVC(kernel="poly", coef0=1, C=10, decision_function_shape="ovo"), False),
        slow_case("cpusmall", SVR(C=100, epsilon=1), True),
        slow_case("cod-rna", NuSVC(nu=0.2), True),
    ],
    ids=str,
)
def test_gap_and_scores_hold_where_float32_is_strained(data, model, standardize):
    X, y = outside_data.numeric(data, rows=9000, standardize=standardize)
    checker.assert_optimal(model.fit(X, y), X, y)
    found = getattr(model, "decision_function", model.predict)(X).reshape(len(X), -1)
    assert_allclose(found, checker.scores(model, X, X), rtol=0, atol=model.tol)


@pytest.mark.parametrize(
    "model",
    [SVC(), SVC(shrinking=False), NuSVC(nu=0.4), SVR(), NuSVR(), OneClassSVM(nu=0.2)],
    ids=str,
)
def test_large_problems_with_repeated_and_weightless_rows_are_solved(model):
    X, y = noisy_classes(9000)
    X, y = np.vstack([X, X[:900]]), np.r_[y, y[:600], 1 - y[600:900]]
    weights = np.random.default_rng(0).choice([0, 0.5, 1, 2], len(y))
    checker.assert_optimal(model.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("width", [8, 150])
def test_threads_and_the_row_cache_do_not_change_a_bit(n_classes, width):
    X, y = noisy_classes(4000, n_classes, width)
    # 150 MB is the least that leaves blocks at full size. Two threads split it between them.
    first, *others = (
        SVC(C=5, n_jobs=n_jobs, cache_size=size, probability=True).fit(X, y)
        for n_jobs, size in [(1, 2000), (2, 150), (7, 150)]
    )
    for other in others:
        assert_array_equal(other.dual_coef_, first.dual_coef_)
        assert_array_equal(other.intercept_, first.intercept_)
        assert_array_equal(other.predict_proba(X), first.predict_proba(X))


def test_labels_are_the_same_alone_and_in_a_batch_even_on_the_boundary():
    X, y = noisy_classes(3000)
    model = SVC(C=10).fit(X, y)
    inside, outside = X[model.predict(X) == 1][:500], X[model.predict(X) == 0][:500]
    for _ in range(25):
        middle = (inside + outside) / 2
        is_inside = checker.scores(model, X, middle) > 0
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    assert model.predict(inside).all()
    assert not model.predict(outside).any()


def one_hot(n_rows, n_columns, n_levels):
    random = np.random.default_rng(0)
    columns = [np.eye(n_levels)[random.integers(n_levels, size=n_rows)] for _ in range(n_columns)]
    return np.hstack(columns)


def two_clusters(n_rows, distance, jitter=0.0):
    y = np.arange(n_rows) % 2
    return distance * y[:, None] + jitter * np.random.default_rng(0).normal(size=(n_rows, 1)), y


@pytest.mark.parametrize(
    ("model", "make"),
    [
        (OneClassSVM(gamma=0.1, nu=0.8), lambda: (one_hot(100_000, 3, 10), None)),
        slow_case(OneClassSVM(gamma=0.1, nu=0.8), lambda: (one_hot(300_000, 3, 10), None)),
        (OneClassSVM(), lambda: (one_hot(100_000, 4, 8), None)),
        (SVC(C=10, gamma=1), lambda: two_clusters(10_000, 0.002)),
        (SVC(C=100, gamma=1), lambda: two_clusters(4000, 1e-5, 1e-9)),
        (SVC(C=30, gamma=1), lambda: two_clusters(4000, 0.0047, 1e-9)),
        slow_case(SVC(C=3, gamma=1), lambda: two_clusters(40_000, 0.0047, 1e-9)),
    ],
    ids=lambda value: str(value) if hasattr(value, "fit") else "",
)
def test_rounding_errors_that_repeat_stay_within_tol(model, make):
    X, y = make()
    assert model.fit(X, y).converged_
    if y is not None:
        checker.assert_optimal(model, X, y)
    rows = np.vstack([X[:50], X[:50] + np.linspace(0, 1, 50)[:, None]])
    expected = checker.scores(model, X, rows)[:, 0]
    assert_allclose(model.decision_function(rows), expected, rtol=0, atol=model.tol)


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="long double is float64 here")
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian", "precomputed"])
def test_a_tol_near_the_rounding_of_float64_is_met(kernel, form):
    X, y = noisy_classes(600)
    X, y = X[y.argsort()], np.sort(y)  # which makes running sums large
    X = checker.kernel_matrix("rbf", X, X, 0.1) if kernel == "precomputed" else form(X / 3)
    checker.assert_optimal(SVC(kernel=kernel, tol=2e-13).fit(X, y), X, y)


def test_novelty_is_the_same_alone_and_in_a_batch():
    X = one_hot(4000, 4, 10)
    model = OneClassSVM(gamma="auto").fit(X)
    assert_array_equal([model.predict(row[None])[0] for row in X], model.predict(X))


def test_a_linear_score_that_is_zero_by_symmetry_has_one_sign():
    half = np.random.default_rng(0).normal(size=(40, 30)) + np.eye(30)[0]
    mirror = np.arange(30)[::-1]
    X, y = np.vstack([half, half[:, mirror]]), np.repeat([0, 1], 40)
    model = SVC(kernel="linear", C=1e-3).fit(X, y)
    rows = 1e3 * (half + half[:, mirror])
    assert_array_equal([model.predict(row[None])[0] for row in rows], model.predict(rows))


# After a plain run come problems that each need a different one of the solver's remedies.
@pytest.mark.parametrize("index", [*range(100, 190), 19, 262, 306, 349, 891, 1210, 1822])
def test_awkward_problems_keep_every_promise(index):
    case = awkward.draw(1, index)
    assert not awkward.examine(case).broken_promises, case


def test_a_local_optimum_without_a_margin_is_left_for_another():
    case = awkward.draw(4, 1927)
    assert (case.machine, case.settings["kernel"]) == ("NuSVC", "sigmoid")
    finding = awkward.examine(case)
    assert finding.converged
    assert not finding.broken_promises


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly"])
def test_wide_sparse_rows_are_solved_like_dense_ones(kernel):
    X = sparse.random_array((700, 3000), density=0.01, rng=0, format="csr")
    y = X[:, :1500].sum(axis=1) > X[:, 1500:].sum(axis=1)
    model = SVC(kernel=kernel, C=10, coef0=1).fit(X, y)
    checker.assert_optimal(model, X, y)
    for rows in (slice(0, 1), slice(0, 300)):
        expected = checker.scores(model, X, X[rows])[:, 0]
        assert_allclose(model.decision_function(X[rows]), expected, rtol=0, atol=model.tol)


def test_one_vs_rest_solves_each_class_against_the_others():
    X, y = noisy_classes(400, n_classes=4)
    model = SVC(multiclass="ovr", class_weight={1: 3}).fit(X, y)
    checker.assert_optimal(model, X, y)
    scores = checker.scores(model, X, X)
    assert_allclose(model.decision_function(X), scores, atol=model.tol)
    assert_array_equal(model.predict(X), scores.argmax(axis=1))


def test_far_queries_score_as_the_intercept():
    X, y = noisy_classes(2000)
    model = SVC().fit(X, y)
    far = X * np.logspace(3, 200, len(X))[:, None]
    assert_allclose(model.decision_function(far), model.intercept_[0], atol=model.tol)
