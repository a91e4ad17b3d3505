"""What the problems of one fit share: limits, threads, memory and progress reports."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from svm_engine.solvers.workspace import Workspace
from svm_engine.threads import Team

_SECONDS_BETWEEN_REPORTS = 0.1
_LARGEST_BLOCK = 1536


@dataclass(frozen=True)
class Progress:
    """A report from a running fit."""

    fraction: float  # an estimate that rises from 0 to 1
    gap: float  # of the problem that reported last
    objective: float  # likewise


ProgressCallback = Callable[[Progress], None]


class _Reporter:
    """Adds up how far a fit's problems have come, for a callback."""

    def __init__(self, callback: ProgressCallback) -> None:
        self._callback, self._lock = callback, threading.Lock()
        self._running: dict[int, float] = {}
        self._finished = self._next_report = 0.0
        self._latest = Progress(0.0, math.inf, 0.0)

    def note(self, share: float, fraction: float, gap: float, objective: float) -> None:
        with self._lock:
            self._running[threading.get_ident()] = share * fraction
            if fraction == 1:
                self._finished += self._running.pop(threading.get_ident())
            overall = min(1.0, self._finished + sum(self._running.values()))
            self._latest = Progress(max(overall, self._latest.fraction), gap, objective)

    def report_if_due(self) -> None:
        with self._lock:
            if time.monotonic() >= self._next_report:
                self._callback(self._latest)
                self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def finish(self) -> None:
        self._callback(replace(self._latest, fraction=1.0))


class Context:
    """`callback` is called about ten times a second, by one thread at a time.

    An exception from it cancels the fit and reaches the fit's caller. A context `within`
    another has its own limits, but that one's threads, memory and callback.
    """

    def __init__(
        self,
        *,
        tol: float,
        max_steps: int | None = None,
        shrinking: bool = True,
        memory_bytes: int = 200 * 2**20,
        n_jobs: int | None = None,
        callback: ProgressCallback | None = None,
        within: Context | None = None,
    ) -> None:
        self.tol, self.max_steps, self.shrinking = tol, max_steps, shrinking
        # An eighth of the memory, whatever the threads: the block size shapes the result.
        self.largest_block = max(32, min(_LARGEST_BLOCK, math.isqrt(memory_bytes // 64)))
        self._reporter: _Reporter | None = _Reporter(callback) if callback else None
        self.team = Team(n_jobs, self._reporter.report_if_due if self._reporter else None)
        self._workspaces: list[Workspace] = []
        # Of the memory and of the progress, what falls to one piece of the work.
        self._memory_bytes, self._share = memory_bytes, 1.0
        if within:
            self._reporter, self.team = within._reporter, within.team
            self._workspaces = within._workspaces
            self._memory_bytes, self._share = within._memory_bytes, within._share
        self.wants_progress = self._reporter is not None

    def divide(self, n_tasks: int, n_rows: int, problems_each: int = 1) -> int:
        """Plan for tasks of up to `n_rows` rows, and return how many may run at once."""
        block_bytes = 9 * min(n_rows, self.largest_block) ** 2
        concurrent = max(1, min(n_tasks, self.team.size, self._memory_bytes // block_bytes))
        self._memory_bytes //= concurrent
        self._share /= n_tasks * problems_each
        return concurrent

    @property
    def cache_bytes(self) -> int:
        """What one running problem may spend on kernel rows, beside its block."""
        return self._memory_bytes - 9 * self.largest_block**2

    @contextmanager
    def workspace(self, *, is_repeated: bool) -> Iterator[Workspace]:
        try:
            workspace = self._workspaces.pop()
        except IndexError:
            workspace = Workspace(self.team)
        workspace.reset(is_repeated=is_repeated)
        yield workspace
        self._workspaces.append(workspace)

    def note(self, fraction: float, gap: float, objective: float, n_problems: int = 1) -> None:
        """Record how far this thread's problems have come; 1 means that they are finished."""
        if self._reporter:
            self._reporter.note(self._share * n_problems, fraction, gap, objective)

    def finish(self) -> None:
        if self._reporter:
            self._reporter.finish()
