"""The service over HTTP, beside FastAPI with ONNX Runtime and MLServer. Needs wrk and Linux."""

import json
import lzma
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import joblib
import numpy as np
import sklearn.svm
from sklearn.datasets import load_iris, load_svmlight_file

import svm_engine
from benchmarks.contenders import best_time
from benchmarks.report import Table, ratio, seconds
from tests import outside_data
from tests.server import Server, free_port, wait_until
from tests.service.examples import noise

ROOT = Path(__file__).parent.parent
MLSERVER = Path(os.environ.get("MLSERVER", ROOT / ".venv-mlserver" / "bin" / "mlserver"))
_WRK_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("body.json"):read("*a")
done = function(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def load(url, body, folder):
    """Requests a second and the p99, from 8 connections on the last core."""
    (folder / "body.json").write_text(json.dumps(body))
    (folder / "post.lua").write_text(_WRK_SCRIPT)
    core = str(max(os.sched_getaffinity(0)))
    for duration in ("1s", "4s"):  # the first warms up
        command = ["taskset", "-c", core, "wrk", "-t1", "-c8", "--timeout", "9s", "-d", duration]
        output = subprocess.check_output([*command, "-s", "post.lua", url], cwd=folder, text=True)
    rate, p99, errors = map(float, output.splitlines()[-1].split())
    assert errors == 0, output
    return rate, p99


@contextmanager
def on_one_core():
    """Processes started inside inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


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


def _onnx(model, X, batches, folder):
    from skl2onnx import to_onnx

    graph = to_onnx(model, X[:1].astype(np.float32), options={"zipmap": False})
    (folder / "model.onnx").write_bytes(graph.SerializeToString())
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [sys.executable, "-m", "uvicorn", "benchmarks.onnx_app:app", "--app-dir", ROOT]
    with _peer([*command, "--port", str(port), "--log-level", "warning"], folder, f"{url}/docs"):
        return [load(f"{url}/predict", {"X": rows}, folder) for rows in batches]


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
        tensors = (
            {
                "name": "X",
                "shape": np.shape(rows),
                "datatype": "FP64",
                "data": np.ravel(rows).tolist(),
            }
            for rows in batches
        )
        return [load(f"{url}/infer", {"inputs": [tensor]}, folder) for tensor in tensors]


def serving(only):
    X, y = outside_data.numeric("spambase", standardize=True)
    model, batches = (
        sklearn.svm.SVC(C=10).fit(X, y.astype(int)),
        [X[:1].tolist(), X[:1000].tolist()],
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with on_one_core():
            server = Server(folder).start()
        try:
            server.train(name="spam", X=X, y=y.astype(int), C=10)
            agreement = np.mean(server.predict("spam", X=X)["predictions"] == model.predict(X))
            assert agreement > 0.999
            ours = [
                load(f"{server.url}/predict", {"model": "spam", "X": rows}, folder)
                for rows in batches
            ]
        finally:
            server.kill()
        results = {
            "svm-service": ours,
            "FastAPI + ONNX Runtime": _onnx(model, X, batches, folder),
            "MLServer": _mlserver(model, X, batches, folder),
        }
    table = Table(
        "Serving",
        ["Server", "One row, requests/s", "p99", "We are", "1,000 rows, requests/s", "We are"],
    )
    for name, ((one, p99), (many, _)) in results.items():
        leads = [
            ratio(a[0] / b) if name != "svm-service" else ""
            for a, b in zip(ours, (one, many), strict=True)
        ]
        table.add(name, f"{one:,.0f}", seconds(p99), leads[0], f"{many:,.1f}", leads[1])
    return [table]


def _start_to_ready(server):
    started = time.perf_counter()
    server.start()
    return time.perf_counter() - started


def service(only):
    table = Table("The service", ["What", "Time", "Compared with", "Ratio"])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        server = Server(folder)
        server.environment["NUMBA_CACHE_DIR"] = str(folder / "compiled")
        try:
            table.add("First start to ready, compiling", seconds(_start_to_ready(server)), "", "")
            server.kill()
            table.add("Start to ready", seconds(_start_to_ready(server)), "", "")
            _small_job(server, table)
            _predictions_during_a_job(server, table)
            _large_job(server, table)
        finally:
            server.kill()
    return [table]


def _small_job(server, table):
    X, y = load_iris(return_X_y=True)

    def round_trip():
        server.predict(server.train(name="iris", X=X, y=y)["model"], X=X[:1])

    times = [best_time(round_trip, most_runs=1) for _ in range(21)]
    table.add(
        "150 rows, from /train to a prediction (median)", seconds(statistics.median(times)), "", ""
    )


def _predictions_during_a_job(server, table):
    X, y = outside_data.numeric("spambase")
    server.train(name="spam", X=X, y=y, C=10)
    request = f"{server.url}/predict", {"model": "spam", "X": X[:1].tolist()}, server.folder
    _, idle = load(*request)
    job = server.submit(**noise("long", 150_000))
    wait_until(lambda: server.get(job)["progress"] > 0)
    _, busy = load(*request)
    assert server.http.post(f"{job}/cancel").json()["status"] == "cancelled"
    table.add(
        "p99 of /predict while a job trains",
        seconds(busy),
        f"{seconds(idle)} idle",
        ratio(busy / idle),
    )


def _large_job(server, table):
    file = outside_data.numeric_path("mnist")

    def in_python():
        with lzma.open(file) as text:
            svm_engine.SVC(C=10).fit(*load_svmlight_file(text))

    svm_engine.SVC().fit(*outside_data.numeric("a9a", rows=3000))
    ours = best_time(
        lambda: server.train(name="mnist", file=file, C=10, scale="none", evaluate=False)
    )
    direct = best_time(in_python)
    table.add(
        "/train of the MNIST file, `evaluate` off",
        seconds(ours),
        f"{seconds(direct)} in Python",
        ratio(ours / direct),
    )
