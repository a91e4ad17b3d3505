"""What the service adds around the engine: its start, small and large jobs, and a busy worker."""

import lzma
import statistics
import tempfile
import time
from pathlib import Path

from sklearn.datasets import load_iris, load_svmlight_file

import svm_engine
from benchmarks.contenders import best_time
from benchmarks.load import load
from benchmarks.report import Table, ratio, seconds
from tests import outside_data
from tests.server import Server, wait_until
from tests.service.examples import noise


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
