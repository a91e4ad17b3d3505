"""Ranking, thresholds and true rates when few rows are positive."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from service.errors import InvalidError
from service.training.ranking import Ranking
from tests.service.learning import ByDefault


def loans(n_rows, seed):
    """About 5% are bad."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    is_bad = random.random(n_rows) < 1 / (1 + np.exp(4.1 - 1.5 * X[:, 0] - X[:, 1]))
    return pd.DataFrame(X, columns=list("abc")).assign(label=np.where(is_bad, "bad", "good"))


OLD, NEW = loans(2500, 0), loans(8000, 1)
IS_BAD = (NEW.label == "bad").to_numpy()


def flagged(model):
    return np.equal(model.predict(NEW), "bad")


def test_the_default_threshold_has_about_the_best_f1():
    model = ByDefault(OLD)
    chances = model.output("probabilities", NEW)[:, 0]
    assert model.metrics["positive"] == "bad"
    assert (flagged(model) == (chances > model.report["threshold"])).all()
    best = max(metrics.f1_score(IS_BAD, chances > cut) for cut in np.linspace(0.05, 0.6, 20))
    assert metrics.f1_score(IS_BAD, flagged(model)) > 0.8 * best > 0.28
    assert model.metrics["average_precision"] > 4 * model.metrics["baseline"]["average_precision"]
    assert model.warnings == ""


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"class_weight": "balanced"},
        {"max_rows": 600},
        {"kernel": "rbf", "class_weight": "balanced", "probability": True},
    ],
)
def test_probabilities_are_true_rates(fields):
    model = ByDefault(OLD, evaluate=False, **fields)
    assert model.output("probabilities", NEW)[:, 0].mean() == pytest.approx(
        IS_BAD.mean(), abs=0.015
    )
    assert metrics.recall_score(IS_BAD, flagged(model)) > (0.6 if "class_weight" in fields else 0.2)


@pytest.mark.parametrize("kernel", [None, "linear"])
@pytest.mark.parametrize(("goal", "value"), [("recall", 0.8), ("precision", 0.4)])
def test_a_threshold_for_a_recall_or_a_precision(kernel, goal, value):
    weights = "balanced" if kernel else None
    model = ByDefault(
        OLD, evaluate=False, kernel=kernel, class_weight=weights, threshold={goal: value}
    )
    reached = getattr(metrics, f"{goal}_score")(IS_BAD, flagged(model))
    assert reached == pytest.approx(value, abs=0.09)


def test_a_threshold_is_about_the_class_that_was_named():
    model = ByDefault(OLD[:600], evaluate=False, positive="good", threshold=0.97)
    assert (flagged(model) == (model.output("probabilities", NEW)[:, 1] < 0.97)).all()


def test_a_named_kernel_that_finds_no_positive_is_not_passed_off_by_its_accuracy():
    model = ByDefault(OLD[:1200], kernel="rbf", gamma=1e-4)
    assert not flagged(model).any()
    assert "does not clearly beat" in model.warnings


def test_a_named_kernel_is_tuned_by_ranking_unless_a_metric_is_named():
    model, by_accuracy = (
        ByDefault(OLD[:1200], kernel="linear", tune={"C": [0.1, 1]}, metric=metric, evaluate=False)
        for metric in (None, "accuracy")
    )
    assert model.report["tuning"]["metric"] == "average_precision"
    assert metrics.recall_score(IS_BAD, flagged(model)) > 0.2
    assert by_accuracy.report["threshold"] is None


@pytest.mark.parametrize(
    ("table", "fields", "problem"),
    [
        (OLD[:99], {"positive": "ugly"}, "not among the classes"),
        (OLD[:99].assign(label=list("xyz") * 33), {"threshold": 0.5}, "two classes"),
        (OLD[:99].assign(label=OLD.a), {"positive": 1}, "two classes"),
    ],
)
def test_positive_and_threshold_need_two_classes(table, fields, problem):
    with pytest.raises(InvalidError, match=problem):
        ByDefault(table, **fields)


@pytest.mark.parametrize("seed", range(5))
def test_ranking_agrees_with_scikit_learn_on_ties_and_weights(seed):
    random = np.random.default_rng(seed)
    truth, weights = random.random(200) < 0.3, random.integers(0, 4, 200).astype(float)
    scores = np.round(truth + random.normal(size=200), seed % 3)
    ranking, options = Ranking.of(truth, scores, weights), {"sample_weight": weights}
    assert ranking.auc == pytest.approx(metrics.roc_auc_score(truth, scores, **options))
    expected = metrics.average_precision_score(truth, scores, **options)
    assert ranking.average_precision == pytest.approx(expected)
