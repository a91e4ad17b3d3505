"""SVMSearchCV gives GridSearchCV's results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from svm_engine import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SVMSearchCV
from tests.engine.checker import kernel_matrix

X, y = make_classification(300, 6, n_informative=4, n_classes=3, weights=[0.5, 0.3], random_state=0)
GRID = {"C": [10, 0.1, 1], "gamma": [0.05, "scale"]}


def total_score(model, X, y=None):
    """Unlike accuracy, it moves with any change in the model."""
    return np.abs(model.model_.scores(model._check_rows(X))).mean()


def assert_same_search(estimator, grid, X, y, fit=None, **options):
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **(fit or {}))
        for search in (SVMSearchCV, GridSearchCV)
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert list(ours.cv_results_[key]) == list(expected)
        elif not key.endswith("_time") and not key.startswith("rank"):
            assert_allclose(ours.cv_results_[key], expected, atol=2e-4, err_msg=key)
    assert (ours.best_params_, ours.n_splits_) == (theirs.best_params_, theirs.n_splits_)
    assert_allclose(ours.predict(X), theirs.predict(X))
    return ours, theirs


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(), GRID),
        (SVC(multiclass="ovr"), {"C": [1, 5], "class_weight": [None, "balanced", {0: 3}]}),
        (SVC(), [{"kernel": ["linear"], "C": [0.1, 1]}, {"kernel": ["poly"], "degree": [2, 3]}]),
        (NuSVC(gamma=0.1), {"nu": [0.3, 0.45]}),
        (SVR(), GRID | {"epsilon": [0.1, 0.5]}),
        (NuSVR(gamma=0.1), {"nu": [0.2, 0.6], "C": [1, 3]}),
        (OneClassSVM(), {"nu": [0.1, 0.5], "gamma": [0.1, 1]}),
    ],
    ids=str,
)
def test_every_machine_scores_as_if_fitted_alone(estimator, grid):
    assert_same_search(estimator.set_params(tol=1e-7), grid, X, y, scoring=total_score, cv=3)


@pytest.mark.parametrize("estimator", [SVC(), NuSVC(), SVR()], ids=str)
def test_large_searches_with_warm_starts_and_a_shared_kernel(estimator):
    data, labels = make_classification(2400, 12, flip_y=0.1, random_state=0)
    data, labels = np.vstack([data, data[:200]]), np.r_[labels, labels[:200]]
    grid = {"nu": [0.3, 0.5]} if isinstance(estimator, NuSVC) else {"C": [0.3, 3]}
    estimator.set_params(gamma=0.1, tol=1e-5)
    assert_same_search(estimator, grid, data, labels, scoring=total_score, cv=3)


def test_several_metrics_train_scores_groups_and_ranks():
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "return_train_score": True}
    fit = {"groups": np.arange(len(y)) % 7}
    ours, theirs = assert_same_search(SVC(tol=1e-7), GRID, X, y, fit, cv=GroupKFold(3), **options)
    assert_array_equal(
        ours.cv_results_["rank_test_accuracy"], theirs.cv_results_["rank_test_accuracy"]
    )
    assert ours.score(X, y) == theirs.score(X, y)


def test_sample_weights_and_splits_that_leave_rows_out():
    cv = ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0)
    assert_same_search(
        SVC(tol=1e-7), GRID, X, y, {"sample_weight": 1 + np.arange(len(y)) % 3}, cv=cv
    )


@pytest.mark.parametrize("scoring", [total_score, make_scorer(lambda a, b: np.mean(a == b))])
def test_a_scorer_that_takes_no_weights_gets_none(scoring):
    fit = {"sample_weight": 1 + np.arange(len(y)) % 3}
    with pytest.warns(UserWarning, match="does not support sample_weight"):
        assert_same_search(SVC(tol=1e-7), {"C": [1, 9]}, X, y, fit, cv=2, scoring=scoring)


@pytest.mark.parametrize("convert", [sparse.coo_matrix, pd.DataFrame, np.ndarray.tolist])
def test_other_containers(convert):
    assert_same_search(SVC(tol=1e-7), GRID, convert(X), pd.Series(y, index=range(7, 307)))


def test_a_precomputed_kernel():
    assert_same_search(
        SVC(kernel="precomputed", tol=1e-7), {"C": [1, 9]}, kernel_matrix("rbf", X, X, 0.2), y
    )


@pytest.mark.parametrize("bad", [0.9, -1])
def test_a_failed_candidate_scores_nan_and_ranks_last(bad):
    with pytest.warns(FitFailedWarning, match="5 of 10 fits failed"):
        search = SVMSearchCV(NuSVC(), {"nu": [bad, 0.3]}).fit(X, y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1]
    with pytest.raises(ValueError, match="nu"):
        SVMSearchCV(NuSVC(), {"nu": [bad, 0.3]}, error_score="raise").fit(X, y)


def test_a_misspelt_parameter_is_an_error():
    with pytest.raises(ValueError, match="epsilon"):
        SVMSearchCV(SVC(), [{"C": [1]}, {"C": [2], "epsilon": [1]}]).fit(X, y)


def test_it_ends_a_pipeline_but_does_not_search_one():
    pipeline = make_pipeline(StandardScaler(), SVMSearchCV(SVC(), GRID, cv=2))
    assert cross_val_score(clone(pipeline), X, y, cv=2).mean() > 0.7
    with pytest.raises(TypeError, match="last step of a Pipeline"):
        SVMSearchCV(make_pipeline(SVC()), {"svc__C": [1]}).fit(X, y)
