"""Commands that back up and restore all that the service has stored."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from service.cli import console
from service.cli.console import reporting_errors
from service.cli.options import PANEL, DataDir, settle
from service.settings import Settings

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def backup(
    folder: Annotated[Path, typer.Argument(help="A folder that does not exist yet.")],
    data_dir: DataDir = None,
) -> None:
    """Copy the models, data sets, jobs and keys into a folder. The service may be running."""
    settings = settle(data_dir=data_dir, makes_folder=False)
    _check_has_database(settings)
    if folder.exists():
        console.fail(f"{folder} exists already.")
    # It gets its name only when whole, so that an interrupted backup cannot pass for one.
    with reporting_errors(), tempfile.TemporaryDirectory(".draft", dir=folder.parent) as draft:
        missing = _copy(settings, _in_folder(Path(draft) / "data"))
        (Path(draft) / "data").rename(folder)
    _report(missing, f"Backed up to {folder}.")


@app.command(rich_help_panel=PANEL)
def restore(
    folder: Annotated[Path, typer.Argument(help="A backup, or a stopped service's data folder.")],
    data_dir: DataDir = None,
) -> None:
    """Copy a backup into a new data folder, or into a new database and its files."""
    _check_has_database(_in_folder(folder))
    settings = settle(data_dir=data_dir)
    with reporting_errors():
        missing = _copy(_in_folder(folder), settings)
    _report(missing, f"Restored {folder}.")


def _in_folder(folder: Path) -> Settings:
    return Settings.model_construct(data_dir=folder)  # without the environment's URLs


def _check_has_database(settings: Settings) -> None:
    from service.database.connection import SQLITE_FILE

    if settings.database_url is None and not (settings.data_dir / SQLITE_FILE).exists():
        console.fail(f"{settings.data_dir} is not a data folder: it has no {SQLITE_FILE}.")


def _copy(source: Settings, target: Settings) -> list[str]:
    from service.backup import copy_everything

    return copy_everything(source, target)


def _report(missing: list[str], done: str) -> None:
    console.note(done)
    if missing:
        console.fail(f"The source lacks these files: {', '.join(missing)}.", console.FAILED)
