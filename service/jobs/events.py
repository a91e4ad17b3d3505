"""The events that a running job leaves for those who watch it."""

import time
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from service.database.tables import job_events, jobs

# They hold training rows, and are of use only to someone who watches.
_SECONDS_KEPT = 3600

Event = tuple[str, str]  # its kind, and its content as JSON


def append(connection: sa.Connection, job: str, events: Sequence[Event]) -> None:
    """Call in a transaction that has locked the job's row."""
    newest = sa.select(sa.func.max(job_events.c.number)).where(job_events.c.job == job)
    first = (connection.execute(newest).scalar() or 0) + 1
    rows = [
        {"job": job, "number": number, "kind": kind, "data": data}
        for number, (kind, data) in enumerate(events, first)
    ]
    connection.execute(job_events.insert(), rows)


def read_after(database: sa.Engine, job: str, number: int) -> Sequence[Any]:
    query = job_events.select().where(job_events.c.job == job, job_events.c.number > number)
    with database.connect() as connection:
        return connection.execute(query.order_by(job_events.c.number)).all()


def delete_old(database: sa.Engine) -> None:
    is_old = jobs.c.id == job_events.c.job, jobs.c.finished_at < time.time() - _SECONDS_KEPT
    with database.begin() as connection:
        connection.execute(job_events.delete().where(sa.exists().where(*is_old)))
