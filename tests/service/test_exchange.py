"""Models that go to and from LIBSVM, ONNX Runtime and other servers predict the same."""

import io
import json
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_classification

from service.storage.packing import pack, unpack
from tests.programs import find
from tests.service.examples import XOR, assert_error, libsvm_text
from tests.service.saved_table import CLEAN

X, y = make_classification(
    400, 5, n_informative=4, n_redundant=0, n_classes=4, shift=3, scale=None, random_state=0
)
X, NEW, y = X[:200].round(2), X[200:].round(2), y[:200]
TARGETS = {
    "two": {"y": np.where(y < 2, 7, -2)},
    "several": {"y": y * 3 - 4},
    "quantity": {"y": 100 + X[:, 0] / 10 + y},
    "novelty": {"task": "novelty"},
}


def export(server, model, format):
    reply = server.http.get(f"/models/{model}/export", params={"format": format})
    assert reply.status_code == 200, reply.text
    return reply.content


def upload(server, file, range=None, **fields):
    files = {"file": file} | ({} if range is None else {"range": range})
    return server.http.post("/models/import", data={"name": "imported"} | fields, files=files)


def imported(server, *files, **fields):
    reply = upload(server, *files, **fields)
    assert reply.status_code == 201, reply.text
    return reply.json()["model"]


@pytest.fixture
def libsvm(tmp_path):
    """Runs svm-TOOL in a folder that holds the rows `new`."""

    def run(command):
        tool, *arguments = command.split()
        return subprocess.check_output([find(f"svm-{tool}"), *arguments], cwd=tmp_path)

    (tmp_path / "new").write_bytes(libsvm_text(NEW, np.zeros(len(NEW))))
    return run


def svm_predict(libsvm, folder, model, range, options=""):
    """The predictions, and with `-b 1` the probabilities of the labels in rising order."""
    if range:
        (folder / "scaled").write_bytes(libsvm(f"scale -r {range} new"))
    libsvm(f"predict {options} {'scaled' if range else 'new'} {model} out")
    lines = (folder / "out").read_text().splitlines()
    if not options:
        return np.loadtxt(lines), None
    table, labels = np.loadtxt(lines[1:]), np.array(lines[0].split()[1:], int)
    return table[:, 0], table[:, 1 + np.argsort(labels)]


@pytest.mark.parametrize("targets", TARGETS)
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"kernel": "linear", "scale": "minmax"},
        {"kernel": "poly", "coef0": 1},
        {"scale": "none"},
    ],
    ids=str,
)
def test_svm_predict_and_our_import_agree_with_an_export(
    server, libsvm, tmp_path, targets, settings
):
    server.train(name="out", X=X, evaluate=False, **TARGETS[targets], **settings)
    expected, content = server.predict("out", X=NEW)["predictions"], export(server, "out", "libsvm")
    if is_scaled := settings.get("scale") != "none":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                (tmp_path / name.rpartition(".")[2]).write_bytes(archive.read(name))
    else:
        (tmp_path / "model").write_bytes(content)
    found, _ = svm_predict(libsvm, tmp_path, "model", "range" * is_scaled)
    assert_allclose(found, expected, rtol=0, atol=1e-3)
    again = server.predict(imported(server, content), X=NEW)["predictions"]
    assert_allclose(again, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("targets", ["two", "several"])
def test_probabilities_go_out_to_libsvm(server, libsvm, tmp_path, targets):
    server.train(name="out", X=X, probability=True, scale="none", **TARGETS[targets])
    (tmp_path / "model").write_bytes(export(server, "out", "libsvm"))
    _, found = svm_predict(libsvm, tmp_path, "model", None, "-b 1")
    expected = server.predict("out", X=NEW, outputs=["probabilities"])["probabilities"]
    assert_allclose(found, expected, atol=5e-3)  # where LIBSVM stops its own iteration


@pytest.mark.parametrize(
    ("targets", "options"),
    [
        ("two", "-c 10"),
        ("two", "-s 1 -t 3 -g 0.1 -r -0.5"),
        ("two", "-b 1"),
        ("several", "-t 0"),
        ("several", "-t 1 -d 2 -r 1"),
        ("several", "-c 0.01"),  # many votes tie
        ("several", "-b 1"),
        ("quantity", "-s 3"),
        ("quantity", "-s 4 -t 0"),
        ("two", "-s 2"),
    ],
)
def test_a_model_from_svm_train_predicts_as_svm_predict(server, libsvm, tmp_path, targets, options):
    (tmp_path / "raw").write_bytes(libsvm_text(X * [1, 0, 1, 1, 1], TARGETS[targets]["y"]))
    (tmp_path / "rows").write_bytes(libsvm("scale -l 0 -s range raw"))
    libsvm(f"train {options} rows model")
    model = imported(server, *((tmp_path / name).read_bytes() for name in ("model", "range")))
    has_odds = options == "-b 1"
    expected, odds = svm_predict(libsvm, tmp_path, "model", "range", options * has_odds)
    found = server.predict(model, file=tmp_path / "new", outputs=["probabilities"] * has_odds)
    assert_allclose(found["predictions"], expected, rtol=0, atol=1e-3)
    if has_odds:
        in_order = np.array(found["probabilities"])[:, np.argsort(found["classes"])]
        assert_allclose(in_order, odds, atol=5e-3)
    server.predict(model, X=NEW[:1], outputs=["explanations"])
    assert server.get(f"/models/{model}/support-vectors")["total"] > 0
    twin = imported(server, export(server, model, "bundle"))
    assert server.predict(twin, X=NEW)["predictions"] == found["predictions"]


def test_a_range_file_that_scales_the_target_is_undone(server, libsvm, tmp_path):
    quantities = TARGETS["quantity"]["y"]
    (tmp_path / "raw").write_bytes(libsvm_text(X, quantities))
    (tmp_path / "rows").write_bytes(libsvm("scale -y 0 1 -s range raw"))
    libsvm("train -s 3 rows model")
    model = imported(server, *((tmp_path / name).read_bytes() for name in ("model", "range")))
    scaled, _ = svm_predict(libsvm, tmp_path, "model", "range")
    expected = quantities.min() + scaled * np.ptp(quantities)
    assert_allclose(server.predict(model, X=NEW)["predictions"], expected, rtol=0, atol=1e-3)
    assert_error(upload(server, (tmp_path / "model").read_bytes(), b""), 422, "range file is empty")


@pytest.mark.parametrize(
    "fields",
    [
        *TARGETS.values(),
        {"y": np.array(["a", "é", "c", "d"])[y], "kernel": "poly", "degree": 2},
        {"y": y < 2, "kernel": "sigmoid", "probability": True},
        {"y": y, "kernel": "linear", "C": 0.001},
        {"y": y, "probability": True},
        {"y": y, "multiclass": "ovr"},
        {"y": y, "multiclass": "ovr", "probability": True},
        {"y": y, "algorithm": "perceptron"},
        {"y": X[:, 0], "epsilon": 1e6},
    ],
    ids=lambda fields: "-".join(fields),
)
def test_onnx_runtime_agrees_with_an_export(server, fields):
    server.train(name="out", X=X, evaluate=False, **fields)
    onnx.checker.check_model(graph := export(server, "out", "onnx"), full_check=True)
    session = onnxruntime.InferenceSession(graph)
    names = [output.name for output in session.get_outputs()]
    expected = server.predict("out", X=NEW, outputs=[n for n in names if n != "predictions"])
    assert ("probabilities" in names) == ("probability" in fields)
    for name, found in zip(names, session.run(None, {"X": NEW}), strict=True):
        if found.dtype.kind == "f":
            assert_allclose(found, expected[name], rtol=1e-4, atol=1e-3)
        else:
            assert found.tolist() == expected[name]


def test_onnx_fills_a_tables_gaps_as_the_service_does(server):
    records = [{"a": a, "b": b, "y": int(k)} for (a, b, *_), k in zip(X, y, strict=True)]
    server.train(name="out", records=records, target="y")
    session = onnxruntime.InferenceSession(export(server, "out", "onnx"))
    expected = server.predict("out", X=[[None, 9.0]], outputs=["scores"])["scores"]
    assert_allclose(session.run(["scores"], {"X": np.array([[np.nan, 9]])})[0], expected)


WIDE = libsvm_text(sparse.random_array((60, 2000), density=0.01, rng=0).tocsr(), y[:60])


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        (
            {"file": CLEAN.encode(), "target": "label", "tune": {"C": [1, 9]}},
            {"file": CLEAN.encode()},
        ),
        ({"file": WIDE, "kernel": "linear"}, {"file": WIDE}),
        ({"X": X, "y": y, "probability": True, "multiclass": "ovr", "C": "inf"}, {"X": NEW}),
        ({"X": X, "y": y == 1, "algorithm": "perceptron"}, {"X": NEW}),
        ({"X": X, "kernel": "laplacian", **TARGETS["quantity"]}, {"X": NEW}),
        ({"X": X, "task": "novelty"}, {"X": NEW}),
        ({"X": X @ X.T / 1e4, "y": y, "kernel": "precomputed"}, {"X": NEW @ X.T / 1e4}),
    ],
    ids=["table", "sparse", "ovr", "perceptron", "quantity", "novelty", "precomputed"],
)
def test_a_bundle_carries_the_whole_model(server, fields, rows):
    def everything(model):
        answer = server.predict(model, outputs=["scores", "explanations"], **rows)
        facts = server.get(f"/models/{model}") | server.get(f"/models/{model}/support-vectors")
        own = dict.fromkeys(["model", "name", "version", "created_at", "job"])
        return answer | facts | own

    original = server.train(name="out", **fields)["model"]
    assert everything(imported(server, export(server, original, "bundle"))) == everything(original)


@pytest.mark.parametrize(
    ("fields", "format", "phrase"),
    [
        ({}, "libsvm", "'even' is not"),
        ({"kernel": "laplacian"}, "onnx", "laplacian"),
        ({"y": [0, 1, 2, 3], "multiclass": "ovr"}, "libsvm", "one-vs-rest"),
        ({"X": None, "y": None, "file": CLEAN.encode(), "target": "label"}, "onnx", "only numbers"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(server, fields, format, phrase):
    server.train(**{k: v for k, v in (XOR | {"name": "out"} | fields).items() if v is not None})
    reply = server.http.get("/models/out/export", params={"format": format})
    assert_error(reply, 422, phrase, code="cannot_export")


def test_no_upload_is_unpickled(server, tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    assert_error(upload(server, pickle.dumps(Touch())), 422, "never read")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("manifest.json", json.dumps({"model": {"$array": "0.npy"}}))
        with archive.open("0.npy", "w") as member:
            np.save(member, np.array([Touch()]), allow_pickle=True)
    assert_error(upload(server, file.getvalue()), 422, "damaged")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        (lambda plain: plain.update(format_version=99), "newer"),
        (lambda plain: plain["model"]["coefficients"]["indices"].put(-1, 4), "indices"),
        (lambda plain: plain["model"].update(n_features=3), "support_vectors"),
        (lambda plain: plain["classes"].append("third"), "pairs"),
    ],
)
def test_a_bundle_whose_parts_disagree_is_refused(server, change, phrase):
    change(plain := unpack(zipfile.ZipFile(io.BytesIO(export(server, "xor@1", "bundle")))))
    pack(plain, file := io.BytesIO())
    assert_error(upload(server, file.getvalue()), 422, phrase, code="cannot_import")
