"""Training through HTTP gives the engine's models."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from compression import zstd

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import svm_engine as engine
from tests.engine.checker import kernel_matrix
from tests.service.examples import XOR, libsvm_text

X, y = load_iris(return_X_y=True)


def scores(server, model, **rows):
    return np.array(server.predict(model, outputs=["scores"], **rows)["scores"])


@pytest.mark.parametrize(
    ("fields", "estimator"),
    [
        ({}, engine.SVC()),
        ({"kernel": "linear", "C": 3}, engine.SVC(kernel="linear", C=3)),
        (
            {"kernel": {"type": "poly", "degree": 2}, "coef0": 1},
            engine.SVC(kernel="poly", degree=2, coef0=1),
        ),
        ({"kernel": "sigmoid", "gamma": 0.01}, engine.SVC(kernel="sigmoid", gamma=0.01)),
        ({"kernel": "laplacian", "gamma": "auto"}, engine.SVC(kernel="laplacian", gamma="auto")),
        ({"sigma": 2, "C": "inf"}, engine.SVC(gamma=1 / 8, C=np.inf)),
        ({"nu": 0.3, "multiclass": "ovr"}, engine.NuSVC(nu=0.3, multiclass="ovr")),
        ({"class_weight": {"1": 5}}, engine.SVC(class_weight={1: 5})),
        ({"task": "regression", "epsilon": 0.3}, engine.SVR(epsilon=0.3)),
        ({"task": "regression", "nu": 0.2, "C": 2}, engine.NuSVR(nu=0.2, C=2)),
        ({"task": "novelty", "nu": 0.1, "y": None}, engine.OneClassSVM(nu=0.1)),
        ({"algorithm": "perceptron"}, engine.Perceptron()),
    ],
    ids=str,
)
def test_without_scaling_the_model_is_exactly_the_engines(server, fields, estimator):
    weights = 1 + np.arange(len(y)) % 3
    server.train(
        **{"name": "iris", "X": X, "y": y, "scale": "none", "sample_weight": weights} | fields
    )
    estimator.fit(X, y, weights)
    answer = server.predict("iris", X=X, outputs=["scores"])
    assert (
        answer["predictions"]
        == server.predict("iris", X=X)["predictions"]
        == estimator.predict(X).tolist()
    )
    assert np.ravel(answer["scores"]).tolist() == estimator.model_.scores(X).ravel().tolist()


def test_probabilities_and_distances_are_the_engines(server):
    server.train(name="iris", X=X, y=y, scale="none", probability=True, seed=3)
    expected = engine.SVC(probability=True, random_state=3).fit(X, y)
    answer = server.predict("iris", X=X, outputs=["probabilities", "distances"])
    assert_allclose(answer["probabilities"], expected.predict_proba(X))
    assert_allclose(answer["distances"], expected.hyperplane_distance(X))
    assert answer["predictions"] == np.argmax(answer["probabilities"], axis=1).tolist()


def test_a_precomputed_kernel_is_not_scaled(server):
    matrix = kernel_matrix("rbf", X, X, 0.5)
    server.train(name="gram", X=matrix, y=y, kernel="precomputed", tol=1e-8)
    expected = engine.SVC(gamma=0.5, tol=1e-8).fit(X, y).model_.scores(X[:9])
    assert_allclose(scores(server, "gram", X=matrix[:9]), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("scale", "scaler"),
    [("auto", StandardScaler()), ("standard", StandardScaler()), ("minmax", MinMaxScaler((-1, 1)))],
)
def test_scaling_is_stored_in_the_model(server, scale, scaler):
    data, labels = load_wine(return_X_y=True)
    server.train(name="wine", X=data, y=labels, scale=scale, tol=1e-8)
    scaled = scaler.fit_transform(data)
    expected = engine.SVC(tol=1e-8).fit(scaled, labels).model_.scores(scaled[:9])
    assert_allclose(scores(server, "wine", X=data[:9]), expected, atol=1e-6)


def test_auto_scaling_leaves_flags_and_survives_constants(server):
    server.train(name="mixed", X=np.column_stack([X[:, 0], y == 1, 0 * y + 0.1]), y=y)
    features = server.get("/models/mixed")["preprocessing"]["features"]
    assert_allclose(features["offset"], [X[:, 0].mean(), 0, 0.1])
    assert_allclose(features["scale"], [X[:, 0].std(), 1, 1])


def test_regression_speaks_the_targets_own_units(server):
    data, target = load_diabetes(return_X_y=True)
    assert (
        server.train(name="small", X=data, y=target, epsilon=20, tol=1e-8)["task"] == "regression"
    )
    server.train(name="large", X=data, y=1000 * target + 5e6, epsilon=20_000, tol=1e-8)
    small, large = (np.array(server.predict(m, X=data)["predictions"]) for m in ("small", "large"))
    assert np.mean((small - target) ** 2) < 0.5 * target.var()
    assert_allclose(large, 1000 * small + 5e6, atol=1)
    assert server.get("/models/large")["settings"]["epsilon"] == pytest.approx(20_000)


@pytest.mark.parametrize(
    "labels", [["é", "=b"], [True, False], [7, -2], [1.0, 2.0], ["1", "2"]], ids=str
)
def test_labels_come_back_with_their_type(server, labels):
    assert server.train(name="typed", X=[[0], [1]], y=labels)["task"] == "classification"
    assert repr(server.predict("typed", X=[[0], [1]])["predictions"]) == repr(labels)


@pytest.mark.parametrize(
    ("targets", "task"),
    [
        (np.arange(62) % 30, "classification"),
        (np.arange(62) % 31, "regression"),
        ([0.5, 1] * 31, "regression"),
    ],
)
def test_the_task_follows_from_the_targets(server, targets, task):
    assert server.train(name="auto", X=X[:62], y=targets)["task"] == task


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/data.txt", content)
        archive.writestr("__MACOSX/._data.txt", b"\0")
    return file.getvalue()


SAVED_AS = {
    "plain": lambda text: text,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "zip": zipped,
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"),
    "commented": lambda text: b"# caf\xe9\n" + text.replace(b" ", b"\t").rstrip(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_libsvm_file_gives_the_model_of_its_values(server, save):
    server.train(name="arrays", X=X, y=y, kernel={"type": "rbf", "gamma": 0.5})
    file = save(libsvm_text(X, y))
    server.train(name="file", file=file, kernel={"type": "rbf", "gamma": 0.5})
    assert_allclose(scores(server, "file", file=file), scores(server, "arrays", X=X), atol=1e-12)
    assert server.get("/models/file")["classes"] == [0, 1, 2]


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_wide_sparse_data_gives_one_model_from_either_format(server, scale):
    data = sparse.random_array((60, 600), density=0.05, rng=0).toarray().round(3)
    data[0, -1], labels = 1, np.arange(60) % 2
    server.train(name="arrays", X=data, y=labels, scale=scale)
    server.train(name="file", file=libsvm_text(data, labels), scale=scale)
    assert scores(server, "file", X=data).tolist() == scores(server, "arrays", X=data).tolist()
    offsets = server.get("/models/file")["preprocessing"]["features"]["offset"]
    assert any(offsets) == (scale == "standard")


def test_fifty_thousand_columns_train_and_predict(server):
    data = sparse.random_array((2000, 50_000), density=4e-4, rng=0, format="csr")
    labels = np.arange(2000) % 2
    server.train(name="wide", file=libsvm_text(data, labels), kernel="linear")
    assert server.predict("wide", file=libsvm_text(data, labels))["predictions"] == labels.tolist()


@pytest.mark.parametrize("zero_based", [False, True])
def test_the_index_base_is_fixed_at_training(server, zero_based):
    server.train(name="based", file=libsvm_text(X, y, zero_based))
    # Neither the first nor the last column occurs, and one index is beyond the model.
    second = 1 if zero_based else 2
    answer = server.predict("based", file=f"0 {second}:3 9:1\n0\n".encode(), outputs="scores")
    assert answer["scores"] == scores(server, "based", X=[[0, 3, 0, 0], [0, 0, 0, 0]]).tolist()
    assert re.search(r" 9 \w+ ignored", answer["warnings"][0])


def test_predictions_as_csv_are_safe_in_a_spreadsheet(server):
    server.train(**XOR | {"name": "formula", "y": ["=1+1", "=1+1", "a,b", "a,b"], "C": 10})
    rows = {"model": "formula", "X": [[0, 0], [0, 1]], "outputs": ["scores"]}
    reply = server.post("/predict", headers={"Accept": "text/csv"}, **rows)
    header, first, second = reply.text.splitlines()
    assert (header, first[:7], second[:6]) == ("prediction,score", "'=1+1,-", '"a,b",')
