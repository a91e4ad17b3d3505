"""What a model's file and metadata cost, and what they show to whom."""

import io
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from service.exchange.bundle import export_bundle, import_bundle
from service.exchange.libsvm_export import export_libsvm
from service.exchange.libsvm_import import import_libsvm
from service.formats.libsvm import read_libsvm
from service.jobs.upload import plan_upload
from service.models.artifact import Artifact
from service.models.metadata import describe, support_vectors
from service.models.summary import VersionSummary
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from svm_engine.multiclass import class_pairs
from tests.service.learning import ByDefault, Learnt, lines

SUMMARY = VersionSummary.model_construct(
    name="m",
    version=1,
    serving=1,
    serves=True,
    aliases={},
    task="regression",
    n_support=0,
    job=None,
    created_at=0,
)
WIDE = "".join(f"{n % 2} 1:{n / 10} {5 + n % 2}:1 9000000:{n % 2 + 0.5}\n" for n in range(20))


def trained(text, **fields):
    plan = plan_upload(TrainingSpec(name="m", **fields), io.BytesIO(text.encode()), "file")
    return train(plan, Resources(threads=1))[0]


def scores(artifact, text):
    X, _ = read_libsvm(io.BytesIO(text.encode())).aligned(1, artifact.n_encoded)
    return artifact.model.scores(artifact.scaling.apply(X))[:, 0]


@pytest.fixture(scope="module")
def wide():
    return trained(WIDE, kernel="linear", evaluate=False)


def test_a_very_wide_model_is_as_large_as_its_values(wide):
    content, expected = wide.to_bytes(), scores(wide, WIDE)
    assert wide.model.weights is not None
    tracemalloc.start()
    loaded = import_bundle(zipfile.ZipFile(io.BytesIO(export_bundle(Artifact.from_bytes(content)))))
    facts, page = describe(SUMMARY, wide), support_vectors(wide, 0, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6
    assert len(content) + len(facts.model_dump_json()) < 20_000
    assert (facts.features, facts.n_features) == (["1", "5", "6", "9000000"], 9_000_000)
    assert facts.is_abridged
    assert_allclose(np.dot(page.dual_coef, page.vectors), facts.w)
    assert_allclose(np.dot(facts.hyperplane.w, [0, 1, 0, 0.5]) + facts.b, expected[0])
    assert_allclose(scores(loaded, WIDE), expected)


def test_so_is_one_that_comes_with_a_range_file(wide):
    model = export_libsvm(wide)[0]
    artifact = import_libsvm(model, "x\n-1 1\n1 -2 2\n9000000 0 2\n", None)
    assert len(artifact.to_bytes()) + len(describe(SUMMARY, artifact).model_dump_json()) < 20_000
    expected = scores(wide, "0 1:0.5 9000000:2\n")  # svm-scale drops the index 5
    assert_allclose(scores(artifact, "0 1:1 5:1 9000000:3\n"), expected)


@pytest.mark.parametrize("scale", ["auto", "none"])
def test_a_libsvm_export_without_support_vectors_imports(scale):
    text = "".join(f"{n / 7} 1:{n} 2:{n % 3}\n" for n in range(20))
    artifact = trained(text, task="regression", epsilon=50, scale=scale, evaluate=False)
    assert len(artifact.model.support) == 0
    again = import_libsvm(*export_libsvm(artifact), 2)
    again = import_bundle(zipfile.ZipFile(io.BytesIO(export_bundle(again))))
    assert_allclose(scores(again, text), artifact.target_scaling.undo(scores(artifact, text)))
    assert describe(SUMMARY, again).n_features == 2


def test_the_functions_of_many_classes_are_listed_on_request():
    artifact = trained("0 1:0\n1 1:1\n", kernel="linear", evaluate=False)
    pairs = class_pairs(120, 10**6, "ovo")
    ones, coefficients = np.ones(len(pairs)), sparse.csr_array((len(pairs), 2))
    model = replace(
        artifact.model, pairs=pairs, intercepts=ones, squared_norms=ones, coefficients=coefficients
    )
    artifact = replace(artifact, model=model, classes=list(range(120)))
    facts = describe(SUMMARY, artifact)
    assert facts.n_functions == 7140
    assert len(facts.model_dump_json()) < 3000
    facts = describe(SUMMARY, artifact, lists_functions=True)
    assert len(facts.b) == len(facts.decision_functions) == len(facts.w) == 7140


@pytest.mark.parametrize(
    ("learn", "fields"),
    [(ByDefault, {}), (Learnt, {"kernel": "linear", "scale": "minmax"})],
    ids=["default", "linear"],
)
def test_training_values_are_shown_only_when_allowed(learn, fields):
    n = np.arange(60)
    table = lines(
        "mail,salary,note,label",
        [f"user{k % 3}@example.com" for k in n],
        777_001 + n * 2,
        [f"the confidential word{k % 7} of note number{k}" for k in n],
        555_000.5 + n + n % 3,
    )
    artifact = learn(table, column_types={"mail": "category", "note": "text"}, **fields).artifact
    whole = describe(SUMMARY, artifact).model_dump_json()
    public = describe(SUMMARY, artifact, shows_training_values=False)
    for secret in ("user1@example.com", "confidential", "777001", "777060", "777119", "555031"):
        assert secret in whole
        assert secret not in public.model_dump_json(exclude={"hyperplane", "metrics"})
    assert [(c["name"], c["kind"]) for c in public.preprocessing.columns] == [
        ("mail", "category"),
        ("salary", "number"),
        ("note", "text"),
    ]
