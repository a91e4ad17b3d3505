"""The life of a job, and of the processes that run it."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_moons

from service.formats.dataset import Dataset
from service.training.plan import make_plan
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from tests.server import Launcher, Server, has_ended, wait_until
from tests.service.examples import XOR, assert_error, noise, query

GRID = {"C": [0.1, 0.2, 0.4, 0.8, 1.6], "gamma": [0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16]}
SEARCH = noise("searched", 3000) | {"tune": GRID, "evaluate": False, "class_weight": {"1": 1.1}}
del SEARCH["C"]


@cache
def search_alone():
    fields = dict(SEARCH)
    data = Dataset(fields.pop("X").astype(float), fields.pop("y").tolist())
    return train(make_plan(TrainingSpec(**fields), data), Resources(cache_size_mb=400))[1][
        "tuning"
    ]["table"]


def wait_for_progress(server, job):
    return wait_until(lambda: server.get(job)["progress"] > 0)


@pytest.fixture
def server(server_on_each_database):
    return server_on_each_database


def read_events(server, job, **headers):
    text = server.http.get(f"{job}/events", headers=headers).text
    blocks = (dict(line.split(": ", 1) for line in b.splitlines()) for b in text.split("\n\n") if b)
    return [block | {"data": json.loads(block["data"])} for block in blocks if "data" in block]


def test_a_running_job_shows_progress_lets_predictions_through_and_can_be_cancelled(server):
    running, queued = (
        server.submit(**noise("long", 150_000)),
        server.submit(**noise("queued", 25_000)),
    )
    worker = server.workers()[0]
    wait_for_progress(server, running)
    assert server.predict("xor", X=[[0, 1]])["predictions"] == ["odd"]
    assert server.get(running, wait=0.1)["status"] == "running"
    assert [job["name"] for job in server.get("/jobs", status="queued")["jobs"]] == ["queued"]
    assert server.post("/train?wait=0.1", **XOR | {"name": "next"}).status_code == 202

    for job in (queued, running, running):
        assert server.http.post(f"{job}/cancel").json()["status"] == "cancelled"
    done = server.train(**XOR | {"name": "next"})
    assert server.workers() == [worker]
    assert_error(server.http.post(f"/jobs/{done['id']}/cancel"), 409, "succeeded")
    for name in ("long", "queued"):
        assert_error(server.http.get(f"/models/{name}"), 404)
    wait_until(lambda: not list((server.data_dir / "uploads").iterdir()))


def test_no_thread_of_a_worker_has_a_lower_priority_than_the_api(server):
    (worker,) = server.workers()
    priorities = set()
    for thread in worker.threads():
        with suppress(ProcessLookupError):
            priorities.add(os.getpriority(os.PRIO_PROCESS, thread.id))
    assert priorities == {os.getpriority(os.PRIO_PROCESS, server.process.pid)}


def test_a_job_fails_at_its_time_limit(server):
    job = server.get(server.submit(**noise("late", 150_000), time_limit=0.3), wait=60)
    assert (job["status"], job["error_code"]) == ("failed", "time_limit")


def test_after_killing_every_process_the_job_finishes_once(tmp_path, database):
    with Server(tmp_path, **database) as server:
        server.train(**XOR)
        before = server.predict("xor", X=XOR["X"], outputs=["scores"])
        long = server.submit(**noise("noise", 25_000), evaluate=False)
        jobs = [long, server.submit(**XOR | {"name": "queued"})]
        wait_for_progress(server, jobs[0])
        server.kill()
        assert len(list((server.data_dir / "models").iterdir())) == 1
        server.start()
        assert server.predict("xor", X=XOR["X"], outputs=["scores"]) == before
        assert [server.get(job, wait=300)["model"] for job in jobs] == ["noise@1", "queued@1"]
        assert server.get("/models/noise/versions")["total"] == 1


@pytest.mark.slow
def test_a_job_that_keeps_killing_its_worker_fails_and_harms_no_other(tmp_path, database):
    with Server(tmp_path, **database) as server:
        job, last_start = server.submit(**noise("deadly", 150_000)), None
        for _ in range(3):
            wait_until(lambda last=last_start: server.get(job)["started_at"] != last)
            last_start = server.get(job)["started_at"]
            server.workers()[0].kill()
        assert server.train(**XOR)["model"] == "xor@1"
        failed = server.get(job, wait=60)
        assert (failed["status"], failed["error_code"]) == ("failed", "worker_died")
        assert "SIGKILL" in failed["error"]


@pytest.mark.slow
def test_stopped_workers_put_their_job_back_without_spending_a_try(server_without_workers):
    server, settings = server_without_workers
    job = server.submit(**noise("long", 150_000))
    assert server.get(job, wait=0.3)["status"] == "queued"
    for stop in (subprocess.Popen.terminate, subprocess.Popen.kill):
        with Launcher(server.folder, "worker", **settings) as launcher:
            wait_for_progress(server, job)
            (worker,) = launcher.workers()
            stop(launcher.process)
            wait_until(lambda worker=worker: has_ended(worker))
        assert server.get(job)["status"] == "queued"
    assert query(server, f"SELECT crashes FROM jobs WHERE id = '{job[6:]}'") == [(0,)]
    server.http.post(f"{job}/cancel")


def test_a_full_queue_refuses_new_jobs_but_not_a_retry(server_without_workers):
    server, _ = server_without_workers
    once = {"Idempotency-Key": "first"}
    jobs = [server.submit(**XOR, headers=once), server.submit(**XOR), server.submit(**XOR)]
    refused = server.post("/train", **XOR)
    assert_error(refused, 429, "3 jobs", code="queue_full")
    assert int(refused.headers["Retry-After"]) > 0
    assert server.submit(**XOR, headers=once) == jobs[0]
    assert "svm_jobs_queued 3.0" in server.http.get("/metrics").text
    for job in jobs:
        server.http.post(f"{job}/cancel")
    server.http.post(f"{server.submit(**XOR)}/cancel")


def test_an_idempotency_key_makes_one_job_however_often_it_is_sent(server):
    request, key = XOR | {"name": "once"}, {"Idempotency-Key": "a"}
    with ThreadPoolExecutor(6) as pool:
        (job,) = set(pool.map(lambda _: server.submit(**request, headers=key), range(6)))
    assert server.train(**dict(reversed(request.items())), headers=key)["id"] in job
    assert server.get("/models/once/versions")["total"] == 1
    assert_error(server.post("/train", **request, C=2, headers=key), 409, "different request")
    wait_until(lambda: not list((server.data_dir / "uploads").iterdir()))

    def upload(content, path="/datasets"):
        return server.post(path, file=content, headers={"Idempotency-Key": "b"})

    assert upload(b"a,b\n1,2\n").json() == upload(b"a,b\n1,2\n").json()
    assert_error(upload(b"a,b\n1,3\n"), 409)
    assert_error(upload(b"a,b\n1,2\n", "/train"), 409)


def test_events_follow_a_job_to_its_end(server):
    jobs = [event["data"] for event in read_events(server, server.submit(**noise("seen", 20_000)))]
    progress = [job["progress"] for job in jobs]
    assert progress == sorted(progress)
    assert any(0 < share < 1 for share in progress)
    assert (jobs[-1]["status"], jobs[-1]["model"]) == ("succeeded", "seen@1")
    for id in ("ff", "%00"):
        assert_error(server.http.get(f"/jobs/{id}/events"), 404)


def test_a_trace_ends_at_the_published_model_and_can_be_resumed(server):
    X, y = make_moons(200, noise=0.2, random_state=0)
    job = server.submit(name="moons", X=X * [5, 1], y=y, trace=True)
    events = [event for event in read_events(server, job) if event["event"] != "job"]
    plane, *steps = (event["data"] for event in events)
    assert len(steps) > 8
    assert steps[0]["gap"] > 1 > 1e-3 > steps[-1]["gap"]
    across, up = np.meshgrid(*np.linspace(*plane["corners"], plane["side"]).T)
    served = server.predict("moons", X=np.c_[across.ravel(), up.ravel()], outputs=["scores"])
    assert steps[-1]["scores"] == pytest.approx(served["scores"], abs=3e-3)
    assert steps[0]["scores"] != pytest.approx(served["scores"], abs=0.5)
    assert read_events(server, job, **{"Last-Event-ID": events[-2]["id"]})[0] == events[-1]


@pytest.mark.slow
def test_several_processes_share_jobs_searches_and_aliases_and_stop_together(tmp_path, database):
    with Server(tmp_path, "--workers", "2", "--api-workers", "2", **database) as server:
        server.http.headers["Connection"] = "close"  # so that requests reach both processes
        jobs = [server.submit(**XOR) for _ in range(12)]
        versions = {server.get(job, wait=60)["model"] for job in jobs}
        assert versions == {f"xor@{number}" for number in range(1, 13)}

        for version in (3, 2):
            server.http.put("/models/xor/aliases/production", json={"version": version})
            time.sleep(0.3)
            answers = {server.predict("xor", X=[[0, 1]] * 3)["model"] for _ in range(20)}
            assert answers == {f"xor@{version}"}
        metrics = server.http.get("/metrics").text
        assert 'svm_requests_total{method="POST",route="/predict",status="200"} 40.0' in metrics
        assert 'svm_request_seconds_count{method="POST",route="/predict"} 40.0' in metrics
        assert 'svm_predicted_rows_total{model="xor"} 120.0' in metrics
        assert 'svm_jobs_finished_total{status="succeeded"} 12.0' in metrics

        wait_until(lambda: "svm_workers 2.0" in server.http.get("/metrics").text)
        table = server.train(**SEARCH)["tuning"]["table"]
        assert table == search_alone()
        assert query(server, "SELECT * FROM search_parts") == []
        wait_until(lambda: not list((server.data_dir / "uploads").iterdir()))

        job, children = server.submit(**noise("long", 150_000)), server.children()
        with ThreadPoolExecutor() as pool:
            waiting = pool.submit(server.get, job, wait=600)
            wait_for_progress(server, job)
            server.process.terminate()
            assert waiting.result()["status"] == "running"
        assert server.process.wait(120) == 0
        wait_until(lambda: all(map(has_ended, children)))


@pytest.mark.slow
def test_no_process_outlives_a_killed_command(tmp_path):
    with Server(tmp_path, "--api-workers", "2") as server:
        children = server.children()
        server.process.kill()
        try:
            wait_until(lambda: all(map(has_ended, children)))
        finally:
            for child in children:
                if not has_ended(child):
                    child.kill()
