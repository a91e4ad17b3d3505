"""Requests and checks that several test files use."""

import io

import numpy as np
import sqlalchemy as sa
from sklearn.datasets import dump_svmlight_file

from service.database.connection import connect
from service.settings import Settings

XOR = {"name": "xor", "X": [[0, 0], [1, 1], [0, 1], [1, 0]], "y": ["even", "even", "odd", "odd"]}


def noise(name, n_rows):
    """Labels that cannot be learnt: 25,000 rows take seconds, and 150,000 many minutes."""
    X = np.random.default_rng(0).integers(-99, 99, (n_rows, 8))
    return {"name": name, "X": X, "y": np.arange(n_rows) % 2, "C": 10}


def libsvm_text(X, y, zero_based=False):
    file = io.BytesIO()
    dump_svmlight_file(X, y, file, zero_based=zero_based)
    return file.getvalue()


def query(server, statement):
    url = server.environment.get("SVM_DATABASE_URL")
    database = connect(Settings(data_dir=server.data_dir, database_url=url))
    with database.begin() as connection:
        result = connection.execute(sa.text(statement))
        rows = [tuple(row) for row in result] if result.returns_rows else None
    database.dispose()
    return rows


def assert_error(reply, status, *phrases, code=None):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/json"
    body = reply.json()
    assert {key: type(value) for key, value in body.items()} == {
        "error": str,
        "code": str,
        "details": list,
    }
    assert code in (None, body["code"])
    for phrase in phrases:
        assert phrase in body["error"]
    return body
