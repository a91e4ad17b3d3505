"""Memory for large and expanding inputs, and the latency of small requests beside heavy ones."""

import gzip
import io
import json
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from benchmarks.report import Table, seconds
from service import Client
from tests.server import COMMAND, Server
from tests.service.examples import XOR, noise
from tests.usage import PeakMemory

# What the service allows its heavy requests by default in a container of 1.5 GB.
_REQUEST_MEMORY_MB = 600
_SECONDS_OF_MIX = 40


def _customers(n_rows, seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.gamma(2, 50, (n_rows, 6)).round(2)).add_prefix("amount")
    rows["town"] = pd.Categorical.from_codes(
        random.integers(450, size=n_rows), [f"town {at}" for at in range(450)]
    )
    rows["label"] = np.where(rows["amount0"] + random.normal(0, 40, n_rows) > 120, "left", "stayed")
    return rows.rename_axis("id").reset_index()


def _write_repeated(path, rows, times):
    header, _, body = rows.to_csv(index=False).encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[body] * times])
    return path


def _run(*arguments, server, watched=None):
    """The command's time, and the peak memory of it or of the watched process."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [COMMAND, *arguments], env=server.environment, stderr=subprocess.DEVNULL
    )
    with PeakMemory(watched or process.pid) as used:
        assert process.wait() == 0
    return seconds(time.perf_counter() - started), f"{used.peak:,.0f}"


def _large_files(server, client):
    columns = ["Rows", "File, MB", "Served", "API's peak, MB", "Offline", "Its peak, MB"]
    table, folder, rows = Table("Large files", columns), server.folder, _customers(100_000, 1)
    (bundle := folder / "customers.svm.zip").write_bytes(client.export_model("customers")[1])
    for times in (10, 100):
        file = _write_repeated(folder / "rows.csv", rows, times)
        options = "--keep", "id", "--outputs", "probabilities", "--out"
        cells = _run(
            "predict",
            "customers",
            file,
            *options,
            folder / "served",
            server=server,
            watched=server.process.pid,
        )
        cells += _run("predict", bundle, file, *options, folder / "offline", server=server)
        subprocess.run(["cmp", folder / "served", folder / "offline"], check=True)
        table.add(f"{times * len(rows):,}", f"{file.stat().st_size / 1e6:,.0f}", *cells)
    return table


def _far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["CU1000000"] = "name", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


def _parquet_of_zeros():
    part = pa.table({f"x{at}": np.zeros(10**6) for at in range(10)})
    pyarrow.parquet.write_table(pa.concat_tables([part] * 50), file := io.BytesIO())
    return file.getvalue()


def _expanding_requests(server):
    def classes(count):
        X = np.random.default_rng(0).normal(size=(3 * count, 4))
        server.train(
            name=f"classes{count}", X=X, y=[f"c{n % count}" for n in range(len(X))], evaluate=False
        )
        return {"model": f"classes{count}"}

    def post(path, **fields):
        return lambda: server.post(path, **fields)

    zeros, row = _parquet_of_zeros(), b"0.1,0.2,0.3,0.4\n"
    server.train(name="wide", file=b"1 1:1 9000000:1\n-1 2:1\n" * 20, kernel="linear")
    bomb = gzip.compress(b"0,1\n" * 50_000_000, 6)
    yield "100,000 rows for 100 classes", post("/predict", file=row * 100_000, **classes(100))
    yield "1,000 rows for 1,000 classes", post("/predict", file=row * 1000, **classes(1000))
    yield "A gzip of 200 MB, to predict", post("/predict", model="xor", file=bomb)
    yield "The same, to preview", post("/datasets/preview", file=bomb)
    yield (
        "Parquet of 500 million zeros, to train",
        post("/train?wait=60", name="a", file=zeros, target=0),
    )
    yield "A workbook with one far cell, to train", post("/train", name="a", file=_far_cell())
    yield "Metadata of a model with index 9,000,000", lambda: server.http.get("/models/wide")
    yield "Its plot", lambda: server.http.get("/models/wide/plot")


def _expanding(server):
    table = Table("Expanding inputs", ["Request", "Answer", "Time", "API's peak, MB"])
    for name, send in _expanding_requests(server):
        started = time.perf_counter()
        with PeakMemory(server.process.pid) as used:
            reply = send()
        taken, answer = seconds(time.perf_counter() - started), str(reply.status_code)
        assert reply.status_code < 500, reply.text
        if b'"error"' in reply.content[:3000] and reply.json()["error"]:
            answer += f", `{reply.json().get('code') or reply.json()['error_code']}`"
        table.add(name, answer, taken, f"{used.peak:,.0f}")
    return table


def _heavy_requests(server):
    csv = _customers(500_000, 2).to_csv(index=False).encode()
    as_json = json.dumps(
        {"model": "xor", "X": np.random.default_rng(0).random((1_100_000, 2)).tolist()}
    )
    small = _customers(2000, 3).to_csv(index=False).encode()
    return [
        *[lambda: server.post("/predict", model="customers", file=csv)] * 6,
        *[lambda: server.http.post("/predict", content=as_json)] * 2,
        *[lambda: server.http.get("/models/customers/plot")] * 12,
        lambda: server.post("/datasets/preview", file=csv),
        lambda: server.post("/train?wait=60", name="small", file=small, target="label"),
    ]


_PROBE = """
done = function(summary, latency)
  local e = summary.errors
  print(summary.requests, latency:percentile(99) / 1e6, latency.max / 1e6,
        e.connect + e.read + e.write + e.status + e.timeout)
end
function delay() return 10 end
"""


def _probe(server, path, body=None):
    """From a process of its own, which the threads that make the load cannot hold up."""
    script = server.folder / f"{path}.lua"
    script.write_text(_PROBE + (f"wrk.method, wrk.body = 'POST', [==[{body}]==]" if body else ""))
    command = ["wrk", "-t1", "-c1", f"-d{_SECONDS_OF_MIX}", "--timeout", "30s", "-s", script]
    output = subprocess.check_output([*command, f"{server.url}/{path}"], text=True)
    count, p99, worst, errors = map(float, output.splitlines()[-1].split())
    assert errors == 0, output
    return f"`/{path}`", f"{count:,.0f}", seconds(p99), seconds(worst)


def _mix(server):
    table, has_ended = (
        Table("Beside heavy requests", ["Request", "Sent", "p99", "Worst"]),
        threading.Event(),
    )

    def repeat(send):
        while not has_ended.is_set():
            reply = send()
            assert reply.is_success or reply.json()["code"] == "out_of_memory", reply.text

    requests, job = _heavy_requests(server), server.submit(**noise("long", 150_000))
    record = json.dumps({"model": "customers", "records": _customers(1, 4).to_dict("records")})
    with ThreadPoolExecutor(len(requests) + 2) as threads:
        load = [threads.submit(repeat, send) for send in requests]
        probes = (
            threads.submit(_probe, server, "healthz"),
            threads.submit(_probe, server, "predict", record),
        )
        try:
            for probe in probes:
                table.add(*probe.result())
        finally:
            has_ended.set()
            server.http.post(f"{job}/cancel")
        for thread in load:
            thread.result()
    return table


def heavy(only):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), request_memory_mb=_REQUEST_MEMORY_MB) as server,
        Client(server.url) as client,
    ):
        server.train(**XOR)
        client.train("customers", _customers(3000, 0), target="label")
        parts = {
            "files": lambda: _large_files(server, client),
            "expanding": lambda: _expanding(server),
            "mix": lambda: _mix(server),
        }
        return [run() for name, run in parts.items() if not only or name in only]
