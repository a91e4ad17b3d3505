"""Printing results and errors. Users' text stays text: no markup, and no control characters."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NoReturn

import typer

from service.errors import BusyError, ServiceError, UnavailableError

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Details = Annotated[
    bool, typer.Option("--details", help="Add each class's figures, and the solver's.")
]

FAILED, REFUSED, UNAVAILABLE, INTERRUPTED = 1, 2, 3, 130


# For each field of a request that has one, its option.
_OPTIONS: dict[str, str] = {}


def learn_options(commands: Iterable[Any]) -> None:
    for option in (option for command in commands for option in command.params):
        if (flag := option.opts[0]).startswith("-"):
            _OPTIONS[option.name] = _OPTIONS[flag.lstrip("-")] = flag


def in_own_terms(message: str) -> str:
    """The server writes a field's name in backticks, so that each front end can use its own."""
    return re.sub(r"`(\w+)`", lambda found: _OPTIONS.get(found[1], found[0]), message)


def printable(value: Any) -> str:
    text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def say(text: str) -> None:
    typer.echo(printable(in_own_terms(text)))


def note(text: str) -> None:
    """On standard error, which a pipe does not take."""
    typer.echo(printable(in_own_terms(text)), err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2))


def print_table(headings: Sequence[Any], rows: Iterable[Iterable[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(printable(heading), overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # one line for each row, for grep
    console.print(table)


def fail(message: str, status: int = REFUSED) -> NoReturn:
    note(f"Error: {message}")
    raise typer.Exit(status)


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except ServiceError as error:
        may_pass = isinstance(error, UnavailableError | BusyError)
        fail(error.message, UNAVAILABLE if may_pass else REFUSED)
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects
    except OSError as error:
        fail(str(error))
