"""What tables cost beside plain numbers: reading a large CSV, and predicting one record."""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.contenders import best_time
from benchmarks.load import load, on_one_core
from benchmarks.report import Table, ratio, seconds
from service.formats.options import ReadOptions
from service.formats.reading import read_file
from service.schema.selection import understand
from tests import outside_data
from tests.server import Server


def _large_csv():
    """About 100 MB of numbers and categories."""
    random, n_rows = np.random.default_rng(0), 800_000
    columns = {f"number {k}": random.normal(size=n_rows).round(5) for k in range(12)}
    columns |= {f"label {k}": random.choice(["red", "green", "blue"], n_rows) for k in range(3)}
    file = io.BytesIO()
    pyarrow.csv.write_csv(pa.table(columns), file)
    return file.getvalue()


def _stamps_and_numbers():
    random, n_rows = np.random.default_rng(0), 50_000
    stamps = np.datetime64("2024-01-01") + random.integers(0, 10**8, n_rows).astype("m8[s]")
    for cells in (stamps, random.normal(size=n_rows)):
        yield "\n".join(["x,label", *(f"{cell},{k % 2}" for k, cell in enumerate(cells))]).encode()


def _read(content):
    """From the bytes to every column's type and values, as training needs them."""
    understood = understand(read_file(io.BytesIO(content), ReadOptions()), ReadOptions(), {})
    return [column.parsed.values for column in understood.inference.columns]


def _requests_per_second(folder):
    """One titanic record, and one row of `X` for a model of the same encoded numbers."""
    file = outside_data.path("tables/titanic.csv")
    rows = list(csv.DictReader(io.StringIO(file.read_text())))
    with on_one_core():
        server = Server(folder).start()
    try:
        server.train(name="table", file=file, target="Survived", evaluate=False)
        support = server.get("/models/table/support-vectors", limit=len(rows))
        gamma, vectors = server.get("/models/table")["kernel"]["gamma"], support["vectors"]
        server.train(name="plain", X=vectors, y=support["labels"], gamma=gamma, scale="none")
        bodies = {"model": "table", "records": rows[:1]}, {"model": "plain", "X": vectors[:1]}
        return [load(f"{server.url}/predict", body, folder)[0] for body in bodies]
    finally:
        server.kill()


def tables(only):
    table, content = Table("Tables", ["What", "Ours", "Compared with", "Ratio"]), _large_csv()
    ours = best_time(lambda: _read(content), 5)
    alone = best_time(lambda: pyarrow.csv.read_csv(pa.BufferReader(content)), 5)
    what = f"Reading a CSV of {len(content) / 1e6:.0f} MB"
    table.add(what, seconds(ours), f"{seconds(alone)} for PyArrow alone", ratio(ours / alone))
    stamps, numbers = (
        best_time(lambda file=file: _read(file), 5) for file in _stamps_and_numbers()
    )
    cells = seconds(stamps), f"{seconds(numbers)} for as many numbers", ratio(stamps / numbers)
    table.add("Reading 50,000 ISO timestamps", *cells)
    with tempfile.TemporaryDirectory() as folder:
        record, plain = _requests_per_second(Path(folder))
    cells = f"{record:,.0f}", f"{plain:,.0f} for its features as `X`", f"{record / plain:.0%}"
    table.add("One titanic record, requests/s", *cells)
    return [table]
