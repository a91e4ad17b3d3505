"""Noticing that the API process is to stop."""

import multiprocessing
import os
import signal
import threading
from functools import partial
from typing import Any


def watch_for_stop() -> threading.Event:
    """Set on SIGTERM or Ctrl-C, so that waiting requests can answer before uvicorn cuts them off.

    Call it once uvicorn has installed its handlers.
    """
    stopping = threading.Event()

    def note_and_pass_on(handler: Any, *arguments: Any) -> None:
        stopping.set()
        handler(*arguments)

    for number in (signal.SIGTERM, signal.SIGINT):
        if callable(handler := signal.getsignal(number)):
            signal.signal(number, partial(note_and_pass_on, handler))
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    return stopping


def _stop_after(parent: Any) -> None:
    """An API process that outlived a killed `serve` would keep the port from the next one."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
