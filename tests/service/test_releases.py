"""Promotion, rollback, an alias's history, and what lists say of each version."""

import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.service.examples import assert_error, query
from tests.service.saved_table import CLEAN


@pytest.fixture
def server(server_on_each_database):
    return server_on_each_database


class Model:
    def __init__(self, server, name, n_versions):
        self.server, self.name = server, name
        self.path = f"/models/{name}/aliases/production"
        bundle = server.http.get("/models/xor@1/export").content
        for _ in range(n_versions):
            assert server.post("/models/import", file=bundle, name=name).status_code == 201

    def promote(self, version, **fields):
        return self.server.http.put(self.path, json={"version": version} | fields)

    def roll_back(self, **fields):
        return self.server.http.post(f"{self.path}/rollback", json=fields or None)

    def history(self):
        return self.server.get(f"{self.path}/history")

    @property
    def serving(self):
        answered = self.server.predict(self.name, X=[[0, 0]])["model"]
        versions = self.server.get(f"/models/{self.name}/versions")["versions"]
        (listed,) = (entry for entry in versions if entry["serves"])
        assert answered == f"{self.name}@{listed['version']}"
        assert {entry["serving"] for entry in versions} == {listed["version"]}
        return listed["version"]


def test_each_rollback_undoes_one_more_promotion(server):
    model = Model(server, "undone", 1)
    model.promote(1)
    Model(server, "undone", 3)
    for version in (3, 3, 2, 4):
        model.promote(version)
    for version in (2, 3, 1):
        assert model.history()["rollback_to"] == model.roll_back().json()["version"] == version
        assert model.serving == version
    assert_error(model.roll_back(), 409, code="nothing_to_roll_back")
    moves = [(m["action"], m["previous"], m["version"]) for m in model.history()["moves"]]
    assert moves[::-1] == [
        *[("create", 1, 1), ("promote", 1, 3), ("promote", 3, 2), ("promote", 2, 4)],
        *[("rollback", 4, 2), ("rollback", 2, 3), ("rollback", 3, 1)],
    ]


def test_without_an_alias_a_rollback_leaves_the_newest_version(server):
    model = Model(server, "unset", 4)
    assert (model.serving, model.history()["moves"]) == (4, [])
    server.http.delete("/models/unset@2")
    assert [model.roll_back().json()["version"] for _ in range(2)] == [3, 1]
    assert server.http.delete(model.path).status_code == 204
    assert (model.serving, model.history()["rollback_to"]) == (4, 3)
    assert_error(server.http.post("/models/unset/aliases/staging/rollback"), 404, "staging")
    server.http.delete("/models/unset?all=true")
    assert Model(server, "unset", 1).history()["moves"] == []


def test_a_rollback_never_guesses(server):
    model = Model(server, "gone", 3)
    model.promote(2)
    model.promote(3)
    server.http.delete("/models/gone@2")
    assert_error(model.roll_back(), 409, "version 2", code="version_deleted")
    assert (model.serving, model.history()["rollback_to"]) == (3, None)

    query(server, "DELETE FROM alias_moves WHERE name = 'gone'")  # as an earlier release left it
    assert_error(model.roll_back(), 409, code="nothing_to_roll_back")


def test_of_moves_that_expect_the_same_version_one_wins(server):
    model = Model(server, "raced", 8)
    with ThreadPoolExecutor(7) as threads:
        replies = list(threads.map(lambda v: model.promote(v, expected=8), range(1, 8)))
        assert sorted(reply.status_code for reply in replies) == [200] + [409] * 6
        (winner,) = (reply.json()["version"] for reply in replies if reply.is_success)
        assert model.serving == winner
        replies = list(threads.map(lambda _: model.roll_back(expected=winner), range(7)))
    assert sorted(reply.json().get("code", "") for reply in replies) == [""] + ["alias_moved"] * 6
    assert (model.serving, model.history()["total"]) == (8, 2)


def test_models_are_searched_and_sorted_in_either_case(server):
    for name in ("b_Found", "C_found", "a_FOUND", "a.found"):
        Model(server, name, 1)

    def listed(**parameters):
        return [entry["name"] for entry in server.get("/models", **parameters)["models"]]

    assert listed(search="_foun") == ["a_FOUND", "b_Found", "C_found"]
    assert listed(search="_foun", sort="newest") == ["a_FOUND", "C_found", "b_Found"]
    assert listed(search="%") == listed(search="\0") == []


def test_a_version_records_where_it_came_from(server, tmp_path):
    (file := tmp_path / "march.csv").write_text(CLEAN)
    n_rows = server.train(name="traced", file=file, target="label", kernel="rbf")["n_rows"]
    fields = {"target": "label", "C": 3, "tags": {"commit": "1f3a", "month": 3}}
    job = server.train(name="traced", file=file, sample_weight=[1] * n_rows, **fields)
    listed, model = (
        server.get("/models/traced/versions")["versions"][0],
        server.get("/models/traced"),
    )
    assert listed == {name: model[name] for name in listed}
    assert listed["data"] == {
        "name": "march.csv",
        "sha256": hashlib.sha256(file.read_bytes()).hexdigest(),
        "target": "label",
        "n_rows": n_rows,
    }
    assert listed["request"] == {"target": "label", "C": 3}
    assert listed["tags"] == {"commit": "1f3a", "month": "3"}
    assert len(listed["scores"]) == 3
    assert listed["scores"].items() <= job["metrics"].items()

    bundle = server.http.get("/models/traced/export").content
    server.post("/models/import", file=bundle, name="copied", tags={"month": "4"})
    copy = server.get("/models/copied")
    assert (copy["data"], copy["tags"]) == (listed["data"], {"commit": "1f3a", "month": "4"})
    assert_error(server.post("/train", file=file, name="traced", tags={"a": [1]}), 422, "tags")
