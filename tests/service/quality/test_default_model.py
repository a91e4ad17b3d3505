"""The kernel `auto`."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import r2_score

from service.errors import InvalidError
from service.jobs.upload import plan_upload
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from tests.service.learning import ByDefault, as_file


def houses(n_rows, seed=0):
    """One skewed column and one category matter, and twelve columns do not."""
    random = np.random.default_rng(seed)
    area, town = random.lognormal(4, 1.5, n_rows), random.choice(list("abc"), n_rows)
    price = np.sin(np.log(area)) + 0.7 * (town == "b") + random.normal(0, 0.1, n_rows)
    noise = pd.DataFrame(random.normal(size=(n_rows, 12))).add_prefix("noise ")
    return noise.assign(area=area, town=town, label=price)


def test_it_sees_through_skew_and_useless_columns_and_names_those_that_matter():
    old, new = houses(500), houses(1000, 1)
    chosen, named = (ByDefault(old, evaluate=False, kernel=kernel) for kernel in (None, "rbf"))
    assert r2_score(new.label, chosen.predict(new)) > 0.96
    assert r2_score(new.label, named.predict(new)) < 0.5
    shares = chosen.report["importance"]
    assert list(shares)[:2] == ["area", "town"]
    assert shares["area"] + shares["town"] > 0.97
    assert sum(shares.values()) == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_metadata_and_support_vectors_rebuild_its_scores(server, n_classes):
    table = houses(200)[["area", "noise 0", "town", "label"]]
    if n_classes:
        table["label"] = pd.qcut(table.label, n_classes, labels=False)
    server.train(name="rebuilt", file=table.to_csv(index=False).encode(), target="label")
    about, support = server.get("/models/rebuilt"), server.get("/models/rebuilt/support-vectors")
    assert about["settings"]["kernel"] == "auto"
    assert next(iter(about["importance"])) == "area"

    new, scaling = houses(50, 1), about["preprocessing"]["features"]
    X = np.column_stack([new.area, new["noise 0"], pd.get_dummies(new.town)]).astype(float)
    for one in about["preprocessing"]["maps"]:
        X[:, one["feature"]] = np.interp(X[:, one["feature"]], one["knots"], one["values"])
    distance = {"laplacian": "cityblock", "rbf": "sqeuclidean"}[about["kernel"]["type"]]
    distances = cdist((X - scaling["offset"]) / scaling["scale"], support["vectors"], distance)
    scores = np.exp(-about["kernel"]["gamma"] * distances) @ np.transpose(support["dual_coef"])
    served = server.predict("rebuilt", records=new.to_dict("records"), outputs=["scores"])
    np.testing.assert_allclose(np.squeeze(scores + about["b"]), served["scores"], atol=1e-3)


def trained(table, resources, **fields):
    spec = TrainingSpec(name="m", target="label", **fields)
    return train(plan_upload(spec, as_file(table), "file"), resources)


def test_the_seed_decides_the_model_and_the_threads_do_not():
    table = houses(150).assign(label=lambda rows: rows.label > 0)
    first, again, other = (
        trained(table, Resources(threads=threads), seed=seed)
        for threads, seed in [(1, 5), (3, 5), (1, 6)]
    )
    assert first[0].to_bytes() == again[0].to_bytes()
    assert first[1]["metrics"] != other[1]["metrics"]


def test_progress_rises_through_the_whole_job():
    seen = []
    trained(houses(100), Resources(on_progress=seen.append))
    assert len(set(np.floor(np.multiply(seen, 10)))) >= 8
    assert np.diff(seen).min() > -0.02


def test_out_of_time_it_fits_the_best_so_far(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks))
    artifact, report = trained(houses(200), Resources(threads=1, seconds=100), evaluate=False)
    assert "stopped early" in report["warnings"][0]
    assert next(iter(artifact.notes.importance)) == "area"


def test_a_short_time_limit_means_fewer_rows(monkeypatch):
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    _, report = trained(houses(1500), Resources(threads=1, seconds=0.01), evaluate=False)
    assert "1,250 of the 1,500 rows. Raise `time_limit`" in report["warnings"][0]


def test_tune_searches_harder_by_the_metric_that_is_named():
    model = ByDefault(houses(150), evaluate=False, tune=True, metric="mae")
    tuning = model.report["tuning"]
    assert model.artifact.notes.settings["kernel"] == "auto"
    assert tuning["metric"] == "mae"
    assert tuning["best"]["score"] <= 1.01 * min(row["score"] for row in tuning["table"]) < 0.2


@pytest.mark.parametrize(
    "fields", [{"C": 1}, {"gamma": 0.1}, {"epsilon": 0.1}, {"scale": "auto"}, {"tune": {"C": [1]}}]
)
def test_a_named_setting_keeps_its_meaning(fields):
    model = ByDefault(houses(40), evaluate=False, **fields)
    assert "kernel" not in model.artifact.notes.settings
    assert model.artifact.kernel.type == "rbf"
    with pytest.raises((InvalidError, ValueError), match="auto"):
        ByDefault(houses(40), kernel="auto", **fields)


def test_plain_numbers_keep_rbf_unless_they_ask(server):
    table = houses(100)
    for kernel in (None, "auto"):
        X, y = table[["area", "noise 0"]].to_numpy(), table.label.to_numpy()
        server.train(name="plain", X=X, y=y, kernel=kernel, evaluate=False)
        assert server.get("/models/plain")["settings"].get("kernel") == kernel


def test_a_cap_on_rows_is_reported_and_can_be_lifted():
    capped, whole = (ByDefault(houses(300), evaluate=False, max_rows=n) for n in (100, 300))
    assert "a sample of 100 of the 300 rows. Raise `max_rows`" in capped.warnings
    assert capped.report["n_support"] <= 100 < whole.report["n_support"]
    assert whole.warnings == ""


@pytest.mark.parametrize("is_ordered", [False, True])
def test_whole_numbers_are_classes_where_they_carry_no_order(is_ordered):
    random = np.random.default_rng(0)
    codes = np.repeat(np.arange(40), 10)
    centres = (
        np.arange(40)[:, None] * [0.3, 0.1, -0.2] if is_ordered else random.normal(0, 9, (40, 3))
    )
    table = pd.DataFrame(centres[codes] + random.normal(size=(400, 3))).add_prefix("x")
    model = ByDefault(table.assign(**{"class": codes}), "class", evaluate=False, kernel="rbf")
    assert model.report["task"] == ("regression" if is_ordered else "classification")


def test_many_classes_get_probabilities():
    random, codes = np.random.default_rng(0), np.tile(np.arange(36), 16)
    rows = random.normal(0, 3, (36, 6))[codes] + random.normal(size=(len(codes), 6))
    table = pd.DataFrame(rows).add_prefix("x").assign(label=[f"c{code:02}" for code in codes])
    chances = ByDefault(table[:288], evaluate=False).output("probabilities", table[288:])
    assert np.mean(chances.argmax(axis=1) == codes[288:]) > 0.9
    assert chances[np.arange(288), codes[288:]].mean() > 0.75


@pytest.mark.parametrize("seed", range(12))
def test_any_small_awkward_table_gives_a_model_that_scores_it(seed):
    random = np.random.default_rng(seed)
    n = int(random.choice([2, 3, 5, 11, 30]))
    columns = {
        "huge": random.normal(size=n) * 1e120,
        "tiny": random.normal(size=n) * 1e-200,
        "spike": np.r_[1e9, np.zeros(n - 1)],
        "gaps": np.r_[1.0, np.full(n - 1, np.nan)],
        "level": np.resize(["a", "b"], n),
        "words": [f"so {k % 3}x many words, {k}" for k in range(n)],
        "vector": random.normal(size=(n, 3)).tolist(),
        "day": pd.date_range("2020-01-01", periods=n, freq="30h"),
    }
    labels = [random.normal(size=n), np.resize(["x", "y"], n), np.resize(list("xyzxxxw"), n)]
    chosen = random.choice(list(columns), random.integers(1, 4), replace=False)
    table = pd.DataFrame({name: columns[name] for name in chosen} | {"label": labels[seed % 3]})
    weights = np.r_[1, 1, random.integers(0, 3, n - 2)].tolist() if seed % 2 else None
    scores = ByDefault(table, sample_weight=weights).output("scores", table)
    assert len(scores) == n
    assert np.isfinite(scores).all()


def test_fits_side_by_side_stop_together():
    shares = []

    def stop_once(share):
        shares.append(share)
        if len(shares) == 20:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        trained(houses(120), Resources(threads=3, on_progress=stop_once))
    assert max(shares) < 0.5
