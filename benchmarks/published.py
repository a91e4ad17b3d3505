"""One record to a published pipeline, beside the same pipeline behind FastAPI."""

import csv
import io
import sys
import tempfile
from pathlib import Path

import httpx
import joblib
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC

from benchmarks.load import KEY, load, on_one_core
from benchmarks.report import Table, ratio, seconds
from benchmarks.serving import ROOT, _peer
from service import Client
from service.conversion import to_bundle
from tests import outside_data
from tests.server import Server, free_port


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
    server = Server(folder, api_key=KEY)
    server.use_key(KEY)
    with on_one_core():
        server.start()
    try:
        model = Client(server.url, KEY).import_model("m", io.BytesIO(to_bundle(pipeline, sample)))
        answer = server.predict(model, records=records)["predictions"]
        return answer, *load(f"{server.url}/predict", {"model": "m", "records": records}, folder)
    finally:
        server.kill()


def _behind_fastapi(pipeline, records, folder):
    joblib.dump(pipeline, folder / "pipeline.joblib")
    url, body = f"http://127.0.0.1:{(port := free_port())}", {"records": records}
    command = [sys.executable, "-m", "uvicorn", "benchmarks.pipeline_app:app", "--app-dir", ROOT]
    with _peer([*command, "--port", str(port), "--log-level", "warning"], folder, f"{url}/docs"):
        answer = httpx.post(f"{url}/predict", json=body, trust_env=False).json()["predictions"]
        return answer, *load(f"{url}/predict", body, folder)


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
