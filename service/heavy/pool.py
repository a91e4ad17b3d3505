"""Giving work to the pool's processes, and watching over them from the API."""

import asyncio
import multiprocessing
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import psutil

from service.errors import BusyError, TooLargeError, UnavailableError
from service.heavy import memory
from service.heavy.channel import Channel
from service.heavy.process import Call, ModelWanted, TakesLong, serve
from service.logs import request_id
from service.settings import MEGABYTE, Settings
from service.web.errors import translate

Kind = Literal["prediction", "upload", "report"]
Lane = tuple[Kind, bool]  # and whether the work may take long
# Takes a model's reference, and gives its version and the bytes that it takes in memory.
Resolve = Callable[[str], Coroutine[Any, Any, tuple[Any, int]]]

# How many of each run at once. Work waits only for its like, so the quick never waits for the long.
_SLOTS: dict[Lane, int] = {
    ("prediction", False): 2,
    ("prediction", True): 2,
    ("upload", False): 2,
    ("upload", True): 1,
    ("report", False): 1,
    ("report", True): 1,
}
QUICK_BYTES = MEGABYTE
_MOST_WAITING = 256
_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_KEPT_IDLE = 60
_SECONDS_LEFT_TO_THE_START = 1  # of the API and its workers, which are needed first
# A process that has grown by more is replaced, which is the one sure way to get memory back.
_MOST_BYTES_KEPT = 200 * MEGABYTE
# Exporting and drawing make several copies of a model.
_ALLOWANCE_PER_MODEL_BYTE = 10
# Each process is a fork of one that has loaded the service, so it starts at once and shares that.
_FORKS = multiprocessing.get_context("forkserver")


class _Process:
    def __init__(self) -> None:
        ours, theirs = _FORKS.Pipe()
        with theirs:
            self._process = _FORKS.Process(target=serve, args=(theirs,), daemon=True)
            self._process.start()
        self.channel, self._status = Channel(ours), psutil.Process(self._process.pid)
        self._at_start, self.idle_since = memory.own_memory(self._status), time.monotonic()
        self.growth = 0

    def measure(self) -> int:
        self.growth = memory.own_memory(self._status) - self._at_start
        return self.growth

    def end(self) -> None:
        self._process.kill()
        self.channel.close()


@dataclass
class _Task:
    call: Call
    allowance: float
    loop: asyncio.AbstractEventLoop
    is_abandoned: bool = False


class Pool:
    def __init__(self, settings: Settings, resolve: Resolve, preload: str) -> None:
        """`preload` names a module that loads what every process needs."""
        _FORKS.set_forkserver_preload([preload])
        os.environ["PYTHONSAFEPATH"] = "1"  # or they would be sought in the working directory first
        self._budget, self._resolve = memory.budget(settings), resolve
        self._slots = {lane: asyncio.Semaphore(count) for lane, count in _SLOTS.items()}
        self._n_asking = Counter[Lane]()
        self._threads = ThreadPoolExecutor(sum(_SLOTS.values()))
        self._idle: list[_Process] = []
        self._busy: set[_Process] = set()
        self._starting = threading.Lock()

    def keep_one_ready(self) -> None:
        """Never returns. It also ends the other processes that nobody has needed for a while."""
        time.sleep(_SECONDS_LEFT_TO_THE_START)
        with suppress(OSError, EOFError):
            self._idle.append(self._start())
        while True:
            time.sleep(_SECONDS_KEPT_IDLE)
            for process in self._idle[:-1]:
                if time.monotonic() - process.idle_since > _SECONDS_KEPT_IDLE:
                    with suppress(ValueError):  # it has just been given work
                        self._idle.remove(process)
                        process.end()

    async def run(
        self, kind: Kind, work: Callable[..., Any], arguments: tuple[Any, ...], body_size: int
    ) -> Any:
        """work(context, *arguments) in another process. Cancelling this ends that process."""
        for may_take_long in (True,) if body_size > QUICK_BYTES else (False, True):
            call = Call(work, arguments, request_id.get(), may_take_long)
            task = _Task(call, memory.allowance(body_size), asyncio.get_running_loop())
            outcome = await self._in_turn((kind, may_take_long), task)
            if not isinstance(outcome, TakesLong):
                break
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _in_turn(self, lane: Lane, task: _Task) -> Any:
        if self._n_asking[lane] >= _MOST_WAITING:
            raise BusyError(f"{_MOST_WAITING} requests of this kind are waiting. Try again later.")
        self._n_asking[lane] += 1
        try:
            async with self._slots[lane]:
                return await task.loop.run_in_executor(self._threads, self._carry_out, task)
        finally:
            self._n_asking[lane] -= 1
            task.is_abandoned = True

    def _carry_out(self, task: _Task) -> Any:
        process = self._take()
        self._busy.add(process)
        try:
            outcome = self._converse(process, task)
        except BaseException as error:
            process.end()
            if isinstance(error, EOFError | ConnectionError):
                message = "The process for this request ended, as happens when memory runs out."
                raise UnavailableError(message, code="out_of_memory") from error
            raise
        finally:
            self._busy.remove(process)
        if process.measure() > _MOST_BYTES_KEPT:
            process.end()
        else:
            process.idle_since = time.monotonic()
            self._idle.append(process)
        return outcome

    def _take(self) -> _Process:
        with suppress(IndexError):
            while (process := self._idle.pop()).channel.poll():  # which means that it has died
                process.end()
            return process
        return self._start()

    def _start(self) -> _Process:
        with self._starting:  # multiprocessing's list of children is not safe for threads
            return _Process()

    def _converse(self, process: _Process, task: _Task) -> Any:
        channel, growth_before = process.channel, process.growth
        channel.send(task.call)
        while True:
            while not channel.poll(_SECONDS_BETWEEN_LOOKS):
                if task.is_abandoned:
                    raise asyncio.CancelledError
                self._check_memory(process, growth_before, task.allowance)
            if not isinstance(message := channel.receive(), ModelWanted):
                return message
            channel.send(self._version(message.reference, task))

    def _version(self, reference: str, task: _Task) -> Any:
        answer = asyncio.run_coroutine_threadsafe(self._resolve(reference), task.loop)
        try:
            version, size = answer.result()
        except Exception as error:
            return translate(error)
        task.allowance += _ALLOWANCE_PER_MODEL_BYTE * size
        return version

    def _check_memory(self, process: _Process, growth_before: int, allowance: float) -> None:
        taken = process.measure() - growth_before
        if taken > self._budget:
            raise TooLargeError(
                f"The request needs more than the {self._budget / MEGABYTE:,.0f} MB of memory that "
                "the server has for it. Send rows as a CSV or Parquet file, which is read in "
                "pieces, or raise SVM_REQUEST_MEMORY_MB.",
                code="request_too_large",
            )
        if taken > allowance:
            raise TooLargeError(
                f"The request needs more than {allowance / MEGABYTE:,.0f} MB of memory, which is "
                "far more than its size warrants. In a workbook, delete any stray cell far from "
                "the table.",
                code="request_too_large",
            )
        growths = [other.growth for other in list(self._busy)]
        if sum(growths) > self._budget and len(growths) > 1 and process.growth == max(growths):
            message = "Other requests are using the memory that this one needs. Try again later."
            raise UnavailableError(message, code="out_of_memory")
