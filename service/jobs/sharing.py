"""Spreading a search over idle workers.

The job's worker lists the batches as parts, and works through them itself. Any other worker may
take one. Nothing depends on those helpers: a part whose helper dies or gives up is free again.
"""

import logging
import time
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from service.database.connection import OUTAGES
from service.database.tables import jobs, workers
from service.database.tables import search_parts as parts
from service.jobs.delivery import SCORE_PART, Delivery
from service.jobs.store import Claim, JobStore
from service.storage.files import upload_path
from service.storage.packing import pack, unpack
from service.training.batches import Point, Score, SearchData, score_here
from service.training.resources import Resources

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 0.05
_IS_FREE = parts.c.scores.is_(None) & (
    parts.c.worker.is_(None) | parts.c.worker.not_in(sa.select(workers.c.id))
)
_IS_WANTED = sa.exists().where(
    jobs.c.id == parts.c.job, jobs.c.attempt == parts.c.attempt, jobs.c.status == "running"
)


class _NotWantedError(Exception):
    pass


class Sharing:
    def __init__(self, store: JobStore, worker: str) -> None:
        self._store, self._files, self._worker = store, store.files, worker
        self._database, self._delivery = store.database, Delivery(store.database)

    def spread(
        self,
        claim: Claim,
        seconds: float,
        data: SearchData,
        batches: list[list[Point]],
        done: dict[int, list[Score]],
        report: Callable[[], None],
    ) -> None:
        search = uuid.uuid4().hex
        with suppress(OSError, *OUTAGES):  # the work can always be done here
            if len(batches) > 1 and self._has_colleagues():
                try:
                    self._offer(search, claim, seconds, data, batches)
                    self._work_through(search, data, len(batches), done, report)
                finally:
                    with suppress(*OUTAGES):
                        self._run(parts.delete().where(parts.c.search == search))
                    self._files.abandon(upload_path(search))
        score_here(data, batches, done, report)

    def _has_colleagues(self) -> bool:
        return bool(
            self._run(workers.select().where(workers.c.id != self._worker, ~workers.c.is_spare))
        )

    def _offer(
        self,
        search: str,
        claim: Claim,
        seconds: float,
        data: SearchData,
        batches: list[list[Point]],
    ) -> None:
        with self._files.create(upload_path(search), seconds) as file:
            pack(data.to_plain(), file)
        row = {"search": search, "job": claim.job, "attempt": claim.attempt}
        with self._database.begin() as connection:
            for number, points in enumerate(batches):
                connection.execute(parts.insert().values(**row, number=number, points=points))
                self._delivery.enqueue(connection, SCORE_PART, f"{search}/{number}")

    def _work_through(
        self,
        search: str,
        data: SearchData,
        n_parts: int,
        done: dict[int, list[Score]],
        report: Callable[[], None],
    ) -> None:
        scored = sa.select(parts.c.number, parts.c.scores).where(
            parts.c.search == search, parts.c.scores.is_not(None)
        )
        while len(done) < n_parts:
            if part := self._take(search):
                self._finish(part, data.score(part.points, report))
            else:
                report()
                time.sleep(_SECONDS_BETWEEN_LOOKS)
            done |= {part.number: list(map(tuple, part.scores)) for part in self._run(scored)}

    def help(self, invitation: str, resources: Resources) -> None:
        """Score one free part of the search."""
        search = invitation.partition("/")[0]
        if not (part := self._take(search)):
            return

        def check() -> None:
            with suppress(*OUTAGES):
                if not self._run(sa.select(parts.c.number).where(*self._own(part), _IS_WANTED)):
                    raise _NotWantedError

        scores = None
        try:
            with self._files.open(upload_path(search)) as file:
                plain = unpack(zipfile.ZipFile(file))
            own = {"n_jobs": resources.threads, "cache_size": resources.cache_size_mb}
            scores = SearchData.from_plain(plain, **own).score(part.points, check)
            log.info("Scored part of the search of job %s", part.job, extra={"job": part.job})
        except _NotWantedError:
            pass
        except Exception as error:  # the job's own worker will meet it too, and report it
            log.warning("Gave up a part of job %s, after %s", part.job, type(error).__name__)
        self._store.patiently(lambda: self._finish(part, scores))

    def _take(self, search: str) -> Any:
        is_open = parts.c.search == search, _IS_FREE, _IS_WANTED
        for (number,) in self._run(sa.select(parts.c.number).where(*is_open).order_by("number")):
            take = parts.update().where(*is_open, parts.c.number == number)
            if taken := self._run(take.values(worker=self._worker).returning(parts)):
                return taken[0]
        return None

    def _finish(self, part: Any, scores: list[Score] | None) -> None:
        changes = {"worker": None} if scores is None else {"scores": scores}
        self._run(parts.update().where(*self._own(part)).values(changes))

    def _own(self, part: Any) -> list[sa.ColumnElement[bool]]:
        is_this = [parts.c.search == part.search, parts.c.number == part.number]
        return [*is_this, parts.c.worker == self._worker]

    def delete_unwanted(self) -> None:
        """The parts of workers that were killed."""
        self._run(parts.delete().where(~_IS_WANTED))

    def _run(self, statement: Any) -> list[Any]:
        with self._database.begin() as connection:
            result = connection.execute(statement)
            return list(result) if result.returns_rows else []
