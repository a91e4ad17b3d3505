"""What the estimators offer beyond a plain fit."""

import tracemalloc

import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_blobs, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

from svm_engine import SVC, SVR, FitError, NuSVC, Perceptron
from tests import outside_data
from tests.engine import checker
from tests.slow import slow_case

X, y = make_classification(500, 8, n_informative=5, flip_y=0.1, random_state=0)


def test_sigma_is_another_way_to_give_gamma():
    assert_array_equal(SVC(sigma=2).fit(X, y).dual_coef_, SVC(gamma=1 / 8).fit(X, y).dual_coef_)
    with pytest.raises(ValueError, match="only one"):
        SVC(sigma=2, gamma=1).fit(X, y)


def test_a_callable_kernel_may_take_text():
    def shared_letters(A, B):
        return [[len(set(a) & set(b)) for b in B] for a in A]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "wyz"], [0, 0, 1, 1])
    assert model.predict(["cab", "zyx"]).tolist() == [0, 1]


def test_a_large_callable_kernel_is_read_in_pieces():
    data, labels = make_classification(3000, 5, random_state=0)

    def kernel(A, B):
        assert len(A) * len(B) < len(data) ** 2 / 4
        return checker.kernel_matrix("rbf", A, B, 0.3)

    model = SVC(kernel=kernel).fit(data, labels)
    checker.assert_optimal(model.set_params(kernel="rbf", gamma=0.3), data, labels)


@pytest.mark.parametrize(("matrix", "message"), [(X, "square"), (np.triu(X @ X.T), "symmetric")])
def test_a_precomputed_kernel_must_be_a_kernel(matrix, message):
    with pytest.raises(FitError, match=message):
        SVC(kernel="precomputed").fit(matrix, y)


def test_distances_are_scores_over_the_norm_of_w():
    linear = SVC(kernel="linear").fit(X, y)
    expected = linear.decision_function(X) / np.linalg.norm(linear.coef_)
    assert_allclose(linear.hyperplane_distance(X), expected, rtol=1e-6)
    rbf = NuSVC(gamma=0.1).fit(X, y)
    matrix = checker.kernel_matrix("rbf", rbf.support_vectors_, rbf.support_vectors_, 0.1)
    norm = np.sqrt(rbf.dual_coef_ @ matrix @ rbf.dual_coef_.T).item()
    assert_allclose(rbf.hyperplane_distance(X), rbf.decision_function(X) / norm, rtol=1e-4)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_max_iter_stops_early_with_advice(kernel):
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        model = SVC(kernel=kernel, max_iter=3).fit(X, y)
    assert (model.converged_, model.fit_status_, model.n_iter_.tolist()) == (False, 1, [3])
    assert model.kkt_gap_ == pytest.approx(checker.judge(model, X, y).gap, rel=1e-3)


def test_progress_rises_to_one_and_ends_on_the_fitted_figures():
    data, labels = make_classification(20_000, 10, flip_y=0.2, random_state=0)
    reports = []
    model = SVC(C=10).fit(data, labels, progress=reports.append)
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert any(0 < fraction < 1 for fraction in fractions)
    assert (fractions[-1], reports[-1].gap) == (1, model.kkt_gap_)
    assert reports[-1].objective == model.objective_


@pytest.mark.parametrize("n_classes", [2, 5])
def test_raising_from_the_callback_cancels(n_classes):
    def cancel(progress):
        raise TimeoutError

    model = SVC().fit(X, y)
    with pytest.raises(TimeoutError):
        model.fit(X, np.arange(len(X)) % n_classes, progress=cancel)
    assert not hasattr(model, "model_")


def test_verbose_draws_a_bar(capsys):
    SVR(verbose=True).fit(X, y)
    assert "100%" in capsys.readouterr().out


def peak_megabytes(action):
    action()  # compiling allocates too
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cache_size", [4, 40])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_cache_size_bounds_working_memory(cache_size, n_classes):
    data, labels = make_classification(
        6000, 80, n_informative=9, n_classes=n_classes, random_state=0
    )
    model = SVC(cache_size=cache_size)
    copies_of_data = 3 * data.nbytes / 2**20
    assert peak_megabytes(lambda: model.fit(data, labels)) < cache_size + copies_of_data
    checker.assert_optimal(model, data, labels)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear"), SVC(kernel="laplacian"), Perceptron()], ids=str
)
def test_fifty_thousand_sparse_columns_stay_sparse(model):
    wide = sparse.random_array((3000, 50_000), density=5e-4, rng=0, format="csr")
    labels = np.arange(3000) % 2
    assert peak_megabytes(lambda: model.fit(wide, labels).predict(wide)) < 250  # dense: 1,144
    assert model.score(wide, labels) > 0.95


def test_two_class_probabilities_are_the_sigmoid_itself():
    model = SVC(probability=True).fit(X, y)
    expected = expit(model.probB_ - model.probA_ * model.decision_function(X))
    assert_allclose(model.predict_proba(X)[:, 1], expected)
    assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


def test_probabilities_come_from_held_out_rows():
    noise = np.random.default_rng(0).integers(0, 2, len(X))
    memorised = SVC(C=1000, gamma=5, probability=True).fit(X, noise)
    assert np.median(memorised.predict_proba(X + 0.3).max(axis=1)) < 0.6


@pytest.mark.parametrize("model", [SVC(), SVC(multiclass="ovr"), NuSVC(nu=0.3)], ids=str)
def test_probabilities_approach_the_true_ones(model):
    centres = np.array([[0, 0], [2.5, 0], [0, 2.5]])
    data, labels = make_blobs(1500, centers=centres, random_state=0)
    truth = checker.kernel_matrix("rbf", data, centres, 0.5)
    found = model.set_params(probability=True, gamma=0.05).fit(data, labels).predict_proba(data)
    assert_allclose(found.sum(axis=1), 1)
    assert np.abs(found - truth / truth.sum(axis=1, keepdims=True)).mean() < 0.05


@pytest.mark.parametrize(
    ("name", "rows"), [slow_case("a9a", 12_000), slow_case("letter", 9000), ("spambase", 4601)]
)
def test_log_loss_matches_scikit_learns_calibration(name, rows):
    data, labels = outside_data.numeric(name, rows, standardize=name != "a9a")
    train, test = slice(0, rows * 2 // 3), slice(rows * 2 // 3, None)
    ours, theirs = (
        log_loss(labels[test], model.fit(data[train], labels[train]).predict_proba(data[test]))
        for model in (
            SVC(probability=True),
            CalibratedClassifierCV(sklearn.svm.SVC(), ensemble=False),
        )
    )
    assert ours <= 1.02 * theirs


def test_the_perceptron_separates_what_can_be_separated():
    data, labels = make_blobs(300, centers=[[0, 9], [9, 0], [-9, -9]], random_state=0)
    model = Perceptron().fit(data, labels)
    assert model.score(data, labels) == 1
    assert_allclose(model.decision_function(data), data @ model.coef_.T + model.intercept_)


def test_the_perceptron_stays_near_the_linear_svm_on_noisy_rows():
    assert Perceptron().fit(X, y).score(X, y) > SVC(kernel="linear").fit(X, y).score(X, y) - 0.03


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_kernel_values_are_the_formulas(form):
    fitted = SVC(gamma=0.1).fit(form(X), y)
    expected = rbf_kernel(X[:70], X[fitted.support_], gamma=0.1)
    assert_allclose(fitted.model_.kernel_values(X[:70]), expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("machine", [SVC(), SVC(kernel="linear"), NuSVC(), SVR()], ids=repr)
def test_an_observed_fit_shows_its_steps_and_ends_at_the_same_answer(machine):
    steps, expected = [], machine.fit(X, y).model_.scores(X)
    machine.fit(X, y, observe=steps.append)
    assert_array_equal(machine.model_.scores(X), expected)
    assert [step.steps for step in steps] == sorted(step.steps for step in steps)
    assert steps[-1].gap <= machine.tol
    assert_allclose(steps[-1].model().scores(X), expected, rtol=0, atol=5e-3)
    if machine.kernel != "linear":  # whose start is already near the end
        assert np.abs(steps[0].model().scores(X) - expected).max() > 0.5


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["coef_", "dual_coef_", "intercept_"])
@pytest.mark.parametrize("model", [SVC(kernel="linear"), SVR(kernel="linear")], ids=str)
def test_editing_a_coefficient_is_an_error(model, name, form):
    values = getattr(model.fit(form(X), y), name)
    with pytest.raises(ValueError, match="read-only"):
        values[(0,) * values.ndim] = 0
