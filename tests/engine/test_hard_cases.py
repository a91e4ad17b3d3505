"""Inputs that have broken other SVM libraries, and their neighbours."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris, load_wine, make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning

from svm_engine import SVC, SVR, FitError, NuSVC, NuSVR, OneClassSVM
from svm_engine.solvers import interior_point
from tests.engine import checker
from tests.slow import slow_case

IRIS = load_iris(return_X_y=True)


def blobs(spread=1.0, n_rows=120):
    return make_blobs(n_rows, centers=[[-1.5, 0], [1.5, 1]], cluster_std=spread, random_state=0)


TEN_BLOBS = [part[:80] for part in make_blobs(100, centers=10, random_state=0)]
FAR_PAIR = np.array([[1e5, 1e5 + 1], [1e5 + 2, 1e5]]), np.array([0, 1])
NOISE = np.random.default_rng(0).random((1000, 2)), np.random.default_rng(1).integers(2, size=1000)


def name_of_model(value):
    return str(value) if hasattr(value, "fit") else ""


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (SVC(kernel="poly", gamma=1), *IRIS),
        (SVC(kernel="poly", gamma="auto"), *IRIS),
        (SVC(kernel="poly", gamma=1), *TEN_BLOBS),
        (SVC(kernel="poly", degree=7, gamma=4178.386, C=0.6652), *IRIS),
        (SVC(kernel="poly", degree=2, gamma=1), *FAR_PAIR),
        (SVR(kernel="poly", degree=2, gamma=1), *FAR_PAIR),
        (SVR(kernel="poly", gamma=1), *IRIS),
        (NuSVR(kernel="poly", gamma=1), *IRIS),
        (NuSVC(kernel="poly", nu=0.1), *load_wine(return_X_y=True)),
        (NuSVC(nu=0.6, gamma=50), *NOISE),
        (SVC(kernel="poly", gamma=1, coef0=1, C=100), *blobs(3, 3000)),
        (SVC(kernel="sigmoid"), *IRIS),
        (SVC(kernel="sigmoid", gamma=100, C=1e4, tol=1e-6), *IRIS),
        (SVC(kernel="sigmoid", gamma=2, coef0=-1, C=100), *blobs(2, 1500)),
        (SVR(kernel="sigmoid", gamma=2, C=100), *blobs(2)),
        (SVC(C=1e5, gamma=1e-3), *blobs(2, 600)),
        (OneClassSVM(kernel="poly", gamma=100, nu=0.11), *IRIS),
        (
            OneClassSVM(kernel="poly", gamma=1e12, nu=0.11),
            IRIS[0][:, :1] + np.arange(150)[:, None] / 1e3,
            None,
        ),
    ],
    ids=name_of_model,
)
def test_ill_conditioned_problems_are_solved(model, X, y):
    checker.assert_optimal(model.fit(X, y), X, y)
    assert np.max(model.n_iter_) < 1000 * len(X)


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        slow_case(SVR(kernel="poly", degree=7, gamma=4000), *IRIS),
        (SVC(C=1e14, kernel="linear"), *blobs(2)),
        (SVC(tol=1e-17), *blobs()),
    ],
    ids=name_of_model,
)
def test_problems_beyond_float64_end_with_advice(model, X, y):
    with pytest.warns(ConvergenceWarning, match="Scale the features"):
        assert not model.fit(X, y).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_max_iter_counts_pivots_too():
    steps = SVC(kernel="poly", gamma=1).fit(*IRIS).n_iter_.max()
    for limit in range(steps - 150, steps, 10):
        assert SVC(kernel="poly", gamma=1, max_iter=limit).fit(*IRIS).n_iter_.max() <= limit


@pytest.mark.parametrize("C", [1, np.inf])
def test_a_large_linear_problem_with_unscaled_columns_needs_few_steps(C):
    X = np.random.default_rng(0).normal(size=(30_000, 10))
    y = X.sum(axis=1) > 0
    X = (X + np.outer(y, np.full(10, 0.1))) * np.logspace(0, 4, 10)
    checker.assert_optimal(model := SVC(kernel="linear", C=C).fit(X, y), X, y)
    assert model.n_iter_ < len(X)


def test_rows_far_from_the_margin_cost_a_linear_fit_few_iterations(monkeypatch):
    y = np.arange(100_000) % 2
    X = np.random.default_rng(0).normal(size=(len(y), 10)) + np.outer(y, 8 * np.eye(10)[0])
    step = mock.Mock(wraps=interior_point._newton_step)
    monkeypatch.setattr(interior_point, "_newton_step", step)
    checker.assert_optimal(SVC(kernel="linear").fit(X, y), X, y)
    assert sum(len(call.args[0]) for call in step.call_args_list) < 5 * len(X)


@pytest.mark.parametrize(
    ("settings", "X"),
    [
        ({"nu": 0.05}, np.random.default_rng(0).integers(2, size=(500, 3))),
        ({"nu": 0.05, "gamma": 1e4}, blobs(n_rows=400)[0]),
        ({"nu": 1e-6}, blobs(n_rows=400)[0]),
        ({"nu": 0.1, "kernel": "linear"}, 1e-4 * IRIS[0]),
        ({"nu": 0.1}, blobs(n_rows=3000)[0]),
    ],
    ids=["on the boundary", "all free", "tiny nu", "tiny values", "float32"],
)
def test_at_most_nu_of_the_training_rows_are_novel(settings, X):
    model = OneClassSVM(**settings).fit(X)
    assert np.mean(model.predict(X) == -1) <= model.nu
    assert checker.judge(model, X).gap <= 2 * model.tol * min(1, model.offset_[0])
    assert model.predict(np.full((1, X.shape[1]), -9)) == -1


@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_the_features_unit_does_not_decide_whether_nu_leaves_a_margin(size):
    X, y = blobs()
    expected = NuSVC(kernel="linear", tol=1e-6).fit(X, y).decision_function(X)
    found = NuSVC(kernel="linear", tol=1e-6).fit(X * size, y).decision_function(X * size)
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("model", [SVC(), SVC(C=100), SVR(), NuSVR(), NuSVC(nu=0.9)], ids=str)
@pytest.mark.parametrize("seed", range(5))
def test_columns_of_very_different_scales_need_few_steps(model, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(60, 3))
    y = (X.sum(axis=1) + random.normal(size=60) > 0).astype(float)
    y[np.argsort(y)[:30]], y[np.argsort(y)[30:]] = 0, 1
    X *= [1, 100, 10_000]
    checker.assert_optimal(model.set_params(kernel="linear").fit(X, y), X, y)
    assert np.max(model.n_iter_) < 10_000


@pytest.mark.parametrize(
    ("model", "size"),
    [(SVC(kernel="poly", degree=30, gamma=1), 100), (SVC(kernel="linear"), 1e200)],
)
def test_overflow_is_named(model, size):
    X, y = blobs()
    with pytest.raises(FitError, match="overflow"):
        model.fit(X + size, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("size", [1e-3, 1, 1e3])
def test_the_hard_margin_separates_with_no_row_inside_it(kernel, size):
    X, y = blobs(0.4)
    model = SVC(C=np.inf, kernel=kernel).fit(X * size, y)
    checker.assert_optimal(model, X * size, y)
    assert ((2 * y - 1) * model.decision_function(X * size)).min() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("kernel", "X", "y"),
    [
        ("linear", *blobs(2)),
        ("linear", *blobs(2, 5000)),
        ("poly", *blobs(2)),
        ("rbf", [[0], [0], [1]], [0, 1, 1]),
    ],
)
def test_the_hard_margin_reports_overlapping_classes(kernel, X, y):
    with pytest.raises(FitError, match="classes overlap"):
        SVC(C=np.inf, kernel=kernel).fit(X, y)


@pytest.mark.parametrize("n_rows", [120, 3000])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(
    ("shift", "convert"),
    [(1e3, np.float32), (1e8, np.float64), (1e8, sparse.csr_matrix)],
    ids=["float32", "float64", "sparse"],
)
def test_moving_the_data_does_not_change_the_scores(shift, convert, kernel, n_rows):
    X, y = blobs(n_rows=n_rows)
    moved = convert(X + shift)
    X = checker.dense(moved) - shift
    expected = SVC(kernel=kernel, tol=1e-6).fit(X, y).decision_function(X)
    found = SVC(kernel=kernel, tol=1e-6).fit(moved, y).decision_function(moved)
    assert_allclose(found, expected, atol=1e-4)


def test_one_far_column_among_sparse_ones_does_not_blur_distances():
    X, y = blobs()
    X = np.hstack([X + 1e8, np.eye(len(X))])
    checker.assert_optimal(SVC(gamma=0.5).fit(sparse.csr_array(X), y), X, y)


@pytest.mark.parametrize("padding", [0, 200])
def test_clusters_far_from_each_other_keep_their_own_detail(padding):
    X, y = blobs(n_rows=1200)
    X = np.hstack([X + 1e8 * (np.arange(len(X)) % 3)[:, None], np.zeros((len(X), padding))])
    checker.assert_optimal(SVC(gamma=0.5).fit(X, y), X, y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[1.0, 2.0]] * 4, [0, 1, 0, 1]),
        ([[0.0]] * 3000, [0, 1, 1] * 1000),
        ([[0.0], [1.0]], [0, 1]),
        ([[0.0], [1.0], [2.0]], [0, 1, 2]),
    ],
    ids=["identical", "all zero", "one per class", "one each of three"],
)
def test_degenerate_data_is_solved(kernel, X, y):
    checker.assert_optimal(SVC(kernel=kernel).fit(X, y), np.array(X), np.array(y))


def test_one_class_is_an_error():
    with pytest.raises(FitError, match="at least two classes"):
        SVC().fit([[0], [1]], [1, 1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_target_inside_the_tube_needs_no_support_vectors(kernel):
    model = SVR(kernel=kernel).fit([[0], [1], [2]], [5.0, 5.05, 5.1])
    assert len(model.support_) == 0
    assert model.predict([[9]]) == pytest.approx(5.05)


@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()], ids=str)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_weights_act_as_repeats_and_support_indexes_the_callers_rows(model, kernel):
    X, y = blobs()
    X, counts = X + 3, np.random.default_rng(0).integers(0, 4, len(y))
    model.set_params(kernel=kernel, gamma=0.5, tol=1e-8)
    score = getattr(model, "decision_function", model.predict)
    model.fit(X.repeat(counts, axis=0), y.repeat(counts))
    expected = score(X)
    model.fit(X, y, counts)
    assert_allclose(score(X), expected, atol=1e-5)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert counts[model.support_].all()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1, 1], "row 1 has -1"),
        ([0, 0, 0, 0], "weight is zero"),
        ([1, 1, 0, 0], "at least two classes"),
        ([1, np.nan, 1, 1], "NaN"),
        ([1, 1], "4 rows"),
    ],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        SVC().fit([[0], [1], [2], [3]], [0, 0, 1, 1], weights)


@pytest.mark.parametrize("settings", [{}, {"kernel": "linear"}, {"multiclass": "ovr"}])
def test_a_class_without_weight_is_never_predicted(settings):
    X, y = IRIS
    assert set(SVC(**settings).fit(X, y, y != 0).predict(X)) == {1, 2}


def test_an_infeasible_nu_gives_the_largest_feasible_one():
    X, y = blobs(n_rows=60)[0], np.arange(60) < 5
    with pytest.raises(FitError, match=r"largest feasible nu is 0\.166666,"):
        NuSVC(nu=0.5).fit(X, y)
    assert NuSVC(nu=0.166666).fit(X, y).converged_


def test_an_infeasible_nu_is_judged_by_the_worst_pair():
    X, y = blobs(n_rows=100)[0], np.repeat([0, 1, 2], [70, 25, 5])
    with pytest.raises(FitError, match=r"largest feasible nu is 0\.133333,"):
        NuSVC(nu=0.9).fit(X, y)


@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_nu_of_one_is_solved(machine, kernel):
    X, y = blobs()
    model = machine(nu=1, kernel=kernel).fit(X, y)
    checker.assert_optimal(model, X, y)
    assert np.isfinite(model.intercept_).all()


def test_a_tiny_nu_on_separable_classes_gives_the_hard_margin():
    X, y = blobs(0.4)
    expected = SVC(C=np.inf, tol=1e-6).fit(X, y).decision_function(X)
    assert_allclose(NuSVC(nu=1e-9, tol=1e-6).fit(X, y).decision_function(X), expected, atol=1e-4)


def test_a_nu_below_the_overlap_is_named():
    with pytest.raises(FitError, match="nu is too small"):
        NuSVC(nu=0.05, kernel="linear").fit(*blobs(3))


def test_predict_is_the_most_probable_class():
    X, y = make_classification(
        600, n_informative=4, n_classes=3, weights=[0.8, 0.15], class_sep=0.3, random_state=0
    )
    labels = np.array(["zebra", "ant", "moth"])[y]
    model = SVC(probability=True).fit(X, labels)
    probabilities = model.predict_proba(X)
    assert_array_equal(model.predict(X), model.classes_[probabilities.argmax(axis=1)])
    assert_array_equal(
        model.classes_[probabilities.mean(axis=0).argsort()], ["moth", "ant", "zebra"]
    )


@pytest.mark.parametrize("per_class", [1, 2, 3, 4, 5, 6])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("machine", [SVC, NuSVC])
def test_few_rows_never_invert_probabilities(machine, n_classes, per_class):
    for seed in range(10):
        y = np.arange(n_classes).repeat(per_class)
        X = 3 * np.eye(n_classes)[y] + np.random.default_rng(seed).normal(
            0, 0.4, (len(y), n_classes)
        )
        assert_array_equal(machine(probability=True).fit(X, y).predict_proba(X).argmax(axis=1), y)


def test_concurrent_fits_agree_and_leave_the_global_random_state_alone():
    X, y = make_classification(1500, random_state=0)
    before = np.random.get_state()[1].copy()
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: SVC(probability=True).fit(X, y), range(4)))
    for model in models:
        assert_array_equal(model.predict_proba(X), models[0].predict_proba(X))
    assert_array_equal(np.random.get_state()[1], before)


def test_three_way_ties_follow_scikit_learn():
    X, y = make_blobs(random_state=27)
    grid = np.random.default_rng(0).uniform(X.min(axis=0), X.max(axis=0), (20_000, 2))
    results = []
    for break_ties in (False, True):
        settings = {"kernel": "linear", "break_ties": break_ties, "tol": 1e-9}
        results.append(SVC(**settings).fit(X, y).predict(grid))
        assert_array_equal(results[-1], sklearn.svm.SVC(**settings).fit(X, y).predict(grid))
    assert (results[0] != results[1]).any()


def test_any_sparse_form_mixes_with_dense_and_is_left_untouched():
    X, y = IRIS
    canonical = sparse.csr_array(X / 2)
    # Each value twice, in falling column order, with 64-bit indices.
    values = np.tile(X[:, ::-1] / 2, 2).ravel()
    columns = np.tile([3, 2, 1, 0], 2 * len(X)).astype(np.int64)
    messy = sparse.csr_array((values, columns, 2 * canonical.indptr.astype(np.int64)), X.shape)
    for array in (messy.data, messy.indices, messy.indptr):
        array.flags.writeable = False
    expected = SVC().fit(X, y).decision_function(X)
    for train, new in [
        (messy, messy),
        (messy, X),
        (X, messy),
        (sparse.coo_matrix(X), sparse.csc_array(X)),
    ]:
        assert_allclose(SVC().fit(train, y).decision_function(new), expected, atol=1e-6)


def test_a_label_for_every_row_suggests_regression():
    with pytest.raises(FitError, match=r"47,000 distinct labels.*regression"):
        SVC().fit(np.zeros((47_000, 1)), np.arange(47_000))


def test_a_callable_kernel_meets_only_support_vectors_at_prediction():
    X, y = blobs()
    shapes = []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return checker.kernel_matrix("rbf", A, B, 0.5)

    model = SVC(kernel=kernel, tol=1e-8).fit(X, y)
    shapes.clear()
    expected = SVC(gamma=0.5, tol=1e-8).fit(X, y).decision_function(X[:7])
    assert_allclose(model.decision_function(X[:7]), expected, atol=1e-6)
    assert shapes == [(7, len(model.support_))]


LONG_FIT = """
import numpy as np, signal, svm_engine, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
X = np.random.default_rng(0).normal(size=(150_000, 30))
y = np.arange(len(X)) % int(sys.argv[1])
svm_engine.SVC().fit(X[:9000], y[:9000])
try:
    print("fitting", flush=True)
    svm_engine.SVC(C=100).fit(X, y)
except KeyboardInterrupt:
    print("stopped", flush=True)
"""


@pytest.mark.parametrize("n_classes", [slow_case("2"), "3"])
def test_ctrl_c_stops_a_long_fit(n_classes):
    command = [sys.executable, "-c", LONG_FIT, n_classes]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "fitting\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped\n"  # the fit takes many minutes
        finally:
            child.kill()
