"""The reported score is the one that fresh rows get."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from service.errors import InvalidError
from tests.service.learning import ByDefault


def customers(seed, n_customers=120):
    """Eight rows each. Most of the label is a customer's own, and its age gives it away."""
    random = np.random.default_rng(seed)
    own, age = (np.repeat(random.normal(size=n_customers), 8) for _ in range(2))
    usage = random.normal(size=8 * n_customers)
    ids = np.repeat(1000 * seed + 5000 + 3 * np.arange(n_customers), 8)
    return pd.DataFrame(
        {"customer_id": ids, "age": age, "usage": usage, "label": 2 * own + usage > 0}
    )


def assert_holds(model, name, fresh):
    assert abs(model.metrics[name] - fresh) < 2.5 * model.metrics["standard_error"][name]


@pytest.mark.parametrize("spell", [int, "C-{}".format])
def test_a_repeating_identifier_is_the_group(spell):
    old, new = customers(0, 300), customers(1, 600)
    model = ByDefault(old.assign(customer_id=old.customer_id.map(spell)), kernel="rbf", gamma=3)
    assert model.report["left_out"] == {"customer_id": "group"}
    assert "by group (customer_id)" in model.metrics["method"]
    assert_holds(model, "auc", roc_auc_score(new.label, model.output("scores", new)))


@pytest.mark.parametrize("fields", [{"ignore": ["customer_id"]}, {"features": ["age", "usage"]}])
def test_an_identifier_that_the_request_leaves_out_is_still_the_group(fields):
    model = ByDefault(customers(0), kernel="rbf", gamma=3, **fields)
    assert model.metrics == ByDefault(customers(0), kernel="rbf", gamma=3).metrics


def test_a_chosen_model_is_judged_and_chosen_by_group_unless_that_is_turned_off():
    old, new = customers(0).rename(columns={"customer_id": "who"}), customers(1, 600)
    model = ByDefault(old, group="who")
    assert_holds(model, "auc", roc_auc_score(new.label, model.output("scores", new)))
    assert model.report["importance"]["usage"] > 0.6
    leaky = ByDefault(customers(0), group=False, kernel="rbf", gamma=3)
    assert leaky.metrics["auc"] > model.metrics["auc"] + 0.08
    assert "group" not in leaky.metrics


def drifting(n_days):
    """A level that wanders, which neighbours in time give away and later rows lack."""
    random = np.random.default_rng(3)
    x, level = random.normal(size=n_days), 2 * np.sin(np.arange(n_days) ** 1.1 / 23)
    days = pd.date_range("2022-01-01", periods=n_days)
    return pd.DataFrame({"day": days, "x": x, "label": level + x})


@pytest.mark.parametrize("order", [1, -1])
def test_rows_in_date_order_are_judged_by_the_latest(order):
    table = drifting(600)
    model, later = ByDefault(table[:500][::order]), table[500:]
    assert model.metrics["time"] == "day"
    assert "latest" in model.metrics["method"]
    assert model.metrics["random_folds"]["r2"] > model.metrics["r2"] + 0.2
    assert_holds(model, "r2", r2_score(later.label, model.predict(later)))


def test_time_can_be_named_or_turned_off():
    table = drifting(300)
    shuffled = table.sample(frac=1, random_state=0)
    assert "time" not in ByDefault(shuffled, kernel="rbf").metrics
    assert "time" not in ByDefault(table, kernel="rbf", time=False).metrics
    named, found = ByDefault(shuffled, kernel="rbf", time="day"), ByDefault(table, kernel="rbf")
    assert named.metrics["r2"] == pytest.approx(found.metrics["r2"], abs=0.01)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"group": "label"}, "cannot be the target"),
        ({"time": "nowhere"}, "nowhere"),
        ({"time": "kind"}, "should hold dates or numbers"),
        ({"group": "shop"}, "every row has the same"),
    ],
)
def test_a_group_or_time_that_cannot_serve_is_refused(fields, problem):
    with pytest.raises(InvalidError, match=problem):
        ByDefault(drifting(30).assign(kind=["a", "b"] * 15, shop="x"), **fields)


@pytest.mark.parametrize("is_class", [True, False])
def test_choosing_among_noise_gains_nothing_and_the_report_leads_with_that(is_class):
    random = np.random.default_rng(0)
    table, label = pd.DataFrame(random.normal(size=(150, 30))), random.normal(size=150)
    model = ByDefault(table.add_prefix("x").assign(label=label > 0 if is_class else label))
    assert model.metrics["auc"] < 0.6 if is_class else model.metrics["r2"] < 0.02
    assert "does not clearly beat a trivial guess" in model.report["warnings"][0]
    assert model.artifact.notes.warnings == model.report["warnings"][:1]


@pytest.mark.parametrize("task", ["auto", "regression"])
def test_a_constant_target_is_refused(task):
    with pytest.raises(InvalidError, match="Every row has the"):
        ByDefault(drifting(30).assign(label=2.5), task=task)
