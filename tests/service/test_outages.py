"""Workers that freeze, a database that is read-only or pooled, and storage that falters."""

import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest
import sqlalchemy as sa

from service.database.connection import connect
from service.database.migrating import migrate
from service.errors import UnavailableError
from service.jobs import launcher
from service.settings import Settings
from service.storage import bucket
from tests.programs import Postgres, s3_bucket, with_own_mounts
from tests.server import Launcher, Server, free_port, has_ended, wait_until
from tests.service.examples import XOR, assert_error, noise, query

# Stands for a worker whose host is lost while it holds a job's row.
HOLD_THE_JOBS = """
import os, signal
from service.database.connection import connect
from service.settings import Settings
with connect(Settings()).begin() as connection:
    connection.exec_driver_sql("UPDATE jobs SET progress = progress")
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def problems(server):
    return {problem["code"] for problem in server.get("/readyz").get("problems", [])}


def is_stopped(process):
    return psutil.Process(process.pid).status() == psutil.STATUS_STOPPED


def holds_write_lock(server):
    with sqlite3.connect(server.data_dir / "service.db", timeout=0) as database:
        try:
            database.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError:
            return True
    return False


@pytest.mark.slow
def test_a_worker_that_freezes_with_sqlites_lock_is_replaced(tmp_path):
    with Server(tmp_path) as server:
        job, (worker,) = server.submit(**noise("long", 150_000)), server.workers()
        wait_until(lambda: server.get(job)["progress"] > 0)
        worker.suspend()
        while not holds_write_lock(server):
            worker.resume()
            time.sleep(0.001)
            worker.suspend()
            wait_until(lambda: is_stopped(worker))
        assert server.http.post(f"{job}/cancel").json()["status"] == "cancelled"
        assert server.train(**XOR)["model"] == "xor@1"
        assert has_ended(worker)
        assert "froze" in server.log.read_text()


@pytest.mark.slow
def test_the_job_of_a_host_lost_in_a_transaction_is_taken_over(tmp_path, postgres):
    settings = {"database_url": postgres.new_database(), "artifact_url": tmp_path / "files"}
    with (
        Launcher(tmp_path / "lost", "worker", **settings) as lost,
        Server(tmp_path / "api", "--workers", "0", **settings) as server,
    ):
        job = server.submit(**noise("long", 150_000))
        started = wait_until(lambda: server.get(job)["started_at"])
        for process in (psutil.Process(lost.process.pid), *lost.children()):
            process.suspend()
        holder = subprocess.Popen([sys.executable, "-c", HOLD_THE_JOBS], env=lost.environment)
        try:
            wait_until(lambda: is_stopped(holder))
            with Launcher(tmp_path / "other", "worker", **settings):
                wait_until(lambda: server.get(job)["started_at"] != started)
                assert server.http.post(f"{job}/cancel").json()["status"] == "cancelled"
        finally:
            holder.kill()
            holder.wait()
        wait_until(lambda: problems(server) == {"no_workers"})


@pytest.mark.slow
def test_a_read_only_database_gives_503s_and_then_everything_goes_on(tmp_path):
    port = free_port()

    def worker_status():
        return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).status_code

    with Postgres() as postgres:
        settings = {"database_url": postgres.new_database(), "artifact_url": tmp_path / "files"}
        with (
            Launcher(tmp_path / "worker", "worker", "--health-port", str(port), **settings) as host,
            Server(tmp_path / "api", "--workers", "0", **settings) as server,
        ):
            server.train(**XOR)
            wait_until(lambda: worker_status() == 200)
            job, workers = server.submit(**noise("noise", 21_000), evaluate=False), host.workers()
            postgres.set_read_only(True)
            wait_until(lambda: problems(server) == {"database_read_only", "no_workers"})
            wait_until(lambda: worker_status() == 503)
            assert_error(server.http.get("/readyz?strict=true"), 503, "read-only", code="degraded")
            assert 'svm_problem{code="database_read_only"} 1.0' in server.http.get("/metrics").text
            for reply in (server.post("/train", **XOR), server.http.delete("/models/xor@1")):
                assert_error(reply, 503, "read-only")
            assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
            postgres.set_read_only(False)
            assert server.get(job, wait=300)["model"] == "noise@1"
            assert server.train(**XOR)["model"] == "xor@2"
            wait_until(lambda: server.get("/readyz") == {"status": "ready"})  # at the next beat
            assert (host.workers(), query(server, "SELECT max(crashes) FROM jobs")) == (
                workers,
                [(0,)],
            )
            server.check_log()
            host.check_log()


@pytest.mark.slow
def test_pgbouncer_in_transaction_mode(tmp_path, postgres):
    with postgres.pooled_database() as url, Server(tmp_path, database_url=url) as server:
        with ThreadPoolExecutor(4) as pool:
            versions = set(pool.map(lambda _: server.train(**XOR)["model"], range(12)))
        assert versions == {f"xor@{number}" for number in range(1, 13)}
        assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
        assert query(server, "SELECT * FROM pg_listening_channels()") == []
        assert '"level":"WARNING"' not in server.log.read_text()
        server.check_log()


@pytest.mark.slow
def test_two_first_starts_do_not_wait_for_each_other():
    def ask_slowly(connection, cursor, statement, parameters, *_):
        """As on a busy host, so that the building of an index is sure to meet this statement."""
        return statement + (", pg_sleep(0.1)" if "advisory" in statement else ""), parameters

    # PostgreSQL stops before the pool waits for its threads, which ends a deadlock.
    with ThreadPoolExecutor() as pool, Postgres() as postgres:
        database = connect(Settings(database_url=postgres.new_database()))
        sa.event.listen(database, "before_cursor_execute", ask_slowly, retval=True)
        list(pool.map(migrate, [database] * 2, timeout=60))
        assert sa.inspect(database).has_table("workflow_status", "dbos")


def test_an_old_sqlite_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(UnavailableError, match=r"SQLite 3\.35 or later"):
        connect(Settings())


def test_a_launcher_outlives_any_error(monkeypatch):
    tries = []

    def fail(*_, **__):
        tries.append(None)
        raise RuntimeError("no process")

    monkeypatch.setattr(launcher.subprocess, "Popen", fail)
    monkeypatch.setattr(launcher, "_SECONDS_BETWEEN_STARTS", 0.01)
    with launcher.Launcher(Settings()).running():
        wait_until(lambda: len(tries) > 2)


@pytest.mark.slow
def test_a_finished_training_waits_for_s3_and_is_published(tmp_path):
    with s3_bucket() as (settings, list_folders, s3), Server(tmp_path, **settings) as server:
        job = server.submit(**noise("noise", 21_000), evaluate=False)
        wait_until(lambda: server.get(job)["progress"] > 0)
        s3.is_away = True
        wait_until(lambda: "Waiting for the storage" in server.log.read_text())
        s3.is_away = False
        assert server.get(job, wait=300)["model"] == "noise@1"
        assert query(server, "SELECT attempt FROM jobs") == [(1,)]
        server.http.delete("/models/noise@1")
        wait_until(lambda: list_folders() == [])


def test_a_bucket_rides_out_503s_and_waits_for_a_slow_upload(monkeypatch):
    monkeypatch.setattr(bucket, "_SECONDS_WITHOUT_A_REPLY", 0.2)
    with s3_bucket() as (settings, list_folders, s3), ThreadPoolExecutor() as pool:
        url = settings.pop("artifact_url")
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        place = bucket.Bucket(url)

        def upload():
            with place.create("models/slow") as file:
                file.write(b"x")

        s3.is_away, s3.seconds_per_upload = True, 0.5
        uploading = pool.submit(upload)
        wait_until(lambda: s3.n_refused > 5 or uploading.done())
        s3.is_away = False
        uploading.result()
        assert list_folders() == ["prefix/models"]
        monkeypatch.setattr(bucket, "_SECONDS_WITHOUT_A_REPLY", 60)
        bucket.Bucket(url).delete("models/slow")
        assert list_folders() == []


def fill_disk(file):
    with pytest.raises(OSError, match="No space"), file.open("ab", buffering=0) as out:  # noqa: PT012
        while True:
            out.write(bytes(2**16))


@pytest.mark.slow
def test_on_a_full_disk_health_says_so_and_deleting_works(tmp_path):
    server = Server(tmp_path)
    server.command[:0] = with_own_mounts("mkdir -p data; mount -t tmpfs -o size=80m disk data")
    with server:
        X = np.random.default_rng(0).random((40, 2000))
        for name in ("first", "second"):
            server.train(name=name, X=X, y=[0, 1] * 20, evaluate=False)
        dataset = server.post("/datasets", file=b"a,b\n1,2\n").json()["id"]
        neighbour = Path(f"/proc/{server.process.pid}/root{server.data_dir}/neighbour")
        for path in ("/models/first?all=true", f"/datasets/{dataset}", "/models/second@1"):
            fill_disk(neighbour)
            assert "disk_full" in problems(server)
            assert_error(server.post("/train", **XOR), 503)
            fill_disk(neighbour)
            assert server.http.delete(path).status_code == 204
        neighbour.unlink()
        assert server.train(**XOR)["model"] == "xor@1"
        wait_until(lambda: not problems(server))
        wait_until(lambda: neighbour.with_name("reserve").stat().st_size == 8 * 2**20)


@pytest.mark.slow
def test_only_the_data_folder_needs_to_be_writable(tmp_path):
    server = Server(tmp_path / ("too long a path for a socket" * 3))
    server.command[:0] = with_own_mounts(
        "mkdir -p data; mount --bind data data; "
        'for place in / /tmp "$HOME"; do mount --rbind "$place" "$place"; '
        'mount -o remount,bind,ro "$place"; done; cd "$PWD"; ! touch /tmp/x'
    )
    with server:
        table = b"x,z,label\n" + b"1.5,1,a\n2.5,2,a\n8.5,1,b\n9.5,3,b\n" * 100_000  # is spooled
        server.train(name="table", file=table, target="label", C=1, evaluate=False)
        assert server.predict("table", file=table)["predictions"][:4] == list("aabb")
        assert server.http.get("/models/table/plot").is_success
        assert server.get("/readyz") == {"status": "ready"}
        assert '"level":"WARNING"' not in server.log.read_text()
    assert list((server.data_dir / "cache" / "matplotlib").glob("font*"))
