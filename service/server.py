"""Running the API under uvicorn."""

import os
import tempfile
from contextlib import ExitStack

import uvicorn

from service.database.connection import open_database
from service.settings import Settings


def serve_api(settings: Settings) -> None:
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
            http="service.web.protocol:BatchingProtocol",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=settings.drain_seconds,
            # Parsing a body near the limit holds the GIL for longer than uvicorn's five seconds.
            timeout_worker_healthcheck=120,
        )
