"""What the problems of one fit share: limits, threads, memory and progress reports."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from svm_engine.arrays import RealArray
from svm_engine.simd import aligned_empty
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


class Workspace:
    """Scratch memory that one problem after another reuses, as fresh pages are slow to touch."""

    def __init__(self) -> None:
        self._buffers: dict[str, RealArray] = {}

    def buffer(self, name: str, size: int, dtype: np.dtype[np.floating]) -> RealArray:
        words = -(-size * dtype.itemsize // 8)
        if len(self._buffers.get(name, ())) < words:
            self._buffers.pop(name, None)
            self._buffers[name] = aligned_empty(words, np.float64)
        return self._buffers[name].view(dtype)[:size]


class Context:
    """`callback` is called about ten times a second, by one thread at a time.

    An exception from it cancels the fit and reaches the fit's caller.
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
    ) -> None:
        self.tol, self.max_steps, self.shrinking = tol, max_steps, shrinking
        self.memory_bytes = memory_bytes
        # An eighth of the memory, whatever the threads: the block size shapes the result.
        self.largest_block = max(32, min(_LARGEST_BLOCK, math.isqrt(memory_bytes // 64)))
        self.team = Team(n_jobs, self._report_if_due if callback else None)
        self.wants_progress = callback is not None
        # Whether fits keep what a warm start needs, at a cost of several numbers a row.
        self.keeps_state = False
        self._callback = callback
        self._workspaces: list[Workspace] = []
        self._lock = threading.Lock()
        self._n_problems, self._concurrent = 1, 1
        self._fractions: dict[int, float] = {}
        self._finished = 0
        self._latest = Progress(0.0, float("inf"), 0.0)
        self._next_report = 0.0

    def expect(self, n_problems: int, *, concurrent: int, largest: int) -> int:
        """Plan for problems of up to `largest` variables; return how many may run at once."""
        block_bytes = 9 * min(largest, self.largest_block) ** 2
        self._n_problems = n_problems
        self._concurrent = max(1, min(concurrent, self.team.size, self.memory_bytes // block_bytes))
        return self._concurrent

    @property
    def cache_bytes(self) -> int:
        """What one running problem may spend on kernel rows, beside its block."""
        return self.memory_bytes // self._concurrent - 9 * self.largest_block**2

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        with self._lock:
            workspace = self._workspaces.pop() if self._workspaces else Workspace()
        yield workspace
        self._workspaces.append(workspace)

    def note(self, fraction: float, gap: float, objective: float) -> None:
        """Record how far this thread's problem has come; 1 means that it is finished."""
        with self._lock:
            if fraction < 1:
                self._fractions[threading.get_ident()] = fraction
            else:
                self._fractions.pop(threading.get_ident(), None)
                self._finished += 1
            overall = (self._finished + sum(self._fractions.values())) / self._n_problems
            self._latest = Progress(min(1.0, max(overall, self._latest.fraction)), gap, objective)

    def finish(self) -> None:
        if self._callback:
            self._callback(Progress(1.0, self._latest.gap, self._latest.objective))

    def _report_if_due(self) -> None:
        with self._lock:
            if self._callback and time.monotonic() >= self._next_report:
                self._callback(self._latest)
                self._next_report = time.monotonic() + _SECONDS_BETWEEN_REPORTS
