"""Running one delivery of a job, inside a worker."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import joblib
import sqlalchemy as sa

from service.errors import ServiceError
from service.jobs.queue import plan_upload
from service.jobs.store import UNFINISHED, Claim, JobStore
from service.models.registry import Registry
from service.settings import Settings
from service.storage import Folder
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_CHECKS = 0.2
# Work that does not stop this soon after being told to is ended with its process.
_SECONDS_OF_GRACE = 0.6
EXIT_TO_STOP_JOB = 70


class _StoppedError(Exception):
    """Unwinds a job that was cancelled, timed out or taken over."""


class _Watch:
    """Publishes a job's progress from a thread, and stops the job when it should not go on."""

    def __init__(self, store: JobStore, claim: Claim, time_limit: float) -> None:
        self._store, self._claim, self._time_limit = store, claim, time_limit
        self._deadline = time.monotonic() + time_limit
        self._progress, self._must_stop, self._has_ended = 0.0, False, threading.Event()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def on_progress(self, fraction: float) -> None:
        self._progress = max(self._progress, min(fraction, 0.99))
        self._check_deadline()
        if self._must_stop:
            raise _StoppedError

    @contextmanager
    def watching(self) -> Iterator[None]:
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            self._has_ended.set()

    def _check_deadline(self) -> None:
        if self.seconds_left < 0:
            message = f"The job passed its time_limit of {self._time_limit:g} seconds."
            self._store.fail(self._claim, ServiceError(message, code="time_limit"))
            self._must_stop = True

    def _watch(self) -> None:
        while not self._must_stop and not self._has_ended.wait(_SECONDS_BETWEEN_CHECKS):
            with suppress(sa.exc.DBAPIError):  # training goes on while the database is away
                self._check_deadline()
                self._must_stop |= not self._store.report_progress(self._claim, self._progress)
        if not self._has_ended.wait(_SECONDS_OF_GRACE):
            os._exit(EXIT_TO_STOP_JOB)


class Runner:
    def __init__(self, settings: Settings, store: JobStore, worker: str) -> None:
        self._settings, self._store, self._worker = settings, store, worker
        self._uploads = Folder(settings.data_dir / "uploads")
        self._registry = Registry(store.database, Folder(settings.data_dir / "models"))

    def run(self, job: str) -> None:
        """Safe to call any number of times: the job yields at most one model version."""
        claim = self._store.claim(job, self._worker)
        if claim is not None:
            try:
                self._train_and_publish(claim)
            except _StoppedError:
                pass
            except sa.exc.DBAPIError:
                raise
            except Exception as error:
                self._store.fail(claim, _explain(error, job))
        status = self._store.get(job).status
        if status not in UNFINISHED:
            self._uploads.delete(job)
            log.info("Job %s %s", job, status)

    def _train_and_publish(self, claim: Claim) -> None:
        settings, spec = self._settings, TrainingSpec.model_validate(claim.request["spec"])
        time_limit = spec.time_limit or settings.time_limit
        watch = _Watch(self._store, claim, time_limit)
        threads = max(1, joblib.cpu_count() // max(1, settings.workers))
        with watch.watching():
            with self._uploads.path(claim.job).open("rb") as file:
                plan = plan_upload(spec, file, claim.request["kind"], settings)
            resources = Resources(
                threads, settings.cache_size_mb, watch.seconds_left, watch.on_progress
            )
            artifact, report = train(plan, resources)
        draft = self._registry.store(f"{claim.job}-{claim.attempt}.joblib", artifact)

        def publish(connection: sa.Connection) -> dict[str, Any]:
            return report | {
                "model": self._registry.publish(connection, spec.name, claim.job, draft)
            }

        if not self._store.succeed(claim, publish):
            self._registry.files.delete(draft.file)


def _explain(error: Exception, job: str) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, MemoryError):
        return ServiceError("The worker ran out of memory.", code="out_of_memory")
    if isinstance(error, OSError):
        return ServiceError(f"Storage failed: {error.strerror}.", code="storage_failed")
    log.error("Job %s failed unexpectedly", job, exc_info=error)
    return ServiceError("The job failed unexpectedly; see the worker's log.", code="internal_error")
