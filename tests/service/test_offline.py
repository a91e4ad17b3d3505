"""A bundle gives the server's answers with no server and no database."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import service
from service import Client, ServiceError
from tests.server import COMMAND, clean_environment
from tests.service.saved_table import CLEAN, NAMES, ROWS, VARIANTS

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 3))
FRAME = pd.DataFrame(ROWS, columns=NAMES)
PLAIN = {"data": X, "evaluate": False}
KINDS = {
    "two-classes": PLAIN | {"y": X[:, 0] > 0, "probability": True},
    "three-classes": PLAIN | {"y": X.argmax(axis=1), "kernel": "linear"},
    "one-against-the-rest": PLAIN | {"y": X.argmax(axis=1), "kernel": "poly", "multiclass": "ovr"},
    "regression": PLAIN | {"y": X[:, 0] * 9, "nu": 0.5},
    "novelty": PLAIN | {"task": "novelty"},
    "perceptron": PLAIN | {"y": X[:, 0] > 0, "algorithm": "perceptron"},
    "precomputed": PLAIN | {"data": X @ X.T, "y": X[:, 0] > 0, "kernel": "precomputed"},
    "table": {"data": FRAME, "target": "label"},
    "table-regression": {"data": FRAME, "target": "price"},
    "table-novelty": {"data": FRAME, "task": "novelty"},
}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url) as client:
        yield client


def bundle_of(client, kind, folder):
    name = f"offline-{kind}"
    client.train(name, **KINDS[kind])
    file_name, content = client.export_model(name)
    (path := folder / file_name).write_bytes(content)
    return name, path


@pytest.fixture(scope="module")
def table_bundle(client, tmp_path_factory):
    return bundle_of(client, "table", tmp_path_factory.mktemp("bundle"))


def outcome(call, *arguments, **options):
    try:
        reply = call(*arguments, **options)
    except ServiceError as error:
        return type(error), error.message
    return reply | {"model": None} if isinstance(reply, dict) else reply


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_answers_as_it_does_when_served(client, tmp_path, kind):
    name, path = bundle_of(client, kind, tmp_path)
    model, data = service.load(path), KINDS[kind]["data"]
    rows = data.to_dict("records") if data is FRAME else data.tolist()
    assert len(model.predict(data)) == len(data)
    for given in (data, rows, rows[:1]):
        assert model.predict(given) == client.predict(name, given)
    for output in ("scores", "probabilities", "intervals", "reasons", "explanations"):
        for method in ("predict_details", "predict_csv"):
            served = outcome(getattr(client, method), name, data, [output])
            assert outcome(getattr(model, method), data, [output]) == served


@pytest.mark.parametrize("variant", ["decimal commas", "excel", "gzip", "json lines"])
def test_files_are_read_as_the_server_reads_them(client, table_bundle, variant):
    name, path = table_bundle
    content = VARIANTS[variant]
    content = content.encode() if isinstance(content, str) else content
    offline = service.load(io.BytesIO(path.read_bytes())).predict_csv(
        io.BytesIO(content), keep="id"
    )
    assert offline == client.predict_csv(name, io.BytesIO(content), keep="id")
    assert offline[0].startswith(b"id,prediction\r\n100,")


def run(folder, *arguments):
    nowhere = clean_environment(url="http://127.0.0.1:1")
    command = [COMMAND, "predict", *arguments]
    return subprocess.run(command, cwd=folder, env=nowhere, capture_output=True, text=True)


def test_the_command_scores_a_file_and_leaves_no_part_of_a_failure(client, table_bundle, tmp_path):
    name, path = table_bundle
    (tmp_path / "rows.csv").write_text(CLEAN)
    printed = run(tmp_path, path, "rows.csv", "--keep", "id", "--json")
    served = client.predict_details(name, tmp_path / "rows.csv", keep=["id"])
    assert json.loads(printed.stdout) == served | {"model": path.name.removesuffix(".svm.zip")}

    (tmp_path / "rows.csv").write_text(CLEAN + "1,dear,,,,,,\n" + CLEAN)
    (tmp_path / "out.csv").write_text("earlier")
    failed = run(tmp_path, path, "rows.csv", "-o", "out.csv")
    assert (failed.returncode, "line 32" in failed.stderr) == (2, True)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.csv", "rows.csv"]


def test_it_loads_neither_the_server_nor_a_database(table_bundle):
    code = "import service, sys; service.load(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, table_bundle[1]], text=True)
    assert not {"fastapi", "sqlalchemy", "dbos", "sklearn"} & set(loaded.split())


def test_another_file_is_refused():
    with pytest.raises(ServiceError, match="not a bundle"):
        service.load(io.BytesIO(b"\x80\x04 a pickle"))
