"""What a worker tells its launcher, in a byte twice a second on its standard input.

That is one end of a socket pair, so the worker also learns at once if the launcher dies.
"""

import enum
import os
import select
from collections.abc import Callable
from contextlib import suppress

_SECONDS_BETWEEN_PULSES = 0.5
_LINE = 0


class Pulse(enum.IntFlag):
    ALIVE = 0
    READY = 1  # it takes jobs, and the database takes its heartbeats
    WANTS_SPARE = 2  # small jobs wait behind a long one


def send_while_launcher_lives(state: Callable[[], Pulse]) -> None:
    with suppress(OSError):
        while not select.select([_LINE], [], [], _SECONDS_BETWEEN_PULSES)[0]:
            os.write(_LINE, bytes([state()]))
