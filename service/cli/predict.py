"""`svm-service predict`, through a server or from a bundle."""

import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson, reporting_errors
from service.cli.reading import Reading, reads_a_file
from service.cli.remote import PANEL, DataFile, OtherFields, Url, connected

app = typer.Typer()

_Model = Annotated[
    str,
    typer.Argument(help="name, name@3 or name@alias; or a bundle's path, which needs no server."),
]
_Outputs = Annotated[
    str, typer.Option(help="Such as probabilities,reasons. Also scores, distances or intervals.")
]
_Keep = Annotated[
    list[str] | None,
    typer.Option(
        help="A column to copy to the result, such as an id. Repeatable.", show_default=False
    ),
]
_Level = Annotated[
    float | None,
    typer.Option(help="How often an interval should hold the truth.", show_default="0.9"),
]
_Top = Annotated[int | None, typer.Option(help="How many reasons for each row.", show_default="5")]


@app.command(rich_help_panel=PANEL)
@reads_a_file
def predict(
    reading: Reading,
    model: _Model,
    file: DataFile,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="In place of stdout.")] = None,
    keep: _Keep = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Copy every column.")] = False,
    outputs: _Outputs = "",
    level: _Level = None,
    top: _Top = None,
    others: OtherFields = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Predict for each row of a file, as CSV that is safe to open in a spreadsheet."""
    fields: dict[str, Any] = {"keep": keep_all or keep, "level": level, "top": top} | reading
    fields |= remote.parse_fields(others, taken=("model", "data", "out", "outputs", "format"))
    if not as_json and ("explanations" in outputs or "similar" in outputs):
        console.fail("Training rows do not fit in CSV; add --json.")
    with _predictor(model, url) as predict_file:
        if (
            out
            and out.exists()
            and any(p.exists() and out.samefile(p) for p in (file, Path(model)))
        ):
            console.fail("--out names the input file, which would be lost.")
        format = "json" if as_json else "csv"
        notes = predict_file(
            remote.source(file), out or sys.stdout.buffer, outputs, format, **fields
        )
        sys.stdout.buffer.write(b"\n" if as_json and not out else b"")
        sys.stdout.buffer.flush()
    for note in notes:
        console.note(f"Warning: {note}")


@contextmanager
def _predictor(model: str, url: str | None) -> Iterator[Callable[..., list[str]]]:
    if "/" in model or zipfile.is_zipfile(model):  # no model's name has a slash
        from service.offline import load

        with reporting_errors():
            yield load(model).predict_file
    else:
        with connected(url) as client:
            yield partial(client.predict_file, model)
