"""Evaluating a stored version: metrics, paired comparisons, and drift."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as reference
from sklearn.svm import SVC

from service.errors import InvalidError
from service.evaluation.evaluate import evaluate
from service.evaluation.given import FileRows, ListedRows, Options
from service.exchange.bundle import import_bundle
from service.formats import reading
from service.models.verdict import verdict_on
from service.predictions.predict import Wanted, predict
from service.predictions.rows import Reader
from tests.service.examples import assert_error, libsvm_text
from tests.service.learning import ByDefault, Learnt, as_file, lines
from tests.service.publishing.pipelines import published
from tests.service.test_reasons import of_arrays


def customers(n_rows, seed, start="2024-01-01"):
    random = np.random.default_rng(seed)
    days = np.datetime64(start) + np.sort(random.integers(90, size=n_rows)).astype("m8[D]")
    table = pd.DataFrame(
        {
            "day": days.astype(str),
            "age": random.normal(40, 10, n_rows).round(1),
            "spend": random.lognormal(3, 1, n_rows).round(2),
            "visits": np.where(random.random(n_rows) < 0.1, np.nan, random.poisson(2, n_rows)),
            "plan": random.choice(["basic", "plus", "pro"], n_rows, p=[0.6, 0.3, 0.1]),
            "town": [f"t{at}x" for at in np.minimum(random.zipf(1.6, n_rows), 300)],
            "note": [" ".join(f"w{at}" for at in own) for own in random.zipf(1.4, (n_rows, 8))],
        }
    )
    risk = (table.age - 40) / 10 + (table.plan == "basic") + random.normal(0, 0.5, n_rows)
    return table.assign(label=np.where(risk > 1, "left", "stayed"))


def judge(model, table, against=None, **options):
    rows = FileRows(as_file(table), Options(**options))
    other = against and ("old@1", against.artifact)
    return evaluate(rows, ("new@1", getattr(model, "artifact", model)), other)


@pytest.fixture(scope="module")
def model():
    return ByDefault(customers(800, 0), kernel="rbf", probability=True)


@pytest.fixture(scope="module")
def fresh():
    return customers(600, 1, start="2025-06-01")


def test_metrics_are_scikit_learns_on_the_served_answers(model, fresh, monkeypatch):
    found = judge(model, fresh)
    predicted, chances = model.predict(fresh), model.output("probabilities", fresh)[:, 0]
    is_left = fresh.label == "left"
    expected = {
        "accuracy": reference.accuracy_score(fresh.label, predicted),
        "f1_macro": reference.f1_score(fresh.label, predicted, average="macro"),
        "auc": reference.roc_auc_score(is_left, chances),
        "average_precision": reference.average_precision_score(is_left, chances),
        "log_loss": reference.log_loss(is_left, chances),
    }
    assert {name: found.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    curve = found.metrics["precision_recall"]
    for threshold, precision, recall in zip(*list(curve.values())[:3], strict=True):
        is_flagged = chances >= threshold - 1e-9
        assert is_left[is_flagged].mean() == pytest.approx(precision, abs=0.01)
        assert is_flagged[is_left].mean() == pytest.approx(recall, abs=0.01)

    monkeypatch.setattr(reading, "CHUNK_BYTES", 8000)
    in_chunks = judge(model, fresh)
    assert in_chunks.metrics["confusion_matrix"] == found.metrics["confusion_matrix"]
    assert in_chunks.drift == found.drift


def test_unseen_classes_count_as_wrong_and_missing_targets_not_at_all(model, fresh):
    table = fresh.assign(label=model.predict(fresh))
    table.loc[:59, "label"], table.loc[60:79, "label"], table.loc[80:99, "label"] = (
        "paused",
        "",
        "NA",
    )
    table.loc[100:, "label"] = table.label[100:].str.upper()
    found = judge(model, table)
    assert (found.n_rows, found.n_labelled) == (600, 560)
    assert found.metrics["accuracy"] == pytest.approx(500 / 560)
    assert "60 rows: 'paused'" in " ".join(found.warnings)
    assert "40 rows without a target" in " ".join(found.warnings)
    with pytest.raises(InvalidError, match="none of the labels"):
        judge(model, fresh.assign(label=1))
    unlabelled = judge(model, fresh.drop(columns="label"))
    assert (unlabelled.metrics, unlabelled.drift) == (None, found.drift)
    assert judge(model, table[table.label == "LEFT"]).verdict.beats_guess is None


def test_a_quantity_is_read_as_training_read_it():
    def file(sizes, *more):
        prices = [f"{size * 1000:,.0f} km".replace(",", ".") for size in sizes]
        return lines(
            "size;label",
            [*(f"{size:.1f}".replace(".", ",") for size in sizes), *more[:1]],
            [*prices, *more[1:]],
            delimiter=";",
        )

    model = Learnt(file(np.arange(1, 60, 0.5)), kernel="linear", epsilon=1, C=100)
    assert judge(model, "size;label\n8;8.000 km\n9;9.000 km\n").metrics["mae"] < 10
    with_totals = judge(model, file(np.arange(2.0, 22), "230", "230.000 km"))
    assert (with_totals.n_rows, with_totals.n_labelled) == (21, 20)
    with pytest.raises(InvalidError, match="line 3"):
        judge(model, "size;label\n8;8.000 km\n9;far\n")


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_file_without_a_header(task):
    x = np.arange(60) / 7
    file = "".join(f"{int(value > 4)},{value:.3f}\n" for value in x)
    model = Learnt(file, target=0, task=task)
    assert judge(model, file).verdict.beats_guess
    assert judge(model, "".join(f"{value:.3f}\n" for value in x)).metrics is None


def test_novelty_is_judged_by_the_label_that_training_took_as_usual():
    table = customers(400, 0)[["age", "spend"]].assign(label=["ok"] * 395 + ["fault"] * 5)
    model = ByDefault(table, task="novelty")
    assert {"novel_share", "auc", "recall"} <= model.metrics["standard_error"].keys()
    later = customers(100, 1)[["age", "spend"]].assign(label=["ok"] * 30 + ["fault"] * 70)
    later.loc[30:, "age"] += 100
    found = judge(model, later)
    assert found.metrics["recall"] == 1
    assert (found.shifted, found.prediction_drift.shifted) == (["age"], True)
    assert judge(model, later[["age", "spend"]]).metrics["novel_share"] >= 0.7


@pytest.mark.parametrize(("labels", "positive"), [(["0.0", "1.0"], 1), (["FALSE", "TRUE"], True)])
def test_the_novel_label_is_named_as_it_was_in_training(labels, positive):
    table = customers(100, 0)[["age", "spend"]].assign(label=np.repeat(labels, [90, 10]))
    model = Learnt(table, task="novelty", positive=positive)
    assert judge(model, table, positive=positive).metrics == judge(model, table).metrics
    with pytest.raises(InvalidError, match="`positive`: 7 is not among"):
        judge(model, table, positive=7)


def test_a_paired_comparison_tells_only_what_the_rows_show(model, fresh):
    blind = Learnt(customers(800, 0), ignore=["age"])
    found = judge(model, fresh, blind).against
    assert (found.metric, found.better) == ("auc", True)
    assert 0 < found.interval[0] < found.difference < found.interval[1]
    assert judge(blind, fresh, model, metric="balanced_accuracy").against.better is False
    assert judge(model, fresh, model).against.better is None
    assert judge(model, fresh[:12], blind).against.better is None
    with pytest.raises(InvalidError, match="`metric`"):
        judge(model, fresh, blind, metric="log_loss")
    with pytest.raises(InvalidError, match="rows that have targets"):
        judge(model, fresh.drop(columns="label"), blind)


def test_a_model_that_has_gone_stale_is_told_so(model, fresh):
    assert not any("worse than in" in text for text in judge(model, fresh).verdict.cautions)
    mixed_up = fresh.label.where(fresh.index % 2 == 0, fresh.label[::-1].to_numpy())
    found = judge(model, fresh.assign(label=mixed_up))
    assert found.shifted == []
    assert found.verdict.cautions[0].startswith("It does worse than in training: its AUC is 0.")


def test_remembering_the_rows_is_not_being_better(model, fresh):
    remembers = Learnt(pd.concat([customers(100, 2), fresh]), C=1000)
    found = judge(remembers, fresh, model)
    assert found.against.interval[0] > 0
    assert found.against.better is None
    assert "new@1 was trained on some of these rows" in found.warnings[0]


def test_the_interval_of_a_difference_holds_the_truth_as_often_as_it_says():
    random = np.random.default_rng(0)

    def rows(n_rows):
        X = random.normal(size=(n_rows, 2))
        return X, X.sum(axis=1) + random.normal(size=n_rows)

    pair = [(name, of_arrays(*rows(n_rows))) for name, n_rows in [("a", 200), ("b", 20)]]

    def compared(n_rows):
        X, y = rows(n_rows)
        return evaluate(ListedRows(X.tolist(), y.tolist(), Options(metric="rmse")), *pair).against

    truth = compared(20_000)
    assert (truth.difference < 0, truth.better) == (True, True)
    intervals = [compared(150).interval for _ in range(40)]
    assert sum(low <= truth.difference <= high for low, high in intervals) >= 35
    assert np.median(np.diff(intervals)) < 25 * np.diff(truth.interval)[0]


CHANGES = {
    "moved": ("age", lambda t: t.age + 6, "are above|are below"),
    "spread": ("age", lambda t: 40 + 2 * (t.age - 40), "are above|are below"),
    "in cents": ("spend", lambda t: t.spend.where(t.index % 15 > 0, t.spend * 10_000), "are above"),
    "lost": ("spend", lambda t: t.spend.where(t.index % 10 > 0), "10% of the rows are missing"),
    "more lost": ("visits", lambda t: t.visits.where(t.index % 3 > 0), "are missing"),
    "mixed": ("plan", lambda t: t.plan.where(t.index % 3 > 0, "pro"), "are 'pro'"),
    "new level": ("plan", lambda t: t.plan.where(t.index % 10 > 0, "free"), "training did not"),
    "new word": ("note", lambda t: t.note + " w20", "the word 'w20'"),
    "reset": ("day", lambda t: t.day.where(t.index % 5 > 0, "1970-01-01"), "before 2024-01-01"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_drift_names_the_column_and_what_changed(model, fresh, change):
    column, changed, sign = CHANGES[change]
    found = judge(model, fresh.assign(**{column: changed(fresh)}))
    assert found.shifted == [column]
    assert any(part in found.drift[column].change for part in sign.split("|"))
    assert f"The column '{column}' has shifted since training." in found.verdict.summary
    if change not in ("spread", "mixed"):  # which move the share of each answer only a little
        assert found.prediction_drift.shifted == (change == "moved")


@settings(max_examples=15)
@given(st.integers(3, 10**6), st.sampled_from([1, 8, 40, 300, 3000]))
def test_fresh_rows_of_the_same_kind_raise_no_alarm(model, seed, n_rows):
    found = judge(model, customers(n_rows, seed, start="2026-01-01"))
    assert (found.shifted, found.prediction_drift.shifted) == ([], False)
    assert not any("was trained on" in warning for warning in found.warnings)


def test_rows_of_one_customer_count_as_one():
    def visits(n_customers, seed):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_customers, 6)).round(3))
        table = table.add_prefix("x").assign(customer_id=np.arange(n_customers) + 1000 * seed)
        return table.assign(label=table.x0 > 0).loc[table.index.repeat(15)]

    model = ByDefault(visits(60, 0), kernel="rbf", group="customer_id")
    assert [judge(model, visits(30, seed)).shifted for seed in range(1, 6)] == [[]] * 5
    later = visits(60, 6)
    assert judge(model, later.assign(x3=later.x3 + 2)).shifted == ["x3"]


def test_plain_rows_in_any_form():
    X = np.random.default_rng(0).normal(size=(900, 200)).round(2)
    y = np.where(X[:, 0] > 0, 1, -1)
    artifact, X, y = of_arrays(X[:600], y[:600], kernel="linear"), X[600:], y[600:]
    X[:, 77] += 1
    found = evaluate(ListedRows(X.tolist(), y.tolist(), Options()), ("new@1", artifact))
    assert (found.shifted, len(found.drift)) == (["77"], 200)
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    for file in (
        libsvm_text(X, y, zero_based=True),
        table,
        table.to_csv(header=False, index=False),
    ):
        same = judge(artifact, file)
        assert (same.metrics["accuracy"], same.drift) == (found.metrics["accuracy"], found.drift)


def test_a_published_model(fresh):
    table = customers(300, 0)
    fitted = SVC().fit(table[["age", "spend"]], table.label)
    found = judge(published(fitted, table[["age", "spend"]][:100]), fresh, target="label")
    assert found.metrics["accuracy"] == fitted.score(fresh[["age", "spend"]], fresh.label)
    assert (list(found.drift), found.shifted) == (["age", "spend"], [])


def test_versions_of_an_earlier_release():
    archive = zipfile.ZipFile(Path(__file__).with_name("stored") / "bundles-2.zip")
    n_judged = 0
    for then in json.loads(archive.read("expected.json")):
        if "file" not in then:
            continue
        artifact = import_bundle(
            zipfile.ZipFile(io.BytesIO(archive.read(f"{then['model']}.svm.zip")))
        )
        found = judge(artifact, file := archive.read(then["file"]))
        assert (list(found.drift), found.shifted) == (artifact.column_names, [])
        n_judged += found.metrics is not None
        (batch,) = Reader(artifact).file(as_file(file))
        assert all(predict(artifact, batch.X[:2], Wanted(outputs=["reasons"]))["reasons"])
        assert verdict_on(artifact).summary
    assert n_judged


def test_the_route(server, fresh):
    for ignore in (["age"], []):
        file = customers(300, 0).to_csv(index=False).encode()
        server.train(name="judged", file=file, target="label", kernel="rbf", ignore=ignore)
    path, file = "/models/judged/evaluate", fresh.to_csv(index=False).encode()
    found = server.post(path, file=file, against="judged@1").json()
    assert found["verdict"]["summary"][0].startswith("judged@2 is better than judged@1")
    records = fresh.astype(object).where(fresh.notna(), None).to_dict("records")
    for rows in (
        {"records": records},
        {"dataset": server.post("/datasets", file=file).json()["id"]},
    ):
        assert server.post(path, against="judged@1", **rows).json()["against"] == found["against"]

    assert_error(server.post(path), 422, "one way")
    assert_error(server.post(path, file=file, against="judged@9"), 404, "judged@9")
    assert_error(server.post(path, file=file, target="age"), 422, "features")
    assert_error(server.post(path, file=b"age,label\n1,left\n"), 422, code="missing_column")
    for y in ([], ["odd", "odd"], "odd", [[1]], [{"a": 1}]):
        assert_error(server.post("/models/xor/evaluate", X=[[0, 1]], y=y), 422)
    assert (
        server.post("/models/xor/evaluate", X=[[0, 1]], y=["odd"]).json()["metrics"]["accuracy"]
        == 1
    )
