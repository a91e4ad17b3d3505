"""`svm-service predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson
from service.cli.remote import PANEL, DataFile, ModelName, OtherFields, Url, connected
from service.json_bytes import json_bytes

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def predict(
    model: ModelName,
    file: DataFile,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="In place of stdout.")] = None,
    outputs: Annotated[
        str, typer.Option(help="Such as scores,probabilities. explanations needs --json.")
    ] = "",
    sheet: remote.Sheet = None,
    missing: remote.Missing = None,
    others: OtherFields = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Predict for each row of a file, as CSV that is safe to open in a spreadsheet."""
    fields: dict[str, Any] = {"sheet": sheet, "missing": missing}
    fields |= remote.parse_fields(others, taken=("model", "data", "outputs"))
    with connected(url) as client:
        if out and out.exists() and str(file) != "-" and out.samefile(file):
            console.fail("--out names the input file, which would be lost.")
        if "explanations" in outputs and not as_json:
            console.fail("Explanations do not fit in CSV; add --json.")
        if as_json:
            reply = client.predict_details(model, remote.source(file), outputs, **fields)
            content, notes = json_bytes(reply) + b"\n", reply.get("warnings", [])
        else:
            content, notes = client.predict_csv(model, remote.source(file), outputs, **fields)
        if out:
            out.write_bytes(content)
        else:
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
    for note in notes:
        console.note(f"Warning: {note}")
