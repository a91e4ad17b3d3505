"""A published model with the rest of the service: files, errors, metadata, exports and checks."""

import io
import zipfile

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import MinMaxScaler, Normalizer, OneHotEncoder, StandardScaler

import service
import svm_engine
from service import Client, ServiceError
from service.conversion import to_bundle
from service.exchange.libsvm_export import export_libsvm
from service.exchange.libsvm_import import import_libsvm
from service.exchange.onnx_export import export_onnx
from service.offline import OfflineModel
from service.schema.exact import spell_level
from service.storage.packing import pack, unpack
from tests.service.publishing.pipelines import (
    NEW,
    TARGETS,
    TOL,
    TRAINING,
    as_records,
    assert_agrees,
    published,
)

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # about probability=True

NUMBERS = ["age", "visits"]


def mixed(machine, has_text=True):
    labels = chain(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    branches = [
        (
            chain(SimpleImputer(), StandardScaler(), PCA(2), Normalizer()),
            ["age", "income", "visits"],
        ),
        (labels, ["city", "plan"]),
        (OneHotEncoder(handle_unknown="ignore"), ["dose", "is_member"]),
        (chain(SimpleImputer(missing_values=-999), MinMaxScaler(clip=True)), ["weight"]),
    ]
    return chain(by_column(*branches, *[(TfidfVectorizer(), "note")] * has_text), machine)


@pytest.fixture(scope="module")
def fitted():
    return mixed(svm.SVC(probability=True, random_state=0)).fit(TRAINING, TARGETS["several"])


@pytest.fixture(scope="module")
def bundle(fitted):
    return to_bundle(fitted, TRAINING)


def test_a_text_file_is_read_as_pandas_reads_it():
    def saved(rows):
        return rows.assign(note=rows.note + " end").to_csv(index=False).encode()

    def read(content):
        return pd.read_csv(io.BytesIO(content))

    pipeline = mixed(svm.SVR()).fit(training := read(saved(TRAINING)), TARGETS["quantity"])
    content = saved(NEW)
    assert {"NA", "None", "N/A", "na"} <= set(NEW.city)
    assert_agrees(pipeline, published(pipeline, training[:3]), read(content), io.BytesIO(content))


def test_a_mark_that_is_a_category_stays_one_and_given_marks_count():
    pipeline = chain(SimpleImputer(strategy="most_frequent"), OneHotEncoder(), svm.SVR())
    rows = pd.DataFrame({"region": ["EU", "EU", "NA", "US"], "zone": ["a", "b", "a", "a"]})
    served = published(pipeline.fit(rows, [1, 1, 5, 9]), rows)
    expected = pipeline.predict(rows)[[2, 0, 0]]
    file = b"region,zone\nNA,a\nnull,a\n,a\n"
    assert_allclose(served.predict(io.BytesIO(file)), expected)
    assert_allclose(served.predict([{"region": "-", "zone": "a"}], missing=["-"]), expected[1:2])


@pytest.mark.parametrize("n_rows", [1, 50])
@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("column", "cell", "phrase"),
    [
        ("age", np.nan, "has no imputer"),
        ("size", np.nan, "has no imputer"),
        ("size", "s", "no category 's'"),
        ("visits", 9, "no category 9"),
    ],
)
def test_a_cell_that_the_pipeline_refuses_is_refused(column, cell, phrase, as_frame, n_rows):
    steps = by_column((StandardScaler(), NUMBERS), (OneHotEncoder(), ["size", "visits"]))
    pipeline = chain(steps, svm.SVC()).fit(TRAINING, TARGETS["two"])
    rows = TRAINING[:n_rows].copy()
    rows.loc[n_rows - 1, column] = cell
    with pytest.raises(ValueError, match=r"NaN|unknown"):
        pipeline.predict(rows)
    with pytest.raises(ServiceError, match=phrase) as caught:
        published(pipeline, TRAINING[:2]).predict(rows if as_frame else as_records(rows))
    assert caught.value.details[0] == {"row": n_rows - 1, "column": column}


def test_through_a_server(server, fitted):
    client = Client(server.url)
    assert client.publish("brought", fitted, TRAINING, tags={"by": "me"}) == "brought@1"
    expected = fitted.predict(NEW).tolist()
    with pytest.warns(UserWarning, match="no category for"):
        assert client.predict("brought", NEW) == expected

    facts = client.model("brought")
    assert facts["features"] == [name for name in TRAINING if name not in ("size", "code")]
    assert (facts["source"]["estimator"], facts["tags"]) == ("sklearn.SVC", {"by": "me"})
    assert facts["n_support"] == server.get("/models/brought/support-vectors")["total"] > 0
    assert facts["importance"].keys() == set(facts["features"])
    assert (facts["plots"], facts["metrics"]) == ([], None)

    cells = pd.DataFrame(as_records(NEW[:40]), dtype=object)
    inputs = server.get("/v2/models/brought")["inputs"]
    tensors = [one | {"shape": [40], "data": cells[one["name"]].tolist()} for one in inputs]
    reply = server.http.post("/v2/models/brought/infer", json={"inputs": tensors})
    assert reply.json()["outputs"][0]["data"] == expected[:40]

    again = client.import_model("carried", io.BytesIO(client.export_model("brought")[1]))
    assert client.predict_details(again, as_records(NEW))["predictions"] == expected
    for format in ("libsvm", "onnx"):
        with pytest.raises(ServiceError, match="cannot hold this model"):
            client.export_model("brought", format)


def test_a_saved_file_needs_no_server(tmp_path, fitted):
    service.save(tmp_path / "m.svm.zip", fitted, TRAINING[:5])
    assert_agrees(fitted, service.load(tmp_path / "m.svm.zip"), NEW)


@pytest.mark.parametrize("machine", [svm.SVC(kernel="linear"), svm.LinearSVC()])
def test_explanations_and_reasons(machine):
    served = published(mixed(machine).fit(TRAINING, TARGETS["two"]), TRAINING)
    row = TRAINING[:1].assign(age=40, note="good good", plan="basic")
    reply = served.predict_details(row, ["explanations", "reasons", "similar"])
    (explanation,), (reasons,) = reply["explanations"], reply["reasons"]
    assert bool(explanation["rows"]) != isinstance(machine, svm.LinearSVC)
    columns = explanation["columns"]
    assert not any(columns.get(name) for name in ("age", "income", "visits"))  # PCA mixes them
    total = explanation["b"] + sum(columns.values()) + explanation["columns_remainder"]
    assert total == pytest.approx(explanation["score"])
    assert max(columns, key=columns.get) == "note"
    assert "note" in [reason["column"] for reason in reasons[:2]]


def test_intervals_are_refused():
    served = published(svm.SVR().fit(TRAINING[NUMBERS], TARGETS["quantity"]), TRAINING)
    with pytest.raises(ServiceError, match="intervals"):
        served.predict_details(NEW, ["intervals"])


@pytest.mark.parametrize(
    "machine",
    [
        svm.SVC(break_ties=True),
        svm_engine.SVC(kernel="laplacian", probability=True, random_state=0),
        CalibratedClassifierCV(svm.SVC(), ensemble=False, cv=2),
        CalibratedClassifierCV(svm.LinearSVC(), ensemble=False, cv=2),
    ],
)
def test_onnx_holds_the_steps(machine):
    pipeline = mixed(machine, has_text=False).fit(TRAINING, TARGETS["several"])
    artifact = published(pipeline, TRAINING[:3]).artifact
    inputs = {
        column.name: NEW[column.name].to_numpy(np.float64)
        if column.kind == "number"
        else np.array([spell_level(row[column.name]) for row in as_records(NEW)], object)
        for column in artifact.encoder.schema.columns
    }
    predictions, *others = onnxruntime.InferenceSession(export_onnx(artifact, "m")).run(
        None, inputs
    )
    assert predictions.tolist() == pipeline.predict(NEW).tolist()
    if hasattr(pipeline, "predict_proba"):
        assert_allclose(others[0], pipeline.predict_proba(NEW), atol=TOL)


@pytest.mark.parametrize(
    ("machine", "task"), [(svm.SVC(), "several"), (svm.LinearSVR(), "quantity")]
)
def test_libsvm_holds_scaled_numbers(machine, task):
    steps = by_column((StandardScaler(), NUMBERS[::-1]))
    pipeline = chain(steps, machine.set_params(max_iter=10**5)).fit(TRAINING, TARGETS[task])
    files = export_libsvm(published(pipeline, TRAINING[:3]).artifact)
    again = OfflineModel(import_libsvm(*files, None), "m")
    assert_allclose(again.predict(NEW[NUMBERS].to_numpy()), pipeline.predict(NEW), atol=TOL)


@pytest.mark.parametrize(
    ("path", "change"),
    [
        ("scaling.width", lambda width: width + 1),
        ("scaling.steps", lambda steps: steps[1:]),
        ("scaling.steps", lambda steps: steps[:-1]),
        (
            "scaling.steps",
            lambda steps: [*steps[:-1], *({**s, "operation": "exp"} for s in steps[-1:])],
        ),
        ("scaling.steps.0.inputs", lambda inputs: inputs + 10**6),
        ("scaling.steps.0.inputs", lambda inputs: inputs - 10**6),
        ("scaling.steps.0.inputs", lambda inputs: inputs[::-1]),
        ("scaling.steps.0.weights", lambda weights: weights.T),
        ("scaling.steps.0.weights", lambda weights: weights * np.inf),
        ("scaling.steps.0.scale", lambda scale: 0 * scale),
        ("scaling.steps.0.offset", lambda offset: offset[1:]),
        ("scaling.steps.-1.weights.indices", lambda indices: indices + 1),
        ("model.calibration", lambda _: "per_class"),
        ("model.calibration", lambda _: None),
        ("model.sigmoids", lambda _: None),
        ("encoder.schema.is_exact", lambda _: False),
        ("encoder.schema.columns.0.kind", lambda _: "date"),
        ("encoder.schema.columns.0.allowed", lambda _: ["a"]),
        ("encoder.schema.columns.5.holds", lambda _: "code"),
        ("encoder.features.-1.vectorizers", lambda parts: parts * 2),
        ("encoder.features.-1.vectorizers.0.token_pattern", lambda _: r"(\w+)+!"),
        ("encoder.features.-1.vectorizers.0.token_pattern", lambda _: None),
        ("encoder.features.-1.vectorizers.0.ngram_range", lambda _: [1, 10**9]),
        ("encoder.features.-1.vectorizers.0.ngram_range", lambda _: [0, 1]),
        ("encoder.features.-1.vectorizers.0.analyzer", lambda _: "eval"),
        ("encoder.features.-1.rarities", lambda rarities: [0.0] * len(rarities)),
        ("notes.sample.X", lambda X: X[:, 1:]),
        ("notes.metrics", lambda _: {"r2": "high"}),
        ("source", lambda _: None),
    ],
)
def test_a_damaged_part_is_refused(bundle, path, change):
    part = plain = unpack(zipfile.ZipFile(io.BytesIO(bundle)))
    *parents, last = path.split(".")
    for key in parents:
        part = part[int(key) if isinstance(part, list) else key]
    part[last] = change(part[last])
    pack(plain, file := io.BytesIO())
    file.seek(0)
    with pytest.raises(ServiceError, match="damaged"):
        service.load(file)
