"""Commands that start the API and the workers."""

import signal
import sys
import threading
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
    with reporting_errors(), running_workers(settings):
        from service.server import serve_api  # late, so that the workers load meanwhile

        serve_api(settings)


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
