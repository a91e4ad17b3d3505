"""`svm-service keys`. It works on the database itself, so it needs no key and no server."""

import time
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli import console
from service.cli.console import AsJson, reporting_errors
from service.cli.options import DataDir, settle

if TYPE_CHECKING:
    from service.access.keys import Key, KeyStore

app = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)


class ScopeOption(StrEnum):
    predict = "predict"
    train = "train"
    admin = "admin"


@app.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what will use it.")],
    scope: Annotated[
        ScopeOption, typer.Option(help="Each includes those before it.")
    ] = ScopeOption.predict,
    data_dir: DataDir = None,
    as_json: AsJson = False,
) -> None:
    """Print a new key. It cannot be shown again."""
    if not (0 < len(name) <= 64 and name.isprintable()):
        console.fail("name: give 1 to 64 printable characters.")
    with reporting_errors():
        key, secret = _open(data_dir).create(name, scope.value)
    _wait_for_servers()
    if as_json:
        console.print_json(_described(key) | {"key": secret})
    else:
        console.note(f"Made key {key.id}, with the scope {key.scope}. It is shown only once.")
        console.say(secret)


@app.command("list")
def list_keys(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Every key but SVM_API_KEY, without the secrets."""
    with reporting_errors():
        keys = [_described(key) for key in _open(data_dir).listed()]
    if as_json:
        console.print_json(keys)
    else:
        headings = ["Id", "Name", "Scope", "Made", "Revoked"]
        console.print_table(headings, [list(key.values()) for key in keys])


@app.command()
def revoke(
    key: Annotated[str, typer.Argument(help="An id, or the name of one or more keys.")],
    data_dir: DataDir = None,
) -> None:
    """Stop a key from working, on every server."""
    with reporting_errors():
        revoked = _open(data_dir).revoke(key)
    _wait_for_servers()
    console.note(f"Revoked {', '.join(key.id for key in revoked)}.")


def _open(data_dir: Path | None) -> KeyStore:
    from service.access.keys import KeyStore
    from service.database.connection import open_database

    # A key in a new database, made by mistake, would leave the running server open.
    settings = settle(data_dir=data_dir, makes_folder=data_dir is not None)
    return KeyStore(open_database(settings), settings)


def _wait_for_servers() -> None:
    """So that the change is in force when the command ends."""
    from service.access.keys import SECONDS_BETWEEN_READINGS

    time.sleep(2 * SECONDS_BETWEEN_READINGS)


def _described(key: Key) -> dict[str, Any]:
    times = {"created_at": key.created_at, "revoked_at": key.revoked_at}
    return {"id": key.id, "name": key.name, "scope": key.scope} | {
        name: moment and datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
        for name, moment in times.items()
    }
