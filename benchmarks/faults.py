"""What the chaos benchmark does to a running service. Faults last a while, and may overlap."""

import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import psutil
import psycopg

from tests.server import Server, wait_until

_SPIN = "import time\nend = time.monotonic() + {}\nwhile time.monotonic() < end: pass"


class MissedError(Exception):
    """The fault found nothing to hit, so it does not count."""


class Faults:
    def __init__(self, hosts, servers, s3, postgres):
        self._hosts, self._servers, self._s3, self._postgres = hosts, servers, s3, postgres
        self._holders, self._locks = Counter(), {}
        self._one_restart = threading.Lock()

    def by_weight(self):
        common = {
            self.pause_a_worker: 45,
            self.pause_an_api: 12,
            self.drop_s3: 7,
            self.freeze_a_host: 3,
            self.keep_the_cores_busy: 3,
            self.freeze_a_worker: 3,
            self.kill_a_worker: 8,
            self.kill_a_command: 2,
            self.kill_a_host: 2,
        }
        if self._postgres is None:
            return common | {self.hold_the_write_lock: 8, self.freeze_a_host: 1}
        return common | {
            self.cut_all_connections: 14,
            self.make_the_database_read_only: 5,
            self.crash_the_database: 0.7,
        }

    def pause_a_worker(self, chance):
        self._freeze([self._a_worker(chance)], chance.uniform(0.1, 2))

    def freeze_a_worker(self, chance):
        with self._restarting():
            self._freeze([self._a_worker(chance)], 10)

    def pause_an_api(self, chance):
        self._freeze([psutil.Process(chance.choice(self._servers).process.pid)], chance.random())

    def freeze_a_host(self, chance):
        host = chance.choice(self._hosts)
        self._freeze([psutil.Process(host.process.pid), *host.children()], chance.uniform(6, 12))

    def kill_a_worker(self, chance):
        with self._restarting():
            self._a_worker(chance).kill()

    def kill_a_command(self, chance):
        with self._restarting():
            chance.choice(self._hosts).process.kill()

    def kill_a_host(self, chance):
        with self._restarting():
            chance.choice(self._hosts).kill()

    def keep_the_cores_busy(self, chance):
        command = [sys.executable, "-S", "-c", _SPIN.format(chance.uniform(1, 2))]
        for spinner in [subprocess.Popen(command) for _ in range(psutil.cpu_count())]:
            spinner.wait()

    def drop_s3(self, chance):
        with self._holding("s3", lambda is_so: setattr(self._s3, "is_away", is_so)):
            time.sleep(chance.choice([1, 1, 2, 2, 3, 10]))

    def make_the_database_read_only(self, chance):
        with self._holding("read-only", self._set_read_only):
            time.sleep(chance.choice([1, 2, 2, 3, 8]))

    def cut_all_connections(self, chance):
        self._postgres.cut_connections()

    def crash_the_database(self, chance):
        postgres = self._postgres
        with self._holding("down", lambda is_so: postgres.crash() if is_so else postgres.start()):
            time.sleep(3)

    def hold_the_write_lock(self, chance):
        with closing(sqlite3.connect(self._servers[0].data_dir / "service.db")) as database:
            database.execute("BEGIN IMMEDIATE")
            time.sleep(chance.uniform(0.5, 3))

    def _set_read_only(self, is_so):
        while True:
            with suppress(psycopg.OperationalError):  # crashed or cut off by another fault
                return self._postgres.set_read_only(is_so)
            time.sleep(0.1)

    @contextmanager
    def _restarting(self):
        """One at a time. A busy machine would otherwise only load processes, and run no jobs."""
        if not self._one_restart.acquire(blocking=False):
            raise MissedError
        try:
            yield
            time.sleep(2)  # for the replacement to appear
            wait_until(lambda: all(map(_has_started, self._hosts)) or time.sleep(1), 600)
        finally:
            self._one_restart.release()

    def _a_worker(self, chance):
        host = chance.choice(self._hosts)
        if not (workers := host.workers() + host.workers(spare=True)):
            raise MissedError
        return chance.choice(workers)

    def _freeze(self, processes, seconds):
        with ExitStack() as stack:
            for process in processes:
                stack.enter_context(self._holding(process, partial(_set_frozen, process)))
            time.sleep(seconds)

    @contextmanager
    def _holding(self, state, switch):
        """The state begins with the first fault that holds it, and ends with the last."""
        with self._locks.setdefault(state, threading.Lock()):
            if not self._holders[state]:
                switch(True)
            self._holders[state] += 1
        try:
            yield
        finally:
            with self._locks[state]:
                self._holders[state] -= 1
                if not self._holders[state]:
                    switch(False)


def _has_started(host):
    log = host.log.read_text()
    with suppress(psutil.Error):
        signs = [f"is ready, as process {worker.pid}" for worker in host.workers()]
        signs += [f"Started server process [{host.process.pid}]"] * isinstance(host, Server)
        return signs and all(sign in log for sign in signs)
    return False


def _set_frozen(process, is_so):
    if is_so:
        process.suspend()
    else:
        with suppress(psutil.NoSuchProcess):
            process.resume()
