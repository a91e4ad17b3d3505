"""A database, disk or bucket that fails, and getting everything back from a backup."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

from service.database.connection import open_database
from service.errors import UnavailableError
from service.settings import Settings
from service.storage.files import Files
from tests.programs import Postgres, s3_bucket
from tests.server import Launcher, Server, wait_until
from tests.service.examples import XOR, assert_error, noise, query

TABLE = b"x,label\n1.5,a\n2.5,a\n8.5,b\n9.5,b\n"


@pytest.mark.slow
def test_without_the_database_models_predict_and_a_running_job_is_not_lost(tmp_path):
    with (
        Postgres() as postgres,
        Server(tmp_path, database_url=postgres.new_database(), api_key="key") as server,
    ):
        server.use_key("key")
        server.train(**XOR)
        server.predict("xor", X=[[0, 1]])
        job = server.submit(**noise("noise", 20_000), evaluate=False)
        wait_until(lambda: server.get(job)["status"] == "running")
        postgres.crash()
        try:
            wait_until(lambda: server.log.read_text().count("Waiting for the database") > 24)
            # DBOS doubles its pause with each attempt, and would sleep on after the outage.
            assert "(attempt 3)" not in server.log.read_text()
            for reference in ("xor", "xor@1"):
                assert server.predict(reference, X=[[0, 1]])["predictions"] == ["odd"]
            for reply in (server.post("/train", **XOR), *map(server.http.get, [job, "/readyz"])):
                assert_error(reply, 503, "database")
            assert "svm_database_up 0.0" in server.http.get("/metrics").text
            assert "database is unavailable" in server.cli("keys", "list", status=3).stderr
        finally:
            postgres.start()
        assert server.get(job, wait=120)["model"] == "noise@1"
        assert query(server, "SELECT max(attempt) FROM jobs") == [(1,)]
        assert server.train(**XOR)["model"] == "xor@2"
        assert "hunter2" not in server.log.read_text()


def test_a_disk_that_takes_no_more_gives_a_cause_and_leaves_no_half_of_a_file(tmp_path):
    def allow_files_up_to(process, size):
        process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))

    wide = {"name": "wide", "X": np.random.default_rng(0).random((40, 30_000)), "y": [0, 1] * 20}
    with Server(tmp_path) as server:
        server.train(**XOR)
        api, (worker,) = psutil.Process(server.process.pid), server.workers()
        allow_files_up_to(worker, 8 * 2**20)
        failed = server.post("/train?wait=60", **wide, evaluate=False).json()
        assert (failed["error_code"], failed["model"]) == ("storage_failed", None)
        allow_files_up_to(api, 8 * 2**20)
        assert_error(server.post("/train", **wide), 503, "File too large", code="storage_failed")
        assert len(list((server.data_dir / "models").iterdir())) == 1
        wait_until(lambda: not list((server.data_dir / "uploads").iterdir()))

        allow_files_up_to(api, 1)  # now the database cannot grow either
        assert_error(server.post("/train", **XOR), 503, "database")
        assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
        allow_files_up_to(api, psutil.RLIM_INFINITY)
        assert server.train(**XOR)["model"] == "xor@2"


def test_the_sweep_takes_only_files_that_this_database_gave_up(tmp_path, database):
    settings = Settings(data_dir=tmp_path, **database)
    files = Files(open_database(settings), settings)
    for name, seconds in [("kept", 0), ("orphan", 0), ("recent", 60)]:
        with files.create(f"models/{name}", seconds) as file:
            file.write(b"x")
    with files.keeping("models/kept"):
        pass
    (tmp_path / "models" / "orphan.draft").touch()
    (tmp_path / "models" / "of-another-database").touch()
    files.sweep()
    left = {path.name for path in (tmp_path / "models").iterdir()}
    assert left == {"kept", "recent", "of-another-database"}
    with pytest.raises(UnavailableError), files.keeping("models/orphan"):
        pass


@pytest.mark.slow
def test_hosts_that_share_only_postgres_and_s3(tmp_path, postgres):
    with s3_bucket() as (settings, list_folders, s3):
        settings["database_url"] = postgres.new_database()
        with (
            Launcher(tmp_path / "worker", "worker", **settings),
            Server(tmp_path / "api", "--workers", "0", **settings) as server,
        ):
            dataset = server.post("/datasets", file=TABLE).json()["id"]
            server.train(name="small", dataset=dataset, target="label")
            X = np.random.default_rng(0).random((40, 30_000))  # its files go up in several parts
            server.train(name="large", X=X, y=[0, 1] * 20, C=100, evaluate=False)
            assert server.predict("large", X=X[:2])["predictions"] == [0, 1]
            wait_until(lambda: list_folders() == ["prefix/datasets", *["prefix/models"] * 2])
            assert not list(tmp_path.rglob("*.joblib"))
            server.http.delete("/models/large@1")
            assert list_folders() == ["prefix/datasets", "prefix/models"]

            assert server.predict("small", X=[[9]])["predictions"] == ["b"]
            s3.stop()
            assert_error(server.post("/train", **XOR), 503, code="storage_failed")
            assert server.predict("small", X=[[1]])["predictions"] == ["a"]


@pytest.mark.slow
def test_a_backup_of_a_busy_service_restores_whole_into_postgres_and_s3(tmp_path, postgres):
    with Server(tmp_path / "old", api_key="root") as old, ThreadPoolExecutor() as pool:
        old.use_key("root")
        key = old.cli("keys", "create", "app", "--scope", "train").stdout.strip()
        dataset = old.post("/datasets", file=TABLE).json()["id"]
        for C in (1, 2):
            old.train(**XOR, C=C)
        old.http.put("/models/xor/aliases/production", json={"version": 1})
        before = old.predict("xor", X=XOR["X"], outputs=["scores"])
        backing_up = pool.submit(old.cli, "backup", tmp_path / "first")
        while not backing_up.done():
            old.http.delete(f"/models/{old.train(**XOR | {'name': 'churn'})['model']}")
        backing_up.result()
        old.workers()[0].suspend()
        queued = old.submit(**XOR)
        old.cli("backup", tmp_path / "backup")
        assert "exists" in old.cli("backup", tmp_path / "backup", status=2).stderr

    with s3_bucket() as (settings, _, _):
        new = Server(tmp_path / "new", database_url=postgres.new_database(), **settings)
        new.cli("restore", tmp_path / "backup")
        assert "already holds" in new.cli("restore", tmp_path / "first", status=2).stderr
        with new:
            assert_error(new.http.get("/models"), 401)
            new.use_key(key)
            assert new.get(queued, wait=60)["model"] == "xor@3"
            assert new.predict("xor", X=XOR["X"], outputs=["scores"]) == before
            new.train(name="again", dataset=dataset, target="label")
            new.cli("backup", tmp_path / "third")
    assert len(list((tmp_path / "third" / "models").iterdir())) == 4


def test_logs_are_json_with_request_ids_and_without_rows(server):
    rows = {"X": [[0.123456], ["secret-cell"]], "y": ["secret-label", "b"]}
    refused = server.post("/train", name="logged", headers={"X-Request-ID": "bad-1"}, **rows)
    assert refused.headers["X-Request-ID"] == "bad-1"
    rows["X"][1] = [2]
    reply = server.post("/train?wait=60", name="logged", headers={"X-Request-ID": 'a "b"'}, **rows)
    id, job = reply.headers["X-Request-ID"], reply.json()["id"]
    wait_until(lambda: f"{job} is succeeded" in server.log.read_text())
    text = server.log.read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert [line["status"] for line in lines if line.get("request_id") == "bad-1"] == [422]
    loggers = {line["logger"] for line in lines if line.get("request_id") == id}
    assert loggers == {"service.requests", "service.jobs.runner"}
    assert "secret-" not in text
    assert "0.123456" not in text
