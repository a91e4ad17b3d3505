"""Commands that judge versions, and that choose the one which serves."""

from pathlib import Path
from typing import Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson, Details
from service.cli.reading import Reading, reads_a_file
from service.cli.remote import PANEL, DataFile, ModelName, Url, connected
from service.cli.report import print_evaluation

app = typer.Typer()

_Name = Annotated[str, typer.Argument(help="The model's name, without a version.")]
_Alias = Annotated[str, typer.Option(help="A bare name means its production alias.")]
_Target = Annotated[
    str | None, typer.Option(help="The column with the truth.", show_default="as in training")
]
_Metric = Annotated[
    str | None,
    typer.Option(help="What to compare by, such as auc or mae.", show_default="the main one"),
]
_IfBetter = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Labelled rows on which it must clearly beat the version that serves. "
        "If it does not, the exit status is 1.",
    ),
]


@app.command(rich_help_panel=PANEL)
@reads_a_file
def evaluate(
    reading: Reading,
    model: ModelName,
    file: DataFile,
    against: Annotated[str | None, typer.Option(help="A version to compare with.")] = None,
    target: _Target = None,
    metric: _Metric = None,
    positive: Annotated[str | None, typer.Option(help="Of two classes, that of interest.")] = None,
    url: Url = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Judge a version on new rows, and name the columns that have shifted since training."""
    options = reading | {"target": target, "metric": metric, "positive": positive}
    with connected(url) as client:
        found = client.evaluate(model, remote.source(file), against=against, **options)
    if as_json:
        console.print_json(found)
    else:
        print_evaluation(found, details)


@app.command(rich_help_panel=PANEL)
@reads_a_file
def promote(
    reading: Reading,
    model: Annotated[str, typer.Argument(help="name@3")],
    alias: _Alias = "production",
    if_better: _IfBetter = None,
    target: _Target = None,
    metric: _Metric = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Release a version, by pointing an alias at it."""
    name, _, version = model.partition("@")
    if not version.isdecimal():
        console.fail("Name the version to promote, as in name@3.")
    if if_better is None and (reading or target or metric):
        console.fail("--target, --metric and the options for reading apply only to --if-better.")
    with connected(url) as client:
        if if_better is None:
            outcome = client.promote(name, int(version), alias)
        else:
            rows, options = remote.source(if_better), reading | {"target": target, "metric": metric}
            outcome = client.promote_if_better(name, int(version), rows, alias=alias, **options)
    _report_move(outcome, as_json)


@app.command(rich_help_panel=PANEL)
def rollback(
    name: _Name, alias: _Alias = "production", url: Url = None, as_json: AsJson = False
) -> None:
    """Undo the last promotion. A second rollback undoes the one before."""
    with connected(url) as client:
        _report_move(client.rollback(name, alias), as_json)


@app.command(rich_help_panel=PANEL)
def history(
    name: _Name, alias: _Alias = "production", url: Url = None, as_json: AsJson = False
) -> None:
    """List an alias's moves, newest first."""
    with connected(url) as client:
        moves = client.history(name, alias)
    if as_json:
        console.print_json(moves)
        return
    rows = (
        [move["moved_at"][:19], move["action"], move["previous"], move["version"], move["key"]]
        for move in moves
    )
    console.print_table(["When (UTC)", "Action", "From", "To", "Key"], rows)


def _report_move(outcome: dict[str, Any], as_json: bool) -> None:
    if as_json:
        console.print_json(outcome)
    elif "evaluation" in outcome:
        print_evaluation(outcome["evaluation"], details=False)
    alias, version = "{name}@{alias}".format(**outcome), "{name}@{version}".format(**outcome)
    if not outcome.get("promoted", True):
        console.note(f"{outcome['evaluation']['model']} was not promoted. {alias} is {version}.")
        raise typer.Exit(console.FAILED)
    console.note(f"{alias} is now {version}.")
