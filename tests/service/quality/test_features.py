"""Features that still hold when the rows are later, larger or emptier than those of training."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from tests import outside_data
from tests.service.learning import ByDefault

KERNELS = [None, "rbf", "laplacian", "linear", "poly"]


def sales(first_day, n_days, n_rows=400, seed=0):
    random = np.random.default_rng(seed)
    size = random.uniform(40, 200, n_rows)
    days = pd.Timestamp(first_day) + pd.to_timedelta(random.integers(0, n_days, n_rows), "D")
    price = 3000 * size + random.normal(0, 18_000, n_rows)
    return pd.DataFrame({"date": days, "size": size.round(1), "label": price.round()})


SALES, NEXT_DAYS, LATER = (
    sales("2024-01-01", 90),
    sales("2024-03-20", 10, seed=1),
    sales("2024-06-01", 300, seed=1),
)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_regression_is_as_good_months_later_as_on_its_last_days(kernel):
    model = ByDefault(SALES, kernel=kernel, evaluate=False)
    soon, later = (r2_score(new.label, model.predict(new)) for new in (NEXT_DAYS, LATER))
    assert later > soon - 0.04
    assert later > (0.6 if kernel == "poly" else 0.93)


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_classifier_still_flags_rows_months_later(kernel):
    old, new = (table.assign(label=table.label > 480_000) for table in (SALES, LATER))
    model = ByDefault(old, kernel=kernel, evaluate=False)
    assert np.mean(model.predict(new) == new.label) > 0.85


def test_being_later_is_not_novel():
    model = ByDefault(SALES, target=None, task="novelty", evaluate=False)
    assert np.mean(np.equal(model.predict(LATER), -1)) < 0.12


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_value_beyond_training_counts_no_less_than_the_edge_and_is_warned_of(kernel):
    model = ByDefault(SALES, kernel=kernel, evaluate=False)
    edge, beyond = ([{"date": "2024-02-01", "size": s}] for s in (SALES["size"].max(), 400))
    assert model.predict(beyond)[0] >= model.predict(edge)[0] > 500_000
    assert model.read(edge)[1] == ""
    for given in (beyond, pd.DataFrame(beyond)):
        assert "'size' has 1 value outside the training range" in model.read(given)[1]


@pytest.mark.parametrize(
    "rule",
    [
        lambda moments: (moments.hour >= 8) & (moments.hour < 18),
        lambda moments: moments.day_of_week >= 5,
        lambda moments: np.isin(moments.month, [6, 7, 8]),
    ],
    ids=["hour", "weekday", "month"],
)
def test_calendar_parts_are_learnt_and_hold_in_later_years(rule):
    def table(first_day, n_days):
        minutes = np.random.default_rng(0).integers(0, n_days * 1440, 700)
        moments = pd.Timestamp(first_day) + pd.to_timedelta(minutes, "min")
        return pd.DataFrame({"at": moments, "label": rule(moments)})

    model, new = ByDefault(table("2021-01-01", 730), evaluate=False), table("2024-01-01", 365)
    assert np.mean(model.predict(new) == new.label) > 0.96


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "least"), [("pc_bike.csv", -1, 0.88), ("laucnty16.csv", -1, 0.85)]
)
def test_published_tables_with_hours_and_skew(name, target, least):
    content = outside_data.path(f"published/{name}").read_bytes()
    assert ByDefault(content, target, time=False).metrics["r2"] > least


def test_being_missing_is_information():
    random = np.random.default_rng(0)
    is_missing = random.random(300) < 0.4
    income = np.where(is_missing, np.nan, random.normal(50, 10, 300))
    table = pd.DataFrame({"income": income, "age": random.random(300), "label": is_missing})
    model = ByDefault(table, evaluate=False)
    assert model.predict([{"income": None, "age": 0.5}, {"income": 50, "age": 0.5}]) == [
        True,
        False,
    ]


def test_text_without_spaces():
    random, filler = np.random.default_rng(0), list("今天的外卖送到了我们家里米饭和菜汤面")
    is_good = random.random(300) < 0.5
    reviews = [
        "".join([*random.choice(filler, 6), "好吃" if good else "难吃", *random.choice(filler, 6)])
        for good in is_good
    ]
    model = ByDefault(pd.DataFrame({"review": reviews, "label": is_good}), evaluate=False)
    assert model.kinds == {"review": "text"}
    assert model.predict([{"review": "这家的饭很好吃"}, {"review": "这家的饭很难吃"}]) == [
        True,
        False,
    ]


@pytest.mark.slow
def test_published_reviews_without_spaces():
    content = outside_data.path("published/waimai_10k.csv").read_bytes()
    assert ByDefault(content).metrics["accuracy"] > 0.88


def embeddings(seed):
    X = np.random.default_rng(seed).normal(size=(400, 24)).round(4)
    return pd.DataFrame({"vector": X.tolist(), "label": X[:, :12].sum(axis=1) > 0})


@pytest.mark.parametrize("save", [pd.DataFrame.to_parquet, lambda table: table])
def test_an_embedding_is_a_vector_in_every_format(save):
    model, new = ByDefault(save(embeddings(0)), evaluate=False), embeddings(1)
    assert model.kinds == {"vector": "vector"}
    records = json.loads(new.to_json(orient="records"))
    first, *others = (model.output("scores", given) for given in (new, new.to_parquet(), records))
    np.testing.assert_allclose(others, [first, first], atol=1e-3)
    assert roc_auc_score(new.label, first) > 0.97
    with pytest.raises(Exception, match="it has 2 numbers, and the column has 24"):
        model.predict([{"vector": [1.0, 2.0]}])
