"""The estimators as citizens of scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from svm_engine import SVC, SVR, NuSVC, NuSVR, OneClassSVM, Perceptron

X, y = load_iris(return_X_y=True)
ESTIMATORS = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM(), Perceptron()]
VARIANTS = [
    SVC(probability=True),
    SVC(kernel="linear", multiclass="ovr"),
    SVC(gamma=0.1, tol=1e-11),
    SVR(gamma=0.1, tol=1e-11),
    SVR(kernel="precomputed"),
]


def exemptions(estimator):
    equivalence = [
        f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")
    ]
    reasons = {}
    if isinstance(estimator, Perceptron):
        reason = "A weight scales one update, where a repeated row is tested again in between."
        reasons |= dict.fromkeys(equivalence, reason)
    elif estimator.gamma == "scale":
        reason = (
            "As in scikit-learn, gamma='scale' ignores weights, and the default tol is looser than "
            "the check's. The variants with a fixed gamma and a tight tol pass it."
        )
        reasons |= dict.fromkeys(equivalence, reason)
    if isinstance(estimator, NuSVC):
        reasons["check_class_weight_classifiers"] = "Its weights of 1e7 to 1 make nu infeasible."
    return reasons


@parametrize_with_checks(ESTIMATORS + VARIANTS, expected_failed_checks=exemptions)
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the array API check skips itself
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=str)
def test_pipelines_clone_and_pickle(estimator):
    pipeline = clone(make_pipeline(StandardScaler(), estimator)).fit(X, y)
    predictions = pipeline.predict(X)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), predictions)


def test_grid_search_in_several_processes():
    search = GridSearchCV(SVC(), {"C": [1e-3, 10]}, n_jobs=2).fit(X, y)
    assert search.best_params_ == {"C": 10}


@pytest.mark.parametrize("estimator", [SVC(), NuSVC(), Perceptron()], ids=str)
def test_calibrated_classifier(estimator):
    assert CalibratedClassifierCV(estimator, ensemble=False).fit(X, y).score(X, y) > 0.8


def test_cross_validation_slices_a_precomputed_kernel():
    expected = cross_val_score(SVC(kernel="linear"), X, y)
    assert_allclose(cross_val_score(SVC(kernel="precomputed"), X @ X.T, y), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, object])
def test_other_number_types_give_the_same_model(dtype):
    whole = np.rint(X * 10)
    expected = SVC().fit(whole, y).decision_function(whole)
    assert_allclose(SVC().fit(whole.astype(dtype), y).decision_function(whole), expected)


def test_data_frames_keep_their_column_names_and_labels():
    frame, labels = pd.DataFrame(X, columns=list("abcd")), pd.Series(list("xyz")).iloc[y]
    model = SVC().fit(frame, labels)
    assert model.score(frame, labels) > 0.95
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("dcba")])


@pytest.mark.parametrize(
    "settings",
    [{"C": 0}, {"C": np.nan}, {"gamma": -1}, {"kernel": "cubic"}, {"degree": 1.5}, {"n_jobs": 0}],
    ids=str,
)
def test_bad_parameters_are_named(settings):
    with pytest.raises(ValueError, match=f"'{next(iter(settings))}' parameter of SVC must be"):
        SVC(**settings).fit(X, y)
