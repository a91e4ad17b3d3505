"""A worker process: `python -m service.jobs.worker ID`. It runs one job at a time."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import NoReturn

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from service.database.connection import open_database
from service.jobs import liveness
from service.jobs.queue import APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW
from service.jobs.runner import Runner
from service.jobs.store import JobStore
from service.logs import configure_logging
from service.settings import Settings
from svm_engine.warm_up import warm_up_training

log = logging.getLogger("service.jobs.worker")

_SECONDS_BETWEEN_LOOKS = 0.01


def main(worker: str) -> NoReturn:
    settings, stopping = Settings(), threading.Event()
    configure_logging(settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the launcher, which stops us
    _in_background(_stop_with_launcher)
    database = open_database(settings)
    store = JobStore(database)
    warm_up_training()
    os.nice(19)  # threads started from here on yield to the API
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    liveness.beat(database, worker)
    _launch_dbos(settings, worker, Runner(settings, store, worker))
    _in_background(lambda: _wake_queue_on_change(database))
    log.info("Worker %s is ready, as process %d", worker, os.getpid())

    observer = liveness.Observer(database)
    while not stopping.is_set():
        _retrying(lambda: _beat_and_take_over(database, worker, observer))
        stopping.wait(liveness.SECONDS_BETWEEN_BEATS)
    store.release(worker)
    liveness.declare_dead(database, worker)
    os._exit(0)  # without waiting for the fit, whose job another worker will start again


def _launch_dbos(settings: Settings, worker: str, runner: Runner) -> None:
    DBOS(
        config={
            "name": APPLICATION,
            "application_version": APPLICATION_VERSION,
            "executor_id": worker,
            "system_database_url": settings.database_url,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )

    # The job table counts crashes itself, since DBOS would count graceful stops too.
    @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
    def deliver(job: str) -> None:
        while not _retrying(lambda: runner.run(job)):
            time.sleep(1)

    DBOS.launch()
    DBOS.register_queue(QUEUE, worker_concurrency=1)


def _beat_and_take_over(database: sa.Engine, worker: str, observer: liveness.Observer) -> None:
    liveness.beat(database, worker)
    pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    busy = {workflow.executor_id for workflow in pending if workflow.executor_id}
    if dead := busy - observer.living():
        DBOS.recover_workflows(list(dead))


def _wake_queue_on_change(database: sa.Engine) -> None:
    """DBOS polls its queue once a second. SQLite can say cheaply when it is worth a look."""
    with database.connect() as connection:
        sqlite, seen = connection.connection.driver_connection, None
        assert sqlite is not None
        while True:
            if (version := sqlite.execute("PRAGMA data_version").fetchall()) != seen:
                seen = version
                DBOS.wake_queue(QUEUE)
            time.sleep(_SECONDS_BETWEEN_LOOKS)


def _stop_with_launcher() -> None:
    """The launcher holds our standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _retrying(action: Callable[[], None]) -> bool:
    """Whether the action got through to the database."""
    try:
        action()
    except sa.exc.DBAPIError as error:
        log.warning("The database is unavailable, and will be tried again: %s", error.orig)
        return False
    return True


def _in_background(action: Callable[[], None]) -> None:
    threading.Thread(target=action, daemon=True).start()


if __name__ == "__main__":
    main(sys.argv[1])
