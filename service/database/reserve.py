"""Disk space set aside beside SQLite's file, because even deleting a row needs some."""

import os
import shutil
from contextlib import suppress

import sqlalchemy as sa

from service.database.connection import sqlite_file
from service.settings import MEGABYTE

_FILE = "reserve"
_SIZE = 8 * MEGABYTE
# A little at a time, since whatever filled the disk may take the rest.
_PORTION = MEGABYTE // 2


def draw_if_full(database: sa.Engine) -> None:
    """Make room for one transaction."""
    if file := sqlite_file(database):
        with suppress(OSError):
            if shutil.disk_usage(file.parent).free < _PORTION:
                reserve = file.with_name(_FILE)
                os.truncate(reserve, max(0, reserve.stat().st_size - _PORTION))


def refill(database: sa.Engine) -> None:
    if file := sqlite_file(database):
        with suppress(OSError), file.with_name(_FILE).open("ab") as reserve:
            lacking = _SIZE - reserve.tell()
            if lacking > 0 and shutil.disk_usage(file.parent).free > 2 * _SIZE:
                reserve.write(os.urandom(lacking))  # some file systems store zeros in no space
