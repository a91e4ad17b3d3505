"""Bad input gets a 4xx in the flat shape that names the cause."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.service.examples import XOR, assert_error

NAN = float("nan")


def with_cell(value):
    return [[0, 0], [1, 1], [0, value], [1, 0]]


BAD_ROWS = [
    (with_cell(NAN), "Row 2, column 1: NaN is not a number"),
    (with_cell(float("inf")), "Row 2, column 1: inf is not a finite"),
    (with_cell(10**400), "Row 2, column 1"),
    (with_cell("1"), "Row 2, column 1: '1' is not a number"),
    (with_cell(None), "Row 2, column 1: null"),
    (with_cell([1]), "Row 2, column 1"),
    ([[0, 0], [1], [0, 1, 1], [1, 0]], "Row 1 of X has 1 values, but row 0 has 2"),
    ([0, 1], "Row 0 of X is 0, not a list"),
    ([], "at least one row"),
    ([[]], "rows are empty"),
    (None, "`X`"),
]


@pytest.mark.parametrize(("X", "phrase"), BAD_ROWS)
def test_bad_rows(server, X, phrase):
    assert_error(server.post("/train", **XOR | {"X": X}), 422, phrase)
    assert_error(server.post("/predict", model="xor", X=X), 422, phrase)


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"y": ["a"] * 4}, "at least two classes"),
        ({"y": [0, 1]}, "2 targets, but X has 4 rows"),
        ({"y": [0, 1, NAN, 1]}, "Row 2 of y: NaN"),
        ({"y": [0, 1, "1", 1]}, "Row 2 of y: '1' is text, but row 0 has a number"),
        ({"y": [0, 1, None, 1]}, "Row 2 of y: null"),
        ({"y": None}, "`y`"),
        ({"task": "regression"}, "'even' is not a number"),
        ({"task": "novelty"}, "does not apply to novelty"),
        ({"C": 0}, "`C`: should be greater than 0"),
        ({"C": -1}, "`C`"),
        ({"C": NAN}, "`C`"),
        ({"C": True}, "`C`"),
        ({"tol": 0}, "`tol`"),
        ({"nu": 1.5}, "`nu`"),
        ({"gamma": -1}, "`gamma`"),
        ({"kernel": "cubic"}, "one of auto, linear, poly, rbf"),
        ({"kernel": "linear", "gamma": 1}, "`gamma`: it does not apply to the linear kernel"),
        ({"kernel": {"type": "rbf", "degree": 2}}, "`degree`: it does not apply"),
        ({"kernel": {"type": "rbf", "gamma": 1}, "gamma": 1}, "not in both"),
        ({"kernel": "precomputed"}, "square"),
        ({"gamma": 1, "sigma": 1}, "sigma or gamma"),
        ({"epsilon": 0.1}, "`epsilon`: it does not apply to classification"),
        ({"nu": 0.5, "C": 2}, "`C`: it does not apply"),
        ({"algorithm": "perceptron", "gamma": 1}, "does not apply to the perceptron"),
        ({"class_weight": {"prime": 2}}, "'prime' is not among the classes"),
        ({"sample_weight": [1, 1]}, "2 values for 4 rows"),
        ({"sample_weight": [1, -1, 1, 1]}, "`sample_weight`: item 1"),
        ({"sample_weight": [0, 0, 0, 0]}, "every weight is zero"),
        ({"name": "../up"}, "`name`"),
        ({"name": None}, "`name`: it is required"),
        ({"colour": 1}, "`colour`: there is no such field"),
    ],
    ids=str,
)
def test_bad_training_settings(server, fields, phrase):
    assert_error(server.post("/train", **XOR | fields), 422, phrase)


@pytest.mark.parametrize(
    ("file", "phrase"),
    [
        (b"", "no rows"),
        (b"\x89PNG\0\0", "not a table"),
        (b"PAR1 broken", "Parquet"),
        (b"\xd0\xcf\x11\xe0 broken", "workbook"),
        (b'{"a": 1}\n{"a": ', "Line 2 is not valid JSON"),
        (b"1 1:1\n1 1:2\n", "at least two classes"),
        (b"1 1:1\n\n0 1:nan\n", "Line 3"),
        (b"1 1:1\n0 2:1 1:1\n", "Line 2"),
        (b"1 1:1\n" * 70_000 + b"0 1:x\n", "Line 70001"),
        (b"1 1:1\n0 99999999999:1\n", "Line 2"),
        (gzip.compress(b"1 1:1\n0 1:2\n")[:-9], "cannot be decompressed"),
        (b"\x28\xb5\x2f\xfd broken Zstandard", "cannot be decompressed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(server, file, phrase):
    assert_error(server.post("/train", name="bad", file=file), 422, phrase)


def test_a_fault_deep_in_a_large_file_fails_the_job_with_its_line(server):
    job = server.post("/train?wait=60", name="bad", file=b"1 1:1\n" * 800_000 + b"0 1:x\n").json()
    assert (job["status"], job["error_details"]) == ("failed", [{"line": 800_001}])


@pytest.mark.parametrize(
    ("fields", "code", "phrase"),
    [
        ({"kernel": "linear", "C": "inf"}, "cannot_fit", "classes overlap"),
        ({"y": [0, 1, 1, 1], "nu": 0.9}, "cannot_fit", "largest feasible nu is 0.5"),
        (
            {"tol": 1e-300, "C": 100, "X": [[0, 0], [1, 3], [0, 1], [2, 0]]},
            "not_converged",
            "raise tol",
        ),
    ],
)
def test_a_fit_that_fails_publishes_nothing(server, fields, code, phrase):
    reply = server.post("/train?wait=60", **XOR | {"name": "never"} | fields)
    assert (reply.status_code, reply.json()["status"], reply.json()["error_code"]) == (
        200,
        "failed",
        code,
    )
    assert phrase in reply.json()["error"]
    assert_error(server.http.get("/models/never"), 404, "never")


def test_bad_predictions(server):
    assert_error(
        server.post("/predict", model="xor", X=[[1]]), 422, "takes 2 features per row, not 1"
    )
    assert_error(
        server.post("/predict", model="nobody", X=[[1]]), 404, "'nobody'", code="model_not_found"
    )
    assert_error(server.post("/predict", model="xor@", X=[[1]]), 422, "name@3")
    for output, phrase in [("probabilities", "`probability`"), ("votes", "`outputs`")]:
        assert_error(
            server.post("/predict", model="xor", X=[[0, 1]], outputs=[output]), 422, phrase
        )
    server.train(**XOR | {"name": "cubic", "kernel": "poly"})
    assert_error(
        server.post("/predict", model="cubic", X=[[0, 0], [1e200, 1]]), 422, "Row 1", "overflows"
    )


@pytest.mark.parametrize("path", ["/train", "/predict"])
@pytest.mark.parametrize("body", [b'{"X": [[1, 2]', b"", b"[1]", b"\xff", b"[" * 100_000], ids=len)
def test_broken_json(server, path, body):
    assert_error(server.http.post(path, content=body), 400, "JSON", code="invalid_json")


def test_errors_from_the_framework_have_the_same_shape(server):
    http = server.http
    assert_error(http.get("/nowhere"), 404)
    assert_error(http.get("/predict"), 405)
    assert_error(http.get("/jobs/none"), 404, "'none'")
    assert_error(http.get("/models?limit=0"), 422, "`limit`")
    json_type, form_type = (
        {"content-type": kind} for kind in ("application/json", "multipart/form-data")
    )
    assert_error(http.put("/models/xor/aliases/a", content=b"{", headers=json_type), 400, "JSON")
    for path in ("/train", "/predict"):
        assert_error(http.post(path, content=b"x", headers=form_type), 400, "boundary")
        assert_error(http.post(path, files={"data": b"1 1:1"}), 422, "the field named file")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["type", "odd"]), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(data=st.data(), value=JSON)
@pytest.mark.parametrize("path", ["/train", "/predict"])
def test_no_value_of_any_field_breaks_the_server(server, path, data, value):
    body = server.get("/openapi.json")["paths"][path]["post"]["requestBody"]
    field = data.draw(
        st.sampled_from(list(body["content"]["application/json"]["schema"]["properties"]))
    )
    valid = XOR | {"name": "fuzzed"} if path == "/train" else {"model": "xor", "X": [[0, 1]]}
    reply = server.http.post(f"{path}?wait=60", content=json.dumps(valid | {field: value}))
    assert reply.status_code in (200, 400, 404, 422), reply.text
    assert "internal_error" not in reply.text
