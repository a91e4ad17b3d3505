"""Running one delivery of a job, inside a worker."""

import hashlib
import io
import logging
import math
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import IO, Any, cast

import joblib
import sqlalchemy as sa

from service.errors import ServiceError, storage_error
from service.jobs.progress import ProgressMonitor, StoppedError
from service.jobs.sharing import Sharing
from service.jobs.store import Claim, JobStore
from service.jobs.upload import plan_upload
from service.logs import log_failure, request_id
from service.models.artifact import Artifact
from service.models.registry import Registry
from service.settings import Settings
from service.storage.files import model_path, upload_path
from service.storage.outage import StorageOutageError
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train

log = logging.getLogger(__name__)

# A job that takes a spare worker longer than this is no short one, and waits for its turn.
_SECONDS_ON_A_SPARE = 60
_SECONDS_TO_WAIT_FOR_STORAGE = 900


class Runner:
    def __init__(self, settings: Settings, store: JobStore, worker: str, is_spare: bool) -> None:
        self._turn = _SECONDS_ON_A_SPARE if is_spare else math.inf
        self._settings, self._store, self._worker = settings, store, worker
        self._registry, self.sharing = Registry(store.files), Sharing(store, worker)
        self._threads = max(1, joblib.cpu_count() // max(1, settings.workers))
        self._open_for_work = threading.Lock()

    def run(self, job: str) -> None:
        """Safe to call any number of times: the job yields at most one model version."""
        store = self._store
        with self._open_for_work:
            claim = store.patiently(lambda: store.claim(job, self._worker))
        if claim is None:
            return
        request_id.set(claim.request.get("request_id"))
        log.info("Job %s started", job, extra={"job": job, "attempt": claim.attempt})
        try:
            self._publish(claim, *self._train(claim))
        except StoppedError:
            pass
        except Exception as error:
            store.patiently(partial(store.fail, claim, _explain(error, job)))
        # A stopping worker waits here, since returning would tell DBOS that the job is over.
        with self._open_for_work:
            status = store.patiently(lambda: store.summary(job)).status
        log.info("Job %s is %s", job, status, extra={"job": job, "status": status})
        store.files.sweep()

    def help(self, invitation: str) -> None:
        resources = Resources(self._threads, self._settings.cache_size_mb)
        self._store.patiently(lambda: self.sharing.help(invitation, resources))

    def stop(self) -> None:
        """Take no more work, and put the running job back."""
        self._open_for_work.acquire(timeout=2)  # held for longer only while the database is away
        self._store.release(self._worker)

    def _train(self, claim: Claim) -> tuple[Artifact, dict[str, Any]]:
        spec = TrainingSpec.model_validate(claim.request["spec"])
        time_limit = spec.time_limit or self._settings.time_limit
        memory_limit_mb = self._settings.max_job_memory_mb + self._settings.cache_size_mb
        monitor = ProgressMonitor(self._store, claim, time_limit, self._turn, memory_limit_mb)
        with monitor.watching():
            open_upload = partial(self._store.files.open, upload_path(claim.job))
            with self._despite_outages(claim, open_upload) as file:
                sha256 = _digest(file) if claim.request["kind"] == "file" else None
                plan = plan_upload(spec, file, claim.request["kind"])
            resources = Resources(
                threads=self._threads,
                cache_size_mb=self._settings.cache_size_mb,
                seconds=monitor.seconds_left,
                on_progress=monitor.on_progress,
                on_event=monitor.on_event,
                spread=partial(self.sharing.spread, claim, time_limit),
            )
            return train(plan, resources, sha256)

    def _publish(self, claim: Claim, artifact: Artifact, report: dict[str, Any]) -> None:
        store, name = self._store, claim.request["spec"]["name"]
        draft = self._despite_outages(claim, lambda: self._registry.store(artifact))

        def publish(connection: sa.Connection) -> dict[str, Any]:
            return report | {"model": self._registry.publish(connection, name, claim.job, draft)}

        def commit() -> None:
            with store.files.keeping(model_path(draft.file)) as connection:
                if not store.succeed(connection, claim, publish):
                    raise StoppedError

        store.patiently(commit)

    def _despite_outages[T](self, claim: Claim, use_files: Callable[[], T]) -> T:
        store, deadline = self._store, time.monotonic() + _SECONDS_TO_WAIT_FOR_STORAGE
        while True:
            try:
                return store.patiently(use_files)
            except StorageOutageError as error:
                if time.monotonic() > deadline:
                    raise
                log.warning("Waiting for the storage: %s", error.strerror)
            time.sleep(1)
            if not store.patiently(lambda: store.holds(claim)):
                raise StoppedError


def _digest(file: IO[bytes]) -> str:
    digest = hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()
    file.seek(0)
    return digest


def _explain(error: Exception, job: str) -> ServiceError:
    if isinstance(error, ServiceError):
        return error
    if isinstance(error, MemoryError):
        return ServiceError("The worker ran out of memory.", code="out_of_memory")
    if isinstance(error, OSError):
        return storage_error(error)
    log_failure(log, f"Job {job} failed unexpectedly", error)
    return ServiceError("The job failed unexpectedly; see the worker's log.", code="internal_error")
