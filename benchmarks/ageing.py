"""The database's size and an idle worker's CPU, on the first day and after many jobs expired."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from sklearn.datasets import load_iris

from benchmarks.report import Table
from tests.programs import Postgres
from tests.server import Launcher, Server, wait_until
from tests.service.examples import query

N_JOBS = 100_000
SECONDS_IDLE = 60  # which takes in one sweep


def ageing(only):
    columns = ["Size at first", f"With {N_JOBS:,} jobs", "After they expired"]
    table = Table("Ageing", ["Database", *columns, "Idle CPU at first", "Idle CPU after"])
    with Postgres() as postgres, ThreadPoolExecutor() as pool:
        databases = {"SQLite": {}, "PostgreSQL": {"database_url": postgres.new_database()}}
        for name, cells in zip(databases, pool.map(_run, databases.values()), strict=True):
            table.add(name, *cells)
    return [table]


def _run(settings):
    schema = "dbos." if settings else ""
    tables = {"jobs": "id", "idempotency_keys": "key"}
    tables |= {
        f"{schema}workflow_{part}": "workflow_uuid" for part in ("status", "input", "output")
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "--workers", "0", **settings) as server,
    ):
        with Launcher(folder, "worker", **settings) as host:
            X, y = load_iris(return_X_y=True)
            job = server.train(name="iris", X=X, y=y, headers={"Idempotency-Key": "iris"})
            wait_until(lambda: query(server, f"SELECT 1 FROM {schema}workflow_output"))
            for number, table in enumerate(tables):
                query(server, f"CREATE TABLE sample_{number} AS SELECT * FROM {table}")
            first_cpu, first_size = _idle_cpu(host), _size(server)
        for number, (table, key) in enumerate(tables.items()):
            _insert_copies(server, f"sample_{number}", table, key)
        query(server, "UPDATE jobs SET kept_since = kept_since - 31 * 86400")
        query(server, "UPDATE idempotency_keys SET created_at = created_at - 31 * 86400")
        full_size = _size(server)
        with Launcher(folder, "worker", **settings) as host:
            while any(query(server, f"SELECT 1 FROM {table} LIMIT 1 OFFSET 1") for table in tables):
                time.sleep(2)
            time.sleep(10)  # for the last table to shrink
            last_cpu, last_size = _idle_cpu(host), _size(server)
        assert server.get("/jobs")["jobs"][0]["id"] == job["id"], "a living model lost its job"
        counted = f'svm_jobs_finished_total{{status="succeeded"}} {N_JOBS + 1}'
        assert counted in server.http.get("/metrics").text
    return first_size, full_size, last_size, first_cpu, last_cpu


def _insert_copies(server, sample, table, key):
    """With DBOS's rows too, as if a release that kept them had run the jobs."""
    if "SVM_DATABASE_URL" in server.environment:
        names = f"SELECT column_name FROM information_schema.columns WHERE table_name = '{sample}'"
    else:
        names = f"SELECT name FROM pragma_table_info('{sample}')"
    others = ", ".join(f'"{name}"' for (name,) in query(server, names) if name != key)
    query(
        server,
        f"""INSERT INTO {table} ({key}, {others})
        WITH RECURSIVE numbers (n) AS
            (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {N_JOBS})
        SELECT substr(n || 'f' || {key}, 1, 32), {others} FROM numbers, {sample}""",
    )


def _size(server):
    if "SVM_DATABASE_URL" in server.environment:
        ((size,),) = query(server, "SELECT pg_database_size(current_database())")
    else:
        query(server, "PRAGMA wal_checkpoint(TRUNCATE)")
        size = (server.data_dir / "service.db").stat().st_size
    return f"{size / 2**20:,.2f} MB"


def _idle_cpu(host):
    (worker,) = host.workers()
    before = sum(worker.cpu_times()[:2])
    time.sleep(SECONDS_IDLE)
    return f"{(sum(worker.cpu_times()[:2]) - before) / SECONDS_IDLE:.1%}"
