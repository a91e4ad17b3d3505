"""A job or a model, for a person to read."""

from typing import Any

from service.cli.console import print_table, printable, say

_HEADLINES = (
    *("accuracy", "balanced_accuracy", "auc", "average_precision", "log_loss"),
    *("r2", "rmse", "mae"),
    *("novel_share", "precision", "recall"),
)
_MOST_COLUMNS, _LONGEST_BAR = 10, 20


def print_job(job: dict[str, Any]) -> None:
    if job["status"] != "succeeded":
        say(f"Job {job['id']} for {job['name']}: {job['status']}, at {job['progress']:.0%}")
        return
    _print_summary(job["model"], job)
    if job["left_out"]:
        say("Left out: " + ", ".join(f"{name} ({why})" for name, why in job["left_out"].items()))
    _print_results(job)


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
    for warning in facts["warnings"]:
        say(f"Warning: {warning}")
    rows = f"{facts['n_rows']:,} rows, " if facts["n_rows"] else ""
    say(f"{reference}: {facts['task']}, {rows}{facts['n_support']:,} support vectors")


def _print_results(facts: dict[str, Any]) -> None:
    tuning, metrics = facts["tuning"], facts["metrics"]
    if tuning and tuning["best"]:
        best = {k: v for k, v in tuning["best"].items() if k not in ("score", "std")}
        say(f"Tuned by {tuning['metric']} over {len(tuning['table'])} points: {_pairs(best)}")
    _print_decision(facts)
    if metrics:
        _print_metrics(metrics)
    if facts["importance"]:
        _print_importance(facts["importance"])


def _print_decision(facts: dict[str, Any]) -> None:
    positive = facts.get("positive")
    if (threshold := facts["threshold"]) is not None:
        named = "The positive class" if positive is None else f"The positive class, {positive},"
        say(f"{named} is predicted from a probability of {threshold:.3g} (the threshold).")
    elif positive is not None:
        say(f"The positive class is {positive}.")


def _print_metrics(metrics: dict[str, Any]) -> None:
    say(f"On {metrics['n_held_out']:,} held-out rows ({metrics['method']}):")
    say("")
    names = [name for name in _HEADLINES if metrics.get(name) is not None]
    entrants = {
        "this model": metrics,
        "standard error": metrics.get("standard_error"),
        "on random folds": metrics.get("random_folds"),
        "trivial guess": metrics.get("baseline"),
    }
    entrants |= metrics.get("comparison", {})
    rows = ([who, *map(figures.get, names)] for who, figures in entrants.items() if figures)
    print_table(["", *(name.replace("_", " ") for name in names)], rows)
    if "random_folds" in metrics:
        say("")
        say("Random folds mix the past with the future. For later rows, go by the first line.")
    if "per_class" in metrics:
        say("")
        print_table(list(metrics["per_class"][0]), (row.values() for row in metrics["per_class"]))


def _print_importance(shares: dict[str, float]) -> None:
    largest = sorted(shares.items(), key=lambda pair: -pair[1])[:_MOST_COLUMNS]
    rows = (
        [column, f"{share:.1%}", "#" * round(_LONGEST_BAR * min(share, 1))]
        for column, share in largest
    )
    say("")
    print_table(["column", "importance", ""], rows)
    if (n_more := len(shares) - len(largest)) > 0:
        say(f"and {n_more:,} more, which --json lists")


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {printable(value)}" for name, value in values.items())
