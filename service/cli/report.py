"""A job, a model or an evaluation, for a person to read. Each leads with its verdict."""

from typing import Any

from service.cli.console import print_table, printable, say
from service.errors import counted
from service.models.scores import METRIC_NAMES

_HEADLINES = (
    *("accuracy", "balanced_accuracy", "auc", "average_precision", "log_loss"),
    *("r2", "rmse", "mae"),
    *("novel_share", "precision", "recall"),
)
_MOST_COLUMNS, _MOST_LISTED, _LONGEST_BAR = 10, 12, 20


def print_job(job: dict[str, Any], details: bool) -> None:
    if job["status"] != "succeeded":
        say(f"Job {job['id']} for {job['name']}: {job['status']}, at {job['progress']:.0%}")
        return
    _print_report(job["model"], job, details)


def print_model(model: dict[str, Any], details: bool) -> None:
    _print_report(f"{model['name']}@{model['version']}", model, details)
    origin = {name: value for name, value in (model["data"] or {}).items() if value is not None}
    lines = {"Data": _pairs(origin), "Tags": _pairs(model["tags"])}
    lines |= {"Aliases": _pairs(model["aliases"])}
    if details:
        lines |= {"Kernel": _pairs(model["kernel"]), "Settings": _pairs(model["settings"])}
        lines |= {"Features": _first_few(model["features"]), "b": _first_few(model["b"] or [])}
    _print_lines(lines)


def print_evaluation(found: dict[str, Any], details: bool) -> None:
    say(f"{found['model']} on {counted(found['n_rows'], 'row')}")
    _print_verdict(found)
    if metrics := found["metrics"]:
        entrants = {found["model"]: metrics, "standard error": metrics.get("standard_error")}
        if other := found["against"]:
            entrants[other["model"]] = other["metrics"]
        _print_metrics(metrics, entrants, details)
    if details and (drift := found["drift"]):
        furthest = sorted(drift, key=lambda column: -drift[column]["distance"])
        rows = (
            [name, f"{drift[name]['distance']:.1%}", drift[name]["p_value"], drift[name]["change"]]
            for name in furthest
        )
        say("")
        print_table(["column", "largest change", "p-value", "shift"], rows)


def main_score(scores: dict[str, float]) -> str:
    return next((f"{METRIC_NAMES[name]} {value:.3f}" for name, value in scores.items()), "")


def _print_report(reference: str, facts: dict[str, Any], details: bool) -> None:
    rows = f", {counted(facts['n_rows'], 'row')}" if facts["n_rows"] else ""
    say(f"{reference}: {facts['task']}{rows}")
    _print_verdict(facts)
    _print_decision(facts)
    if facts["left_out"]:
        say("Left out: " + ", ".join(f"{name} ({why})" for name, why in facts["left_out"].items()))
    if metrics := facts["metrics"]:
        entrants = {"this model": metrics, "standard error": metrics.get("standard_error")}
        _print_metrics(metrics, entrants, details)
    if facts["importance"]:
        _print_importance(facts["importance"])
    if details:
        _print_solver(facts)


def _print_verdict(facts: dict[str, Any]) -> None:
    # A job that an earlier release ran has no verdict.
    verdict = facts["verdict"] or {"summary": [], "cautions": facts["warnings"]}
    for sentence in verdict["summary"]:
        say(sentence)
    for caution in verdict["cautions"]:
        say(f"Warning: {caution}")


def _print_solver(facts: dict[str, Any]) -> None:
    lines = {"Support vectors": f"{facts['n_support']:,}", "KKT gap": printable(facts["kkt_gap"])}
    if (tuning := facts["tuning"]) and tuning["best"]:
        best = {k: v for k, v in tuning["best"].items() if k not in ("score", "std")}
        lines[f"Tuned by {tuning['metric']} over {len(tuning['table'])} points"] = _pairs(best)
    _print_lines(lines)


def _print_lines(lines: dict[str, str]) -> None:
    if any(lines.values()):
        say("")
    for title, text in lines.items():
        if text:
            say(f"{title}: {text}")


def _print_decision(facts: dict[str, Any]) -> None:
    positive = facts.get("positive")
    if (threshold := facts["threshold"]) is not None:
        named = "The positive class" if positive is None else f"The positive class, {positive},"
        say(f"{named} is predicted from a probability of {threshold:.3g} (the threshold).")
    elif positive is not None:
        say(f"The positive class is {positive}.")


def _print_metrics(metrics: dict[str, Any], entrants: dict[str, Any], details: bool) -> None:
    names = [name for name in _HEADLINES if metrics.get(name) is not None]
    rivals = {
        "on random folds": metrics.get("random_folds"),
        "trivial guess": metrics.get("baseline"),
    }
    everyone = entrants | rivals | metrics.get("comparison", {})
    rows = ([who, *map(figures.get, names)] for who, figures in everyone.items() if figures)
    say("")
    print_table(["", *map(METRIC_NAMES.get, names)], rows)
    if details and "per_class" in metrics:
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


def _first_few(values: list[Any]) -> str:
    n_more = len(values) - _MOST_LISTED
    more = f" and {n_more:,} more" if n_more > 0 else ""
    return ", ".join(map(printable, values[:_MOST_LISTED])) + more


def _pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} {printable(value)}" for name, value in values.items())
