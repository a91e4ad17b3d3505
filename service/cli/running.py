"""Commands that start the API and the workers."""

import signal
import sys
import threading
from typing import Annotated, Any

import typer

from service.cli.console import fail, reporting_errors
from service.cli.folders import use_writable_folders
from service.cli.options import PANEL, DataDir, setting, settle
from service.jobs.launcher import Launcher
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
    root_path: Annotated[str | None, setting("root_path", "A proxy's prefix, as /svm.")] = None,
) -> None:
    """Start the API and the training workers."""
    settings = _start(
        host=host,
        port=port,
        data_dir=data_dir,
        workers=workers,
        api_workers=api_workers,
        root_path=root_path,
    )
    with reporting_errors(), Launcher(settings).running():
        from service.server import serve_api  # late, so that the workers load meanwhile

        serve_api(settings)


@app.command(rich_help_panel=PANEL)
def worker(
    data_dir: DataDir = None,
    workers: Workers = None,
    health_port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Answer /healthz and /readyz on this port.")
    ] = None,
) -> None:
    """Start training workers alone, on the database and files of an API."""
    settings = _start(data_dir=data_dir, workers=workers)
    if settings.workers == 0:
        fail("workers: there must be at least 1.")
    with reporting_errors(), Launcher(settings).running() as launcher:
        from service.database.connection import connect  # late, so that the workers load meanwhile
        from service.jobs.probe import serve_probes

        connect(settings)  # refuses what no waiting would mend, such as an old SQLite
        if health_port:
            serve_probes(settings.host, health_port, launcher.count_ready)
        threading.Event().wait()


def _start(**options: Any) -> Settings:
    settings = settle(**options)
    with reporting_errors():
        use_writable_folders(settings.data_dir)
    configure_logging(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # unwinds, which stops the workers
    return settings
