"""The options that say how to read a file. They are needed only where it is ambiguous."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Reading = dict[str, Any]


def _option(name: str, description: str, kind: Any = str) -> inspect.Parameter:
    option = typer.Option(help=description, show_default=False, rich_help_panel="Reading the file")
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


_OPTIONS = [
    _option("sheet", "A workbook's sheet."),
    _option("header", "Whether the first row names the columns.", bool),
    _option("delimiter", "What separates the cells."),
    _option("decimal", "The decimal mark: a point or a comma."),
    _option("encoding", "Such as utf-8 or cp1252."),
    _option("missing", "A mark for a missing value, such as -999. Repeatable.", list[str]),
]


def reads_a_file(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command these options. It receives those that were used as its argument `reading`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        given = {option.name: arguments.pop(option.name) for option in _OPTIONS}
        command(**arguments, reading={k: v for k, v in given.items() if v is not None})

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
    with_options.__signature__ = inspect.Signature([*own, *_OPTIONS])  # type: ignore[attr-defined]
    with_options.__annotations__ = {p.name: p.annotation for p in (*own, *_OPTIONS)}
    return with_options
