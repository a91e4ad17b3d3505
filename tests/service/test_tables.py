"""Training from tables, judging and tuning, through HTTP."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, make_classification
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, scale
from sklearn.svm import SVC, SVR

from tests import outside_data
from tests.service.examples import XOR, assert_error, noise
from tests.service.learning import workbook
from tests.service.saved_table import CLEAN, VARIANTS

RECORDS = json.loads(VARIANTS["json"])


@pytest.fixture(scope="module")
def shop(server):
    return server.train(name="shop", file=CLEAN.encode(), target="label")


def scores(server, model, **rows):
    return server.predict(model, outputs=["scores"], **rows)["scores"]


def test_rows_mean_the_same_in_every_form(server, shop):
    assert (shop["n_rows"], shop["left_out"]) == (30, {"id": "identifier", "same": "constant"})
    expected, names = (
        scores(server, "shop", file=CLEAN.encode()),
        server.get("/models/shop")["features"],
    )
    shuffled = [
        {"extra": [1]} | {k.upper(): record[k] for k in reversed(names)} for record in RECORDS
    ]
    lists = [[record[name] for name in names] for record in RECORDS]
    for rows in ({"records": shuffled}, {"X": lists}, {"file": VARIANTS["excel"]}):
        assert_allclose(scores(server, "shop", **rows), expected, atol=1e-9)
    server.train(name="records", records=RECORDS, target="label")
    assert_allclose(scores(server, "records", records=RECORDS), expected, atol=1e-9)


def test_gaps_and_new_categories_predict_but_faults_are_named(server, shop):
    answer = server.predict(
        "shop", records=[RECORDS[0] | {"price": None, "town": "Oslo", "note": ""}]
    )
    assert answer["predictions"][0] in ("yes", "no")
    assert "'Oslo'" in answer["warnings"][0]
    without_town = {name: value for name, value in RECORDS[1].items() if name != "town"}
    for record, column in [(without_town, "town"), (RECORDS[1] | {"price": "dear"}, "price")]:
        error = assert_error(
            server.post("/predict", model="shop", records=[RECORDS[0], record]), 422
        )
        assert error["details"] == [{"row": 1, "column": column}]


def test_a_very_large_batch_of_records_follows_the_same_rules(server, shop):
    many = [record | {"extra": [1]} for record in RECORDS] * 2000
    expected = scores(server, "shop", records=RECORDS)
    assert_allclose(scores(server, "shop", records=many)[-30:], expected, atol=1e-3)
    without_town = {name: value for name, value in RECORDS[1].items() if name != "town"}
    error = assert_error(server.post("/predict", model="shop", records=[*many, without_town]), 422)
    assert error["details"] == [{"row": 60_000, "column": "town"}]


def test_columns_can_be_chosen_and_retyped(server):
    choice = {
        "features": ["id", "price", "town"],
        "ignore": [1],
        "column_types": {"id": "category"},
    }
    server.train(name="chosen", records=RECORDS, target="label", **choice)
    columns = server.get("/models/chosen")["preprocessing"]["columns"]
    assert [(column["name"], column["kind"]) for column in columns] == [
        ("id", "category"),
        ("town", "category"),
    ]


def test_a_table_of_numbers_gives_the_model_of_its_arrays(server):
    X, y = make_classification(80, 4, random_state=0)
    lines = [
        " ".join(map(repr, [label, *row]))
        for label, row in zip(y.tolist(), X.tolist(), strict=True)
    ]
    whole, bare = ("\n".join(line[start:] for line in lines).encode() for start in (0, 2))
    server.train(name="arrays", X=X, y=y)
    server.train(name="text", file=whole, target=0, kernel="rbf")
    expected = scores(server, "arrays", X=X)
    for model, rows in [
        ("text", {"file": whole}),
        ("text", {"file": bare}),
        ("text", {"X": X}),
        ("arrays", {"file": bare}),
    ]:
        assert_allclose(scores(server, model, **rows), expected, atol=1e-9)


def test_sheets_and_marks_can_be_given_in_a_form_and_on_the_command_line(server, tmp_path):
    rows = [["x", "y"], [1, "a"], [-999, "b"], [3, "b"]]
    (file := tmp_path / "book.xlsx").write_bytes(workbook(first=rows * 2, **{"{2}": rows}))
    assert (
        server.post("/datasets", file=file, sheet="{2}", missing=-999).json()["columns"][0][
            "missing"
        ]
        == 1
    )
    server.cli("train", file, "--target", "y", "--sheet", "{2}", "--missing", "-999")
    assert server.get("/models/book")["preprocessing"]["columns"][0]["fill"] == 2
    assert len(server.cli("predict", "book", file, "--sheet", "first").stdout.split()) == 1 + 6
    error = assert_error(server.post("/predict", model="book", file=b"x\n\n1\nlots\n"), 422)
    assert error["details"] == [{"row": 1, "column": "x", "line": 4}]


def test_rows_without_a_target_are_counted_and_keep_their_numbers(server):
    job = server.train(
        name="gaps", file=b"x,y\n5,\n1,a\n2,b\n", target="y", sample_weight=[9, 1, 1]
    )
    assert (job["n_rows"], job["n_rows_dropped"], job["metrics"]) == (2, 1, None)
    assert "too few rows" in job["warnings"][0]
    assert server.get("/models/gaps/support-vectors")["indices"] == [1, 2]


def test_stored_datasets(server):
    reply = server.post("/datasets", file=VARIANTS["decimal commas"].encode())
    assert reply.status_code == 201
    dataset = reply.json()
    price = dataset["columns"][1].copy()
    assert price.pop("values")[:2] == ["950,25", "963,75"]  # as they were written
    assert price == {
        "name": "price",
        "type": "number",
        "missing": 3,
        "examples": ["950.25", "963.75", "977.25"],
    }
    assert (
        server.get("/datasets")["datasets"][0]
        == server.get(f"/datasets/{dataset['id']}")
        == dataset
    )
    job = server.submit(name="stored", dataset=dataset["id"], target="label")
    assert (stored := server.data_dir / "datasets" / dataset["id"]).exists()
    assert server.http.delete(f"/datasets/{dataset['id']}").status_code == 204
    assert server.get(job, wait=60)["n_rows"] == 30
    assert not stored.exists()
    assert_error(server.post("/train", name="gone", dataset=dataset["id"], target=0), 404)


def test_metrics_come_from_rows_that_were_not_learnt_or_tuned_on(server):
    metrics = server.train(**noise("noise", 300) | {"C": None, "tune": True})["metrics"]
    assert metrics["accuracy"] == pytest.approx(0.5, abs=0.08)
    assert metrics["auc"] == pytest.approx(0.5, abs=0.1)
    confusion = np.array(metrics["confusion_matrix"])
    assert (confusion.sum(), confusion.trace()) == (300, round(300 * metrics["accuracy"]))
    assert_allclose([c["recall"] for c in metrics["per_class"]], confusion.diagonal() / 150)
    memorised = server.train(**noise("noise", 6000), gamma=50)["metrics"]
    assert (memorised["method"], memorised["n_held_out"]) == ("one split", 1200)
    assert memorised["accuracy"] < 0.56


def test_regression_is_tuned_and_compared_in_its_own_units(server):
    X, y = load_diabetes(return_X_y=True)
    job = server.train(
        name="r", X=X, y=y, tune={"C": [1e-3, 1], "epsilon": [10]}, metric="rmse", compare=True
    )
    metrics, best = job["metrics"], job["tuning"]["best"]
    assert (best["C"], best["epsilon"], len(job["tuning"]["table"])) == (1, pytest.approx(10), 2)
    assert best["score"] == pytest.approx(metrics["rmse"], rel=0.05)
    assert metrics["baseline"]["rmse"] == pytest.approx(y.std(), rel=0.02)
    assert len(metrics["comparison"]) == 6
    assert metrics["comparison"]["ridge_regression"]["r2"] == pytest.approx(0.49, abs=0.03)


def test_classifiers_are_compared_on_a_mixed_table(server):
    job = server.train(name="c", records=RECORDS, target="label", compare=True)
    assert len(job["metrics"]["comparison"]) == 6
    assert job["metrics"]["comparison"]["decision_tree"]["accuracy"] == 1
    for rival in job["metrics"]["comparison"].values():
        assert min(rival["auc"], rival["average_precision"]) >= 0.3
    assert job["metrics"]["comparison"]["decision_tree"]["auc"] == 1
    assert job["metrics"]["baseline"]["auc"] == 0.5


def test_the_grid_widens_past_its_edge(server):
    X = np.random.default_rng(0).uniform(0, 6, (1200, 2))
    y = X.astype(int).sum(axis=1) % 2  # a chessboard needs a far narrower kernel than the default
    job = server.train(name="board", X=X, y=y, tune=True, evaluate=False)
    assert max(point["gamma"] for point in job["tuning"]["table"]) > 4 * 0.5 * 3
    assert job["tuning"]["best"]["score"] > 0.88
    assert server.get("/models/board")["kernel"]["gamma"] == job["tuning"]["best"]["gamma"]


def test_a_search_out_of_time_refits_its_best_point(server):
    grid = {"C": [1, 2, 3], "gamma": np.linspace(0.1, 9, 2000).tolist()}
    job = server.train(
        **noise("hurried", 1500) | {"C": None}, tune=grid, evaluate=False, time_limit=6
    )
    assert not job["tuning"]["complete"]
    assert "stopped early" in job["warnings"][0]


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"tune": {"C": [1]}, "C": 2}, "also given"),
        ({"tune": {"epsilon": [1]}}, "does not apply"),
        ({"tune": True, "metric": "r2"}, "does not apply to classification"),
        ({"compare": True, "evaluate": False}, "needs `evaluate`"),
        ({"target": "y"}, "applies to tables"),
        ({"records": [{"a": 1}]}, "in one way"),
    ],
    ids=str,
)
def test_settings_that_do_not_fit_are_refused(server, fields, phrase):
    assert_error(server.post("/train", **XOR | fields), 422, phrase)


def careful_score(frame, target, dropped, is_regression):
    """A hand-made scikit-learn pipeline under nested cross-validation."""
    y = frame.iloc[:, target] if isinstance(target, int) else frame[target]
    X = frame.drop(columns=[y.name, *dropped])
    numbers = list(X.select_dtypes("number"))
    X = X.astype({name: str for name in X if name not in numbers}).rename(columns=str)
    encode = make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), StandardScaler()),
            list(map(str, numbers)),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    folds = KFold(5, shuffle=True, random_state=0)
    grid = {"C": [1, 10, 100], "gamma": [0.03, 0.3]}
    search = GridSearchCV(
        SVR() if is_regression else SVC(), grid, cv=KFold(3, shuffle=True, random_state=0)
    )
    return cross_val_score(
        make_pipeline(encode, search), X, scale(y) if is_regression else y, cv=folds
    ).mean()


BARE = {"header": None, "na_values": "?"}
TABLES = [
    ("titanic.csv", "Survived", 891, {}, ["PassengerId", "Name", "Ticket", "Cabin"]),
    ("penguins.csv", "species", 344, {}, []),
    ("winequality-red.csv", "quality", 1599, {"sep": ";"}, []),
    ("bank.csv", "y", 4521, {"sep": ";"}, []),
    ("breast-cancer-wisconsin.data", -1, 699, BARE, [0]),
    ("auto-mpg.csv", "mpg", 398, {"na_values": "?"}, []),
    ("crx.data", -1, 690, BARE, []),
    ("Concrete_Data.xls", -1, 1030, {}, []),
    ("SMSSpamCollection", 0, 5574, None, []),
    *(
        (name, -1, 100, BARE | {"sep": r"\s+"}, [])
        for name in ("dataset.txt", "testSetRBF.txt", "testSetRBF2.txt")
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "target", "n_rows", "reading", "dropped"), TABLES, ids=[t[0] for t in TABLES]
)
def test_public_tables_train_as_well_as_a_careful_pipeline(
    server, name, target, n_rows, reading, dropped
):
    file, is_regression = (
        outside_data.path(f"tables/{name}"),
        name in ("auto-mpg.csv", "Concrete_Data.xls"),
    )
    job = server.train(name="public", file=file, target=target)
    assert (job["n_rows"], job["task"] == "regression") == (n_rows, is_regression)
    assert len(server.predict("public", file=file)["predictions"]) == n_rows
    if reading is None:
        assert job["metrics"]["accuracy"] >= 0.975
        return
    frame = (
        pd.read_excel(file, engine="calamine")
        if name.endswith("xls")
        else pd.read_csv(file, **reading)
    )
    careful = careful_score(frame, target, dropped, is_regression)
    assert job["metrics"]["r2" if is_regression else "accuracy"] >= careful - 0.02


@pytest.mark.slow
def test_tuning_alone_reaches_the_practical_guides_figures(server):
    def tuned(name, seed=0):
        return server.train(
            name="guide", file=outside_data.numeric_path(name), tune=True, evaluate=False, seed=seed
        )

    tuned("svmguide1")
    predictions = server.predict("guide", file=outside_data.numeric_path("svmguide1.t"))[
        "predictions"
    ]
    assert np.mean(predictions == outside_data.read("svmguide1.t")[1]) >= 0.96875 - 0.01
    for name, published in [("svmguide2", 0.852), ("svmguide3", 0.849)]:
        assert (
            np.mean([tuned(name, seed)["tuning"]["best"]["score"] for seed in range(5)])
            >= published - 0.01
        )
