"""Pairs of classes that are solved in batches are as exact as those solved one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import make_classification

from svm_engine import SVC
from svm_engine.solvers import class_pairs
from tests.engine import checker


def problem(seed):
    random = np.random.default_rng(seed)
    n_classes, width = random.choice([3, 5, 12]), random.choice([6, 40, 150])
    X, y = make_classification(
        int(random.choice([60, 300, 1300])),
        width,
        n_informative=6,
        n_redundant=0,
        n_classes=n_classes,
        weights=list(random.dirichlet(np.full(n_classes, 3))),
        random_state=seed,
    )
    X *= random.random(X.shape) < random.choice([0.1, 1])
    weights = random.integers(0, 3, len(y)).astype(float)
    weights[np.unique(y, return_index=True)[1]] = 1
    settings = {
        "kernel": ["rbf", "linear", "poly", "laplacian"][seed % 4],
        "C": random.choice([0.1, 3, 300]),
        "class_weight": [None, "balanced"][seed // 4 % 2],
    }
    return sparse.csr_array(X) if seed % 3 == 0 else X, y, weights, settings


@pytest.mark.parametrize("seed", range(24))
def test_the_gap_is_true_and_the_answers_are_the_general_solvers(seed, monkeypatch):
    X, y, weights, settings = problem(seed)
    batched = SVC(**settings, probability=True).fit(X, y, weights)
    assert checker.judge(batched, X, y, weights).gap <= 2 * batched.tol
    alone = SVC(**settings, probability=True, n_jobs=1).fit(X, y, weights)
    assert_array_equal([batched.objective_, batched.probA_], [alone.objective_, alone.probA_])

    monkeypatch.setattr(class_pairs, "solve", lambda *_: None)
    general = SVC(**settings, probability=True).fit(X, y, weights)
    assert_allclose(batched.objective_, general.objective_, rtol=1e-3, atol=1e-5)
    assert np.abs(batched.predict_proba(X) - general.predict_proba(X)).mean() < 2e-3


@pytest.mark.parametrize("width", [6, 150])
def test_many_small_pairs_never_reach_the_general_solver(width, monkeypatch):
    X, y = make_classification(
        400, width, n_informative=6, n_redundant=0, n_classes=20, random_state=0
    )
    monkeypatch.delattr("svm_engine.solvers.formulations.solve")
    steps, reports = [], []
    model = SVC().fit(X, y, observe=steps.append, progress=reports.append)
    assert_array_equal(model.dual_coef_, SVC().fit(X, y).dual_coef_)
    assert reports[-1].fraction == 1

    own = [step for step in steps if step.function == 3]
    assert len(own) > 3
    assert [step.steps for step in own] == sorted({step.steps for step in own})
    assert own[0].gap > 1 > model.tol > own[-1].gap
    assert_allclose(own[-1].model().scores(X)[:, 0], model.model_.scores(X)[:, 3], atol=2e-3)
