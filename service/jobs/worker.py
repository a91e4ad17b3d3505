"""A worker process: `python -m service.jobs.worker ID`. It runs one job at a time.

It keeps the priority that it was started with. A lower one would yield to every program on the
host, not just the API, and a starved thread holds up the rest through the GIL or SQLite's lock.
"""

import contextvars
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NoReturn

import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer

from service.database.connection import OUTAGES, database_url, open_database
from service.errors import ServiceError
from service.jobs import delivery, events, liveness
from service.jobs.runner import Runner
from service.jobs.store import JobStore
from service.logs import configure_logging
from service.settings import Settings
from service.storage.files import Files
from svm_engine.warm_up import warm_up_training

log = logging.getLogger("service.jobs.worker")

_SECONDS_BETWEEN_SWEEPS = 60


def main(worker: str) -> NoReturn:
    settings, stopping = Settings(), threading.Event()
    configure_logging(settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the launcher, which stops us
    _in_background(_stop_with_launcher)
    try:
        database = open_database(settings)
        store = JobStore(Files(database, settings))
    except ServiceError as error:
        log.error("%s", error.message)
        os._exit(1)
    warm_up_training()
    runner, observer = Runner(settings, store, worker), liveness.Observer(database)
    store.patiently(lambda: liveness.beat(database, worker))
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    _launch_dbos(settings, worker, runner)
    _keep_doing(
        lambda: _beat_and_take_over(database, worker, observer), liveness.SECONDS_BETWEEN_BEATS
    )
    _keep_doing(lambda: delivery.listen(database, _wake_queue), 1)
    _keep_doing(lambda: _tidy_up(store, runner), _SECONDS_BETWEEN_SWEEPS)
    log.info("Worker %s is ready, as process %d", worker, os.getpid())

    stopping.wait()
    with suppress(*OUTAGES):
        runner.stop()
        liveness.declare_dead(database, worker)
    os._exit(0)  # without waiting for the fit, whose job another worker will start again


def _launch_dbos(settings: Settings, worker: str, runner: Runner) -> None:
    DBOS(
        config={
            "name": delivery.APPLICATION,
            "application_version": delivery.APPLICATION_VERSION,
            "executor_id": worker,
            "system_database_url": database_url(settings).render_as_string(hide_password=False),
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )

    # Work runs outside the workflow's context, in which DBOS would refuse to enqueue more.
    outside = ThreadPoolExecutor(1)

    def register(name: str, work: Callable[[str], None]) -> None:
        # The job table counts crashes itself, since DBOS would count graceful stops too.
        @DBOS.workflow(name=name, max_recovery_attempts=None)
        def deliver(id: str) -> None:
            outside.submit(contextvars.Context().run, work, id).result()
            _in_background(_wake_queue_soon)

    register(delivery.TRAIN, runner.run)
    register(delivery.SCORE_PART, runner.help)
    DBOS.launch()
    DBOS.register_queue(delivery.QUEUE, worker_concurrency=1)


def _beat_and_take_over(database: sa.Engine, worker: str, observer: liveness.Observer) -> None:
    liveness.beat(database, worker)
    pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    busy = {workflow.executor_id for workflow in pending if workflow.executor_id}
    if dead := busy - observer.living():
        DBOS.recover_workflows(list(dead))


def _tidy_up(store: JobStore, runner: Runner) -> None:
    store.files.sweep()
    events.delete_old(store.database)
    runner.sharing.delete_unwanted()


def _wake_queue() -> None:
    DBOS.wake_queue(delivery.QUEUE)


def _wake_queue_soon() -> None:
    """This worker's place is free only once DBOS has recorded that the last work ended."""
    for seconds in (0.01, 0.03, 0.1):
        time.sleep(seconds)
        _wake_queue()


def _stop_with_launcher() -> None:
    """The launcher holds our standard input open for as long as it lives."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


def _keep_doing(action: Callable[[], None], seconds_between: float) -> None:
    def repeat() -> None:
        try:
            while True:
                JobStore.patiently(action)
                time.sleep(seconds_between)
        except Exception:
            log.exception("The worker cannot go on")
            os._exit(1)  # and the launcher starts a sound one

    _in_background(repeat)


def _in_background(action: Callable[[], None]) -> None:
    threading.Thread(target=action, daemon=True).start()


if __name__ == "__main__":
    main(sys.argv[1])
