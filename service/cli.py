"""The `svm-service` command."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from pydantic import ValidationError

from service.errors import ServiceError
from service.jobs.launcher import running_workers
from service.logs import configure_logging
from service.settings import Settings

app = typer.Typer(
    help="Train and serve exact support vector machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

_SECONDS_TO_DRAIN = 5


def _option(name: str, description: str) -> Any:
    default = str(Settings.model_fields[name].default)
    return typer.Option(help=description, envvar=f"SVM_{name.upper()}", show_default=default)


DataDir = Annotated[Path | None, _option("data_dir", "Where models, jobs and uploads are kept.")]
Workers = Annotated[int | None, _option("workers", "How many jobs train at once.")]


@app.command()
def serve(
    host: Annotated[str | None, _option("host", "Any address but loopback needs a key.")] = None,
    port: Annotated[int | None, _option("port", "The port to listen on.")] = None,
    data_dir: DataDir = None,
    workers: Workers = None,
    api_workers: Annotated[int | None, _option("api_workers", "How many API processes.")] = None,
) -> None:
    """Start the API and the training workers."""
    settings = _start(
        host=host, port=port, data_dir=data_dir, workers=workers, api_workers=api_workers
    )
    with running_workers(settings):
        import uvicorn

        try:
            uvicorn.run(
                "service.app:create_app",
                factory=True,
                host=settings.host,
                port=settings.port,
                workers=settings.api_workers,
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,
                timeout_graceful_shutdown=_SECONDS_TO_DRAIN,
            )
        except ServiceError as error:
            _fail(error.message)


@app.command()
def worker(data_dir: DataDir = None, workers: Workers = None) -> None:
    """Start training workers alone, on the data folder of a running API."""
    settings = _start(data_dir=data_dir, workers=workers)
    if settings.workers == 0:
        _fail("workers: there must be at least 1.")
    with running_workers(settings):
        threading.Event().wait()


def _start(**options: Any) -> Settings:
    """Settle the settings, in the environment so that child processes share them."""
    for name, value in options.items():
        if value is not None:
            os.environ[f"SVM_{name.upper()}"] = str(value)
    try:
        settings = Settings()
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    except ValidationError as error:
        _fail("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    except OSError as error:
        _fail(f"data_dir: {error}")
    if not os.access(settings.data_dir, os.W_OK):
        _fail(f"data_dir: {settings.data_dir} is not writable.")
    configure_logging(settings)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # unwinds, which stops the workers
    return settings


def _fail(message: str) -> NoReturn:
    typer.echo(f"Error: {message}", err=True)
    raise typer.Exit(2)
