"""Evaluating a version on given rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from service.errors import InvalidError, counted, field_error, shown, some_of
from service.evaluation import comparison, drift
from service.evaluation.comparison import Comparison
from service.evaluation.given import Given, Truth
from service.evaluation.labels import targets_for
from service.evaluation.scored import Scored
from service.evaluation.shares import Drift
from service.models.artifact import Artifact
from service.models.verdict import Verdict, verdict_by
from service.training.judging import Judged, rows_per_group, trivial_guess
from service.training.targets import Targets
from svm_engine.arrays import BoolArray, IndexArray

_MOST_CHANGES_TOLD = 5
_FEW_ROWS_FOR_DRIFT = 30


class Evaluation(BaseModel):
    model: str = Field(examples=["xor@1"])
    n_rows: int
    n_labelled: int = Field(description="The rows that have a target, and so count in `metrics`.")
    metrics: dict[str, Any] | None
    drift: dict[str, Drift] = Field(description="For each column.")
    shifted: list[str] = Field(description="The columns that have shifted, the furthest first.")
    prediction_drift: Drift | None
    against: Comparison | None
    verdict: Verdict
    warnings: list[str]


@dataclass(frozen=True)
class _Entrant:
    """A version, and how it did."""

    reference: str
    artifact: Artifact
    scored: Scored
    targets: Targets  # of every row
    is_labelled: BoolArray
    has_seen_rows: bool
    warnings: list[str]

    @classmethod
    def of(
        cls, reference: str, artifact: Artifact, given: Given, truth: Truth, positive: Any
    ) -> _Entrant:
        scored = given.score(artifact, truth)
        targets, is_labelled = Targets(artifact.task, None), np.zeros(scored.n_rows, np.bool_)
        warnings: list[str] = []
        if truth.labels is not None:
            targets, is_labelled, warnings = targets_for(artifact, truth.labels, positive)
            # Only blank rows at the end of a file may go without an answer.
            if len(is_labelled) < scored.n_rows or is_labelled[scored.n_rows :].any():
                raise field_error(
                    "against", "the two versions do not read the same rows from this file."
                )
            is_labelled = is_labelled[: scored.n_rows]
            is_labelled[-1] &= not scored.ends_in_totals
        digest = artifact.notes.data.sha256 if artifact.notes.data else None
        has_seen = scored.has_training_rows or (digest is not None and digest == given.sha256())
        return cls(reference, artifact, scored, targets, is_labelled, has_seen, warnings)

    def judged(self, rows: IndexArray) -> Judged:
        answers, n_known = self.scored.answers.take(rows), len(self.artifact.classes or ())
        if (n_classes := len(self.targets.classes or ())) > n_known:
            answers = answers.among(np.arange(n_known), n_classes)
        return Judged(self.targets.take(rows), answers, np.ones(len(rows)))


def evaluate(
    given: Given, model: tuple[str, Artifact], against: tuple[str, Artifact] | None = None
) -> Evaluation:
    """Each version comes with its reference."""
    truth = given.truth(model[1])
    _check(given, truth, model[1], against)
    ours = _Entrant.of(*model, given, truth, given.options.positive)
    theirs = None
    if against is not None:
        theirs = _Entrant.of(*against, given, truth, _same_positive(ours, against[1], given))
    is_labelled = ours.is_labelled & theirs.is_labelled if theirs else ours.is_labelled
    rows = np.flatnonzero(is_labelled)
    metrics = None
    if len(rows) or ours.artifact.task == "novelty":
        judged_rows = rows if len(rows) else np.arange(ours.scored.n_rows)
        metrics = _metrics(ours.judged(judged_rows), _clusters(truth, judged_rows))
    compared = None
    if theirs:
        compared = _compare(ours, metrics, theirs, rows, truth, given.options.metric)

    warnings = [*_about_targets(ours, theirs, truth, len(rows)), *truth.warnings, *ours.warnings]
    if len(rows) and metrics:
        warnings += filter(None, [comparison.decline(metrics, ours.artifact.notes.metrics or {})])
    columns, predictions = _drift(ours, truth, warnings)
    warnings += ours.scored.warnings
    shifted = [name for name, found in columns.items() if found.shifted]
    evaluation = Evaluation(
        model=ours.reference,
        n_rows=ours.scored.n_rows,
        n_labelled=len(rows),
        metrics=metrics,
        drift=columns,
        shifted=sorted(shifted, key=lambda name: -columns[name].distance),
        prediction_drift=predictions,
        against=compared,
        verdict=verdict_by(metrics or {}, ours.artifact, warnings),
        warnings=warnings,
    )
    _complete_verdict(evaluation)
    return evaluation


def _check(
    given: Given, truth: Truth, artifact: Artifact, against: tuple[str, Artifact] | None
) -> None:
    options = given.options
    has_two_sides = artifact.task == "novelty" or len(artifact.classes or ()) == 2
    if options.positive is not None and not has_two_sides:
        raise field_error("positive", "it applies only to a target with two classes.")
    if against is None:
        if options.metric is not None:
            raise field_error("metric", "it applies only with `against`.")
        return
    if against[1].task != artifact.task:
        raise field_error("against", f"{against[0]} is for {against[1].task}, not {artifact.task}.")
    if truth.labels is None:
        raise _needs_targets(artifact)


def _needs_targets(artifact: Artifact) -> InvalidError:
    name = artifact.target_name
    where = f"a column {shown(name)}, or another named" if name else "a column named"
    message = f"Versions are compared on rows that have targets, in {where} by `target`."
    return InvalidError(message, {"field": "target"}, code="no_targets")


def _same_positive(ours: _Entrant, other: Artifact, given: Given) -> Any:
    targets = ours.targets
    if targets.task == "novelty":
        return given.options.positive
    if targets.classes is None or targets.positive is None:
        return None
    label = targets.classes[targets.positive]
    return label if str(label) in map(str, other.classes or ()) else None


def _clusters(truth: Truth, rows: IndexArray) -> IndexArray:
    if truth.groups is None:
        return np.arange(len(rows))
    return np.unique(truth.groups[rows], return_inverse=True)[1]


def _metrics(judged: Judged, clusters: IndexArray) -> dict[str, Any]:
    y, n_rows = judged.targets.values, len(judged.weights)
    # Where every row has the same target, the guess is perfect and says nothing.
    is_varied = y is not None and np.ptp(y) > 0
    guess = trivial_guess(judged.targets, judged.weights, n_rows) if is_varied else None
    return judged.report(clusters, guess) | {"method": "the given rows", "n_held_out": n_rows}


def _compare(
    ours: _Entrant,
    metrics: dict[str, Any] | None,
    theirs: _Entrant,
    rows: IndexArray,
    truth: Truth,
    asked: str | None,
) -> Comparison:
    if metrics is None or not len(rows):
        raise _needs_targets(ours.artifact)
    first, second, clusters = ours.judged(rows), theirs.judged(rows), _clusters(truth, rows)
    metric = comparison.choose_metric(asked, metrics, first, second)
    found = comparison.compare(first, second, metric, clusters)
    if (ours if found["better"] else theirs).has_seen_rows:
        found["better"] = None  # it may only have remembered them
    return Comparison(model=theirs.reference, metrics=_metrics(second, clusters), **found)


def _about_targets(
    ours: _Entrant, theirs: _Entrant | None, truth: Truth, n_labelled: int
) -> list[str]:
    warnings = [
        f"{entrant.reference} was trained on some of these rows, so they make it look better than "
        "it is. Use rows that it has not seen."
        for entrant in (ours, theirs)
        if entrant and entrant.has_seen_rows and n_labelled
    ]
    n_without = ours.scored.n_filled - ours.scored.ends_in_totals - n_labelled
    if truth.labels is not None and n_labelled and n_without > 0:
        warnings.append(f"The metrics leave out {counted(n_without, 'row')} without a target.")
    return warnings


def _drift(
    ours: _Entrant, truth: Truth, warnings: list[str]
) -> tuple[dict[str, Drift], Drift | None]:
    """Adds to `warnings`."""
    artifact, scored = ours.artifact, ours.scored
    if (sample := artifact.notes.sample) is None:
        warnings.append("Drift cannot be measured, because the model keeps no training rows.")
        return {}, None
    if (n_rows := min(len(sample.rows), scored.n_filled)) < _FEW_ROWS_FOR_DRIFT:
        whose = "given" if n_rows == scored.n_filled else "kept from training"
        warnings.append(f"With only {counted(n_rows, 'row')} {whose}, drift may go unnoticed.")
    size = artifact.notes.rows_per_group if truth.groups is None else rows_per_group(truth.groups)
    columns = drift.column_drift(artifact, scored, size)
    if len(columns) < len(artifact.column_names):
        warnings.append(f"Drift was measured for the {len(columns):,} most filled columns only.")
    return columns, drift.prediction_drift(artifact, scored, size)


def _complete_verdict(found: Evaluation) -> None:
    """With the comparison first, and with drift."""
    summary, cautions = found.verdict.summary, found.verdict.cautions
    if found.against and found.metrics:
        summary.insert(0, comparison.describe(found.against, found.model, found.metrics))
    if found.n_labelled:
        summary.append(f"It was judged on the {counted(found.n_labelled, 'row')} with a target.")
    else:
        summary.append("The rows have no target, so they do not show how good the answers are.")
    if names := [shown(name) for name in found.shifted]:
        subject = "The columns {} have" if len(names) > 1 else "The column {} has"
        summary.append(f"{subject.format(some_of(names))} shifted since training.")
    elif found.drift:
        summary.append("No column has clearly shifted since training.")
    for name in found.shifted[:_MOST_CHANGES_TOLD]:
        cautions.append(f"In {shown(name)}, {found.drift[name].change}")
    if found.prediction_drift and found.prediction_drift.shifted:
        cautions.append(f"The predictions have shifted: {found.prediction_drift.change}")
