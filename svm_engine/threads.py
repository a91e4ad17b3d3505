"""Sharing work among threads so that the results do not depend on how many there are."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import joblib
from threadpoolctl import OpenBLASController, ThreadpoolController

from svm_engine import costs
from svm_engine.forks import hold_across_forks


@cache
def _available_cores() -> int:
    """Cores within the affinity mask and cgroup quota, or the share that joblib gave a worker."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    cores: int = joblib.cpu_count()
    return min(cores, int(share)) if share.isdigit() and int(share) > 0 else cores


class _AbandonedError(Exception):
    """Unwinds a thread whose work is moot because another thread failed."""


class Team:
    """The threads of one fit or prediction. The calling thread is one of them.

    `n_jobs` is None or -1 for all cores, and -2 for all but one. `on_checkpoint` runs
    between pieces of work; an exception from it, or from any task, stops every thread.
    """

    def __init__(
        self, n_jobs: int | None = None, on_checkpoint: Callable[[], None] | None = None
    ) -> None:
        n_jobs = n_jobs or -1
        self.size = n_jobs if n_jobs > 0 else max(1, _available_cores() + 1 + n_jobs)
        self._on_checkpoint = on_checkpoint
        self._pool: ThreadPoolExecutor | None = None
        self._idle = self.size - 1
        self._lock = threading.Lock()
        self._failure: BaseException | None = None

    def checkpoint(self) -> None:
        if self._failure is not None:
            raise _AbandonedError
        if self._on_checkpoint is not None:
            self._on_checkpoint()

    def map[T, R](
        self, function: Callable[[T], R], tasks: Sequence[T], most_threads: int | None = None
    ) -> list[R]:
        """Run the tasks, which may call `map` themselves, on the threads that are idle."""
        results: list[Any] = [None] * len(tasks)
        pending = iter(range(len(tasks)))

        def work() -> None:
            try:
                for index in pending:
                    self.checkpoint()
                    results[index] = function(tasks[index])
            except BaseException as error:
                self._failure = self._failure or error
            finally:
                self._release()

        wanted = min(len(tasks), most_threads or len(tasks)) - 1
        helpers = self._start_helpers(work, wanted)
        work()  # counts this thread as idle while it waits, so nested work may use its core
        try:
            for helper in helpers:
                if helper.cancel():
                    self._release()
                else:
                    helper.result()
        except KeyboardInterrupt as interrupt:
            self._failure = interrupt
        with self._lock:
            self._idle -= 1
        if self._failure is not None:
            raise self._failure
        return results

    def split(self, function: Callable[[int, int], None], count: int, nanoseconds: float) -> None:
        """Call function(start, stop) on slices of range(count), given the whole job's cost."""
        threads = max(1, min(self._idle + 1, int(2 * nanoseconds / costs.WORK_WORTH_SHARING)))
        pieces = threads * (int(nanoseconds / threads / costs.LONGEST_SLICE) + 1)
        if pieces == 1:
            function(0, count)
            return
        step = -(-count // (64 * pieces)) * 64  # whole vectors
        self.map(lambda start: function(start, min(start + step, count)), range(0, count, step))

    def _start_helpers(self, work: Callable[[], None], wanted: int) -> list[Future[None]]:
        helpers = []
        for _ in range(self._hire(wanted)):
            try:
                helpers.append(self._threads().submit(work))
            except RuntimeError as error:
                # Pools take no work once the main thread has ended, so the caller does it all.
                if "shutdown" not in str(error):
                    raise
        return helpers

    def _hire(self, wanted: int) -> int:
        with self._lock:
            hired = max(0, min(wanted, self._idle))
            self._idle -= hired
            return hired

    def _release(self) -> None:
        with self._lock:
            self._idle += 1

    def _threads(self) -> ThreadPoolExecutor:
        # Its threads end when the team is collected, so nothing outlives a fit or meets a fork.
        if self._pool is None:
            self._pool = ThreadPoolExecutor(self.size, thread_name_prefix="svm")
        return self._pool


class _BlasLimit:
    """Holds BLAS to one thread while any fit needs that. The limit is process-wide."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        hold_across_forks(self._lock)
        self._holders = 0
        self._controller: Any = None
        self._limit: Any = None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if self._holders == 0:
                # SciPy brings a BLAS of its own, which the controller sees only once loaded.
                import scipy.linalg  # noqa: F401

                self._controller = self._controller or ThreadpoolController()
                self._limit = self._controller.limit(limits=1, user_api="blas")
                # Or threadpoolctl would ignore every other thread for as long as this one lives.
                OpenBLASController.clear_controlling_thread()
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    self._limit.restore_original_limits()
                    OpenBLASController.clear_controlling_thread()


single_threaded_blas = _BlasLimit()
