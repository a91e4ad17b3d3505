"""The life of a job, and of the processes that run it."""

import subprocess

import psutil
import pytest

from tests.server import COMMAND, Server, wait_until
from tests.service.examples import XOR, assert_error, noise


def wait_for_progress(server, job):
    return wait_until(lambda: server.get(job)["progress"] > 0)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_running_job_shows_progress_lets_predictions_through_and_can_be_cancelled(server):
    running, queued = (
        server.submit(**noise("long", 150_000)),
        server.submit(**XOR | {"name": "queued"}),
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


def test_a_job_fails_at_its_time_limit(server):
    job = server.get(server.submit(**noise("late", 150_000), time_limit=0.3), wait=60)
    assert (job["status"], job["error_code"]) == ("failed", "time_limit")


def test_after_killing_every_process_the_job_finishes_once(tmp_path):
    with Server(tmp_path) as server:
        server.train(**XOR)
        before = server.predict("xor", X=XOR["X"], outputs=["scores"])
        jobs = [server.submit(**noise("noise", 25_000)), server.submit(**XOR | {"name": "queued"})]
        wait_for_progress(server, jobs[0])
        server.kill()
        assert len(list((server.data_dir / "models").iterdir())) == 1
        server.start()
        assert server.predict("xor", X=XOR["X"], outputs=["scores"]) == before
        assert [server.get(job, wait=300)["model"] for job in jobs] == ["noise@1", "queued@1"]
        assert server.get("/models/noise/versions")["total"] == 1


def test_a_job_that_keeps_killing_its_worker_fails_and_harms_no_other(tmp_path):
    with Server(tmp_path) as server:
        job, last_start = server.submit(**noise("deadly", 150_000)), None
        for _ in range(3):
            wait_until(lambda last=last_start: server.get(job)["started_at"] != last)
            last_start = server.get(job)["started_at"]
            server.workers()[0].kill()
        assert server.train(**XOR)["model"] == "xor@1"
        failed = server.get(job, wait=60)
        assert (failed["status"], failed["error_code"]) == ("failed", "worker_died")
        assert "SIGKILL" in failed["error"]


@pytest.mark.parametrize("stop", [subprocess.Popen.terminate, subprocess.Popen.kill])
def test_workers_end_with_their_launcher_and_put_their_job_back(tmp_path, stop):
    with Server(tmp_path, "--workers", "0") as server:
        job = server.submit(**noise("long", 150_000))
        assert server.get(job, wait=0.3)["status"] == "queued"
        command = [COMMAND, "worker", "--data-dir", server.data_dir]
        with subprocess.Popen(command, env=server.environment) as launcher:
            try:
                wait_for_progress(server, job)
                (worker,) = psutil.Process(launcher.pid).children()
            finally:
                stop(launcher)
        wait_until(lambda: has_ended(worker))
        assert server.get(job)["status"] == "queued"


def test_several_api_processes_and_workers_share_one_folder_and_stop_together(tmp_path):
    with Server(tmp_path, "--workers", "2", "--api-workers", "2") as server:
        jobs = [server.submit(**XOR) for _ in range(12)]
        versions = {server.get(job, wait=60)["model"] for job in jobs}
        assert versions == {f"xor@{number}" for number in range(1, 13)}
        children = server.children()
        server.process.terminate()
        assert server.process.wait(30) == 0
        wait_until(lambda: all(map(has_ended, children)))
