"""How much memory heavy requests may take."""

from contextlib import suppress
from pathlib import Path

import psutil

from service.settings import MEGABYTE, Settings

# The rest is for the API, its models, and any workers beside it.
_SHARE_OF_MEMORY = 0.4
# As a container sees its own limit, under version 2 and version 1 of cgroups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Real files need under a third of this. What needs more expands as only a fault or a trap does.
_LEAST_ALLOWANCE, _ALLOWANCE_PER_BYTE = 512 * MEGABYTE, 300


def budget(settings: Settings) -> float:
    """Bytes for all the heavy requests of one API process."""
    if settings.request_memory_mb is not None:
        return settings.request_memory_mb * MEGABYTE / settings.api_workers
    sizes = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such limit
            sizes.append(int(Path(path).read_text()))
    return float(_SHARE_OF_MEMORY * min(sizes) / settings.api_workers)


def allowance(body_size: int) -> float:
    """Bytes for one request, apart from its models."""
    return _LEAST_ALLOWANCE + _ALLOWANCE_PER_BYTE * body_size


def own_memory(process: psutil.Process) -> int:
    """Without the libraries' code, which all processes share."""
    try:
        usage = process.memory_info()
    except psutil.Error:
        return 0
    return int(usage.rss - getattr(usage, "shared", 0))
