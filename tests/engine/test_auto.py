"""The parts that a model is chosen with, against independent calculations."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from threadpoolctl import threadpool_info, threadpool_limits

from svm_engine import SVC
from svm_engine.arrays import to_dense
from svm_engine.auto import leave_one_out
from svm_engine.auto.segments import Segments
from svm_engine.maps import FeatureMaps
from svm_engine.threads import single_threaded_blas


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_maps_are_numpys_interp(store, seed):
    random = np.random.default_rng(seed)
    knots, values = np.sort(random.normal(size=(2, 3, 5)), axis=2)
    knots[1, 3:], values[1, 3:] = knots[1, 2], values[1, 2]
    X, features = random.normal(size=(50, 6)) * (random.random((50, 6)) < 0.7), np.array([0, 2, 5])
    X[:5, features] = knots.T
    expected = X.copy()
    for feature, *points in zip(features, knots, values, strict=True):
        expected[:, feature] = np.interp(X[:, feature], *points)
    assert_allclose(to_dense(FeatureMaps(features, knots, values).apply(store(X))), expected)


def refitted_loss(distances, y, noise):
    """Half the log of the mean squared error, times the rows, by really leaving each row out."""
    K, errors = np.exp(-distances) + 1, []
    for rest in ~np.eye(len(y), dtype=bool):
        alpha = np.linalg.solve(K[rest][:, rest] + noise * np.eye(len(y) - 1), y[rest])
        errors.append(y[~rest] - K[~rest][:, rest] @ alpha)
    return len(y) / 2 * np.log(np.mean(np.square(errors)))


@pytest.mark.parametrize(
    ("metric", "distances", "slopes"),
    [
        ("cityblock", leave_one_out.l1_distances, leave_one_out.l1_slopes),
        ("sqeuclidean", leave_one_out.squared_distances, leave_one_out.squared_slopes),
    ],
)
def test_the_slopes_are_those_of_leaving_rows_out(metric, distances, slopes):
    random = np.random.default_rng(0)
    X, rows = random.normal(size=(30, 2)), np.arange(30)
    y, segments = np.sin(2 * X[:, 0]) + 0.1 * random.normal(size=30), Segments(X)
    lengths = 0.4 * segments.first_lengths

    def loss(lengths):
        Z = segments.mapped(lengths, rows).T.astype(float)
        return refitted_loss(cdist(Z, Z, metric), y, 0.2)

    Z = segments.mapped(lengths, rows)
    found = leave_one_out.loss_slopes(distances(Z), y[:, None].astype("f"), None, 0.2, 1)
    by_length = segments.slopes_by_length(slopes(Z, found.by_distance), rows)
    for _ in range(3):
        step = 0.01 * lengths * random.normal(size=lengths.shape)
        change = (loss(lengths + step) - loss(lengths - step)) / 2
        assert (by_length * step).sum() == pytest.approx(change, rel=0.02, abs=1e-4)


@pytest.mark.parametrize("weights", [[0.95], [0.8, 0.15]])
def test_class_weights_shift_predictions_and_not_probabilities(weights):
    X, y = make_classification(
        6000, n_classes=len(weights) + 1, weights=weights, n_informative=4, random_state=0
    )
    plain, weighted = (
        SVC(probability=True, class_weight=kind).fit(X[:2000], y[:2000])
        for kind in (None, "balanced")
    )
    shares = np.bincount(y[2000:]) / 4000
    assert_allclose(weighted.predict_proba(X[2000:]).mean(axis=0), shares, atol=0.02)
    rarest = [np.mean(model.predict(X[2000:]) == y.max()) for model in (plain, weighted)]
    assert rarest[1] > 2 * rarest[0]


def test_blas_can_be_limited_from_one_thread_after_another():
    def threads_while_limited():
        with single_threaded_blas():
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as other:
        assert threads_while_limited() == other.submit(threads_while_limited).result() == {1}
