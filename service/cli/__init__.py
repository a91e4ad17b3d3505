"""The `svm-service` command."""

import typer

from service.cli import jobs, keys, models, predict, running, stored
from service.cli.options import PANEL

app = typer.Typer(
    help="Train and serve exact support vector machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for commands in (running, jobs, predict, models, stored):
    app.add_typer(commands.app)
app.add_typer(keys.app, name="keys", rich_help_panel=PANEL)
