"""Commands that train, and that look after jobs."""

import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson, Details
from service.cli.reading import Reading, reads_a_file
from service.cli.remote import PANEL, DataFile, OtherFields, Url, connected
from service.cli.report import print_job

if TYPE_CHECKING:
    from service.client import Client

app = typer.Typer()


def _text(description: str, *flags: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=description, metavar=metavar, show_default=False)


_Kernel = Annotated[
    str | None,
    _text(
        "auto, rbf, linear, poly, sigmoid or laplacian. A table gets auto, which learns its "
        "kernel and settings from the rows, unless -C or --gamma is given."
    ),
]
_ColumnTypes = Annotated[
    list[str] | None,
    _text(
        "Read a column as number, category, text, date, date_dmy, date_mdy, time or vector. "
        "Repeatable.",
        "--column-type",
        metavar="COLUMN=TYPE",
    ),
]
_Group = Annotated[
    str | None,
    _text("A column whose rows are held out together, or false. By default, a repeating id."),
]
_Time = Annotated[
    str | None,
    _text("A column whose latest rows are held out, or false. By default, dates in order."),
]
_Positive = Annotated[str | None, _text("Of two classes, that of interest. By default, the rarer.")]
_Threshold = Annotated[
    str | None,
    _text("When to predict that class: a probability such as 0.3, recall=0.8 or precision=0.9."),
]
_MaxRows = Annotated[int | None, _text("The most rows that the kernel auto is fitted to.")]


@app.command(rich_help_panel=PANEL)
@reads_a_file
def train(
    reading: Reading,
    file: DataFile,
    target: Annotated[str | None, _text("The column to predict: its name or position.")] = None,
    name: Annotated[str | None, _text("The model's name. By default, the file's.")] = None,
    task: Annotated[str | None, _text("classification, regression or novelty.")] = None,
    kernel: _Kernel = None,
    cost: Annotated[str | None, _text("The penalty on errors.", "-C", "--C")] = None,
    gamma: Annotated[str | None, _text("The kernel's gamma.")] = None,
    ignore: Annotated[list[str] | None, _text("A column to leave out. Repeatable.")] = None,
    features: Annotated[
        list[str] | None, _text("Use only this column. Repeatable.", "--feature")
    ] = None,
    column_types: _ColumnTypes = None,
    group: _Group = None,
    time: _Time = None,
    positive: _Positive = None,
    threshold: _Threshold = None,
    max_rows: _MaxRows = None,
    time_limit: Annotated[float | None, _text("The most seconds that the job may run.")] = None,
    tags: remote.Tags = None,
    tune: Annotated[bool, _text("Search harder for the best settings.", "--tune")] = False,
    probability: Annotated[
        bool, _text("Give probabilities with a named kernel, as auto does.", "--probability")
    ] = False,
    compare: Annotated[bool, _text("Score other kinds of model too.", "--compare")] = False,
    others: OtherFields = None,
    wait: Annotated[bool, typer.Option(help="Follow the job. Ctrl-C cancels it.")] = True,
    url: Url = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """Train a model on a file, and report how it does on held-out rows."""
    fields = {"target": target, "task": task, "kernel": kernel, "C": cost, "gamma": gamma}
    columns = {"ignore": ignore, "features": features, "column_types": _parse_types(column_types)}
    judging = {"group": group, "time": time, "positive": positive}
    deciding = {"threshold": _parse_threshold(threshold), "max_rows": max_rows}
    flags = {"tune": tune or None, "probability": probability or None, "compare": compare or None}
    given: dict[str, Any] = {**fields, **reading, **columns, **judging, **deciding, **flags}
    given |= {"time_limit": time_limit, "tags": remote.parse_tags(tags)}
    given |= remote.parse_fields(others, taken=("name", "data", "y"))
    with connected(url) as client:
        job = client.submit(name or _name_after(file), remote.source(file), **given)
        try:
            job = _follow(client, job) if wait else job
        except KeyboardInterrupt:
            client.cancel(job["id"])
            console.fail("The job was cancelled.", console.INTERRUPTED)
    _show(job, as_json, details)


@app.command(rich_help_panel=PANEL)
def jobs(
    id: Annotated[str | None, typer.Argument(help="Show this job's report.")] = None,
    status: Annotated[str | None, _text("List only jobs with this status.")] = None,
    limit: Annotated[int, typer.Option(help="How many to list.")] = 20,
    wait: Annotated[bool, _text("Follow the job to its end.", "--wait")] = False,
    url: Url = None,
    details: Details = False,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or show one."""
    with connected(url) as client:
        if id is not None:
            _show(_follow(client, client.job(id)) if wait else client.job(id), as_json, details)
            return
        found = client.jobs(status, limit)
    if as_json:
        console.print_json(found)
        return
    rows = (
        [
            job["id"],
            job["model"] or job["name"],
            job["status"],
            f"{job['progress']:.0%}",
            job["created_at"][:19],
        ]
        for job in found
    )
    console.print_table(["Id", "Model", "Status", "Progress", "Made (UTC)"], rows)


@app.command(rich_help_panel=PANEL)
def cancel(id: Annotated[str, typer.Argument(help="A job's id.")], url: Url = None) -> None:
    """Stop a queued or running job."""
    with connected(url) as client:
        console.note(f"Job {client.cancel(id)['id']} is cancelled.")


def _parse_types(assignments: list[str] | None) -> dict[str, str] | None:
    """Split at the last sign, since a column's name may hold one too."""
    parts = [assignment.rpartition("=") for assignment in assignments or []]
    if not all(sign for _, sign, _ in parts):
        console.fail("--column-type takes COLUMN=TYPE, such as zip=category.")
    return {column: kind for column, _, kind in parts} or None


def _parse_threshold(text: str | None) -> float | dict[str, float] | None:
    if text is None:
        return None
    goal, _, number = text.rpartition("=")
    try:
        share = float(number)
    except ValueError:
        share = math.nan
    if goal not in ("", "recall", "precision") or not 0 < share <= 1:
        console.fail("--threshold takes a probability such as 0.3, recall=0.8 or precision=0.9.")
    return {goal: share} if goal else share


def _name_after(file: Path) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", file.name.partition(".")[0]).strip("-")
    return (stem if stem[:1].isalpha() else f"model-{stem}".rstrip("-"))[:64]


def _follow(client: Client, job: dict[str, Any]) -> dict[str, Any]:
    if not sys.stderr.isatty():
        return client.wait(job["id"])
    from rich import progress
    from rich.console import Console

    columns = *progress.Progress.get_default_columns()[:3], progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(job["status"], total=1)
        return client.wait(
            job["id"],
            lambda now: bar.update(task, completed=now["progress"], description=now["status"]),
        )


def _show(job: dict[str, Any], as_json: bool, details: bool) -> None:
    has_failed = job["status"] in ("failed", "cancelled")
    if as_json:
        console.print_json(job)
    elif not has_failed:
        print_job(job, details)
    if has_failed:
        console.fail(job["error"] or "The job was cancelled.", console.FAILED)
