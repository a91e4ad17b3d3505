"""Keeping a forked child clear of locks that another thread held, and will never release there."""

import os
from typing import Any


def hold_across_forks(lock: Any) -> None:
    """Make each fork wait until the lock is free."""
    if hasattr(os, "register_at_fork"):
        release = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)
