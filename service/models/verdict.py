"""How good a model is, in plain sentences that every front end shows as they are."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, Field

from service.errors import counted, shown, some_of
from service.models.artifact import Artifact
from service.models.notes import Notes
from service.models.scores import (
    METRIC_NAMES,
    RARE_SHARE,
    headline_scores,
    positive_figures,
    positive_share,
)

Metrics = dict[str, Any]

_STANDARD_ERRORS_THAT_COUNT = 2
_FEW_ROWS, _FEW_POSITIVES = 100, 20
_LEAST_IMPORTANCE = 0.05
# A column that nearly alone gives nearly perfect answers is often a copy of the target.
_NEARLY_PERFECT, _NEARLY_ALONE = 0.995, 0.8


class Verdict(BaseModel):
    summary: list[str] = Field(description="Sentences, the most important first.")
    cautions: list[str] = Field(description="What to beware of. It includes the warnings.")
    beats_guess: bool | None = Field(description="Null if nothing was measured that tells.")


def verdict_on(artifact: Artifact, warnings: Sequence[str] = ()) -> Verdict:
    """By its held-out metrics. `warnings` are those beyond the ones that the model keeps."""
    notes = artifact.notes
    metrics: Metrics = notes.metrics or {}
    verdict = verdict_by(metrics, artifact, [*notes.warnings, *warnings])
    if metrics:
        verdict.summary.append(_how_judged(metrics))
    else:
        verdict.summary.append(
            "This model has not been judged on rows that it has not seen. "
            "Evaluate it on labelled rows to learn how good it is."
        )
    verdict.summary += _about_columns(notes.importance or {})
    verdict.cautions += [*_about_time(metrics), *_about_leaks(metrics, notes.importance or {})]
    return verdict


def verdict_by(metrics: Metrics, artifact: Artifact, warnings: Sequence[str]) -> Verdict:
    """What these metrics say of the model, wherever they were measured."""
    failure = shortfall(metrics, artifact.notes)
    summary = [failure] if failure else []
    return Verdict(
        summary=[*summary, *_how_good(metrics, artifact.target_name)],
        cautions=[*(text for text in warnings if text != failure), *_about_rows(metrics)],
        beats_guess=failure is None if metrics.get("baseline") else None,
    )


def shortfall(found: Metrics, notes: Notes) -> str | None:
    """A warning, unless the model beats the trivial guess by more than chance."""
    if not (trivial := found.get("baseline")):
        return None
    errors = found.get("standard_error", {})
    candidates = ("r2", "auc", "accuracy") if errors else ("r2", "accuracy")
    name = next(name for name in candidates if name in (errors or found))
    if found[name] - _STANDARD_ERRORS_THAT_COUNT * errors.get(name, 0) > max(0, trivial[name]):
        # It ranks well. A threshold gives up accuracy on purpose, but without one that counts too.
        has_threshold = notes.threshold is not None or "class_weight" in notes.settings
        name = "accuracy"
        if name not in found or has_threshold or found[name] > trivial[name]:
            return None
    return (
        f"This model does not clearly beat a trivial guess: its {METRIC_NAMES[name]} is "
        f"{found[name]:.3g}, and the guess gets {trivial[name]:.3g}. Do not rely on it."
    )


def _how_good(metrics: Metrics, target: str | None) -> Iterator[str]:
    trivial = metrics.get("baseline")
    if "r2" in metrics:
        subject = "Its predictions" + (f" of {shown(target)}" if target else "")
        guess = ""
        if trivial:
            guess = f", against {amount(trivial['mae'])} for always guessing the mean"
        yield f"{subject} are off by {amount(metrics['mae'])} on average{guess}."
        if metrics["r2"] > 0:
            share = percent(metrics["r2"])
            yield f"It explains {share} of the variation ({_figure(metrics, 'r2')})."
    elif "novel_share" in metrics:
        yield f"It flags {percent(metrics['novel_share'])} of the rows as novel."
        if "recall" in metrics:
            yield _finding(metrics, "labelled novel") + "."
    elif "accuracy" in metrics:
        yield from _about_classes(metrics, trivial)


def _about_classes(metrics: Metrics, trivial: Metrics | None) -> list[str]:
    guess = ""
    if trivial:
        guess = f", against {percent(trivial['accuracy'])} for always guessing the commonest class"
    sentences = [f"It is right on {percent(metrics['accuracy'])} of the rows{guess}."]
    if not (figures := positive_figures(metrics)) or metrics.get("auc") is None:
        return sentences
    label, share = shown(figures["class"]), positive_share(metrics)
    finding = f"{_finding(figures, label)}, against {percent(share)} of all rows."
    ranking = (
        f"Given one row that is {label} and one that is not, it tells which is which "
        f"{percent(metrics['auc'])} of the time ({_figure(metrics, 'auc')}). Guessing gets 50%."
    )
    # With rare positives, accuracy would mislead.
    return [finding, ranking] if share < RARE_SHARE else [*sentences, finding, ranking]


def _finding(figures: Metrics, label: str) -> str:
    return (
        f"It finds {percent(figures['recall'])} of the rows that are {label}. "
        f"Of the rows that it flags, {percent(figures['precision'])} are {label}"
    )


def _figure(metrics: Metrics, name: str) -> str:
    error = metrics.get("standard_error", {}).get(name)
    spread = "" if error is None else f", give or take {_STANDARD_ERRORS_THAT_COUNT * error:.3f}"
    return f"{METRIC_NAMES[name]} {metrics[name]:.3f}{spread}"


def _how_judged(metrics: Metrics) -> str:
    choice = f"the latest by {shown(metrics['time'])}" if "time" in metrics else "chosen at random"
    if "group" in metrics:
        choice += f", with the rows of each {shown(metrics['group'])} kept together"
    rows = counted(metrics["n_held_out"], "row")
    return f"It was judged on {rows}, {choice}. Each was held out of the fit that predicted it."


def _about_columns(importance: dict[str, float]) -> Iterator[str]:
    largest = sorted(importance, key=lambda name: -importance[name])[:3]
    named = [
        f"{shown(name)} ({percent(importance[name])})"
        for name in largest
        if importance[name] >= _LEAST_IMPORTANCE
    ]
    if named and len(importance) > 1:
        yield f"It relies most on the column{'s' * (len(named) > 1)} {some_of(named)}."


def _about_rows(metrics: Metrics) -> Iterator[str]:
    entries = [entry for entry in metrics.get("per_class", ()) if entry["class"] is not None]
    n_rows, positives = metrics.get("n_held_out", math.inf), positive_figures(metrics)
    if n_rows < _FEW_ROWS:
        yield f"Only {counted(n_rows, 'row')} judged it, so these figures are rough."
    elif positives and positives["n_rows"] < _FEW_POSITIVES:
        count, label = counted(positives["n_rows"], "row"), shown(positives["class"])
        yield f"Only {count} of the class {label} judged it, so these figures are rough."
    if missed := [shown(e["class"]) for e in entries if e["n_rows"] and not e["recall"]]:
        yield f"It recognised no row of the class{'es' * (len(missed) > 1)} {some_of(missed)}."


def _about_time(metrics: Metrics) -> Iterator[str]:
    name, shuffled = next(iter(headline_scores(metrics)), ""), metrics.get("random_folds", {})
    if name not in shuffled:
        return
    loss = shuffled[name] - metrics[name]
    if name == "novel_share":  # which a change in the data raises
        loss = -loss
    if loss > _STANDARD_ERRORS_THAT_COUNT * metrics.get("standard_error", {}).get(name, math.inf):
        yield (
            f"Its {METRIC_NAMES[name]} is {metrics[name]:.3g} on the latest rows, but "
            f"{shuffled[name]:.3g} on random ones. The data changes over time, so retrain often."
        )


def _about_leaks(metrics: Metrics, importance: dict[str, float]) -> Iterator[str]:
    score = metrics.get("r2") or metrics.get("balanced_accuracy") or 0
    column = max(importance, key=importance.__getitem__, default="")
    if score >= _NEARLY_PERFECT and len(importance) > 1 and importance[column] >= _NEARLY_ALONE:
        yield (
            f"The column {shown(column)} alone nearly gives the answer away. If it is not known "
            "at the time of a prediction, leave it out with `ignore`."
        )


def percent(share: float) -> str:
    """Never rounded to all or nothing."""
    if 0 < share < 0.001:
        return "under 0.1%"
    if 0.999 < share < 1:
        return "over 99.9%"
    return f"{share:.1%}" if 0 < min(share, 1 - share) < 0.05 else f"{share:.0%}"


def amount(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:.3g}"
