"""Starting worker processes, replacing those that die or freeze, and stopping them."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from service.jobs.pulse import Pulse
from service.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_TO_STOP = 8
# A worker that cannot start is not started more often than this.
_SECONDS_BETWEEN_STARTS = 2
_SECONDS_BETWEEN_LOOKS = 0.1
# Counted in looks, so that time for which the launcher was paused too counts for nothing.
_LOOKS_UNTIL_FROZEN = 60
# On a busy host, an OpenMP thread that spins while it waits takes the core from the one it waits
# for. scikit-learn's gradient boosting, which `compare` runs, is then many times slower.
_WORKER_DEFAULTS = {"OMP_WAIT_POLICY": "passive"}


class _Worker:
    """One process. It reads its settings from the environment."""

    def __init__(self, is_spare: bool) -> None:
        self.id, self.pulse = uuid.uuid4().hex, Pulse.ALIVE
        self._silent_looks, self._cpu_seconds = 0, 0.0
        # -P keeps a `service` folder in the working directory from being imported instead.
        command = [sys.executable, "-P", "-m", "service.jobs.worker", self.id]
        self._line, its_end = socket.socketpair()
        self._line.setblocking(False)
        with its_end:
            self._process = subprocess.Popen(
                command + ["spare"] * is_spare,
                stdin=its_end.fileno(),
                env=_WORKER_DEFAULTS | os.environ,
            )

    def is_running(self) -> bool:
        """Call once for each look."""
        if self._process.poll() is not None:
            return False
        self._silent_looks += 1
        with suppress(OSError):
            if pulses := self._line.recv(4096):
                self.pulse, self._silent_looks = Pulse(pulses[-1]), 0
        # One that holds the GIL, or is still loading, is silent too, but it uses the CPU.
        if self._silent_looks % 10 == 9 and self._has_used_cpu():
            self._silent_looks = 0
        return self._silent_looks < _LOOKS_UNTIL_FROZEN

    def _has_used_cpu(self) -> bool:
        before = self._cpu_seconds
        with suppress(psutil.Error):
            self._cpu_seconds = sum(psutil.Process(self._process.pid).cpu_times()[:2])
        return self._cpu_seconds > before

    def stop(self) -> str | None:
        """What happened to it, unless it left of its own accord."""
        is_frozen = self._silent_looks >= _LOOKS_UNTIL_FROZEN
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(0 if is_frozen else _SECONDS_TO_STOP)
        self._process.kill()
        code = self._process.wait()
        self._line.close()
        if is_frozen:
            return "froze, and was killed"
        if code == -signal.SIGKILL:
            return "was killed (SIGKILL), as happens when the machine runs out of memory"
        if code < 0:
            return f"was ended by signal {-code}"
        return f"exited with status {code}" if code else None


class Launcher:
    """Keeps the workers running, and one spare while small jobs wait behind long ones."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._stopping = settings, threading.Event()
        self._pulses = [Pulse.ALIVE] * settings.workers

    def count_ready(self) -> int:
        return sum(Pulse.READY in pulse for pulse in self._pulses)

    @contextmanager
    def running(self) -> Iterator[Launcher]:
        places = [*range(self._settings.workers), None] if self._settings.workers else []
        keepers = [threading.Thread(target=self._keep, args=(place,)) for place in places]
        for keeper in keepers:
            keeper.start()
        try:
            yield self
        finally:
            self._stopping.set()
            for keeper in keepers:
                keeper.join()

    def _keep(self, place: int | None) -> None:
        """The spare has no place among the workers."""
        while not self._stopping.is_set():
            if place is None and not any(Pulse.WANTS_SPARE in pulse for pulse in self._pulses):
                self._stopping.wait(0.25)
                continue
            started = time.monotonic()
            try:
                self._run_one(place)
            except Exception as error:  # such as no memory for a process, which may pass
                log.error("Keeping a worker running failed, and is tried again: %r", error)
            self._stopping.wait(started + _SECONDS_BETWEEN_STARTS - time.monotonic())

    def _run_one(self, place: int | None) -> None:
        worker = _Worker(is_spare=place is None)
        try:
            while worker.is_running() and not self._stopping.wait(_SECONDS_BETWEEN_LOOKS):
                self._note(place, worker.pulse)
        finally:
            self._note(place, Pulse.ALIVE)
            cause = worker.stop()
        if cause and not self._stopping.is_set():
            log.warning("Worker %s %s", worker.id, cause)
            _record_death(self._settings, worker.id, cause)

    def _note(self, place: int | None, pulse: Pulse) -> None:
        if place is not None:
            self._pulses[place] = pulse


def _record_death(settings: Settings, worker: str, cause: str) -> None:
    """Let the next worker take the job over at once, and know why if it has to give up."""
    # Imported late so that workers start loading while this process still does.
    from service.database.connection import OUTAGES, connect
    from service.jobs import liveness
    from service.jobs.store import note_exit

    database = connect(settings)
    with suppress(*OUTAGES):  # its silence will tell the others soon enough
        note_exit(database, worker, cause)
        liveness.declare_dead(database, worker)
    database.dispose()
