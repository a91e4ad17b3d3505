"""A worker process: `python -m service.jobs.worker ID [spare]`. It runs one job at a time.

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

from service.database.connection import OUTAGES, connect_patiently, open_database, outage_cause
from service.errors import ServiceError, UnavailableError
from service.jobs import delivery, events, liveness
from service.jobs.expiry import expire
from service.jobs.pulse import Pulse, send_while_launcher_lives
from service.jobs.runner import Runner
from service.jobs.store import JobStore
from service.jobs.supervisor import Activity, Supervisor
from service.logs import configure_logging, log_failure
from service.settings import Settings
from service.storage.files import Files
from svm_engine.warm_up import warm_up_training

log = logging.getLogger("service.jobs.worker")

_SECONDS_BETWEEN_SWEEPS = 60
_SECONDS_A_SPARE_IDLES = 30


class Worker:
    def __init__(self, settings: Settings, database: sa.Engine, id: str, is_spare: bool) -> None:
        self._settings, self._database = settings, database
        self._id, self._is_spare = id, is_spare
        self._queue = delivery.SHORT_QUEUE if is_spare else delivery.QUEUE
        self._store = store = JobStore(Files(database, settings))
        self._runner = Runner(settings, store, id, is_spare)
        self._heart, self._activity = liveness.Heart(database, id, is_spare), Activity()
        observer = liveness.Observer(database, self._heart)
        self._supervisor = Supervisor(store, observer, self._activity, id, is_spare)
        self._stopping = threading.Event()

    def pulse(self) -> Pulse:
        is_ready = Pulse.READY * self._heart.is_heard
        return Pulse(is_ready | Pulse.WANTS_SPARE * self._supervisor.wants_spare)

    def run(self) -> None:
        self._store.patiently(self._heart.beat)
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        # In a thread of its own, so that nothing that the others wait for can make it miss a beat.
        self._keep_doing(self._heart.beat, liveness.SECONDS_BETWEEN_BEATS)
        self._launch_dbos()
        self._keep_doing(self._supervisor.look, 1)
        self._keep_doing(self._listen, 1)
        if not self._is_spare:
            for chore in self._chores():
                self._keep_doing(chore, _SECONDS_BETWEEN_SWEEPS)
        kind = "Spare worker" if self._is_spare else "Worker"
        log.info("%s %s is ready, as process %d", kind, self._id, os.getpid())

        while not self._stopping.wait(1):
            if self._is_spare and self._activity.has_idled_for(_SECONDS_A_SPARE_IDLES):
                self._stopping.set()
        with suppress(*OUTAGES):
            self._runner.stop()
            liveness.declare_dead(self._database, self._id)

    def _chores(self) -> list[Callable[[], None]]:
        return [
            self._store.files.sweep,
            self._runner.sharing.delete_unwanted,
            self._supervisor.redeliver,
            delivery.Delivery(self._database).forget_ended,
            lambda: events.delete_old(self._database),
            lambda: expire(self._database, self._settings.keep_jobs_days),
        ]

    def _launch_dbos(self) -> None:
        DBOS(
            config={
                "name": delivery.APPLICATION,
                "application_version": delivery.APPLICATION_VERSION,
                "executor_id": self._id,
                # After errors DBOS pauses for up to 90 s, which would outlast the outage.
                "system_database_engine": connect_patiently(self._settings),
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,  # which is for messages between workflows
                "log_level": "WARNING",
            }
        )
        # Work runs outside the workflow's context, in which DBOS would refuse to enqueue more.
        outside = ThreadPoolExecutor(1)

        def register(name: str, work: Callable[[str], None]) -> None:
            def work_on(id: str) -> None:
                with self._activity.working():
                    _surviving(lambda: work(id))

            # The job table counts crashes itself, since DBOS would count graceful stops too.
            @DBOS.workflow(name=name, max_recovery_attempts=None)
            def deliver(id: str) -> None:
                outside.submit(contextvars.Context().run, work_on, id).result()
                _in_background(self._wake_queue_soon)

        register(delivery.TRAIN, self._runner.run)
        register(delivery.SCORE_PART, self._runner.help)
        DBOS.listen_queues([self._queue])
        DBOS.launch()
        self._store.patiently(lambda: DBOS.register_queue(self._queue, worker_concurrency=1))

    def _listen(self) -> None:
        if delivery.can_listen(self._database):
            delivery.listen(self._database, lambda: DBOS.wake_queue(self._queue))
        self._stopping.wait()

    def _wake_queue_soon(self) -> None:
        """This worker's place is free only once DBOS has recorded that the last work ended."""
        for seconds in (0.01, 0.03, 0.1):
            time.sleep(seconds)
            DBOS.wake_queue(self._queue)

    def _keep_doing(self, action: Callable[[], None], seconds_between: float) -> None:
        def repeat() -> None:
            while not self._stopping.is_set():
                _surviving(action)
                self._stopping.wait(seconds_between)

        _in_background(repeat)


def _surviving(action: Callable[[], None]) -> None:
    """Whatever this leaves undone, a later look or sweep makes up for."""
    try:
        action()
    except OUTAGES as error:
        log.warning("Waiting for the database: %s", outage_cause(error))
    except Exception as error:
        log_failure(log, "A worker's task failed unexpectedly", error)


def _wait_for_database(settings: Settings) -> sa.Engine:
    while True:
        try:
            return open_database(settings)
        except UnavailableError as error:
            log.error("%s", error.message)
            time.sleep(2)


def _in_background(action: Callable[[], None]) -> None:
    threading.Thread(target=action, daemon=True).start()


def main(id: str, is_spare: bool) -> NoReturn:
    settings, status = Settings(), 1
    configure_logging(settings)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the launcher, which stops us
    worker: Worker | None = None

    def stop_with_launcher() -> None:
        send_while_launcher_lives(lambda: worker.pulse() if worker else Pulse.ALIVE)
        os.kill(os.getpid(), signal.SIGTERM)

    _in_background(stop_with_launcher)
    try:
        database = _wait_for_database(settings)
        warm_up_training()
        worker = Worker(settings, database, id, is_spare)
        worker.run()
        status = 0
    except ServiceError as error:
        log.error("%s", error.message)
    except Exception as error:
        log_failure(log, "The worker cannot start", error)
    os._exit(status)  # without waiting for the fit, whose job another worker will start again


if __name__ == "__main__":
    main(sys.argv[1], is_spare="spare" in sys.argv[2:])
