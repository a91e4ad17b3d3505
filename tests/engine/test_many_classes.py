"""Scoring with very many pairs of classes."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from svm_engine import SVC, calibration
from svm_engine.multiclass import class_pairs


def _coupled_by_elimination(pairwise, pairs):
    n_classes = pairs.max() + 1
    r = np.zeros((n_classes, n_classes))
    r[pairs[:, 0], pairs[:, 1]] = pairwise
    r[pairs[:, 1], pairs[:, 0]] = 1 - pairwise
    p = np.linalg.solve(np.diag(np.square(r).sum(axis=0)) - r * r.T + 1, np.ones(n_classes))
    return p / p.sum()


@pytest.mark.parametrize("n_classes", [3, 4, 26, 150])
@pytest.mark.parametrize("spread", [0, 1, 5, 100])
@pytest.mark.parametrize("noise", [0, 1, 100])
def test_coupled_probabilities_solve_their_equations(n_classes, spread, noise):
    random, pairs = np.random.default_rng(n_classes), class_pairs(n_classes, 10**6, "ovo")
    merits = spread * random.normal(size=(5, n_classes))
    scores = merits[:, pairs[:, 0]] - merits[:, pairs[:, 1]]
    scores += noise * random.normal(size=scores.shape)
    ours = calibration.probabilities(scores, np.tile([1.0, 0.0], (len(pairs), 1)), pairs)
    least = calibration.LEAST_PROBABILITY
    expected = [_coupled_by_elimination(r, pairs) for r in expit(scores).clip(least, 1 - least)]
    assert_allclose(ours, expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_memory_to_classify_does_not_grow_with_the_rows(kernel):
    X = np.random.default_rng(0).normal(size=(400, 5))
    model = SVC(kernel=kernel, C=100).fit(X, np.arange(400)).model_
    model.classify(X[:20])
    tracemalloc.start()
    try:
        classes = model.classify(X[:256], n_jobs=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (classes == np.arange(256)).all()
    assert peak < 40e6  # all the scores would take 163 MB
