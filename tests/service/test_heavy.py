"""Heavy requests run outside the API, in bounded memory, and hold up nothing else."""

import csv
import gzip
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.server import Server, has_ended, wait_until
from tests.service.examples import XOR, assert_error
from tests.service.learning import lines, workbook
from tests.usage import PeakMemory, api_processes

LEVELS = [f"town {at}" for at in range(450)]
TOWNS = lines("town,size,label", LEVELS * 2, np.arange(900) % 7, "ab" * 450).encode()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), request_memory_mb=400) as server:
        server.train(**XOR)
        server.train(name="towns", file=TOWNS, target="label", kernel="linear", evaluate=False)
        yield server
        server.check_log()


def towns(n_rows):
    return lines("id,town,size", range(n_rows), np.resize(LEVELS, n_rows), [3] * n_rows).encode()


def as_csv(server, file, **fields):
    reply = server.post("/predict", file=file, headers={"Accept": "text/csv"}, **fields)
    assert reply.status_code == 200, reply.text
    return list(csv.reader(io.StringIO(reply.text)))


def test_a_million_rows_of_many_levels_take_little_memory(server):
    with PeakMemory(server.process.pid) as used:
        reply = server.predict("towns", file=gzip.compress(towns(10**6), 1), keep="id")
    assert used.growth < 350
    assert reply["kept"]["id"] == list(map(str, range(10**6)))
    first = server.predict("towns", records=[{"town": town, "size": 3} for town in LEVELS])
    assert reply["predictions"] == np.resize(first["predictions"], 10**6).tolist()


def test_a_late_fault_is_an_error_and_not_a_short_reply(server):
    file = towns(600_000) + b"0,town 1,many\n"
    reply = server.post("/predict", model="towns", file=file, headers={"Accept": "text/csv"})
    details = assert_error(reply, 422, "'many' is not a number")["details"]
    assert details == [{"row": 600_000, "column": "size", "line": 600_002}]


def test_a_request_past_the_memory_for_it_is_refused(server):
    body = b'{"model": "xor", "X": [%b[]]}' % (b"[]," * 20_000_000)
    assert_error(server.http.post("/predict", content=body), 413, "SVM_REQUEST_MEMORY_MB")
    assert server.predict("xor", file=b"0,1\n")["predictions"] == ["odd"]


@pytest.fixture(scope="module")
def endless_file(server):
    """It takes many minutes to score, as each row has 4,950 decision functions."""
    server.train(
        name="slow",
        X=np.arange(200.0)[:, None],
        y=[f"c{n // 2}" for n in range(200)],
        evaluate=False,
    )
    return gzip.compress(b"1\n" * 10**6) * 50


def start_predicting(server, file):
    request = server.http.build_request(
        "POST", "/predict", data={"model": "slow"}, files={"file": file}
    )
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=100)
    connection.sendall(f"POST /predict HTTP/1.1\r\n{head}\r\n".encode() + request.read())
    return connection


def start_working(server, file, n_requests, n_processes):
    """The connections, and the processes that have each spent a second on one."""
    before = cpu_by_process(server)
    connections = [start_predicting(server, file) for _ in range(n_requests)]

    def busy():
        found = [p for p, now in cpu_by_process(server).items() if now > before.get(p, 0) + 1]
        return len(found) == n_processes and found

    return connections, wait_until(busy)


def cpu_by_process(server):
    found = {}
    for process in api_processes(server.process.pid)[1:]:
        with suppress(psutil.Error):
            found[process] = sum(process.cpu_times()[:2])
    return found


def test_quick_work_passes_long_work_which_ends_when_its_client_leaves(server, endless_file):
    connections, busy = start_working(server, endless_file, 4, 2)
    assert server.predict("xor", file=b"0,1\n")["predictions"] == ["odd"]
    server.submit(name="quick", file=TOWNS, target="label", kernel="linear", evaluate=False)
    assert server.http.get("/models/xor/plot").status_code == 200
    assert not any(map(has_ended, busy))
    for connection in connections:
        connection.close()
    wait_until(lambda: all(map(has_ended, busy)), 20)


def test_a_process_that_is_killed_costs_only_its_own_request(server, endless_file):
    (connection,), (process,) = start_working(server, endless_file, 1, 1)
    with connection:
        process.kill()
        assert connection.recv(2**16).startswith(b"HTTP/1.1 503")
    with ThreadPoolExecutor(6) as threads:
        replies = threads.map(lambda _: server.predict("xor", file=b"0,1\n"), range(12))
        assert [reply["predictions"] for reply in replies] == [["odd"]] * 12


def test_kept_columns_are_as_they_were_written(server):
    file = b'ID,town,size,note\n007,town 1,1.50,"=A1, +2"\n-5,town 2,,\n'
    kept = server.predict("towns", file=file, keep=["id", "size"])["kept"]
    assert kept == {"ID": ["007", "-5"], "size": ["1.50", None]}
    header, *rows = as_csv(server, file, model="towns", keep=True)
    assert header == ["ID", "town", "size", "note", "prediction"]
    assert [row[:4] for row in rows] == [
        ["007", "town 1", "1.50", "'=A1, +2"],
        ["-5", "town 2", "", ""],
    ]


@pytest.mark.parametrize("n_rows", [2, 5000])
def test_kept_columns_of_records_sheets_and_parquet_keep_their_types(server, n_rows):
    frame = pd.DataFrame({"id": 10**12 + np.arange(n_rows), "town": "town 1", "size": 2})
    sheet = workbook(rows=[list(frame), *frame.to_numpy().tolist()])
    ways = [{"records": frame.to_dict("records")}, {"file": sheet}]
    for way in [*ways, {"file": frame.set_index("id").to_parquet(index=True)}]:
        kept = server.predict("towns", keep=["id"], **way)["kept"]
        assert json.dumps(kept) == json.dumps({"id": frame["id"].tolist()})


def test_a_model_of_plain_numbers_keeps_a_column_that_it_does_not_take(server):
    rows = as_csv(server, b"a,id,b\n0,x,1\n1,y,1\n", model="xor", keep="id")
    assert rows == [["id", "prediction"], ["x", "odd"], ["y", "even"]]


def test_what_cannot_be_kept(server):
    def post(**fields):
        return server.post("/predict", headers={"Accept": "text/csv"}, **fields)

    assert_error(post(model="towns", file=towns(2), keep="key"), 422, "no column 'key'")
    assert_error(post(model="xor", X=[[0, 1]], keep="id"), 422, "no named columns")
    scored = b"town,size,prediction\ntown 1,1,a\n"
    assert_error(post(model="towns", file=scored, keep=True), 422, "'prediction' of its own")


def test_unusual_values_are_counted_by_column_on_every_path(server):
    def counts():
        found = (line for line in server.http.get("/metrics").text.splitlines())
        pairs = (
            line.rsplit(" ", 1)
            for line in found
            if line.startswith("svm_unusual") and "towns" in line
        )
        return {tuple(name.split('"')[1:4:2]): float(count) for name, count in pairs}

    records = [{"town": "Atlantis", "size": 99}, {"town": "town 1", "size": None}]
    before = counts()
    server.predict("towns", records=records)
    server.predict("towns", records=records * 20)
    server.predict("towns", file=json.dumps(records).encode())
    after = counts()
    assert {key: n - before.get(key, 0) for key, n in after.items() if n != before.get(key)} == {
        ("town", "unseen"): 22,
        ("size", "out_of_range"): 22,
        ("size", "missing"): 22,
    }


def test_a_preview_says_how_the_file_was_read_and_stores_nothing(server):
    file = "größe;art\n1,5;a\n2,5;b\n3;b\n".encode("cp1252")
    found = server.post("/datasets/preview", file=file, encoding="cp1252").json()
    assert (
        found["read_as"] | {"delimiter": ";", "decimal": ",", "encoding": "cp1252"}
        == found["read_as"]
    )
    assert found["columns"][1]["values"] == ["b", "a"]
    typed = server.post("/datasets/preview", file=file, column_types={"0": "category"}).json()
    assert typed["columns"][0]["type"] == "category"
    book = workbook(first=[["a"], [1]], second=[["b"], [2]])
    refusal = assert_error(server.post("/datasets/preview", file=book, sheet="third"), 422)
    assert {"sheets": ["first", "second"]} in refusal["details"]
    assert server.get("/datasets")["total"] == 0
