"""Commands that list, export and import models."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson, Details
from service.cli.remote import PANEL, ModelName, Url, connected
from service.cli.report import main_score, print_model

app = typer.Typer()


@app.command(rich_help_panel=PANEL)
def models(
    model: Annotated[str | None, typer.Argument(help="Show name, name@3 or name@alias.")] = None,
    versions: Annotated[
        bool, typer.Option("--versions", help="List the model's versions.")
    ] = False,
    url: Url = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """List the models, or show one."""
    with connected(url) as client:
        if model is not None and not versions:
            if as_json:
                console.print_json(client.model(model))
            else:
                print_model(client.model(model), details)
            return
        found = client.models() if model is None else client.versions(model)
    if as_json:
        console.print_json(found)
        return
    rows = (
        [
            f"{entry['name']}@{entry['version']}",
            entry["task"],
            main_score(entry["scores"]),
            _roles(entry, of_all_versions=model is None),
            (entry["data"] or {}).get("name"),
            entry["created_at"][:19],
        ]
        for entry in found
    )
    console.print_table(["Model", "Task", "Held-out score", "In use", "Data", "Made (UTC)"], rows)


def _roles(entry: dict[str, Any], of_all_versions: bool) -> str:
    roles = [
        f"{alias}={version}"
        for alias, version in entry["aliases"].items()
        if of_all_versions or version == entry["version"]
    ]
    return " ".join(["serves"] * entry["serves"] + roles)


@app.command(rich_help_panel=PANEL)
def export(
    model: ModelName,
    format: Annotated[str, typer.Option(help="bundle, libsvm or onnx.")] = "bundle",
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Named after the model.")] = None,
    url: Url = None,
) -> None:
    """Save a model for another server or tool, and print the file's name."""
    with connected(url) as client, warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        name, content = client.export_model(model, format)
        path = out or Path(Path(name).name)
        with path.open("wb" if out else "xb") as file:  # it replaces only a file that was named
            file.write(content)
    if name.endswith(".libsvm.zip"):
        console.note("This is a zip archive of the model and the range file that it needs.")
    for note in notes:
        console.note(f"Warning: {note.message}")
    console.say(str(path))


@app.command("import", rich_help_panel=PANEL)
def import_model(
    file: Annotated[Path, typer.Argument(help="A bundle or a LIBSVM model.")],
    name: Annotated[str, typer.Option(help="It becomes this name's next version.")],
    range: Annotated[Path | None, typer.Option(help="svm-scale's range file.")] = None,
    n_features: Annotated[int | None, typer.Option(help="If the files use fewer.")] = None,
    tags: remote.Tags = None,
    url: Url = None,
) -> None:
    """Add a model from a file, and print its version."""
    with connected(url) as client:
        source, tagged = remote.source(file), remote.parse_tags(tags)
        console.say(client.import_model(name, source, range, n_features, tagged))
