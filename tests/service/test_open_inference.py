"""Stock clients of the Open Inference Protocol get the answers of /predict."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from tritonclient import http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.programs import unavailable
from tests.service.examples import assert_error

X, y = make_classification(3000, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
MODELS = {
    "v2-text": {"y": np.array(["né", "b", "c\0"], object)[y[:90]], "probability": True},
    "v2-whole": {"y": y[:90] - 1},
    "v2-truth": {"y": y[:90] > 0},
    "v2-quantity": {"y": X[:90, 0] ** 2},
    "v2-novelty": {"task": "novelty"},
}


@pytest.fixture(scope="module")
def client(server):
    for name, fields in MODELS.items():
        server.train(name=name, X=X[:90], evaluate=False, **fields)
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as connected:
        yield connected


def tensor(name, array, **options):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, **options)


def values(result, name="predictions"):
    return [v.decode() if isinstance(v, bytes) else v for v in result.as_numpy(name).tolist()]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("rows", [X[:1], X, X[:9].astype("f4"), X[:9].astype("i2")], ids=np.size)
def test_tritonclient_with_its_defaults(server, client, model, rows):
    found, expected = (
        values(client.infer(model, [tensor("X", rows)])),
        server.predict(model, X=rows),
    )
    assert found == expected["predictions"]
    assert type(found[0]) is type(expected["predictions"][0])


@pytest.mark.parametrize("is_binary", [True, False])
def test_outputs_are_as_the_metadata_says(server, client, is_binary):
    described = client.get_model_metadata("v2-text")
    assert described["inputs"] == [{"name": "X", "datatype": "FP64", "shape": [-1, 4]}]
    names = [output["name"] for output in described["outputs"]]
    wanted = [triton.InferRequestedOutput(name, is_binary) for name in [*names, "predict_proba"]]
    given = [tensor("X", X[:5], binary_data=is_binary)]
    result = client.infer("v2-text", given, outputs=wanted, request_id="seven")
    expected = server.predict("v2-text", X=X[:5], outputs=names[1:])
    for output in described["outputs"]:
        assert values(result, output["name"]) == expected[output["name"]]
        found = result.get_output(output["name"])
        assert (found["datatype"], found["shape"][1:]) == (output["datatype"], output["shape"][1:])
    assert_array_equal(result.as_numpy("predict_proba"), expected["probabilities"])
    assert result.get_response()["id"] == "seven"


def test_health_versions_and_errors(server, client):
    for labels in (["one", "two"], ["uno", "dos"]):
        server.train(name="v2-versions", X=[[1], [2]], y=labels)
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert [client.is_model_ready("v2-versions", v) for v in ("", "1", "3")] == [True, True, False]
    assert client.get_model_metadata("v2-versions", "1")["versions"] == ["2", "1"]
    server.http.put("/models/v2-versions/aliases/old", json={"version": 1})
    for version, answer in [("", ("uno", "2")), ("1", ("one", "1")), ("old", ("one", "1"))]:
        result = client.infer("v2-versions", [tensor("X", np.ones((1, 1)))], version)
        assert (*values(result), result.get_response()["model_version"]) == answer
    with pytest.raises(InferenceServerException, match="takes 1 features per row, not 4"):
        client.infer("v2-versions", [tensor("X", X)])


@pytest.mark.parametrize("n_rows", [2, 200])
def test_a_table_takes_a_tensor_for_each_column(server, client, n_rows):
    towns, sizes = np.array(["Åre", "Bern", "Cork"], object)[y[:200]], X[:200, 0].copy()
    sizes[1] = np.nan
    records = [
        {"town": town, "size": None if np.isnan(size) else size, "y": bool(large)}
        for town, size, large in zip(towns, sizes, X[:200, 0] > y[:200] - 1, strict=True)
    ]
    server.train(name="v2-table", records=records, target="y", evaluate=False)
    inputs = client.get_model_metadata("v2-table")["inputs"]
    assert {one["name"]: one["datatype"] for one in inputs} == {"town": "BYTES", "size": "FP64"}
    given = [tensor("size", sizes[:n_rows, None]), tensor("town", towns[:n_rows])]
    result = client.infer("v2-table", given, outputs=[triton.InferRequestedOutput("scores")])
    expected = server.predict("v2-table", records=records[:n_rows], outputs=["scores"])
    assert values(result, "scores") == pytest.approx(expected["scores"])
    with pytest.raises(InferenceServerException, match="'town'"):
        client.infer("v2-table", given[:1])


@pytest.mark.slow
def test_kserves_client(server, client):
    if not (python := Path(__file__).parents[2] / ".venv-kserve" / "bin" / "python").exists():
        unavailable("needs KServe: make .venv-kserve/ready")
    output = subprocess.check_output(
        [python, "-P", Path(__file__).with_name("kserve_caller.py"), server.url],
        input=json.dumps(dict.fromkeys(MODELS, X[:20].tolist())).encode(),
    )
    found = json.loads(output.splitlines()[-1])
    assert found["health"] == [True, True, True, False]
    for model in MODELS:
        assert found["predictions"][model] == [server.predict(model, X=X[:20])["predictions"]] * 2


@pytest.mark.parametrize(
    ("changes", "binary", "phrase"),
    [
        ({"shape": [2, 2]}, b"", "2 values, and the shape [2, 2]"),
        ({"data": [0, "1"]}, b"", "at position 1"),
        ({"data": [0, None]}, b"", "Row 0, column 1"),
        ({"data": [[0], [1, 2]]}, b"", "differ in length"),
        ({"datatype": "FP128"}, b"", "`inputs`"),
        ({}, b"x", "belong to no input"),
        ({"parameters": {"binary_data_size": 16}}, bytes(8), "8 bytes are left"),
        ({"parameters": {"binary_data_size": 9}}, bytes(9), "no whole number"),
        ({"parameters": {"binary_data_size": 5}, "datatype": "BYTES"}, b"\2\0\0\0a", "runs past"),
    ],
)
def test_bad_tensors(server, changes, binary, phrase):
    sound = {"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}
    header = json.dumps({"inputs": [sound | changes]}).encode()
    length = {"Inference-Header-Content-Length": str(len(header))}
    reply = server.http.post("/v2/models/xor/infer", content=header + binary, headers=length)
    assert_error(reply, 422, phrase)


def test_what_the_specification_asks_of_a_bare_request(server, client):
    def post(data, shape, **fields):
        inputs = [{"name": "X", "shape": shape, "datatype": "FP64", "data": data}]
        return server.post("/v2/models/v2-text/infer", inputs=inputs, **fields)

    reply = post(X[:2].tolist(), [2, 4], id="").json()
    assert reply["id"] == ""
    offered = server.get("/v2/models/v2-text")["outputs"]
    assert [output["name"] for output in reply["outputs"]] == [output["name"] for output in offered]
    assert_error(post(X[:2].T.tolist(), [2, 4]), 422, "the shape [4, 2], not [2, 4]")
    ranked = [{"name": "probabilities", "parameters": {"classification": 2}}]
    assert_error(post(X[0].tolist(), [1, 4], outputs=ranked), 422, "classification")
