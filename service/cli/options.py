"""Settings, as the commands that run on the server take them."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from service.cli.console import fail
from service.settings import Settings

PANEL = "On the server"


def setting(name: str, description: str) -> Any:
    """`Settings` reads the variable, since Typer would refuse some values that it accepts."""
    default = Settings.model_fields[name].default
    shown = f"SVM_{name.upper()}" + (f", or {default}" if default else "")
    return typer.Option(help=description, show_default=shown)


DataDir = Annotated[Path | None, setting("data_dir", "Where models, jobs and uploads are kept.")]


def settle(*, makes_folder: bool = True, **options: Any) -> Settings:
    """Options go into the environment, so that child processes share them."""
    for name, value in options.items():
        if value is not None:
            os.environ[f"SVM_{name.upper()}"] = str(value)
    try:
        settings = Settings()
        if not (makes_folder or settings.database_url or settings.data_dir.exists()):
            fail(f"There is no {settings.data_dir}. Give the service's folder with --data-dir.")
        settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    except ValidationError as error:
        fail("; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    except OSError as error:
        fail(f"data_dir: {error}")
    if not os.access(settings.data_dir, os.W_OK):
        fail(f"data_dir: {settings.data_dir} is not writable.")
    return settings
