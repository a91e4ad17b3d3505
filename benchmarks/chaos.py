"""Jobs through random faults. Each must publish exactly once, and never wait needlessly."""

import json
import random
import sqlite3
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import psycopg

from benchmarks.faults import Faults, MissedError
from benchmarks.report import Table, seconds
from service.database.connection import OUTAGES, connect
from service.settings import Settings
from tests.programs import Postgres, s3_bucket
from tests.server import Launcher, Server, plain, wait_until
from tests.service.examples import noise, query

# For each of the two services, which run side by side.
N_FAULTS, FAULTS_A_SECOND, FAULTS_A_JOB = 500, 1.1, 4
N_NAMES, SEED = 10, 0
# In an idle worker's own heartbeats, a second apart. Declaring another dead takes six.
MOST_BEATS_BESIDE_A_WAITING_JOB = 20
_MISSES = (MissedError, psutil.Error, psycopg.OperationalError, sqlite3.OperationalError)


def chaos(only):
    with Postgres() as postgres, ThreadPoolExecutor() as pool:
        runs = dict(zip(["SQLite", "PostgreSQL"], pool.map(_run, [None, postgres]), strict=True))
    outcomes = Table("Chaos", ["", *runs])
    for name in runs["SQLite"][0]:
        outcomes.add(name, *(str(figures[name]) for figures, _ in runs.values()))
    kinds = Table("Faults", ["Fault", *runs])
    for name, _ in sum((counts for _, counts in runs.values()), Counter()).most_common():
        words = name.replace("_", " ").capitalize().replace("api", "API").replace("s3", "S3")
        kinds.add(words, *(str(counts[name]) for _, counts in runs.values()))
    return [outcomes, kinds]


def _run(postgres):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, started = Path(name), time.monotonic()
        settings, _, s3 = stack.enter_context(s3_bucket())
        if postgres:
            settings["database_url"] = postgres.new_database()
            servers = [Server(folder / f"api{i}", "--workers", "0", **settings) for i in range(2)]
            workers = [Launcher(folder / f"worker{i}", "worker", **settings) for i in range(3)]
        else:
            servers, workers = [Server(folder / "all", "--workers", "2", **settings)], []
        hosts = [stack.enter_context(host) for host in [*workers, *servers]]
        pool, ended = stack.enter_context(ThreadPoolExecutor(N_FAULTS)), threading.Event()
        stack.callback(ended.set)
        pool.submit(_restart_hosts, hosts, ended)
        idling = pool.submit(_longest_idling, servers[0], ended)
        counts, jobs = _strike(Faults(hosts, servers, s3, postgres), servers, pool)
        figures = _check(servers[0], jobs, s3)
        ended.set()
        assert idling.result() <= MOST_BEATS_BESIDE_A_WAITING_JOB, idling.result()
        figures["Longest that a worker idled beside a waiting job"] = f"{idling.result()} s"
        figures["Time"] = seconds(time.monotonic() - started)
        return {"Faults": counts.total()} | figures, counts


def _strike(faults, servers, pool):
    """Returns how often each fault struck, and the jobs that were accepted meanwhile."""

    def strike_once(number):
        chance, weights = random.Random(f"{SEED} {number}"), faults.by_weight()
        while True:
            (fault,) = chance.choices(list(weights), list(weights.values()))
            with suppress(*_MISSES):
                fault(chance)
                return fault.__name__

    strikes, submissions = [], []
    for number in range(N_FAULTS):
        if number % FAULTS_A_JOB == 0:
            submissions.append(pool.submit(_submit, servers, number // FAULTS_A_JOB))
        time.sleep(random.Random(number).expovariate(FAULTS_A_SECOND))
        strikes.append(pool.submit(strike_once, number))
    return Counter(s.result() for s in strikes), [s.result() for s in submissions]


def _restart_hosts(hosts, ended):
    """As an orchestrator would."""
    while not ended.wait(0.2):
        for host in hosts:
            if host.process.poll() is not None:
                host.launch()


def _longest_idling(server, ended):
    """The most heartbeats that one worker made without work, while one job went unattended."""
    url = server.environment.get("SVM_DATABASE_URL")
    database = connect(Settings(data_dir=server.data_dir, database_url=url))
    idle = """SELECT id, (SELECT max(started_at) FROM jobs WHERE worker = workers.id), beats
        FROM workers WHERE NOT is_spare
        AND id NOT IN (SELECT worker FROM jobs WHERE status = 'running')"""
    unattended = """SELECT id, attempt FROM jobs WHERE status = 'queued' OR status = 'running'
        AND worker NOT IN (SELECT id FROM workers WHERE beat_at > {} - 2)"""
    since, longest = {}, 0
    while not ended.wait(0.5):
        with suppress(*OUTAGES), database.connect() as connection:
            workers = connection.exec_driver_sql(idle).all()
            jobs = connection.exec_driver_sql(unattended.format(time.time())).all()
            now = {(*job, id, last): beats for job in jobs for id, last, beats in workers}
            since = {pair: since.get(pair, beats) for pair, beats in now.items()}
            longest = max([longest, *(now[pair] - since[pair] for pair in now)])
    return longest


def _submit(servers, number):
    """As a careful client would: again and again with one key, until it is accepted."""
    chance = random.Random(number)
    body = json.dumps(plain(noise(f"m{number % N_NAMES}", chance.choice([50, 1000, 3000, 8000]))))
    while True:
        with suppress(httpx.TransportError):
            http = chance.choice(servers).http
            reply = http.post("/train", content=body, headers={"Idempotency-Key": str(number)})
            if reply.status_code == 202:
                return reply.json()["id"]
            assert reply.status_code == 503, reply.text
        time.sleep(0.5)


def _check(server, jobs, s3):
    wait_until(lambda: server.process.poll() is None)
    wait_until(server.is_ready)
    ended = [server.get(f"/jobs/{job}", wait=600) for job in jobs]
    assert server.get("/jobs")["total"] == len(set(jobs)) == len(jobs), "a retry made a second job"
    versions = [
        version
        for name in range(N_NAMES)
        for version in server.get(f"/models/m{name}/versions")["versions"]
    ]
    published = Counter(version["job"] for version in versions)
    succeeded = [job for job in ended if job["status"] == "succeeded"]
    # Three deaths of one job fail it, by design, and that is reported rather than lost.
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
    stored = {key.removeprefix("prefix/") for key in s3.list_keys()}
    assert stored <= {path for (path,) in owned}, "a file would never be swept up"
    ((restarts,),) = query(server, "SELECT sum(attempt - 1) FROM jobs")
    return {
        "Jobs": len(jobs),
        "Runs cut short": restarts,
        "Succeeded": len(succeeded),
        "Failed, after three deaths of their worker": len(jobs) - len(succeeded) - len(lost),
        "Lost": len(lost),
        "Published twice": len(twice),
    }
