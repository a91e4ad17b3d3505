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
Sheet = Annotated[str | None, typer.Option(help="A workbook's sheet.", show_default=False)]
Missing = Annotated[
    list[str] | None,
    typer.Option(help="A mark for a missing value, such as -999. Repeatable.", show_default=False),
]
OtherFields = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="FIELD=VALUE", help="Any other field of the request. Repeatable."
    ),
]


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from service.client import Client

    with reporting_errors(), Client(url) as client:
        yield client


def source(file: Path) -> Any:
    return sys.stdin.buffer if str(file) == "-" else file


def parse_fields(assignments: list[str] | None, *, taken: tuple[str, ...]) -> dict[str, Any]:
    """The values stay text, which the server reads as it does any form."""
    fields = {}
    for name, sign, value in (assignment.partition("=") for assignment in assignments or []):
        if not sign or name in taken:
            fail(f"--set takes FIELD=VALUE, for a field other than {', '.join(taken)}.")
        fields[name] = value
    return fields
