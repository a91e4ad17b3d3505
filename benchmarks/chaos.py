"""Jobs through random kills. Every accepted job must end, and publish exactly once."""

import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.report import Table, seconds
from tests.programs import Postgres
from tests.server import Launcher, Server, plain, wait_until
from tests.service.examples import noise, query

N_JOBS, N_KILLS, N_NAMES, SEED = 200, 30, 10, 0


def chaos(only):
    table = Table(
        "Chaos",
        [
            "Database",
            "Jobs",
            "Kills",
            "Runs cut short",
            "Succeeded",
            "Lost",
            "Published twice",
            "Time",
        ],
    )
    table.add("SQLite", *_run(postgres=None))
    with Postgres() as postgres:
        table.add("PostgreSQL, crashed once", *_run(postgres))
    return [table]


def _run(postgres):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack, ThreadPoolExecutor() as pool:
        folder, started = Path(name), time.monotonic()
        settings = {"artifact_url": folder / "files"}
        if postgres:
            settings["database_url"] = postgres.new_database()
            servers = [Server(folder / f"api{i}", "--workers", "0", **settings) for i in range(2)]
            workers = [Launcher(folder / f"worker{i}", "worker", **settings) for i in range(3)]
        else:
            servers, workers = [Server(folder / "all", "--workers", "2", **settings)], []
        hosts = [stack.enter_context(host) for host in [*workers, *servers]]

        chance, submissions = random.Random(SEED), []
        for kill in range(N_KILLS):
            for number in range(kill * N_JOBS // N_KILLS, (kill + 1) * N_JOBS // N_KILLS):
                submissions.append(pool.submit(_submit, servers, number, chance.uniform(0, 3)))
            time.sleep(chance.uniform(1, 3))
            _kill_something(chance.choice(hosts), chance)
            if postgres and kill == N_KILLS // 2:
                postgres.crash()
                time.sleep(3)
                postgres.start()
            time.sleep(3)  # a start takes as long, and kills should meet working processes
        jobs = [submission.result() for submission in submissions]
        figures = _check(servers[0], jobs, folder / "files")
        return str(len(jobs)), str(N_KILLS), *map(str, figures), seconds(time.monotonic() - started)


def _submit(servers, number, delay):
    """As a careful client would: again and again with one key, until it is accepted."""
    time.sleep(delay)
    chance = random.Random(number)
    body = json.dumps(plain(noise(f"m{number % N_NAMES}", chance.choice([50, 3000, 8000, 12_000]))))
    while True:
        with suppress(httpx.TransportError):
            http = chance.choice(servers).http
            reply = http.post("/train", content=body, headers={"Idempotency-Key": str(number)})
            if reply.status_code == 202:
                return reply.json()["id"]
            assert reply.status_code == 503, reply.text
        time.sleep(0.1)


def _kill_something(host, chance):
    """kill -9 of one worker, of the command alone, or of everything on the host."""
    how = chance.choice(["worker", "worker", "command", "host"])
    if how == "worker" and (workers := host.workers()):
        with suppress(psutil.NoSuchProcess):
            chance.choice(workers).kill()
        return
    if how == "host":
        host.kill()
    host.process.kill()
    host.process.wait()
    host.launch()


def _check(server, jobs, files):
    wait_until(server.is_ready)
    ended = [server.get(f"/jobs/{job}", wait=600) for job in jobs]
    assert server.get("/jobs")["total"] == len(set(jobs)) == N_JOBS, "a retry made a second job"
    versions = [
        version
        for name in range(N_NAMES)
        for version in server.get(f"/models/m{name}/versions")["versions"]
    ]
    published = Counter(version["job"] for version in versions)
    succeeded = [job for job in ended if job["status"] == "succeeded"]
    # Three kills of one job fail it, by design, and that is reported rather than lost.
    lost = [job for job in ended if not published[job["id"]] and job["error_code"] != "worker_died"]
    twice = [job for job, count in published.items() if count > 1]
    assert not lost, lost
    assert not twice, twice
    assert {f"{v['name']}@{v['version']}" for v in versions} == {job["model"] for job in succeeded}
    for job in succeeded:
        server.predict(job["model"], X=[[0] * 8])

    owned = query(
        server, "SELECT 'models/' || file FROM model_versions UNION SELECT path FROM loose_files"
    )
    stored = {str(path.relative_to(files)).removesuffix(".draft") for path in files.glob("*/*")}
    assert stored <= {path for (path,) in owned}, "a file would never be swept up"
    ((restarts,),) = query(server, "SELECT sum(attempt - 1) FROM jobs")
    return restarts, len(succeeded), len(lost), len(twice)
