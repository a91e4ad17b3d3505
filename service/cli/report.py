"""A job or a model, for a person to read."""

from typing import Any

from service.cli.console import print_table, printable, say

_HEADLINES = ("accuracy", "auc", "r2", "rmse", "mae", "novel_share")


def print_job(job: dict[str, Any]) -> None:
    if job["status"] != "succeeded":
        say(f"Job {job['id']} for {job['name']}: {job['status']}, at {job['progress']:.0%}")
        return
    _print_summary(job["model"], job)
    if job["left_out"]:
        say("Left out: " + ", ".join(f"{name} ({why})" for name, why in job["left_out"].items()))
    _print_results(job)
    for warning in job["warnings"]:
        say(f"Warning: {warning}")


def print_model(model: dict[str, Any]) -> None:
    _print_summary(f"{model['name']}@{model['version']}", model)
    say(f"Kernel: {_pairs(model['kernel'])}")
    say(f"Settings: {_pairs(model['settings'])}")
    for title, name in [("Features", "features"), ("b", "b")]:
        shown, rest = model[name][:12], len(model[name]) - 12
        more = f" and {rest:,} more" if rest > 0 else ""
        say(f"{title}: {', '.join(map(printable, shown))}{more}")
    if model["aliases"]:
        say(f"Aliases: {_pairs(model['aliases'])}")
    _print_results(model)


def _print_summary(reference: str, facts: dict[str, Any]) -> None:
    rows = f"{facts['n_rows']:,} rows, " if facts["n_rows"] else ""
    say(f"{reference}: {facts['task']}, {rows}{facts['n_support']:,} support vectors")


def _print_results(facts: dict[str, Any]) -> None:
    tuning, metrics = facts["tuning"], facts["metrics"]
    if tuning and tuning["best"]:
        best = {k: v for k, v in tuning["best"].items() if k not in ("score", "std")}
        say(f"Tuned by {tuning['metric']} over {len(tuning['table'])} points: {_pairs(best)}")
    if not metrics:
        return
    say(f"On {metrics['n_held_out']:,} held-out rows ({metrics['method']}):")
    say("")
    names = [name for name in _HEADLINES if metrics.get(name) is not None]
    entrants = {"this model": metrics, "trivial guess": metrics.get("baseline")}
    entrants |= metrics.get("comparison", {})
    rows = ([who, *map(figures.get, names)] for who, figures in entrants.items() if figures)
    print_table(["", *names], rows)
    if "per_class" in metrics:
        say("")
        print_table(list(metrics["per_class"][0]), (row.values() for row in metrics["per_class"]))


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {printable(value)}" for name, value in values.items())
