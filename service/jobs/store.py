"""Job records, and the changes of state that they allow.

DBOS delivers each job to a worker at least once. This table decides what a delivery may do:
every change is one conditional UPDATE, so a cancelled, finished or taken-over job ignores it.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, TypeVar, get_args

import sqlalchemy as sa
from pydantic import BaseModel, Field

from service.database.connection import OUTAGES, outage_cause
from service.database.queries import has_id, read_page
from service.database.tables import jobs
from service.errors import NotFoundError, ServiceError, shown
from service.jobs import events
from service.storage.files import Files, upload_path

log = logging.getLogger(__name__)
T = TypeVar("T")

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
    importance: dict[str, float] | None = Field(None, description="Each column's share, of 1.")
    positive: Any = None
    threshold: float | None = None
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
    return {"status": "failed", "report": report}


class JobStore:
    def __init__(self, files: Files) -> None:
        self.database, self.files = files.database, files

    @staticmethod
    def patiently(action: Callable[[], T]) -> T:
        """For a worker, which has nothing better to do than wait for the database."""
        while True:
            try:
                return action()
            except OUTAGES as error:
                log.warning("Waiting for the database: %s", outage_cause(error))
                time.sleep(1)

    def add(
        self, connection: sa.Connection, id: str, request: dict[str, Any], report: dict[str, Any]
    ) -> None:
        row = {"id": id, "name": request["spec"]["name"], "request": request, "report": report}
        start = {"status": "queued", "progress": 0, "attempt": 0, "crashes": 0}
        connection.execute(jobs.insert().values(**row, **start, created_at=time.time()))

    def get(self, id: str) -> Job:
        with self.database.connect() as connection:
            row = connection.execute(sa.select(*_COLUMNS).where(has_id(jobs, id))).first()
        if row is None:
            raise NotFoundError(f"There is no job {shown(id)}.", code="job_not_found")
        return _to_job(row)

    def page(self, status: Status | None, offset: int, limit: int) -> tuple[int, list[Job]]:
        query = sa.select(*_COLUMNS).order_by(jobs.c.created_at.desc())
        with self.database.connect() as connection:
            chosen = query.where(jobs.c.status == status) if status else query
            total, rows = read_page(connection, chosen, offset, limit)
        return total, [_to_job(row) for row in rows]

    def counts(self) -> dict[str, int]:
        query = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        with self.database.connect() as connection:
            return dict.fromkeys(get_args(Status), 0) | dict(connection.execute(query).all())

    def oldest_queued(self) -> float | None:
        query = sa.select(sa.func.min(jobs.c.created_at)).where(jobs.c.status == "queued")
        with self.database.connect() as connection:
            return connection.execute(query).scalar()

    def cancel(self, id: str) -> bool:
        """Whether the job was still unfinished."""
        unfinished = jobs.update().where(has_id(jobs, id), jobs.c.status.in_(UNFINISHED))
        with self.database.begin() as connection:
            return self._end(connection, id, unfinished.values(status="cancelled"))

    def claim(self, id: str, worker: str) -> Claim | None:
        """Start the job, unless it is finished or has now killed too many workers."""
        has_lost_its_worker = (jobs.c.status == "running") & (jobs.c.worker != worker)
        start = (
            jobs.update()
            .where(jobs.c.id == id, jobs.c.status.in_(UNFINISHED))
            .values(status="running", worker=worker, progress=0, started_at=time.time())
            .values(attempt=jobs.c.attempt + 1)
            .values(crashes=jobs.c.crashes + sa.case((has_lost_its_worker, 1), else_=0))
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
            self._end(connection, id, _while_held(claim).values(_failure(error)))
        return None

    def report_progress(self, claim: Claim, progress: float, new: Sequence[events.Event]) -> bool:
        """Whether the claim still holds."""
        with self.database.begin() as connection:
            holds = connection.execute(_while_held(claim).values(progress=progress)).rowcount > 0
            if holds and new:
                events.append(connection, claim.job, new)
        return holds

    def succeed(
        self,
        connection: sa.Connection,
        claim: Claim,
        publish: Callable[[sa.Connection], dict[str, Any]],
    ) -> bool:
        """If the claim still holds, publish and record the report."""
        done = _while_held(claim).values(status="succeeded", progress=1)
        if holds := self._end(connection, claim.job, done):
            report = publish(connection)
            connection.execute(jobs.update().where(jobs.c.id == claim.job).values(report=report))
        return holds

    def fail(self, claim: Claim, error: ServiceError) -> None:
        with self.database.begin() as connection:
            self._end(connection, claim.job, _while_held(claim).values(_failure(error)))

    def release(self, worker: str) -> None:
        """Put a stopping worker's job back, without counting a crash."""
        with self.database.begin() as connection:
            connection.execute(_running_on(worker).values(status="queued", progress=0))

    def _end(self, connection: sa.Connection, id: str, change: sa.Update) -> bool:
        if has_ended := connection.execute(change.values(finished_at=time.time())).rowcount > 0:
            self.files.discard(connection, upload_path(id))
        return has_ended


def count_queued(connection: sa.Connection) -> int:
    query = sa.select(sa.func.count()).where(jobs.c.status == "queued")
    return connection.execute(query).scalar_one()


def _while_held(claim: Claim) -> sa.Update:
    is_held = jobs.c.attempt == claim.attempt, jobs.c.status == "running"
    return jobs.update().where(jobs.c.id == claim.job, *is_held)


def _running_on(worker: str) -> sa.Update:
    return jobs.update().where(jobs.c.worker == worker, jobs.c.status == "running")


def note_exit(database: sa.Engine, worker: str, cause: str) -> None:
    with database.begin() as connection:
        connection.execute(_running_on(worker).values(last_exit=cause))
