"""The paths that only some shapes take give the answers of the plain ones."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from svm_engine import SVC, SVMSearchCV
from svm_engine.solvers import class_pairs
from tests.engine import checker


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("width", [300, 2500])
def test_wide_rows_score_alike_in_any_batch(width, n_classes):
    X = np.random.default_rng(0).normal(size=(601, width))
    model = SVC().fit(X, np.arange(len(X)) % n_classes).model_
    values = rbf_kernel(X[:301], model.support_vectors, gamma=model.kernel.gamma)
    scores = model.scores(X[:301], n_jobs=1)
    assert_allclose(scores, values @ model.coefficients.T + model.intercepts, atol=model.tol)
    assert_array_equal(scores[37:], model.scores(X[37:301], n_jobs=2))


@pytest.mark.parametrize("n_rows", [130, 200, 260])
def test_a_threads_short_part_is_scored_as_the_rest_of_the_batch(n_rows):
    X = np.random.default_rng(0).normal(size=(601, 300))
    model = SVC().fit(X, np.arange(len(X)) % 2).model_
    assert_array_equal(*(model.scores(X[:n_rows], n_jobs) for n_jobs in (1, 4)))


def test_a_large_linear_fit_does_not_depend_on_the_threads():
    random = np.random.default_rng(0)
    X = random.normal(size=(7000, 100)) * np.geomspace(0.1, 10, 100)
    y = X[:, 50] + random.normal(size=len(X)) > 0
    alone, together = (SVC(kernel="linear", n_jobs=n).fit(X, y) for n in (1, 3))
    assert_array_equal(alone.dual_coef_, together.dual_coef_)
    assert alone.n_iter_[0] < 100  # the interior-point method left SMO next to nothing


def test_a_linear_model_takes_memory_for_its_weights_and_not_for_its_width():
    columns = np.array([0, 5, 8_999_999, 7])
    X = sparse.csr_array((np.ones(4), columns, np.arange(5)))
    model = SVC(kernel="linear").fit(X[:3], [0, 1, 1]).model_
    tracemalloc.start()
    try:
        scores = model.scores(X)
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert_allclose(scores, (X @ model.weights.T).toarray() + model.intercepts)
    assert kept < 10e6


def test_a_few_long_rows_cast_no_doubt_on_other_pairs(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(200, 150)), np.arange(200) % 20
    X[0] *= 5
    doubted, look_closer = [], class_pairs._Batches._look_closer

    def spy(batches, solved, which, pair, n_first):
        doubted.append(y[solved.rows[solved.starts[pair]]])
        look_closer(batches, solved, which, pair, n_first)

    monkeypatch.setattr(class_pairs._Batches, "_look_closer", spy)
    model = SVC(kernel="poly", C=10).fit(X, y)
    assert checker.judge(model, X, y).gap <= 2 * model.tol
    assert set(doubted) <= {0}


@pytest.mark.parametrize("counts", [(3, 2500, 40, 1, 90, 7), (2500, 2400, 30, 30), (60, 50, 40, 5)])
def test_classes_of_very_different_sizes_are_all_solved(counts):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), counts))
    X = np.random.default_rng(1).normal(size=(len(y), 4)) + y[:, None]
    model = SVC(C=3).fit(X, y)
    assert checker.judge(model, X, y).gap <= 2 * model.tol


def test_pairs_that_start_from_a_smaller_c_score_as_fresh_fits_do():
    y = np.arange(120) % 4
    X = np.random.default_rng(0).normal(size=(120, 3)) + y[:, None]
    grid = {"C": [0.1, 1, 10, 1000]}

    def mean_score(model, X, y):
        return model.model_.scores(X).mean()

    ours, fresh = (
        search(SVC(gamma=1, tol=1e-6), grid, cv=3, scoring=mean_score).fit(X, y).cv_results_
        for search in (SVMSearchCV, GridSearchCV)
    )
    assert_allclose(ours["mean_test_score"], fresh["mean_test_score"], atol=1e-4)
