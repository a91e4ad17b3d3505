"""Novelty detection with nothing set."""

import numpy as np
import pandas as pd
import pytest

from tests.service.learning import ByDefault


def readings(n_rows, seed, width=4):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(20, 3, (n_rows, width))).add_prefix("x")
    return table.assign(line=random.choice(list("abc"), n_rows), firmware=7)


def novelty(table, target=None, **fields):
    return ByDefault(table, target, task="novelty", **fields)


@pytest.mark.parametrize(("n_rows", "width"), [(300, 2), (300, 40), (3000, 4)])
def test_about_one_clean_row_in_twenty_is_novel(n_rows, width):
    model = novelty(readings(n_rows, 0, width))
    fresh = np.mean(np.equal(model.predict(readings(4000, 1, width)), -1))
    assert [fresh, model.metrics["novel_share"]] == pytest.approx([0.05, 0.05], abs=0.03)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({}, 1),
        (dict.fromkeys(["x0", "x1", "x2", "x3", "line", "firmware"]), -1),
        ({"firmware": 999}, -1),
        ({"x2": 60}, -1),
        ({"line": "never seen"}, -1),
    ],
)
def test_what_training_never_saw_is_novel(change, verdict):
    usual = {"x0": 20, "x1": 20, "x2": 20, "x3": 20, "line": "a", "firmware": 7}
    assert novelty(readings(500, 0), evaluate=False).predict([usual | change]) == [verdict]


def test_a_far_row_is_novel_however_narrow_the_kernel():
    model = novelty(table := readings(200, 0), evaluate=False, gamma=100)
    assert model.predict(table[:1].assign(x0=500)) == [-1]


@pytest.mark.slow
def test_many_rows_of_a_few_categories():
    cells = np.random.default_rng(0).choice(list("abcdefghij"), (100_000, 4))
    assert novelty(pd.DataFrame(cells).add_prefix("x")).metrics["novel_share"] < 0.08


def test_rows_that_all_repeat_are_usual():
    table = pd.DataFrame(np.random.default_rng(0).choice(list("ab"), (500, 3))).add_prefix("x")
    assert np.mean(np.equal(novelty(table, evaluate=False).predict(table), -1)) <= 0.05


def test_the_verdict_warns_if_the_latest_rows_are_novel_far_more_often():
    table = readings(500, 0, width=2).assign(day=pd.date_range("2024-01-01", periods=500))
    assert not novelty(table).report["verdict"]["cautions"]
    table.loc[400:, "x0"] += 20
    (caution,) = novelty(table).report["verdict"]["cautions"]
    assert "The data changes over time" in caution


def test_labels_judge_the_model_and_are_no_feature():
    table = readings(800, 0).assign(state="ok")
    table.loc[::40, ["x0", "x1"]] += np.random.default_rng(0).choice([-14, 14], (20, 2))
    table.loc[::40, "state"] = "broken"
    model = novelty(table, "state")
    assert "state" not in model.kinds
    assert min(model.metrics["auc"], model.metrics["recall"]) > 0.9
    assert model.metrics["average_precision"] > model.metrics["precision"] > 0.25
