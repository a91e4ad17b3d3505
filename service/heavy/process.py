"""Inside one of the pool's processes."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from service.database.connection import connect
from service.heavy.channel import Channel
from service.logs import configure_logging, request_id
from service.settings import Settings
from service.storage.files import Files
from service.web.errors import translate


@dataclass(frozen=True)
class Call:
    work: Callable[..., Any]
    arguments: tuple[Any, ...]
    request_id: str | None
    may_take_long: bool


@dataclass(frozen=True)
class ModelWanted:
    reference: str


class TakesLong(BaseException):
    """Sends work that began among the quick to wait among the long."""


class Context:
    """The first argument of all work. It lasts as long as the process."""

    def __init__(self, channel: Channel, settings: Settings) -> None:
        self._channel, self.settings = channel, settings
        self.may_take_long = False

    @cached_property
    def files(self) -> Files:
        return Files(connect(self.settings), self.settings)

    def resolve(self, reference: str) -> Any:
        """The version that the API would serve, even while the database is away."""
        self._channel.send(ModelWanted(reference))
        if isinstance(answer := self._channel.receive(), Exception):
            raise answer
        return answer

    def expect_long_work(self) -> None:
        """The work may start again, so call this before it changes anything."""
        if not self.may_take_long:
            raise TakesLong


def serve(connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the API, which finishes its work
    threading.Thread(target=_end_with_the_api, daemon=True).start()
    with suppress(OSError):  # when memory runs out, Linux then ends this process and not the API
        Path("/proc/self/oom_score_adj").write_text("1000")
    channel, settings = Channel(connection), Settings()
    configure_logging(settings)
    context = Context(channel, settings)
    with suppress(EOFError, OSError):
        while True:
            channel.send(_outcome(context, channel.receive()))


def _outcome(context: Context, call: Call) -> Any:
    request_id.set(call.request_id)
    context.may_take_long = call.may_take_long
    try:
        return call.work(context, *call.arguments)
    except TakesLong:
        return TakesLong()
    except Exception as error:
        return translate(error).with_traceback(None)


def _end_with_the_api() -> None:
    if api := multiprocessing.parent_process():
        api.join()
        os._exit(0)
