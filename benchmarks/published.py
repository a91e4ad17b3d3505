"""One record to a published pipeline, beside the same pipeline behind FastAPI."""

import csv
import tempfile
from pathlib import Path

import httpx
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from benchmarks.load import KEY, load
from benchmarks.report import Table, ratio, seconds
from benchmarks.serving import pipeline_behind_fastapi, serving_on_one_core
from service import Client
from tests import outside_data


def _columns():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    labels = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")), remainder=labels
    )


def _table(name, target):
    rows = pd.read_csv(outside_data.path(f"quality/{name}.csv.xz"))
    y = rows.pop(target or rows.columns[-1])
    return rows, y, rows.dropna()[:1].to_dict("records")


def _messages():
    path = outside_data.path("tables/SMSSpamCollection")
    rows = pd.read_csv(path, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE)
    return rows["text"], rows["label"], rows[["text"]][:1].to_dict("records")


def _cases():
    yield "credit: imputers, scaler, one-hot, SVC", [_columns(), SVC()], _table("credit", "Status")
    steps = [StandardScaler(), PCA(6), SVR(C=100)]
    yield "concrete: scaler, PCA, SVR", steps, _table("concrete", None)
    steps = [TfidfVectorizer(ngram_range=(1, 2)), LinearSVC()]
    yield "SMS spam: tf-idf of words and pairs, LinearSVC", steps, _messages()


def _ours(pipeline, sample, records, folder):
    with serving_on_one_core(folder) as server:
        model = Client(server.url, KEY).publish("m", pipeline, sample)
        answer = server.predict(model, records=records)["predictions"]
        return answer, *load(f"{server.url}/predict", {"model": "m", "records": records}, folder)


def _behind_fastapi(pipeline, records, folder):
    with pipeline_behind_fastapi(pipeline, folder) as url:
        answer = httpx.post(url, json={"records": records}, trust_env=False).json()["predictions"]
        return answer, *load(url, {"records": records}, folder)


def published(only):
    columns = ["Pipeline", "Ours, requests/s", "p99", "Behind FastAPI", "p99", "We are"]
    table = Table("Published pipelines", columns)
    for name, steps, (rows, y, records) in _cases():
        pipeline = make_pipeline(*steps).fit(rows, y)
        with tempfile.TemporaryDirectory() as folder:
            (answer,), rate, p99 = _ours(pipeline, rows[:500], records, Path(folder))
            (expected,), peer_rate, peer_p99 = _behind_fastapi(pipeline, records, Path(folder))
        assert answer == expected or abs(answer - expected) <= pipeline[-1].tol
        cells = f"{rate:,.0f}", seconds(p99), f"{peer_rate:,.0f}", seconds(peer_p99)
        table.add(name, *cells, ratio(rate / peer_rate))
    return [table]
