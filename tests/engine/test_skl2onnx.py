"""skl2onnx converts our estimators with the outputs that it gives scikit-learn's."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import svm_engine

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, y = make_classification(300, 5, n_informative=4, n_redundant=0, n_classes=4, random_state=0)
X, NEW, y = X[:100], X[100:], y[:100]
TARGETS = {"two": y % 2 * 5, "several": np.array(list("abcd"))[y], "quantity": X[:, 0] + y}


def run(fitted, rows=NEW, **options):
    """The outputs by name."""
    graph = to_onnx(fitted, rows[:1], **options)
    onnx.checker.check_model(graph)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    inputs = {"X": rows}
    if isinstance(rows, pd.DataFrame):
        inputs = {name: rows[[name]].to_numpy() for name in rows}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def as_numbers(output):
    return np.array([[*row.values()] for row in output]) if isinstance(output, list) else output


@pytest.mark.parametrize(
    ("name", "target", "parameters", "options"),
    [
        ("SVC", "two", {"probability": False}, None),
        ("SVC", "two", {"probability": False}, {"raw_scores": True}),
        ("SVC", "several", {"probability": False}, {"zipmap": False, "output_class_labels": True}),
        ("NuSVC", "several", {"probability": False, "kernel": "poly"}, None),
        ("SVR", "quantity", {"kernel": "linear"}, None),
        ("NuSVR", "quantity", {}, None),
        ("OneClassSVM", "two", {}, None),
    ],
)
def test_outputs_are_those_of_scikit_learns(name, target, parameters, options):
    ours, theirs = (
        run(
            make_pipeline(StandardScaler(), getattr(library, name)(tol=1e-6, **parameters)).fit(
                X, TARGETS[target]
            ),
            NEW.astype(np.float32),
            options=options,
        )
        for library in (svm_engine, sklearn.svm)
    )
    assert list(ours) == list(theirs)
    for output, expected in theirs.items():
        assert (ours[output].shape, ours[output].dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "f":  # theirs are computed in float32
            assert_allclose(ours[output], expected, atol=1e-3)
        else:
            assert_array_equal(ours[output], expected)


@pytest.mark.parametrize("target", ["two", "several"])
@pytest.mark.parametrize("zipmap", [True, False, "columns"])
def test_probabilities(target, zipmap):
    ours = svm_engine.SVC(probability=True, class_weight="balanced", random_state=0, tol=1e-6)
    theirs = sklearn.svm.SVC(probability=True)
    outputs, expected = (
        run(model.fit(X, TARGETS[target]), NEW.astype(np.float32), options={"zipmap": zipmap})
        for model in (ours, theirs)
    )
    assert {k: type(v) for k, v in outputs.items()} == {k: type(v) for k, v in expected.items()}
    labels, *probabilities = outputs.values()
    assert_array_equal(labels, ours.predict(NEW))
    found = np.column_stack(list(map(as_numbers, probabilities)))
    assert_allclose(found, ours.predict_proba(NEW), atol=1e-5)


@pytest.mark.parametrize(
    ("parameters", "opset"),
    [
        ({"kernel": "laplacian", "break_ties": True}, None),
        ({"kernel": "sigmoid", "decision_function_shape": "ovo"}, 13),
        ({"multiclass": "ovr", "probability": True}, 18),
        ({"kernel": "precomputed"}, None),
    ],
)
def test_what_only_ours_have(parameters, opset):
    rows, new = (X @ X.T, NEW @ X.T) if "precomputed" in parameters.values() else (X, NEW)
    model = svm_engine.SVC(tol=1e-6, **parameters).fit(rows, y)
    outputs = run(model, new, options={"zipmap": False, "raw_scores": True}, target_opset=opset)
    assert_array_equal(outputs["label"], model.predict(new))
    assert_allclose(outputs["probabilities"], model.decision_function(new), atol=1e-6)


@pytest.mark.parametrize("search", [GridSearchCV, svm_engine.SVMSearchCV])
def test_a_search_behind_a_column_transformer(search):
    table = pd.DataFrame({"size": X[:, 0], "kind": np.where(X[:, 1] > 0, "up", "down")})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    best = search(svm_engine.SVC(kernel="laplacian"), {"C": [1, 10]}, cv=2)
    model = make_pipeline(columns, best).fit(table, y)
    assert_array_equal(run(model, table)["label"], model.predict(table))


@pytest.mark.parametrize(
    ("parameters", "opset", "phrase"),
    [({"kernel": lambda a, b: a @ b.T}, None, "Python function"), ({}, 11, "at least 13")],
)
def test_refusals(parameters, opset, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        to_onnx(svm_engine.SVC(**parameters).fit(X, y), X[:1], target_opset=opset)


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    [
        "import skl2onnx, svm_engine",
        "import svm_engine; assert not {'onnx', 'numpy'} & set(sys.modules); import skl2onnx",
    ],
)
def test_no_step_is_needed_in_either_order_of_imports(imports):
    script = f"import sys; {imports}; print(skl2onnx.get_model_alias(svm_engine.NuSVR))"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"SvmEngineNuSVR"
