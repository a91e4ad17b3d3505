"""Job records, and the changes of state that they allow.

DBOS delivers each job to a worker at least once. This table decides what a delivery may do:
every change is one conditional UPDATE, so a cancelled, finished or taken-over job ignores it.
"""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

import sqlalchemy as sa

from service.database.connection import OUTAGES, outage_cause
from service.database.queries import has_id, read_page
from service.database.tables import expired_jobs, jobs, workers
from service.errors import NotFoundError, ServiceError, shown
from service.jobs import events
from service.jobs.records import UNFINISHED, Job, JobSummary, Status, report_columns, summarise
from service.storage.files import Files, upload_path

log = logging.getLogger(__name__)

MOST_CRASHES = 3


@dataclass(frozen=True)
class Claim:
    """One worker's right to run a job, which lasts until the job is put back or ends."""

    job: str
    attempt: int
    request: dict[str, Any]


_COLUMNS = [column for column in jobs.c if column.name in Job.model_fields]
_SUMMARIES = sa.select(sa.func.coalesce(jobs.c.summary, jobs.c.report).label("report"), *_COLUMNS)
_IS_ORPHAN = (jobs.c.status == "running") & jobs.c.worker.not_in(sa.select(workers.c.id))
_PUT_BACK = {"status": "queued", "progress": 0}


def _to_summary(row: Any) -> JobSummary:
    fields = row._asdict()
    return JobSummary(**summarise(fields.pop("report")), **fields)


def _failure(error: ServiceError) -> dict[str, Any]:
    report = {"error": error.message, "error_code": error.code, "error_details": error.details}
    return {"status": "failed", **report_columns(report)}


class JobStore:
    def __init__(self, files: Files) -> None:
        self.database, self.files = files.database, files

    @staticmethod
    def patiently[T](action: Callable[[], T]) -> T:
        """For a worker, which has nothing better to do than wait for the database."""
        while True:
            try:
                return action()
            except OUTAGES as error:
                log.warning("Waiting for the database: %s", outage_cause(error))
                time.sleep(1)

    def add(
        self,
        connection: sa.Connection,
        id: str,
        request: dict[str, Any],
        report: dict[str, Any],
        small_size: int | None = None,
    ) -> None:
        row = {"id": id, "name": request["spec"]["name"], "request": request, "report": report}
        start = {"attempt": 0, "crashes": 0, "small_size": small_size, "created_at": time.time()}
        connection.execute(jobs.insert().values(**row, **start, **_PUT_BACK))

    def get(self, id: str) -> Job:
        fields = self._find(id, sa.select(jobs.c.report, *_COLUMNS))._asdict()
        return Job(**fields.pop("report"), **fields)

    def summary(self, id: str) -> JobSummary:
        return _to_summary(self._find(id, _SUMMARIES))

    def _find(self, id: str, query: sa.Select[Any]) -> Any:
        with self.database.connect() as connection:
            row = connection.execute(query.where(has_id(jobs, id))).first()
        if row is None:
            raise NotFoundError(f"There is no job {shown(id)}.", code="job_not_found")
        return row

    def page(self, status: Status | None, offset: int, limit: int) -> tuple[int, list[JobSummary]]:
        query = _SUMMARIES.order_by(jobs.c.created_at.desc())
        with self.database.connect() as connection:
            chosen = query.where(jobs.c.status == status) if status else query
            total, rows = read_page(connection, chosen, offset, limit)
        return total, [_to_summary(row) for row in rows]

    def counts(self) -> dict[str, int]:
        """By status, with the jobs that have expired."""
        kept = sa.select(jobs.c.status, sa.func.count()).group_by(jobs.c.status)
        counts = dict.fromkeys(get_args(Status), 0)
        with self.database.connect() as connection:
            for status, count in connection.execute(kept.union_all(expired_jobs.select())):
                counts[status] += count
        return counts

    def unfinished(self) -> Sequence[Any]:
        """Oldest first, with what a supervisor needs to know of each."""
        wanted = jobs.c["id", "status", "worker", "attempt", "small_size"]
        query = sa.select(*wanted, _IS_ORPHAN.label("is_orphan")).order_by(jobs.c.created_at)
        with self.database.connect() as connection:
            return connection.execute(query.where(jobs.c.status.in_(UNFINISHED))).all()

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
        """Start the job, unless it is finished, is another's, or has killed too many workers."""
        # It is already this worker's if the reply to an earlier claim was lost.
        is_own = (jobs.c.status == "running") & (jobs.c.worker == worker)
        start = (
            jobs.update()
            .where(jobs.c.id == id, (jobs.c.status == "queued") | is_own)
            .values(status="running", worker=worker, progress=0, started_at=time.time())
            .values(attempt=jobs.c.attempt + 1)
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

    def holds(self, claim: Claim) -> bool:
        with self.database.connect() as connection:
            return bool(connection.execute(sa.select(sa.exists().where(_is_held(claim)))).scalar())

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
            report = report_columns(publish(connection))
            connection.execute(jobs.update().where(jobs.c.id == claim.job).values(report))
        return holds

    def fail(self, claim: Claim, error: ServiceError) -> None:
        with self.database.begin() as connection:
            self._end(connection, claim.job, _while_held(claim).values(_failure(error)))

    def release(self, worker: str) -> None:
        """Put a stopping worker's job back, without counting a crash."""
        with self.database.begin() as connection:
            connection.execute(_running_on(worker).values(_PUT_BACK))

    def release_as_long(self, claim: Claim) -> None:
        """Put a small job back, for a worker that is not a spare."""
        with self.database.begin() as connection:
            connection.execute(_while_held(claim).values(**_PUT_BACK, small_size=None))

    def release_after_crash(self, id: str, attempt: int) -> None:
        held = _while_held(Claim(id, attempt, {}))
        with self.database.begin() as connection:
            connection.execute(held.values(**_PUT_BACK, crashes=jobs.c.crashes + 1))

    def _end(self, connection: sa.Connection, id: str, change: sa.Update) -> bool:
        now = time.time()
        change = change.values(finished_at=now, kept_since=now, request={})
        if has_ended := connection.execute(change).rowcount > 0:
            self.files.discard(connection, upload_path(id))
        return has_ended


def count_queued(connection: sa.Connection) -> int:
    query = sa.select(sa.func.count()).where(jobs.c.status == "queued")
    return connection.execute(query).scalar_one()


def _is_held(claim: Claim) -> sa.ColumnElement[bool]:
    is_this_attempt = (jobs.c.id == claim.job) & (jobs.c.attempt == claim.attempt)
    return is_this_attempt & (jobs.c.status == "running")


def _while_held(claim: Claim) -> sa.Update:
    return jobs.update().where(_is_held(claim))


def _running_on(worker: str) -> sa.Update:
    return jobs.update().where(jobs.c.worker == worker, jobs.c.status == "running")


def note_exit(database: sa.Engine, worker: str, cause: str) -> None:
    with database.begin() as connection:
        connection.execute(_running_on(worker).values(last_exit=cause))
