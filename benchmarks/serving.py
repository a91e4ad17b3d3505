"""The service over HTTP, beside FastAPI with ONNX Runtime and MLServer."""

import json
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import httpx
import joblib
import numpy as np
import pandas as pd
import sklearn.svm
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from benchmarks.load import KEY, ON_LAST_CORE, load, on_one_core
from benchmarks.report import Table, ratio, seconds
from service.client.bodies import tensor_body
from tests import outside_data
from tests.server import Server, free_port, wait_until

ROOT = Path(__file__).parent.parent
MLSERVER = ROOT / ".venv-mlserver" / "bin" / "mlserver"
_TABLES = ["credit", "bank", "diamonds", "deliveries"]


@contextmanager
def _peer(command, folder, url):
    with on_one_core():
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)

    def answers():
        assert process.poll() is None, f"{command[0]} did not start"
        with suppress(httpx.TransportError):
            return httpx.get(url, trust_env=False).status_code == 200
        return False

    try:
        wait_until(answers)
        yield
    finally:
        process.kill()
        process.wait()


@contextmanager
def _behind_uvicorn(module, folder):
    """Gives the URL that predicts."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.{module}:app", "--app-dir", ROOT]
    with _peer([*command, "--port", str(port), "--log-level", "warning"], folder, f"{url}/docs"):
        yield f"{url}/predict"


def _onnx(model, X, batches, folder):
    from skl2onnx import to_onnx

    graph = to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    with _behind_uvicorn("onnx_app", folder) as url:
        return [load(url, {"X": rows}, folder) for rows in batches]


def _mlserver(model, X, batches, folder):
    joblib.dump(model, folder / "model.joblib")
    ports = {f"{name}_port": free_port() for name in ("http", "grpc", "metrics")}
    settings = {"host": "127.0.0.1", "parallel_workers": 0, "debug": False} | ports
    (folder / "settings.json").write_text(json.dumps(settings))
    entry = {"name": "m", "implementation": "mlserver_sklearn.SKLearnModel"}
    (folder / "model-settings.json").write_text(
        json.dumps(entry | {"parameters": {"uri": "model.joblib"}})
    )
    url = f"http://127.0.0.1:{ports['http_port']}/v2/models/m"
    with _peer([MLSERVER, "start", "."], folder, f"{url}/ready"):
        over_rest = [load(f"{url}/infer", _as_json(rows), folder) for rows in batches]
        caller = [MLSERVER.with_name("python"), "-P", Path(__file__).with_name("grpc_load.py")]
        command = [*ON_LAST_CORE, *caller, f"127.0.0.1:{ports['grpc_port']}"]
        over_grpc = [
            float(subprocess.check_output(command, input=json.dumps(rows), text=True))
            for rows in batches
        ]
    return over_rest, over_grpc


def _as_json(rows):
    tensor = {"name": "X", "shape": np.shape(rows), "datatype": "FP64"}
    inputs = [tensor | {"data": np.ravel(rows).tolist()}]
    return {"inputs": inputs, "outputs": [{"name": "predict"}]}


@contextmanager
def serving_on_one_core(folder):
    server = Server(folder, api_key=KEY)
    server.use_key(KEY)
    with on_one_core():
        server.start()
    try:
        yield server
    finally:
        server.kill()


def _ours(model, X, y, batches, folder):
    """Through /predict, and through V2 as JSON and as binary tensors."""
    with serving_on_one_core(folder) as server:
        server.train(name="spam", X=X, y=y, C=10)
        assert np.mean(server.predict("spam", X=X)["predictions"] == model.predict(X)) > 0.999
        predict, infer = f"{server.url}/predict", f"{server.url}/v2/models/spam/infer"
        tensors = [tensor_body(np.array(rows)) for rows in batches]
        return (
            [load(predict, {"model": "spam", "X": rows}, folder) for rows in batches],
            [load(infer, _as_json(rows), folder)[0] for rows in batches],
            [load(infer, body["content"], folder, body["headers"])[0] for body in tensors],
        )


def serving(only):
    X, y = outside_data.numeric("spambase", standardize=True)
    y, batches = y.astype(int), [X[:1].tolist(), X[:1000].tolist()]
    model = sklearn.svm.SVC(C=10).fit(X, y)
    with tempfile.TemporaryDirectory() as name:
        ours, v2_json, v2_binary = _ours(model, X, y, batches, Path(name))
        onnx = _onnx(model, X, batches, Path(name))
        rest, grpc = _mlserver(model, X, batches, Path(name))
    table = Table(
        "Serving",
        ["Server", "One row, requests/s", "p99", "We are", "1,000 rows, requests/s", "We are"],
    )
    results = {"svm-service": ours, "FastAPI + ONNX Runtime": onnx, "MLServer": rest}
    for name, ((one, p99), (many, _)) in results.items():
        leads = [
            ratio(a[0] / b) if name != "svm-service" else ""
            for a, b in zip(ours, (one, many), strict=True)
        ]
        table.add(name, f"{one:,.0f}", seconds(p99), leads[0], f"{many:,.1f}", leads[1])
    return [
        table,
        _narrow_model(),
        _protocol_table(v2_json, v2_binary, [rate for rate, _ in rest], grpc),
    ]


def _narrow_model():
    """With few features and support vectors, HTTP is nearly all that either server does."""
    table = Table(
        "One row of a small model", ["Ours, requests/s", "FastAPI + ONNX Runtime", "We are"]
    )
    X, y = outside_data.numeric("heart_scale")
    y, row = y.astype(int), X[:1].tolist()
    with tempfile.TemporaryDirectory() as name:
        with serving_on_one_core(Path(name)) as server:
            server.train(name="heart", X=X, y=y, scale="none")
            ours, _ = load(f"{server.url}/predict", {"model": "heart", "X": row}, Path(name))
        ((theirs, _),) = _onnx(sklearn.svm.SVC().fit(X, y), X, [row], Path(name))
    table.add(f"{ours:,.0f}", f"{theirs:,.0f}", ratio(ours / theirs))
    return table


def pipeline_behind_fastapi(pipeline, folder):
    joblib.dump(pipeline, folder / "pipeline.joblib")
    return _behind_uvicorn("pipeline_app", folder)


def _lightgbm(rows, y):
    import lightgbm

    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    texts = make_column_selector(dtype_exclude="number")
    kind = lightgbm.LGBMRegressor if y.nunique() > 30 else lightgbm.LGBMClassifier
    columns = make_column_transformer((codes, texts), remainder="passthrough")
    return make_pipeline(columns, kind(n_jobs=1, verbose=-1)).fit(rows, y)


def records(only):
    """The default model of a table, beside LightGBM's defaults in a scikit-learn pipeline."""
    sizes = ["One record, requests/s", "LightGBM", "We are", "1,000 records", "LightGBM", "We are"]
    table = Table("Serving records", ["Table", "Support vectors", *sizes])
    for name in _TABLES:
        rows = pd.read_csv(path := outside_data.path(f"quality/{name}.csv.xz"))
        y = rows.pop(target := rows.columns[-1])
        given = json.loads(rows.to_json(orient="records"))
        bodies = [{"model": "m", "records": some} for some in (given[:1], given[:1000])]
        with tempfile.TemporaryDirectory() as folder:
            with serving_on_one_core(folder := Path(folder)) as server:
                job = server.train(name="m", file=path, target=target, evaluate=False)
                ours = [load(f"{server.url}/predict", body, folder)[0] for body in bodies]
            with pipeline_behind_fastapi(_lightgbm(rows, y), folder) as url:
                theirs = [load(url, body, folder)[0] for body in bodies]
        cells = (
            (f"{a:,.0f}", f"{b:,.0f}", ratio(a / b)) for a, b in zip(ours, theirs, strict=True)
        )
        table.add(name, f"{job['n_support']:,}", *chain.from_iterable(cells))
    return [table]


def _protocol_table(our_json, our_binary, rest, grpc):
    columns = ["Ours, JSON", "Ours, binary", "MLServer, JSON", "MLServer, gRPC"]
    table = Table("Open Inference Protocol", ["Rows", *columns, "Binary against its best"])
    for size, *rates in zip(("1", "1,000"), our_json, our_binary, rest, grpc, strict=True):
        table.add(size, *(f"{rate:,.1f}" for rate in rates), ratio(rates[1] / max(rates[2:])))
    return table
