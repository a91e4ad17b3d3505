"""Commands that start the API and the workers."""

import os
import signal
import sys
import tempfile
import threading
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from service.cli.console import fail, reporting_errors
from service.cli.options import PANEL, DataDir, setting, settle
from service.jobs.launcher import running_workers
from service.logs import configure_logging
from service.settings import Settings

app = typer.Typer()

Workers = Annotated[int | None, setting("workers", "How many jobs train at once.")]


@app.command(rich_help_panel=PANEL)
def serve(
    host: Annotated[str | None, setting("host", "Any address but loopback needs a key.")] = None,
    port: Annotated[int | None, setting("port", "The port to listen on.")] = None,
    data_dir: DataDir = None,
    workers: Workers = None,
    api_workers: Annotated[int | None, setting("api_workers", "How many API processes.")] = None,
) -> None:
    """Start the API and the training workers."""
    settings = _start(
        host=host, port=port, data_dir=data_dir, workers=workers, api_workers=api_workers
    )
    with reporting_errors(), running_workers(settings), ExitStack() as stack:
        import uvicorn

        if settings.api_workers > 1:
            from service.database.connection import open_database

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


@app.command(rich_help_panel=PANEL)
def worker(data_dir: DataDir = None, workers: Workers = None) -> None:
    """Start training workers alone, on the database and files of an API."""
    settings = _start(data_dir=data_dir, workers=workers)
    if settings.workers == 0:
        fail("workers: there must be at least 1.")
    with running_workers(settings):
        threading.Event().wait()


def _start(**options: Any) -> Settings:
    settings = settle(**options)
    configure_logging(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # unwinds, which stops the workers
    return settings
