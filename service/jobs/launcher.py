"""Starting worker processes, restarting those that die, and stopping them."""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from service.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_TO_STOP = 8
# A worker that cannot start is not started more often than this.
_SECONDS_BETWEEN_STARTS = 2
# On a busy host, an OpenMP thread that spins while it waits takes the core from the one it waits
# for. scikit-learn's gradient boosting, which `compare` runs, is then many times slower.
_WORKER_DEFAULTS = {"OMP_WAIT_POLICY": "passive"}


@contextmanager
def running_workers(settings: Settings) -> Iterator[None]:
    """Workers read their settings from the environment."""
    stopping = threading.Event()
    keepers = [
        threading.Thread(target=_keep_one_worker, args=(settings, stopping))
        for _ in range(settings.workers)
    ]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        stopping.set()
        for keeper in keepers:
            keeper.join()


def _keep_one_worker(settings: Settings, stopping: threading.Event) -> None:
    while not stopping.is_set():
        worker, started = uuid.uuid4().hex, time.monotonic()
        # -P keeps a `service` folder in the working directory from being imported instead.
        command = [sys.executable, "-P", "-m", "service.jobs.worker", worker]
        environment = _WORKER_DEFAULTS | dict(os.environ)
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as process:
            while process.poll() is None and not stopping.wait(0.1):
                pass
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_STOP)
            process.kill()
        if not stopping.is_set():
            _record_death(settings, worker, process.returncode)
            stopping.wait(started + _SECONDS_BETWEEN_STARTS - time.monotonic())


def _record_death(settings: Settings, worker: str, code: int) -> None:
    """Let the next worker take the job over at once, and know why if it has to give up."""
    # Imported late so that workers start loading while this process still does.
    from service.database.connection import OUTAGES, connect
    from service.jobs import liveness
    from service.jobs.store import note_exit

    cause = f"exited with status {code}" if code >= 0 else f"was ended by signal {-code}"
    if code == -signal.SIGKILL:
        cause = "was killed (SIGKILL), as happens when the machine runs out of memory"
    log.warning("Worker %s %s; starting another", worker, cause)
    database = connect(settings)
    with suppress(*OUTAGES):  # its silence will tell the others soon enough
        note_exit(database, worker, cause)
        liveness.declare_dead(database, worker)
    database.dispose()
