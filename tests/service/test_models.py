"""Metadata, versions, aliases and artifacts."""

import pickle
import sqlite3
from contextlib import closing

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification

from tests.engine.checker import kernel_matrix
from tests.server import Server
from tests.service.examples import XOR, assert_error, query

X, y = make_classification(
    900, 5, n_informative=3, n_classes=3, shift=40, scale=None, random_state=0
)


@pytest.fixture
def server(server_on_each_database):
    return server_on_each_database


def all_support_vectors(server, model):
    pages = [server.get(f"/models/{model}/support-vectors")]
    while (offset := 100 * len(pages)) < pages[0]["total"]:
        pages.append(server.get(f"/models/{model}/support-vectors", offset=offset))
    joined = {
        key: np.concatenate([p[key] for p in pages]) for key in ("indices", "labels", "vectors")
    }
    return joined | {"dual_coef": np.hstack([page["dual_coef"] for page in pages])}


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian"])
@pytest.mark.parametrize("targets", [y > 0, y, 1e4 * y + X[:, 0]], ids=["two", "three", "quantity"])
def test_metadata_and_support_vectors_rebuild_every_score(server, kernel, targets):
    server.train(name="open", X=X, y=targets, kernel=kernel)
    model, support = server.get("/models/open"), all_support_vectors(server, "open")
    features, parameters = model["preprocessing"]["features"], dict(model["kernel"])
    scaled = (X - features["offset"]) / features["scale"]
    matrix = kernel_matrix(parameters.pop("type"), scaled, support["vectors"], **parameters)
    rebuilt = matrix @ support["dual_coef"].T + model["b"]

    answer = server.predict("open", X=X, outputs=["scores"])
    assert_allclose(answer["scores"], rebuilt.squeeze(), rtol=0, atol=1e-3)
    assert_allclose(support["vectors"], scaled[support["indices"]])
    assert support["labels"].tolist() == targets[support["indices"]].tolist()
    if target := model["preprocessing"]["target"]:
        rebuilt = rebuilt * target["scale"] + target["offset"]
        assert_allclose(answer["predictions"], rebuilt[:, 0], rtol=0, atol=1e-3 * target["scale"])
    if kernel == "linear":
        plane = model["hyperplane"]
        assert_allclose(X @ np.transpose(plane["w"]) + plane["b"], rebuilt, atol=1e-5)
        assert_allclose(model["margin"], 1 / np.linalg.norm(model["w"], axis=1))


def test_decision_functions_name_the_class_of_each_sign(server):
    server.train(name="signs", X=[[0], [1], [2]], y=["a", "b", "c"], C=100)
    functions = server.get("/models/signs")["decision_functions"]
    rows = server.predict("signs", X=[[0], [1], [2]], outputs=["scores"])["scores"]
    by_class = dict(zip("abc", rows, strict=True))
    for index, function in enumerate(functions):
        assert by_class[function["positive"]][index] > 0 > by_class[function["negative"]][index]


def test_versions_aliases_and_deletion(server):
    def served(reference):
        return server.predict(reference, X=[[0, 0]])["model"]

    def promote(version):
        return server.http.put("/models/v/aliases/production", json={"version": version})

    for version in (1, 2, 3):
        assert server.train(**XOR | {"name": "v"})["model"] == served("v") == f"v@{version}"
    assert promote(1).status_code == 200
    assert [served(name) for name in ("v", "v@production", "v@2")] == ["v@1", "v@1", "v@2"]
    assert_error(promote(9), 404, "v@9")
    assert_error(server.http.delete("/models/v@1"), 409, "production")
    assert_error(server.http.delete("/models/v"), 422, "`all`")

    files = set((server.data_dir / "models").iterdir())
    assert server.http.delete("/models/v@3").status_code == 204
    assert len(files - set((server.data_dir / "models").iterdir())) == 1
    page = server.get("/models/v/versions", limit=1)
    assert (page["total"], page["versions"][0]["version"]) == (2, 2)
    assert server.http.delete("/models/v/aliases/production").status_code == 204
    assert served("v") == "v@2"

    assert server.http.delete("/models/v?all=true").status_code == 204
    assert_error(server.post("/predict", model="v@2", X=[[0, 0]]), 404, "v@2")
    assert "v" not in [model["name"] for model in server.get("/models")["models"]]
    assert server.train(**XOR | {"name": "v"})["model"] == "v@4"


def artifact_of(server, job):
    ((file,),) = query(server, f"SELECT file FROM model_versions WHERE job = '{job['id']}'")
    return server.data_dir / "models" / file


def test_an_artifact_holds_only_plain_data(server):
    def check(value):
        assert type(value) in (dict, list, str, int, float, bool, type(None), np.ndarray)
        if isinstance(value, np.ndarray):
            assert value.dtype.kind in "biuf"
        elif isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                check(part)

    for fields in (
        {"y": y, "probability": True},
        {"y": X[:, 0], "tune": {"C": [1]}},
        {"y": y, "algorithm": "perceptron"},
    ):
        check(joblib.load(artifact_of(server, server.train(name="plain", X=X, **fields))))
    check(
        joblib.load(
            artifact_of(server, server.train(name="plain", file=b"1,a,x\n2,b,y\n", target=2))
        )
    )


class CreatesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_changed_artifact_is_reported_and_never_unpickled(server, tmp_path):
    job = server.train(**XOR | {"name": "changed"})
    artifact_of(server, job).write_bytes(pickle.dumps(CreatesFile(tmp_path / "ran")))
    assert_error(server.post("/predict", model="changed", X=[[0, 0]]), 503, "changed@1", "damaged")
    assert not (tmp_path / "ran").exists()


def test_a_small_cache_reloads_models_and_the_last_outlives_the_database(tmp_path):
    with Server(tmp_path, model_cache_mb=0.001) as server:
        job = server.train(**XOR)
        server.train(**XOR | {"name": "other"})
        for name in ("xor", "other", "xor", "other"):
            assert server.predict(name, X=[[0, 1]])["predictions"] == ["odd"]
        artifact_of(server, job).unlink()
        assert_error(server.post("/predict", model="xor", X=[[0, 1]]), 503, code="damaged_artifact")

        with closing(sqlite3.connect(server.data_dir / "service.db")) as database:
            database.execute("ALTER TABLE model_versions RENAME TO hidden")
        assert_error(server.http.get("/models"), 503, "database")
        for _ in range(1000):  # long enough to be looked up again
            assert server.predict("other", X=[[0, 1]])["predictions"] == ["odd"]
