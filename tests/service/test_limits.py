"""Input past a limit is refused with its cause, within a cap on the server's memory and work."""

import bz2
import gzip
import http.client
import io
import resource
import zipfile
from compression import zstd

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.server import Server, wait_until
from tests.service.examples import XOR, assert_error
from tests.slow import slow_case
from tests.usage import MEGABYTE, PeakMemory, api_processes, cpu_seconds

MOST_GROWTH = 800  # MB
# Far more than any refusal takes. Unlike the time on the clock, it does not grow on a busy machine.
MOST_CPU_SECONDS = 30
FILE_ROUTES = {
    "/train": {"name": "a"},
    "/predict": {"model": "xor"},
    "/datasets": {},
    "/models/import": {"name": "a"},
}


@pytest.fixture(scope="module")
def limited_server(tmp_path_factory):
    """Limits that are not set here have their defaults."""
    limits = {"max_json_mb": 8, "max_upload_mb": 400, "max_json_depth": 10}
    with Server(tmp_path_factory.mktemp("server"), **limits) as server:
        server.train(**XOR)
        for table in (parquet(pa.table({"a": [1]})), workbook("B2")):  # loads their libraries
            server.post("/datasets", file=table)
        # Too little to hold any of these inputs expanded, on disk.
        for process in api_processes(server.process.pid):
            process.rlimit(resource.RLIMIT_FSIZE, (100 * MEGABYTE,) * 2)
        yield server


@pytest.fixture
def server(limited_server):
    server, pid = limited_server, limited_server.process.pid
    cpu_at_first = cpu_seconds(pid)
    with PeakMemory(pid) as used:
        yield server
    assert cpu_seconds(pid) - cpu_at_first < MOST_CPU_SECONDS
    assert used.growth < MOST_GROWTH
    assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
    assert server.get("/jobs")["total"] == 1
    wait_until(lambda: not list((server.data_dir / "uploads").iterdir()))


def parquet(table):
    pyarrow.parquet.write_table(table, file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def workbook(last_cell, n_sheets=1):
    book = openpyxl.Workbook()
    for sheet in (book.create_sheet() for _ in range(n_sheets)):
        sheet["A1"], sheet[last_cell] = "name", 1
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module", params=["gzip", *map(slow_case, ["bzip2", "zstd", "zip"])])
def half_a_gigabyte(request):
    piece = b"0,1\n" * (MEGABYTE // 4)
    if request.param != "zip":  # the others may be joined end to end
        return {"gzip": gzip, "bzip2": bz2, "zstd": zstd}[request.param].compress(piece) * 512
    file = io.BytesIO()
    with (
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("rows.csv", "w") as member,
    ):
        member.writelines([piece] * 512)
    return file.getvalue()


@pytest.mark.parametrize("path", FILE_ROUTES)
def test_a_small_file_that_expands_past_the_limit(server, half_a_gigabyte, path):
    reply = server.post(path, file=half_a_gigabyte, **FILE_ROUTES[path])
    assert_error(reply, 413, "expands to over 400 MB")


@pytest.mark.parametrize("path", ["/train", "/predict", "/v2/models/xor/infer"])
def test_a_large_body_with_or_without_a_stated_length(server, path):
    for body in (b" " * 9 * MEGABYTE, iter([b" " * MEGABYTE] * 300)):
        assert_error(server.http.post(path, content=body), 413, "8 MB")


def test_a_large_upload_is_refused_before_it_is_sent(server):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=600)
    headers = {"Content-Type": "multipart/form-data; boundary=a", "Content-Length": 401 * MEGABYTE}
    connection.request("POST", "/train", headers=headers)
    reply = connection.getresponse()
    assert (reply.status, b"400 MB" in reply.read()) == (413, True)
    connection.close()


@pytest.mark.parametrize(("depth", "phrase"), [(10, "10 levels"), (10**6, "recursion limit")])
def test_deep_json(server, depth, phrase):
    nest = b"[" * depth + b"]" * depth
    reply = server.http.post("/predict", content=b'{"model": "xor", "X": %b}' % nest)
    assert_error(reply, 400, phrase, code="invalid_json")
    assert_error(server.post("/datasets", file=b"[%b]" % nest), 422, phrase)


def many_cells():
    column = pa.array(np.zeros(10**6, np.int8))
    return parquet(pa.table({str(at): column for at in range(600)}))


@pytest.mark.parametrize(
    ("make", "status", "phrase"),
    [
        (lambda: b"1 1:1\n0 2000000000:1", 413, "columns"),
        (lambda: b"1," * 200_000 + b"\n" + b"2," * 200_000, 413, "100,000 columns"),
        slow_case(many_cells, 413, "cells"),
        (lambda: workbook("XFD1048576"), 422, "workbook"),
        (lambda: workbook("CU1000000"), 413, "stray cell"),
        (lambda: workbook("CV30000", n_sheets=20), 422, "nearly empty"),
    ],
    ids=["libsvm", "csv", "parquet", "last-cell", "far-cell", "stray-cells"],
)
def test_a_small_file_that_spans_too_much(server, make, status, phrase):
    assert_error(server.post("/train", name="a", file=make()), status, phrase)


def test_too_many_classes_or_grid_points(server):
    labels = [f"c{row // 3}" for row in range(3003)]
    assert_error(server.post("/train", name="a", X=[[0]] * 3003, y=labels), 422, "1,000")
    grid = {name: list(range(1, 102)) for name in ("C", "gamma")}
    assert_error(server.post("/train", **XOR, tune=grid), 422, "10,000")


def test_a_job_that_would_fill_the_memory(server):
    rows = b"0 1:1\n1 100000:1\n" * 2500
    reply = server.post("/train", name="a", file=rows, scale="standard")
    assert_error(reply, 413, "MB of memory", code="job_too_large")
