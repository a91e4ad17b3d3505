"""`service.Client` against a real server."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

from service import Client, ServiceError
from tests.server import free_port
from tests.service.examples import XOR
from tests.service.saved_table import CLEAN, NAMES, ROWS

X, y = load_iris(return_X_y=True)
FRAME = pd.DataFrame(ROWS, columns=NAMES)


@pytest.fixture
def client(server):
    with Client(server.url) as connected:
        yield connected


def test_it_loads_without_the_engine_or_the_server():
    code = "import sys; from service import Client; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"svm_engine", "numba", "numpy", "sklearn", "fastapi", "sqlalchemy"}


@pytest.mark.parametrize(
    "form",
    [np.asarray, np.asfortranarray, np.float32, np.ndarray.tolist, sparse.csr_array, pd.DataFrame],
    ids=lambda form: form.__name__,
)
@pytest.mark.parametrize("labels", [y, np.array(["a", "é", "c"])[y], pd.Series(y > 0)], ids=len)
def test_arrays_in_any_form(server, client, form, labels):
    expected = server.train(name="raw", X=X, y=labels.tolist(), evaluate=False)
    job = client.train("sent", form(X), labels, kernel="rbf", evaluate=False)
    assert job["n_support"] == expected["n_support"]
    found = client.predict("sent", form(X))
    assert found == server.predict("raw", X=X)["predictions"]
    assert type(found[0]) is type(labels.tolist()[0])


def test_a_table_in_any_form(client, tmp_path):
    (path := tmp_path / "rows.csv").write_text(CLEAN)
    records = FRAME.astype({"joined": str}).to_dict("records")
    forms = [lambda: path, lambda: str(path), lambda: io.BytesIO(CLEAN.encode()), lambda: records]
    client.train("sent", FRAME.drop(columns="label"), FRAME["label"], evaluate=False)
    expected = client.predict_details("sent", FRAME, ["scores"])
    for form in [*forms, lambda: FRAME]:
        client.train("sent", form(), target="label", evaluate=False)
        found = client.predict_details("sent", form(), ["scores"])
        assert found["predictions"] == expected["predictions"]
        assert found["scores"] == pytest.approx(expected["scores"])
    with pytest.warns(UserWarning, match="town"):
        client.predict("sent", FRAME.assign(town="Elsewhere"))


@pytest.mark.parametrize(
    "form", [lambda f: f, lambda f: f.to_dict("records")], ids=["frame", "dicts"]
)
def test_vectors_groups_and_thresholds(client, form):
    frame = pd.DataFrame({"flower": list(X), "bed": np.arange(150) % 9, "wild": y == 2})
    job = client.train(
        "sent",
        form(frame),
        target="wild",
        kernel="rbf",
        group="bed",
        time=False,
        positive=np.False_,
        threshold={"recall": 0.99},
    )
    model = client.model("sent")
    assert job["metrics"]["group"] == "bed"
    assert (model["positive"], model["n_features"]) == (False, 4)
    assert model["threshold"] < 0.5
    assert client.predict("sent", form(frame.iloc[[0, -1]])) == [False, True]


def test_booleans_may_come_back_as_numbers(client):
    dummies = pd.get_dummies(FRAME[["price", "town"]])
    client.train("sent", dummies, FRAME["label"], kernel="rbf")
    assert client.predict("sent", dummies.to_numpy(float)) == client.predict("sent", dummies)
    assert "warnings" not in client.predict_details("sent", dummies.astype(float))


def test_the_types_of_pandas(client):
    frame = FRAME.convert_dtypes().assign(
        joined=pd.to_datetime(FRAME["joined"]).where(FRAME["member"]),
        band=pd.cut(FRAME["price"], 3),
        month=pd.to_datetime(FRAME["joined"]).dt.to_period("M"),
    )
    client.train("sent", frame.drop(columns="label"), frame[["label"]], kernel="rbf")
    expected = client.predict_details("sent", frame, ["scores"])
    for rows in (frame.to_dict("records"), frame[client.model("sent")["features"]].to_numpy()):
        found = client.predict_details("sent", rows, ["scores"])
        assert found == expected | {"scores": pytest.approx(expected["scores"])}
    client.train("sent", frame["note"], pd.qcut(frame["id"], 2), kernel="rbf")
    assert client.predict("sent", frame["note"])[0] in client.model("sent")["classes"]
    for mistake in ("label", frame["label"]):
        with pytest.raises(ServiceError, match="target='label'"):
            client.train("sent", frame, mistake)


def test_a_model_without_names_says_how_it_reads_a_header(client):
    with pytest.warns(UserWarning, match="taken in order"):
        client.predict("xor", pd.DataFrame({"b": [0], "a": [1]}))
    client.train("sent", io.BytesIO(b"a\tone two\nb\tthree and four\n" * 9), target=0, C=1)
    with pytest.raises(ServiceError, match="set `header` to false"):
        client.predict("sent", io.BytesIO(b"text\none two\nthree and four\n"))
    assert client.predict("sent", io.BytesIO(b"one two\nthree and four\n")) == [
        "a",
        "b",
    ]


def test_the_life_of_a_model(client):
    for cost in (1, float("inf")):
        job = client.train("lived", XOR["X"], XOR["y"], C=cost)
    assert [listed["id"] for listed in client.jobs("succeeded", limit=1)] == [job["id"]]
    assert client.model("lived")["settings"]["C"] == "inf"
    client.promote("lived", 1)
    assert client.predict_details("lived", [[0, 1]])["model"] == "lived@1"
    name, bundle = client.export_model("lived@2")
    assert (name, client.import_model("lived", io.BytesIO(bundle))) == (
        "lived-2.svm.zip",
        "lived@3",
    )
    client.delete("lived@2")
    assert [entry["version"] for entry in client.versions("lived")] == [3, 1]
    assert client.plot("lived").startswith(b"\x89PNG")
    client.delete("lived", all_versions=True)
    assert "lived" not in [entry["name"] for entry in client.models()]


def test_refusals_and_failures_raise_with_their_cause(client):
    with pytest.raises(ServiceError, match="Row 1, column 0") as refusal:
        client.predict("xor", np.array([[0, 1], [np.nan, 1]]))
    assert refusal.value.details == [{"row": 1, "column": 0}]
    with pytest.raises(ServiceError, match="overlap"):
        client.train("hard", [[0], [0], [1], [1]], [0, 1, 0, 1], C=float("inf"))
    with pytest.raises(ServiceError) as refusal:
        client.model("../jobs")
    assert refusal.value.code in ("not_found", "invalid_field")
    with pytest.raises(ServiceError, match="No answer"):
        Client(f"127.0.0.1:{free_port()}").models()
