"""No job waits needlessly, and no record stays needlessly."""

import time

import numpy as np
import pytest
import sqlalchemy as sa

from service.database import tables
from service.database.connection import open_database
from service.database.idempotency import once
from service.errors import ConflictError, NotFoundError
from service.jobs import progress
from service.jobs.delivery import Delivery
from service.jobs.expiry import expire
from service.jobs.liveness import Heart, Observer
from service.jobs.queue import JobQueue
from service.jobs.store import JobStore
from service.settings import Settings
from service.storage.files import Files
from service.training.spec import TrainingSpec
from tests.server import Server, wait_until
from tests.service.examples import XOR, assert_error, noise, query

DAY = 86_400


@pytest.fixture
def store(tmp_path, database):
    settings = Settings(data_dir=tmp_path, **database)
    store = JobStore(Files(open_database(settings), settings))
    yield store
    store.database.dispose()


def submit(store, key=None):
    spec = TrainingSpec(name="xor", sample_weight=[1, 2, 3, 4])
    queue = JobQueue(store)
    return once(
        store.database,
        key,
        [],
        lambda receipt: queue.submit_arrays(spec, XOR["X"], XOR["y"], receipt),
    )


def succeed(store, id, report):
    claim = store.claim(id, "worker")
    with store.database.begin() as connection:
        assert store.succeed(connection, claim, lambda _: report)


def run(store, statement):
    with store.database.begin() as connection:
        result = connection.execute(statement)
        return result.all() if result.returns_rows else None


def workflows(server):
    return "dbos.workflow_status" if "SVM_DATABASE_URL" in server.environment else "workflow_status"


@pytest.mark.slow
def test_a_tiny_job_does_not_wait_for_a_long_one(tmp_path, database):
    with Server(tmp_path, **database) as server:
        long = server.submit(**noise("long", 150_000))
        large = server.submit(**noise("large", 25_000))
        assert server.train(**XOR)["model"] == "xor@1"
        assert [server.get(job)["status"] for job in (long, large)] == ["running", "queued"]
        assert len(server.workers(spare=True)) == 1
        assert "svm_workers 1.0" in server.http.get("/metrics").text
        server.check_log()


def test_a_job_that_outlasts_its_turn_on_a_spare_waits_for_a_worker(store):
    id = submit(store)
    assert store.unfinished()[0].small_size is not None
    monitor = progress.ProgressMonitor(store, store.claim(id, "spare"), time_limit=3600, turn=-1)
    with pytest.raises(progress.StoppedError):
        monitor.on_progress(0.5)
    assert (store.unfinished()[0].small_size, store.get(id).status) == (None, "queued")
    assert Delivery(store.database).active() == {id}
    assert run(store, sa.select(tables.jobs.c.crashes)) == [(0,)]


def test_a_second_delivery_leaves_a_running_job_alone(store):
    id = submit(store)
    claim = store.claim(id, "first")
    assert store.claim(id, "second") is None
    assert store.holds(claim)


def test_silence_counts_only_while_the_observer_can_write_too(store):
    Heart(store.database, "silent").beat()
    observer = Observer(store.database, heart := Heart(store.database, "own"))
    assert all("silent" in observer.living() for _ in range(20))
    for _ in range(6):
        heart.beat()
    assert observer.living() == {"own"}


def test_no_disagreement_with_dbos_strands_a_job(server_on_each_database):
    server = server_on_each_database
    long = server.submit(**noise("long", 150_000))
    wait_until(lambda: server.get(long)["status"] == "running")
    ((worker,),) = query(server, f"SELECT worker FROM jobs WHERE id = '{long[6:]}'")
    status = f"UPDATE {workflows(server)} SET status = %s WHERE workflow_uuid = :id"
    running = "UPDATE jobs SET status = 'running', worker = '%s' WHERE id = :id"
    mishaps = [
        [f"DELETE FROM {workflows(server)} WHERE workflow_uuid = :id"],
        [status % "'ERROR'"],
        [status % f"'PENDING', executor_id = '{worker}'"],
        [status % "'SUCCESS'", running % "gone"],
        [status % "'SUCCESS'", running % worker],
    ]
    jobs = [server.submit(**XOR | {"name": "stranded"}) for _ in mishaps]
    query(server, "UPDATE jobs SET small_size = NULL")
    for job, statements in zip(jobs, mishaps, strict=True):
        for statement in statements:
            query(server, statement.replace(":id", f"'{job[6:]}'"))
    server.http.post(f"{long}/cancel")
    models = {server.get(job, wait=120)["model"] for job in jobs}
    assert models == {f"stranded@{number}" for number in range(1, 6)}


def test_old_jobs_expire_unless_their_model_lives_and_still_count(store):
    waiting, recent, old, cancelled, with_model = (submit(store, key) for key in "abcde")
    for id in (recent, old, with_model):
        succeed(store, id, {})
    store.cancel(cancelled)
    version = {"name": "xor", "version": 1, "file": "", "sha256": "", "summary": {}}
    run(store, tables.models.insert().values(name="xor", last_version=1))
    run(store, tables.versions.insert().values(**version, job=with_model, created_at=0))
    jobs, keys, then = tables.jobs, tables.idempotency_keys, time.time() - 31 * DAY
    run(
        store,
        jobs.update().where(jobs.c.id != recent).values(kept_since=jobs.c.kept_since - 31 * DAY),
    )
    run(store, keys.update().where(keys.c.key != "c").values(created_at=then))
    counts = store.counts()

    expire(store.database, float("inf"))
    assert store.page(None, 0, 10)[0] == 5
    expire(store.database, 30)
    assert {job.id for job in store.page(None, 0, 10)[1]} == {waiting, recent, with_model}
    assert store.counts() == counts
    assert run(store, sa.select(keys.c.key)) == [("c",)]
    requests = run(store, sa.select(jobs.c.id, jobs.c.request))
    assert [id for id, request in requests if "sample_weight" in str(request)] == [waiting]
    with pytest.raises(ConflictError, match="since been deleted"):
        submit(store, "c")

    run(store, tables.versions.delete())
    expire(store.database, 30)
    with pytest.raises(NotFoundError):
        store.get(with_model)
    assert store.counts() == counts


def test_a_replay_says_so_if_what_it_made_was_deleted(server):
    bundle = server.http.get("/models/xor/export").content
    for key, path, fields in [
        ("replayed import", "/models/import", {"name": "replayed", "file": bundle}),
        ("replayed data set", "/datasets", {"file": b"a,b\n1,2\n"}),
    ]:
        request = fields | {"headers": {"Idempotency-Key": key}}
        made = server.post(path, **request).json()
        assert server.post(path, **request).json() == made
        place = f"/models/{made['model']}" if "model" in made else f"/datasets/{made['id']}"
        assert server.http.delete(place).status_code == 204
        assert_error(server.post(path, **request), 409, code="idempotency_result_deleted")


def test_a_list_of_jobs_does_not_grow_with_their_classes(store):
    metrics = {"accuracy": 0.5, "confusion_matrix": np.eye(1000, dtype=int).tolist()}
    succeed(store, id := submit(store), {"metrics": metrics, "objective": [0.1] * 499_500})
    assert (store.get(id).metrics, store.get(id).objective) == (metrics, None)
    for _ in ("as stored now", "as an earlier release stored it"):
        (listed,) = store.page(None, 0, 10)[1]
        assert "verdict" not in listed.model_dump()
        assert listed.metrics == store.summary(id).metrics == {"accuracy": 0.5}
        assert len(listed.model_dump_json()) < 1000
        run(store, tables.jobs.update().values(summary=None))
