"""The `svm-service` command."""

from typing import Any

import typer

from service.cli import console, jobs, keys, models, predict, releasing, running, stored
from service.cli.options import PANEL

app = typer.Typer(
    help="Train and serve exact support vector machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (running, jobs, predict, models, releasing, stored):
    app.add_typer(commands.app)
app.add_typer(keys.app, name="keys", rich_help_panel=PANEL)


@app.callback()
def _before_any_command(context: typer.Context) -> None:
    group: Any = context.command
    console.learn_options(group.commands.values())
