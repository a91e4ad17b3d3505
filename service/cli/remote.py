"""What the commands that call a server share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli.console import fail, reporting_errors

if TYPE_CHECKING:
    from service.client import Client

PANEL = "Through the API (the key, if one is needed, goes in SVM_API_KEY)"

Url = Annotated[
    str | None, typer.Option(envvar="SVM_URL", help="The server.", show_default="127.0.0.1:8000")
]
DataFile = Annotated[Path, typer.Argument(help="CSV, Excel, Parquet, JSON or LIBSVM; - for stdin.")]
ModelName = Annotated[str, typer.Argument(help="name, name@3 or name@alias.")]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="KEY=VALUE", help="Kept with the version. Repeatable."),
]
OtherFields = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="FIELD=VALUE", help="Any other field of the request. Repeatable."
    ),
]


@contextmanager
def connected(url: str | None) -> Iterator[Client]:
    from service.client import Client

    with reporting_errors(), Client(url) as client:
        yield client


def source(file: Path) -> Any:
    return sys.stdin.buffer if str(file) == "-" else file


def parse_pairs(assignments: list[str] | None, usage: str) -> dict[str, str] | None:
    parts = [assignment.partition("=") for assignment in assignments or []]
    if not all(sign for _, sign, _ in parts):
        fail(usage)
    return {name: value for name, _, value in parts} or None


def parse_tags(assignments: list[str] | None) -> dict[str, str] | None:
    return parse_pairs(assignments, "--tag takes KEY=VALUE, such as month=2025-03.")


def parse_fields(assignments: list[str] | None, *, taken: tuple[str, ...]) -> dict[str, Any]:
    """The values stay text, which the server reads as it does any form."""
    usage = f"--set takes FIELD=VALUE, for a field other than {', '.join(taken)}."
    fields = parse_pairs(assignments, usage) or {}
    if fields.keys() & taken:
        fail(usage)
    return fields
