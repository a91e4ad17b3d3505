"""Models that go to and from LIBSVM, ONNX Runtime and other servers predict the same."""

import io
import json
import pickle
import subprocess
import zipfile
from datetime import datetime, timedelta
from functools import cache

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


@pytest.mark.parametrize("targets", ["two", "quantity", "novelty"])
def test_libsvm_agrees_on_a_table_within_the_training_range(server, libsvm, tmp_path, targets):
    fields = {"task": "novelty"} if targets == "novelty" else {"target": "y"}
    records = as_records(X) if targets == "novelty" else as_records(X, **TARGETS[targets])
    server.train(name="out", records=records, kernel="rbf", evaluate=False, **fields)
    reply = server.http.get("/models/out/export?format=libsvm")
    zipfile.ZipFile(io.BytesIO(reply.content)).extractall(tmp_path)
    stem = reply.headers["X-Model"].replace("@", "-")

    # A novelty model does not clip, since a value outside the range is what it looks for.
    clips = targets != "novelty"
    assert ("Clip such values" in reply.headers.get("X-Warnings", "")) == clips
    rows = np.clip(NEW, X.min(axis=0), X.max(axis=0)) if clips else NEW
    (tmp_path / "new").write_bytes(libsvm_text(rows, np.zeros(len(rows))))
    found, _ = svm_predict(libsvm, tmp_path, f"{stem}.model", f"{stem}.range")
    expected = server.predict("out", X=NEW)["predictions"]
    assert_allclose(found, expected, rtol=0, atol=1e-3)
    again = server.predict(imported(server, reply.content), X=rows)["predictions"]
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
        {"y": y, "kernel": "laplacian"},
        {"y": y, "probability": True, "class_weight": {"0": 9}},
        {"y": X[:, 0], "epsilon": 1e6},
    ],
    ids=lambda fields: "-".join(fields),
)
def test_onnx_runtime_agrees_with_an_export(server, fields):
    server.train(name="out", X=X, evaluate=False, **fields)
    answer = assert_onnx_agrees(server, "out", {"X": NEW}, X=NEW)
    assert ("probabilities" in answer) == ("probability" in fields)


def assert_onnx_agrees(server, model, inputs, **rows):
    """Returns the service's answer."""
    onnx.checker.check_model(graph := export(server, model, "onnx"), full_check=True)
    session = onnxruntime.InferenceSession(graph)
    assert [entry.name for entry in session.get_inputs()] == list(inputs)
    names = [output.name for output in session.get_outputs()]
    expected = server.predict(model, outputs=[n for n in names if n != "predictions"], **rows)
    for name, found in zip(names, session.run(None, inputs), strict=True):
        if found.dtype.kind == "f":  # the service's own scores are within tol
            assert_allclose(found, expected[name], rtol=1e-4, atol=1e-3)
        else:
            assert found.tolist() == expected[name]
    return expected


def as_records(rows, **columns):
    named = {f"x{at}": column for at, column in enumerate(rows.T)} | columns
    cells = zip(*(np.asarray(column).tolist() for column in named.values()), strict=True)
    return [dict(zip(named, row, strict=True)) for row in cells]


@pytest.mark.parametrize("fields", [{}, {"kernel": "rbf"}, {"task": "novelty"}], ids=str)
def test_onnx_takes_a_table_of_numbers_as_one_input(server, fields):
    records = as_records(np.where(np.arange(200)[:, None] % 11 == range(5), -999, X), y=y)
    server.train(
        name="out", records=records, target="y", missing=["-999"], evaluate=False, **fields
    )
    rows = np.vstack([NEW, 3 * NEW[:9]])
    rows[:5], rows[5, 1] = np.where(np.eye(5), np.nan, rows[:5]), -999
    assert_onnx_agrees(server, "out", {"X": rows}, X=np.where(np.isnan(rows), None, rows))


def mixed_table(n_rows, *, is_new):
    """Every kind of column that ONNX takes, as its inputs and as records, and a signal in them.

    New rows reach beyond the others' range. Two columns are named as values inside the graph.
    """
    random, reach = np.random.default_rng(int(is_new)), 1.6 if is_new else 1
    minutes = random.integers(0, 1440, n_rows)
    inputs = {
        "value_0": random.normal(0, reach, n_rows).round(3),
        "scores_": random.choice(["Köln", "Évry", "St Ives", ""] + ["Atlantis"] * is_new, n_rows),
        "plan": random.choice(["basic", "pro"] + ["", "gold"] * is_new, n_rows),
        "seen": (365 + reach * random.integers(-400, 400, n_rows)) // 1 - 300 + minutes / 1440,
        "opens": random.integers(0, int(14 * reach * 4), n_rows) / 4,
        "embedding": random.normal(0, reach, (n_rows, 3)).round(3),
    }
    signal = np.abs(inputs["value_0"]) + (inputs["scores_"] == "Köln") + inputs["embedding"][:, 0]
    signal += np.cos(2 * np.pi * (inputs["seen"] // 1) / 7) + inputs["opens"] / 10
    epoch = datetime(1970, 1, 1)
    cells = {name: values.tolist() for name, values in inputs.items()} | {
        "seen": [str(epoch + timedelta(minutes=round(1440 * days))) for days in inputs["seen"]],
        "opens": [f"{int(hours)}:{int(hours % 1 * 60):02}" for hours in inputs["opens"]],
    }
    for first, name in enumerate(["value_0", "seen", "embedding"] + ["opens"] * is_new):
        for row in range(first, n_rows, 13):
            inputs[name][row], cells[name][row] = np.nan, None
    cells = {"scores" if name == "scores_" else name: values for name, values in cells.items()}
    records = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    return inputs, records, signal


_, MIXED, SIGNAL = mixed_table(240, is_new=False)
NEW_INPUTS, NEW_MIXED, _ = mixed_table(200, is_new=True)
MIXED_MODELS = {
    "rare": (np.where(np.quantile(SIGNAL, 0.88) < SIGNAL, "alarm", "calm"), {}),
    "several": (np.digitize(SIGNAL, np.quantile(SIGNAL, [0.3, 0.7])), {}),
    "quantity": (SIGNAL, {}),
    "novelty": (SIGNAL > 2, {"task": "novelty"}),
    "laplacian": (SIGNAL, {"kernel": "laplacian", "scale": "standard"}),
    "linear": (SIGNAL > 2, {"kernel": "linear", "positive": False, "threshold": {"recall": 0.95}}),
}


@pytest.fixture(scope="module")
def mixed_model(server):
    """Trains each of MIXED_MODELS once, when it is first asked for."""

    @cache
    def trained(kind):
        targets, fields = MIXED_MODELS[kind]
        records = [row | {"y": own} for row, own in zip(MIXED, targets.tolist(), strict=True)]
        job = server.train(name="mixed", records=records, target="y", evaluate=False, **fields)
        return job["model"]

    return trained


@pytest.mark.parametrize("kind", MIXED_MODELS)
def test_onnx_takes_a_mixed_table_by_its_columns(server, mixed_model, kind):
    facts = server.get(f"/models/{mixed_model(kind)}")
    assert {
        "seen: cos of day",
        "seen: sin of week",
        "seen: sin of year",
        "embedding is missing",
    } <= {*facts["preprocessing"]["encoded"]}
    answer = assert_onnx_agrees(server, mixed_model(kind), NEW_INPUTS, records=NEW_MIXED)
    assert len(set(answer["predictions"])) > 1
    assert any("outside the training range" in warning for warning in answer["warnings"])
    if kind in ("rare", "linear"):  # the threshold must have changed some answers
        likelier = np.take(answer["classes"], np.argmax(answer["probabilities"], axis=1))
        assert likelier.tolist() != answer["predictions"]


def test_onnx_takes_categories_alone(server):
    records = [
        {"X": f"k{k}", "value_1": "ab"[at % 2], "y": k > 0} for at, k in enumerate(y.tolist())
    ]
    server.train(name="out", records=records, target="y", kernel="laplacian", evaluate=False)
    inputs = {"X": np.array(["k0", "k3", "new"]), "value_1": np.array(["a", "", "b"])}
    assert_onnx_agrees(server, "out", inputs, X=np.column_stack(list(inputs.values())))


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
    assert_bundle_carries(server, server.train(name="out", **fields)["model"], **rows)


@pytest.mark.parametrize("kind", ["rare", "several", "quantity", "novelty"])
def test_a_bundle_carries_a_default_model(server, mixed_model, kind):
    facts = assert_bundle_carries(server, mixed_model(kind), records=NEW_MIXED[:40])
    assert facts["preprocessing"]["maps"]
    assert facts["importance"].keys() == MIXED[0].keys()
    assert (facts["threshold"] is not None) == (kind == "rare")


def assert_bundle_carries(server, original, **rows):
    def everything(model):
        answer = server.predict(model, outputs=["scores", "explanations"], **rows)
        facts = server.get(f"/models/{model}") | server.get(f"/models/{model}/support-vectors")
        own = dict.fromkeys(["model", "name", "version", "created_at", "job", "serving", "serves"])
        return facts | answer | own

    found = everything(imported(server, export(server, original, "bundle")))
    assert found == everything(original)
    return found


NUMBERS = {"records": as_records(X[:60], y=y[:60] % 2), "target": "y"}
WITH_GAPS = NUMBERS | {
    "records": [r | {"x1": r["x1"] if r["y"] else None} for r in NUMBERS["records"]]
}
TEXT = {"file": CLEAN.encode(), "target": "label", "kernel": "rbf"}


@pytest.mark.parametrize(
    ("fields", "format", "phrase"),
    [
        (XOR, "libsvm", "'even' is not"),
        (XOR | {"kernel": "laplacian"}, "libsvm", "laplacian"),
        (XOR | {"y": [0, 1, 2, 3], "multiclass": "ovr"}, "libsvm", "one-vs-rest"),
        (NUMBERS, "libsvm", "name a `kernel`"),
        (NUMBERS | {"kernel": "rbf", "threshold": 0.2}, "libsvm", "no `threshold`"),
        (NUMBERS | {"C": 1, "probability": True, "class_weight": {"0": 5}}, "libsvm", "weights"),
        (WITH_GAPS | {"kernel": "rbf"}, "libsvm", "those of column 'x1'"),
        (TEXT, "libsvm", "only numbers"),
        (TEXT, "onnx", "'note' is text"),
        ({"X": np.eye(2), "y": [0, 1], "kernel": "precomputed"}, "onnx", "precomputed"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(server, fields, format, phrase):
    server.train(**fields | {"name": "out", "evaluate": False})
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


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("scaling.maps", lambda maps: {"features": maps["features"]}),
        ("scaling.maps", lambda maps: maps | {k: maps[k][:, :1] for k in ("knots", "values")}),
        ("scaling.maps.features", lambda features: features + 1000),
        ("scaling.maps.features", lambda features: features - 1000),
        ("scaling.maps.features", lambda features: 0 * features),
        ("scaling.maps.features", lambda features: features[1:]),
        ("scaling.maps.features", lambda features: features + 0.5),
        ("scaling.maps.knots", lambda knots: knots[:, ::-1]),
        ("scaling.maps.knots", lambda knots: knots[0]),
        ("scaling.maps.knots", lambda knots: knots * np.nan),
        ("scaling.maps.knots", lambda knots: np.where(knots > knots[:, :1], 1e308, -1e308)),
        ("scaling.maps.values", lambda values: values[:, 1:]),
        ("scaling.maps.values", lambda values: values.tolist()),
        ("model.preferences", lambda preferences: preferences[:1]),
        ("model.preferences", lambda preferences: -preferences),
        ("model.sigmoids", lambda _: None),
        ("encoder.gaps", lambda gaps: [99] * len(gaps)),
        ("encoder.features.3.cycles", lambda cycles: ["month"] * len(cycles)),
        ("encoder.features.5.fill", lambda fill: fill[1:]),
        ("encoder.features.5.fill", lambda fill: [np.nan] * len(fill)),
        ("notes.importance", lambda _: {"plan": "much"}),
    ],
)
def test_a_damaged_default_model_is_refused(server, mixed_model, path, change):
    bundle = export(server, mixed_model("rare"), "bundle")
    part = plain = unpack(zipfile.ZipFile(io.BytesIO(bundle)))
    *parents, last = path.split(".")
    for key in parents:
        part = part[int(key) if key.isdecimal() else key]
    part[last] = change(part[last])
    pack(plain, file := io.BytesIO())
    assert_error(upload(server, file.getvalue()), 422, "damaged", code="cannot_import")
