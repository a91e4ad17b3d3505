"""Running the API under uvicorn."""

import os
import resource
import tempfile
from contextlib import ExitStack, suppress

import uvicorn

from service.database.connection import open_database
from service.settings import Settings

_MOST_OPEN_FILES = 2**16


def _allow_many_connections() -> None:
    """A process may usually hold only 1,024 files and connections, unless it asks for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def serve_api(settings: Settings) -> None:
    _allow_many_connections()
    with ExitStack() as stack:
        if settings.api_workers > 1:
            open_database(settings).dispose()  # to fail here, not in each process again and again
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="svm-metrics-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            "service.app:create_app",
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.api_workers,
            http="service.web.protocol:Protocol",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=settings.drain_seconds,
            # On a busy host, loading the service can take longer than uvicorn's five seconds.
            timeout_worker_healthcheck=120,
        )
