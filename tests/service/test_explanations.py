"""Explanations name the right training rows and columns, and add up to the score."""

import numpy as np
import pytest
from sklearn.datasets import make_classification

from tests.engine.checker import kernel_matrix
from tests.service.examples import assert_error, libsvm_text
from tests.service.saved_table import CLEAN

X, y = make_classification(90, 4, n_informative=3, n_redundant=0, n_classes=3, random_state=0)


def explain(server, model, **fields):
    """For each row, a list with each function's explanation."""
    answer = server.predict(model, outputs=["explanations", "scores"], **fields)
    rows = [row if isinstance(row, list) else [row] for row in answer["explanations"]]
    assert [one["score"] for row in rows for one in row] == np.ravel(answer["scores"]).tolist()
    return rows


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize(
    "targets", [{"y": y > 0}, {"y": y}, {"y": X[:, 0] ** 2}, {"task": "novelty"}], ids=list
)
def test_the_rows_are_the_largest_terms_of_the_score(server, kernel, targets):
    server.train(name="why", X=X, kernel=kernel, scale="none", evaluate=False, **targets)
    parameters = server.get("/models/why")["kernel"]
    support = server.get("/models/why/support-vectors")
    values = kernel_matrix(parameters.pop("type"), X[:3], X[support["indices"]], **parameters)
    for row, explanations in zip(values, explain(server, "why", X=X[:3], top=4), strict=True):
        for terms, found in zip(row * support["dual_coef"], explanations, strict=True):
            by_row = dict(zip(support["indices"], terms, strict=True))
            pushes = [push["contribution"] for push in found["rows"]]
            assert pushes == pytest.approx([by_row[push["row"]] for push in found["rows"]])
            assert np.abs(pushes) == pytest.approx(np.sort(np.abs(terms))[::-1][:4])
            assert found["remainder"] == pytest.approx(terms.sum() - sum(pushes), abs=1e-3)
            assert found["b"] + sum(pushes) + found["remainder"] == pytest.approx(found["score"])
            assert ("columns" in found) == (kernel == "linear")
            for push in found["rows"]:
                assert push["label"] == (targets["y"][push["row"]] if "y" in targets else None)


def test_a_linear_model_shares_its_score_among_the_tables_columns(server):
    server.train(name="shares", file=CLEAN.encode(), target="label", kernel="linear")
    model = server.get("/models/shares")
    for (found,) in explain(server, "shares", file=CLEAN.encode()):
        assert sorted(found["columns"]) == sorted(model["features"])
        assert found["b"] + sum(found["columns"].values()) == pytest.approx(found["score"])


def test_columns_of_a_libsvm_file_go_by_their_indices(server):
    server.train(name="indexed", file=libsvm_text(X, y > 0), kernel="linear", scale="none")
    ((found,),) = explain(server, "indexed", X=X[:1])
    shares = server.get("/models/indexed")["w"][0] * X[0]
    assert found["columns"] == pytest.approx(dict(zip("1234", shares, strict=True)))


def test_requests_that_cannot_be_met(server):
    asked = {"model": "xor", "X": [[0, 1]], "outputs": ["explanations"]}
    assert_error(server.post("/predict", headers={"Accept": "text/csv"}, **asked), 422, "CSV")
    assert_error(server.post("/predict", **asked | {"outputs": [], "top": 2}), 422, "`top`")
    many = server.train(
        name="pairs",
        X=[[n] for n in range(200)],
        y=[f"c{n // 2}" for n in range(200)],
        evaluate=False,
    )
    asked |= {"model": many["model"], "X": [[0]]}
    assert_error(server.post("/predict", **asked, top=1000), 413, "4,950 scores", "`top`")
