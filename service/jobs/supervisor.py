"""Keeping the job table and DBOS's queue in agreement, so that neither can strand a job.

Every worker does this. The table is the truth: a job runs only while a living worker is at it,
and each job that waits has a delivery on its way. A delivery too many does no harm.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dbos import DBOS

from service.jobs.delivery import TRAIN, Delivery
from service.jobs.liveness import Observer
from service.jobs.store import JobStore

log = logging.getLogger(__name__)

# Work that has gone on this long is worth starting a spare worker for.
_SECONDS_UNTIL_LONG = 2.0


class Activity:
    """Whether this worker is at work, and for how long that has been so."""

    def __init__(self) -> None:
        self._state = False, time.monotonic()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._state = True, time.monotonic()
        try:
            yield
        finally:
            self._state = False, time.monotonic()

    def has_worked_for(self, seconds: float) -> bool:
        is_working, since = self._state
        return is_working and time.monotonic() - since >= seconds

    def has_idled_for(self, seconds: float) -> bool:
        is_working, since = self._state
        return not is_working and time.monotonic() - since >= seconds


class Supervisor:
    def __init__(
        self, store: JobStore, observer: Observer, activity: Activity, worker: str, is_spare: bool
    ) -> None:
        self._store, self._observer, self._activity = store, observer, activity
        self._worker, self._is_spare = worker, is_spare
        self._delivery = Delivery(store.database)
        self._waiting: set[str] = set()
        self._own_work: set[str] = set()
        self.wants_spare = False

    def look(self) -> None:
        """Call about once a second."""
        self._observer.living()
        jobs = self._store.unfinished()
        self._put_back_abandoned(jobs)
        self._find_room_for_small(jobs)
        if jobs:
            self._take_over()
        if self._activity.has_idled_for(1) and any(job.status == "queued" for job in jobs):
            self.redeliver()

    def redeliver(self) -> None:
        """Enqueue the waiting jobs whose delivery has ended without them, or is missing."""
        waiting = [job.id for job in self._store.unfinished() if job.status == "queued"]
        active = self._delivery.active()
        if stranded := [id for id in waiting if id not in active]:
            self._delivery.forget_ended()
            for id in stranded:
                with self._store.database.begin() as connection:
                    self._delivery.enqueue(connection, TRAIN, id)

    def _put_back_abandoned(self, jobs: Sequence[Any]) -> None:
        # Asked after the jobs were read, so one that was running here has ended, or was dropped.
        is_idle = self._activity.has_idled_for(0)
        for job in jobs:
            is_own = job.status == "running" and job.worker == self._worker
            if job.is_orphan or (is_own and is_idle):
                self._store.release_after_crash(job.id, job.attempt)

    def _take_over(self) -> None:
        """Take back what DBOS handed to dead workers, or to this one without starting it."""
        taken = self._delivery.taken()
        failed = set(taken.values()) - self._observer.living()
        before = self._own_work
        self._own_work = {id for id, worker in taken.items() if worker == self._worker}
        if before & self._own_work and self._activity.has_idled_for(3):
            failed.add(self._worker)
        if failed:
            DBOS.recover_workflows(sorted(failed))

    def _find_room_for_small(self, jobs: Sequence[Any]) -> None:
        """Only for those that waited at the last look too: an idle worker would have them."""
        small = [job for job in jobs if job.status == "queued" and job.small_size is not None]
        overdue = [job for job in small if job.id in self._waiting]
        self._waiting = {job.id for job in small}
        self.wants_spare = bool(overdue) and self._activity.has_worked_for(_SECONDS_UNTIL_LONG)
        if self._is_spare and overdue:
            offered = {id.partition("/")[0] for id in self._delivery.active() if "/" in id}
            for job in (job for job in overdue if job.id not in offered):
                with self._store.database.begin() as connection:
                    self._delivery.offer_to_spares(connection, job.id, job.attempt, job.small_size)
