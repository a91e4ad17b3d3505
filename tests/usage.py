"""The memory and processor time that a command takes, with all the processes that it starts."""

import threading
from contextlib import suppress
from pathlib import Path

import psutil

MEGABYTE = 2**20


def api_processes(pid):
    """Without the training workers."""
    root, found = psutil.Process(pid), []
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            found += [process] * ("service.jobs.worker" not in process.cmdline())
    return found


def memory(pid):
    """In MB. A page that several processes share counts once."""
    total = 0
    with suppress(psutil.Error):
        for process in api_processes(pid):
            with suppress(OSError, IndexError):
                rollup = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
                total += int(rollup.split("Pss:")[1].split()[0]) / 1024
    return total


def cpu_seconds(pid):
    total = 0
    for process in api_processes(pid):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


class PeakMemory:
    """`peak` and `growth` are in MB, over the time inside the block."""

    def __init__(self, pid):
        self._pid, self._has_ended = pid, threading.Event()
        self.peak = self._at_first = memory(pid)
        self._watcher = threading.Thread(target=self._watch)

    def __enter__(self):
        self._watcher.start()
        return self

    def __exit__(self, *_):
        self._has_ended.set()
        self._watcher.join()
        self.growth = self.peak - self._at_first

    def _watch(self):
        while not self._has_ended.wait(0.05):
            self.peak = max(self.peak, memory(self._pid))
