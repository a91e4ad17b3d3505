"""Job records, and the changes of state that they allow.

DBOS delivers each job to a worker at least once. This table decides what a delivery may do:
every change is one conditional UPDATE, so a cancelled, finished or taken-over job ignores it.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel, Field

from service.database.paging import read_page
from service.database.tables import jobs
from service.errors import NotFoundError, ServiceError, shown

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
MOST_CRASHES = 3


class Job(BaseModel):
    id: str
    name: str
    status: Status
    progress: float = Field(description="An estimate that rises from 0 to 1.")
    model: str | None = Field(None, examples=["xor@1"])
    task: str | None = None
    n_rows: int | None = None
    n_rows_dropped: int | None = Field(None, description="Rows without a target.")
    left_out: dict[str, str] = Field({}, description="Columns that were not used, and why.")
    n_support: int | None = None
    kkt_gap: float | None = None
    objective: list[float] | None = None
    metrics: dict[str, Any] | None = None
    tuning: dict[str, Any] | None = None
    warnings: list[str] = []
    error: str | None = None
    error_code: str | None = None
    error_details: list[dict[str, Any]] = []
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


@dataclass(frozen=True)
class Claim:
    """One worker's right to run a job, which lasts until another claims it."""

    job: str
    attempt: int
    request: dict[str, Any]


_COLUMNS = [jobs.c.report, *(column for column in jobs.c if column.name in Job.model_fields)]


def _to_job(row: Any) -> Job:
    fields = row._asdict()
    return Job(**fields.pop("report"), **fields)


def _failure(error: ServiceError) -> dict[str, Any]:
    report = {"error": error.message, "error_code": error.code, "error_details": error.details}
    return {"status": "failed", "report": report, "finished_at": time.time()}


class JobStore:
    def __init__(self, database: sa.Engine) -> None:
        self.database = database

    def add(
        self, connection: sa.Connection, id: str, request: dict[str, Any], report: dict[str, Any]
    ) -> None:
        row = {"id": id, "name": request["spec"]["name"], "request": request, "report": report}
        start = {"status": "queued", "progress": 0, "attempt": 0, "crashes": 0}
        connection.execute(jobs.insert().values(**row, **start, created_at=time.time()))

    def get(self, id: str) -> Job:
        with self.database.connect() as connection:
            row = connection.execute(sa.select(*_COLUMNS).where(jobs.c.id == id)).first()
        if row is None:
            raise NotFoundError(f"There is no job {shown(id)}.", code="job_not_found")
        return _to_job(row)

    def page(self, status: Status | None, offset: int, limit: int) -> tuple[int, list[Job]]:
        query = sa.select(*_COLUMNS).order_by(jobs.c.created_at.desc())
        with self.database.connect() as connection:
            chosen = query.where(jobs.c.status == status) if status else query
            total, rows = read_page(connection, chosen, offset, limit)
        return total, [_to_job(row) for row in rows]

    def cancel(self, id: str) -> bool:
        """Whether the job was still unfinished."""
        unfinished = jobs.update().where(jobs.c.id == id, jobs.c.status.in_(UNFINISHED))
        return self._run(unfinished.values(status="cancelled", finished_at=time.time()))

    def claim(self, id: str, worker: str) -> Claim | None:
        """Start the job, unless it is finished or has now killed too many workers."""
        start = (
            jobs.update()
            .where(jobs.c.id == id, jobs.c.status.in_(UNFINISHED))
            .values(status="running", worker=worker, progress=0, started_at=time.time())
            .values(attempt=jobs.c.attempt + 1)
            # A job that is still marked as running has lost its worker.
            .values(crashes=jobs.c.crashes + sa.case((jobs.c.status == "running", 1), else_=0))
            .returning(jobs.c.attempt, jobs.c.request, jobs.c.crashes, jobs.c.last_exit)
        )
        with self.database.begin() as connection:
            row = connection.execute(start).first()
            if row is None:
                return None
            claim = Claim(id, row.attempt, row.request)
            if row.crashes < MOST_CRASHES:
                return claim
            cause = row.last_exit or "stopped without a trace"
            message = f"The job's worker died {MOST_CRASHES} times. The last one {cause}."
            error = ServiceError(message, code="worker_died")
            connection.execute(_while_held(claim).values(_failure(error)))
        return None

    def report_progress(self, claim: Claim, progress: float) -> bool:
        """Whether the claim still holds."""
        return self._run(_while_held(claim).values(progress=progress))

    def succeed(self, claim: Claim, publish: Callable[[sa.Connection], dict[str, Any]]) -> bool:
        """If the claim still holds, publish and record the report in one transaction."""
        done = _while_held(claim).values(status="succeeded", progress=1, finished_at=time.time())
        with self.database.begin() as connection:
            if connection.execute(done).rowcount == 0:
                return False
            report = publish(connection)
            connection.execute(jobs.update().where(jobs.c.id == claim.job).values(report=report))
        return True

    def fail(self, claim: Claim, error: ServiceError) -> bool:
        return self._run(_while_held(claim).values(_failure(error)))

    def release(self, worker: str) -> None:
        """Put a stopping worker's job back, without counting a crash."""
        self._run(_running_on(worker).values(status="queued", progress=0))

    def note_exit(self, worker: str, cause: str) -> None:
        self._run(_running_on(worker).values(last_exit=cause))

    def _run(self, statement: sa.Update) -> bool:
        with self.database.begin() as connection:
            return connection.execute(statement).rowcount > 0


def _while_held(claim: Claim) -> sa.Update:
    is_held = jobs.c.attempt == claim.attempt, jobs.c.status == "running"
    return jobs.update().where(jobs.c.id == claim.job, *is_held)


def _running_on(worker: str) -> sa.Update:
    return jobs.update().where(jobs.c.worker == worker, jobs.c.status == "running")
