"""Reasons, intervals and similar rows, on made-up data whose causes are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from service.errors import InvalidError
from service.formats.dataset import Dataset
from service.predictions.predict import Wanted, predict
from service.training.plan import make_plan
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from tests.service.learning import ByDefault, Learnt

KERNELS = ["linear", "rbf", "poly", "sigmoid", "laplacian"]


def noise(n_rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n_rows, 5)).round(3), columns=list("abcde"))
    return table.assign(shop=random.choice(["north", "south", "west"], n_rows))


def row(**values):
    return dict.fromkeys("abcde", 0.0) | {"shop": "north"} | values


def effects(model, record, top=100):
    (found,) = model.output("reasons", [record], top=top)
    return {reason.get("word", reason["column"]): reason["effect"] for reason in found}


def of_arrays(X, y, **fields):
    spec = TrainingSpec(name="m", evaluate=False, **fields)
    return train(make_plan(spec, Dataset(X, y.tolist())), Resources(threads=1))[0]


@pytest.mark.parametrize("kernel", ["auto", *KERNELS])
def test_effects_are_the_true_terms_in_the_targets_units(kernel):
    table = noise(500)
    table["label"] = 5000 + 300 * table.a - 200 * table.b + 450 * (table.shop == "west")
    options = {"poly": {"coef0": 1}, "sigmoid": {"gamma": 0.01, "C": 100}}.get(kernel, {})
    model = Learnt(table, kernel=kernel, **options)
    found = effects(model, row(a=1.5, b=1, c=1.5, shop="west"))
    assert list(found)[:3] == ["a", "shop", "b"]
    truth = dict.fromkeys("cde", 0) | {"a": 450, "b": -200, "shop": 300}
    assert found == pytest.approx(truth, abs=65)


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
def test_causes_that_act_only_together_are_both_named(kernel):
    table = noise(600)
    model = Learnt(table.assign(label=table.a * table.b > 0), kernel=kernel)
    found = effects(model, row(a=1.5, b=-1.5, c=1))
    assert set(list(found)[:2]) == {"a", "b"}
    assert sum(found.values()) > 0


def test_effects_add_up_to_the_probability_less_a_typical_one():
    table = noise(500)
    model = Learnt(table.assign(label=table.a + table.b > 1), kernel="auto")
    given = noise(30, seed=1).to_dict("records")
    chances, found = model.output("probabilities", given), model.output("reasons", given, top=9)
    signs = np.where(model.predict(given), 1, -1)
    typical = chances[:, 1] - signs * [sum(r["effect"] for r in own) for own in found]
    assert typical == pytest.approx(typical[0], abs=2e-3)
    assert typical[0] == pytest.approx(0.24, abs=0.15)
    # Either of two strong causes would settle the answer alone, and still both get credit.
    both = effects(model, row(a=2.5, b=2.5))
    assert min(both["a"], both["b"]) > 0.25


@pytest.mark.parametrize(
    "fields",
    [{"kernel": "auto"}, {}, {"multiclass": "ovr"}, {"kernel": None, "algorithm": "perceptron"}],
)
def test_each_class_has_its_own_cause(fields):
    table = noise(400)
    model = Learnt(table.assign(label=table[["a", "b", "c"]].idxmax(axis=1)), **fields)
    for cause in "abc":
        record = row(**{cause: 2, "d": 1})
        ((column, effect),) = effects(model, record, top=1).items()
        assert model.predict([record]) == [column] == [cause]
        assert effect > 0


def test_a_novel_row_names_each_column_that_is_far_out():
    model = Learnt(noise(400), target=None, task="novelty")
    for changes in ({"c": 6}, {"a": 500, "d": -80}, {"shop": "east"}, {"b": None}):
        found = effects(model, row(**changes), top=len(changes))
        assert found.keys() == changes.keys()
        assert max(found.values()) < 0


@pytest.mark.parametrize(("kernel", "n_words"), [("auto", 900), ("linear", 900), ("rbf", 60)])
def test_text_names_the_word(kernel, n_words):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{at}" for at in random.integers(n_words, size=9)) for _ in range(400)]
    is_spam = np.arange(400) % 3 == 0
    texts = [text + " prize" * int(spam) for text, spam in zip(texts, is_spam, strict=True)]
    model = Learnt(pd.DataFrame({"text": texts, "label": is_spam}), kernel=kernel)
    ((first, *others),) = model.output("reasons", [{"text": "w1 w2 w3 Prize w4 w5 w6 unknown"}])
    assert (first["column"], first["word"]) == ("text", "prize")
    assert first["effect"] > 2 * max(abs(other["effect"]) for other in others)


def test_very_wide_plain_rows_and_independence_of_neighbours():
    X = sparse.random_array((300, 50), density=0.3, rng=0, format="csr")
    y = (4 * X[:, [7]].toarray()).ravel()
    X = sparse.csr_array((X.data, X.indices * 100_000, X.indptr), (300, 5_000_000))
    artifact, wanted = of_arrays(X, y, kernel="linear"), Wanted(outputs=["reasons", "similar"])
    at = int(y.argmax())
    alone = predict(artifact, X[at : at + 1], wanted)
    assert alone["reasons"][0][0] == {"column": "700000", "effect": pytest.approx(y[at], abs=0.4)}
    assert alone["reasons"][0] == predict(artifact, X[: at + 1], wanted)["reasons"][-1]
    assert alone["similar"][0][0]["row"] == at


def test_similar_rows_show_their_values_as_they_were_given():
    table = noise(60).assign(day=pd.date_range("2024-01-30", periods=60).astype(str), at="09:30")
    table.loc[3, ["a", "at"]] = None, "13:08"
    table["label"] = np.where(table.b > 0, "up", "down")
    record = table.drop(columns="label").astype(object).iloc[3].to_dict() | {"a": None}
    ((nearest, _),) = Learnt(table).output("similar", [record], top=2)
    assert nearest == {"row": 3, "label": table.label[3], "values": record}


def spreading(n_rows, seed):
    random = np.random.default_rng(seed)
    size = random.uniform(1, 10, n_rows)
    return pd.DataFrame({"size": size, "label": 100 * size * random.normal(1, 0.1, n_rows)})


def test_intervals_widen_where_the_errors_do():
    model, fresh = (
        ByDefault(spreading(1500, 0), kernel="rbf"),
        spreading(4000, 1).sort_values("size"),
    )
    for level in (0.5, 0.9):
        low, high = model.output("intervals", fresh, level=level).T
        holds = ((low <= fresh.label) & (fresh.label <= high)).to_numpy()
        assert holds.mean() == pytest.approx(level, abs=0.03)
        assert holds.reshape(4, -1).mean(axis=1) == pytest.approx(level, abs=0.08)
    assert (high - low)[-100:].mean() > 3 * (high - low)[:100].mean()


def test_outputs_that_a_model_cannot_give():
    table, record = spreading(12, 0), [{"size": 1}]
    with pytest.raises(InvalidError, match="held-out") as refusal:
        Learnt(table).output("intervals", record)
    assert refusal.value.code == "no_intervals"
    with pytest.raises(InvalidError, match=r"12 rows, which allows 0\.923 at most"):
        ByDefault(table, kernel="rbf").output("intervals", record, level=0.99)
    with pytest.raises(InvalidError, match="only to a regression"):
        Learnt(table.assign(label=table.label > 500)).output("intervals", record)
    artifact = of_arrays(np.eye(4), np.arange(4) % 2, kernel="precomputed")
    with pytest.raises(InvalidError, match="keeps no training rows"):
        predict(artifact, np.eye(4), Wanted(outputs=["reasons"]))
