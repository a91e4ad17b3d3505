"""Publishing a running job's progress from a thread, and stopping a job that should not go on."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from service.database.connection import OUTAGES
from service.errors import ServiceError, TooLargeError
from service.heavy.memory import own_memory
from service.jobs.events import Event
from service.jobs.store import Claim, JobStore
from service.json_bytes import json_bytes
from service.settings import MEGABYTE

_SECONDS_BETWEEN_CHECKS = 0.2
# Work that does not stop this soon after being told to is ended with its process.
_SECONDS_OF_GRACE = 0.6
# The grace lasts longer, up to this, for a process that has had less CPU time than that.
_MOST_SECONDS_OF_GRACE = 10
_EXIT_TO_STOP_JOB = 70


class StoppedError(Exception):
    """Unwinds a job that was cancelled, timed out or taken over."""


class ProgressMonitor:
    def __init__(
        self,
        store: JobStore,
        claim: Claim,
        time_limit: float,
        turn: float = math.inf,
        memory_limit_mb: float = math.inf,
    ) -> None:
        """A job that outlasts `turn` seconds is put back, and one past either limit fails."""
        self._store, self._claim, self._time_limit = store, claim, time_limit
        self._deadline = time.monotonic() + time_limit
        self._end_of_turn = time.monotonic() + turn
        self._process, self._memory_limit_mb = psutil.Process(), memory_limit_mb
        self._memory_at_start = own_memory(self._process)
        self._progress, self._must_stop, self._has_ended = 0.0, False, threading.Event()
        self._events: list[Event] = []
        self._publishing = threading.Lock()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def on_progress(self, fraction: float) -> None:
        self._progress = max(self._progress, min(fraction, 0.99))
        self._check_deadline()
        if self._must_stop:
            raise StoppedError

    def on_event(self, kind: str, content: dict[str, Any]) -> None:
        self._events.append((kind, json_bytes(content).decode()))

    @contextmanager
    def watching(self) -> Iterator[None]:
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            self._has_ended.set()
        if self._events:
            self._publish()

    def _check_deadline(self) -> None:
        if self.seconds_left < 0:
            message = f"The job passed its time_limit of {self._time_limit:g} seconds."
            with suppress(*OUTAGES):
                self._store.fail(self._claim, ServiceError(message, code="time_limit"))
                self._must_stop = True
        elif time.monotonic() > self._end_of_turn:
            with suppress(*OUTAGES):
                self._store.release_as_long(self._claim)
                self._must_stop = True

    def _check_memory(self) -> None:
        """The plan's estimate cannot do this, since a file is read before there is a plan."""
        if own_memory(self._process) - self._memory_at_start > self._memory_limit_mb * MEGABYTE:
            message = (
                f"The job took over {self._memory_limit_mb:,.0f} MB of memory, the limit with its "
                "kernel cache. Train on fewer rows or columns, or raise SVM_MAX_JOB_MEMORY_MB."
            )
            with suppress(*OUTAGES):
                self._store.fail(self._claim, TooLargeError(message, code="job_too_large"))
                os._exit(_EXIT_TO_STOP_JOB)  # it would go on growing through any grace

    def _publish(self) -> None:
        with self._publishing, suppress(*OUTAGES):  # training goes on while the database is away
            events = self._events[:]
            if not self._store.report_progress(self._claim, self._progress, events):
                self._must_stop = True
            del self._events[: len(events)]

    def _watch(self) -> None:
        while not self._must_stop and not self._has_ended.wait(_SECONDS_BETWEEN_CHECKS):
            self._check_memory()
            self._check_deadline()
            self._publish()
        if not self._ends_within_grace():
            os._exit(_EXIT_TO_STOP_JOB)

    def _ends_within_grace(self) -> bool:
        """On a busy host, the work may not have had its turn to notice that it must stop."""
        deadline = time.monotonic() + _MOST_SECONDS_OF_GRACE
        cpu_deadline = time.process_time() + _SECONDS_OF_GRACE
        seconds = _SECONDS_OF_GRACE
        while not self._has_ended.wait(seconds):
            if time.process_time() >= cpu_deadline or time.monotonic() >= deadline:
                return False
            seconds = _SECONDS_BETWEEN_CHECKS
        return True
