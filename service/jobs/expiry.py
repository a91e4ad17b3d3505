"""Deleting the records that have outlived SVM_KEEP_JOBS_DAYS."""

import time
from collections import Counter
from collections.abc import Callable

import sqlalchemy as sa

from service.database.queries import in_batches, upsert
from service.database.shrinking import shrink
from service.database.tables import expired_jobs, idempotency_keys, job_events, jobs, versions

_SECONDS_A_DAY = 86_400


def expire(database: sa.Engine, days: float) -> None:
    """A job stays for as long as the version that it made, and a key for at least a day."""
    now = time.time()
    _delete(database, jobs, _delete_jobs, now - days * _SECONDS_A_DAY)
    _delete(database, idempotency_keys, _delete_keys, now - max(days, 1) * _SECONDS_A_DAY)


def _delete(
    database: sa.Engine,
    table: sa.Table,
    delete_some: Callable[[sa.Connection, float, int], int],
    before: float,
) -> None:
    def delete_batch(size: int) -> int:
        with database.begin() as connection:
            return delete_some(connection, before, size)

    shrink(database, table.name, in_batches(delete_batch))


def _delete_jobs(connection: sa.Connection, before: float, most: int) -> int:
    has_model = sa.exists().where(versions.c.job == jobs.c.id)
    due = sa.select(jobs.c.id).where(jobs.c.kept_since < before, ~has_model).limit(most)
    if not (ids := connection.execute(due.with_for_update(skip_locked=True)).scalars().all()):
        return 0
    connection.execute(job_events.delete().where(job_events.c.job.in_(ids)))
    deleted = connection.execute(jobs.delete().where(jobs.c.id.in_(ids)).returning(jobs.c.status))
    counts = Counter(deleted.scalars())
    for status, count in sorted(counts.items()):  # in one order, or two workers could deadlock
        first = {"status": status, "n_jobs": count}
        upsert(connection, expired_jobs, first, n_jobs=expired_jobs.c.n_jobs + count)
    return counts.total()


def _delete_keys(connection: sa.Connection, before: float, most: int) -> int:
    keys = idempotency_keys
    due = sa.select(keys.c.key).where(keys.c.created_at < before).limit(most)
    unlocked = due.with_for_update(skip_locked=True)
    return connection.execute(keys.delete().where(keys.c.key.in_(unlocked))).rowcount
