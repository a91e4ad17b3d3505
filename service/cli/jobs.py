"""Commands that train, and that look after jobs."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from service.cli import console, remote
from service.cli.console import AsJson
from service.cli.remote import PANEL, DataFile, OtherFields, Url, connected
from service.cli.report import print_job

if TYPE_CHECKING:
    from service.client import Client

app = typer.Typer()


def _text(description: str, *flags: str) -> Any:
    return typer.Option(*flags, help=description, show_default=False)


@app.command(rich_help_panel=PANEL)
def train(
    file: DataFile,
    target: Annotated[str | None, _text("The column to predict: its name or position.")] = None,
    name: Annotated[str | None, _text("The model's name. By default, the file's.")] = None,
    task: Annotated[str | None, _text("classification, regression or novelty.")] = None,
    kernel: Annotated[str | None, _text("rbf, linear, poly, sigmoid or laplacian.")] = None,
    cost: Annotated[str | None, _text("The penalty on errors.", "-C", "--C")] = None,
    gamma: Annotated[str | None, _text("The kernel's gamma.")] = None,
    ignore: Annotated[list[str] | None, _text("A column to leave out. Repeatable.")] = None,
    sheet: remote.Sheet = None,
    missing: remote.Missing = None,
    tune: Annotated[bool, _text("Search for the best C and gamma.", "--tune")] = False,
    probability: Annotated[bool, _text("Calibrate probabilities.", "--probability")] = False,
    compare: Annotated[bool, _text("Score other kinds of model too.", "--compare")] = False,
    others: OtherFields = None,
    wait: Annotated[bool, typer.Option(help="Follow the job. Ctrl-C cancels it.")] = True,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Train a model on a file, and report how it does on held-out rows."""
    fields = {"target": target, "task": task, "kernel": kernel, "C": cost, "gamma": gamma}
    reading = {"ignore": ignore, "sheet": sheet, "missing": missing}
    flags = {"tune": tune, "probability": probability, "compare": compare}
    given: dict[str, Any] = {
        field: value for part in (fields, reading, flags) for field, value in part.items() if value
    }
    given |= remote.parse_fields(others, taken=("name", "data", "y"))
    with connected(url) as client:
        job = client.submit(name or _name_after(file), remote.source(file), **given)
        try:
            job = _follow(client, job) if wait else job
        except KeyboardInterrupt:
            client.cancel(job["id"])
            console.fail("The job was cancelled.", console.INTERRUPTED)
    _show(job, as_json)


@app.command(rich_help_panel=PANEL)
def jobs(
    id: Annotated[str | None, typer.Argument(help="Show this job's report.")] = None,
    status: Annotated[str | None, _text("List only jobs with this status.")] = None,
    limit: Annotated[int, typer.Option(help="How many to list.")] = 20,
    wait: Annotated[bool, _text("Follow the job to its end.", "--wait")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the newest jobs, or show one."""
    with connected(url) as client:
        if id is not None:
            _show(_follow(client, client.job(id)) if wait else client.job(id), as_json)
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


def _name_after(file: Path) -> str:
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", file.name.partition(".")[0]).strip("-")
    return (stem if stem[:1].isalpha() else f"model-{stem}".rstrip("-"))[:64]


def _follow(client: "Client", job: dict[str, Any]) -> dict[str, Any]:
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


def _show(job: dict[str, Any], as_json: bool) -> None:
    has_failed = job["status"] in ("failed", "cancelled")
    if as_json:
        console.print_json(job)
    elif not has_failed:
        print_job(job)
    if has_failed:
        console.fail(job["error"] or "The job was cancelled.", console.FAILED)
