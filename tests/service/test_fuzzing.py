"""No request and no damaged file gets a 500, a hang or a crash. The inputs are seeded."""

import io
import json
import os
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from service.client.bodies import tensor_body
from service.storage.packing import pack, unpack
from tests.server import Server
from tests.service.examples import XOR, libsvm_text
from tests.service.saved_table import CLEAN, VARIANTS
from tests.slow import RUNS_SLOW_TESTS

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "50" if RUNS_SLOW_TESTS else "25"))
X = np.random.default_rng(0).normal(size=(24, 3)).round(1)
y = np.arange(24) % 3
WORDS = [
    *b"0 1 -1 2 3 0.5 -0.0 1e308 1e-320 1e999 nan inf 2147483648 99999999999999999999".split(),
    *b'null true [] {} "" : , " # \\ \xff \0 SV x y'.split(),
    *[b"", b" ", b"\n", b"\r", b"\t"],
]
VALUES = [None, True, -1, 0, 1, 2, 10**6, 10**30, 0.5, 1e308, "", "x", [], [[]], [None], {}]


@pytest.fixture(scope="module")
def server(sqlite_server):
    sqlite_server.train(name="numbers", X=X, y=y, probability=True, tune={"C": [1, 2]})
    sqlite_server.train(name="quantity", X=X, y=X[:, 0], kernel="poly")
    sqlite_server.train(name="table", file=CLEAN.encode(), target="label", kernel="linear")
    yield sqlite_server
    sqlite_server.check_log()


def answered(reply):
    """Whether it was accepted."""
    assert reply.status_code < 500, reply.text
    assert reply.is_success or reply.json()["error"]
    assert "internal_error" not in reply.text[:10_000]
    return reply.is_success


def damage(content, chance):
    """Swaps words for awkward ones, and drops, repeats and changes bytes."""
    for _ in range(chance.choice([1, 1, 1, 2, 5])):
        start = int(len(content) * chance.random() ** 2)  # headers matter most
        end = start + chance.choice([0, 1, 1, 2, 8, 64])
        if (how := chance.random()) < 0.5:
            start = 1 + max(content.rfind(mark, 0, start) for mark in b" ,:[\n")
            ends = [content.find(mark, start) for mark in b" ,:]\n"]
            end = min([at for at in ends if at >= 0], default=len(content))
            middle = chance.choice(WORDS)
        else:
            middle = (
                content[start:end] * chance.choice([0, 2]) if how < 0.8 else chance.randbytes(1)
            )
        content = content[:start] + middle + content[end:]
    return content


def places(value):
    """Each (container, key) in plain data."""
    for key in value if isinstance(value, dict) else range(min(len(value), 2)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def damage_plain(plain, chance):
    holder, key = chance.choice(list(places(plain)))
    if isinstance(array := holder[key], np.ndarray) and array.size:
        changed = array.copy()
        changed.flat[chance.randrange(array.size)] = chance.choice([-1, 0, 1, 2, 2**30])
        holder[key] = chance.choice([changed, changed, array[:-1], array[None], array.T, array / 2])
    elif chance.random() < 0.1:
        del holder[key]
    else:
        holder[key] = chance.choice(VALUES)


def import_and_use(server, files, row):
    """Whether it was imported. A model that gets in must be safe in every route."""
    reply = server.http.post("/models/import", data={"name": "fuzzed"}, files=files)
    if not answered(reply):
        return False
    model = reply.json()["model"]
    for outputs in ([], ["scores", "explanations"], ["probabilities"], ["distances"]):
        answered(server.post("/predict", model=model, outputs=outputs, **row))
    exports = [f"/export?format={format}" for format in ("bundle", "libsvm", "onnx")]
    for route in ("", "/support-vectors", *exports):
        answered(server.http.get(f"/models/{model}{route}"))
    answered(server.http.get(f"/v2/models/{model}"))
    return True


def assert_both_outcomes(outcomes):
    """Or the damage would be too slight or too gross to test anything."""
    assert set(outcomes) == {True, False}


@pytest.mark.parametrize("format", ["tabs", "crlf", "excel", "parquet", "json", "gzip", "libsvm"])
def test_damaged_data_files(server, format):
    content = libsvm_text(X, y) if format == "libsvm" else VARIANTS[format]
    content = content.encode() if isinstance(content, str) else content
    chance, model = random.Random(format), "numbers" if format == "libsvm" else "table"
    files = [content, *(damage(content, chance) for _ in range(ROUNDS))]
    assert_both_outcomes([answered(server.post("/predict", model=model, file=f)) for f in files])
    for file in files[::5]:
        if answered(reply := server.post("/datasets", file=file)):
            answered(server.http.delete(f"/datasets/{reply.json()['id']}"))


@pytest.mark.parametrize("model", ["numbers", "quantity"])
def test_damaged_libsvm_models_and_ranges(server, model):
    archive = zipfile.ZipFile(
        io.BytesIO(server.http.get(f"/models/{model}/export?format=libsvm").content)
    )
    parts, chance, outcomes = (
        [archive.read(n) for n in archive.namelist()],
        random.Random(model),
        [],
    )
    for _ in range(ROUNDS):
        files = dict(zip(["file", "range"], parts, strict=True))
        files[name] = damage(files[name := chance.choice(["file", "file", "range"])], chance)
        outcomes.append(import_and_use(server, files, {"X": X[:2]}))
    assert_both_outcomes(outcomes)


@pytest.mark.parametrize("model", ["numbers", "quantity", "table"])
def test_damaged_bundles(server, model):
    content, chance = server.http.get(f"/models/{model}/export").content, random.Random(model)
    row, outcomes = {"file": CLEAN.encode()} if model == "table" else {"X": X[:2]}, []
    for round in range(ROUNDS):
        damage_plain(plain := unpack(zipfile.ZipFile(io.BytesIO(content))), chance)
        pack(plain, file := io.BytesIO())
        damaged = damage(content, chance) if round % 5 == 0 else file.getvalue()
        outcomes.append(import_and_use(server, {"file": damaged}, row))
        if outcomes[-1] and round % 10 == 1:  # drawing is slow
            for kind in server.get("/models/fuzzed")["plots"]:
                answered(server.http.get(f"/models/fuzzed/plot?kind={kind}"))
    assert_both_outcomes(outcomes)


@pytest.mark.parametrize("model", ["numbers", "table"])
def test_damaged_tensors(server, model):
    chance, path, outcomes = random.Random(model), f"/v2/models/{model}/infer", []
    cells = X[0].tolist() if model == "numbers" else ["1", "a", "true", "2024-01-01", "a b"]
    datatype = "FP64" if model == "numbers" else "BYTES"
    tensor = {"name": "X", "shape": [1, len(cells)], "datatype": datatype, "data": cells}
    asked = {"inputs": [tensor], "outputs": [{"name": "scores", "parameters": {}}], "id": "a"}
    binary = tensor_body(X[:2])
    for _ in range(ROUNDS):
        damage_plain(plain := json.loads(json.dumps(asked)), chance)
        outcomes.append(answered(server.http.post(path, json=plain)))
        content = damage(binary["content"], chance)
        answered(server.http.post(path, content=content, headers=binary["headers"]))
    assert_both_outcomes(outcomes)


@pytest.mark.slow
def test_schemathesis_over_every_route(tmp_path, database):
    with Server(tmp_path, time_limit=2, **database) as server:
        server.train(**XOR, time_limit=600)
        checks = "not_a_server_error,content_type_conformance,response_schema_conformance"
        command = [Path(sys.executable).with_name("st"), "run", f"{server.url}/openapi.json"]
        options = f"-c {checks} -n {ROUNDS // 10} --seed 0 --request-timeout 60 --no-color"
        options += " --phases examples,fuzzing" * bool(
            database
        )  # the rest is slow, and runs on SQLite
        result = subprocess.run(
            [*command, *options.split()], cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        n_routes = sum(map(len, server.get("/openapi.json")["paths"].values()))
        assert f"Tested: {n_routes}\n" in result.stdout
        server.check_log()
