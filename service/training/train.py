"""From a plan to an artifact and a report on it."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from service.errors import InvalidError
from service.formats.dataset import Dataset
from service.models.artifact import Artifact
from service.models.lineage import DataOrigin, kept_request
from service.models.notes import MOST_SAMPLE_ROWS, Notes, TargetSpelling, TrainingSample
from service.models.sample import draw_rows
from service.models.verdict import shortfall, verdict_on
from service.schema.quantities import NumberColumn
from service.training.automatic import most_rows
from service.training.held_out import choose_splits, judge_held_out
from service.training.importance import importance
from service.training.judging import rows_per_group
from service.training.pipeline import Pipeline, fit_pipeline
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.auto.held_out import Split
from svm_engine.model import matrix_from_plain, matrix_to_plain
from svm_engine.threads import single_threaded_blas

_LONGEST_NAME = 255
# What a fit to four fifths of the rows costs, beside one to all of them.
_COST_OF_A_SPLIT = 0.7
_REPORTED = {
    "n_rows",
    "kkt_gap",
    "objective",
    "metrics",
    "tuning",
    "left_out",
    "importance",
    "threshold",
}


@single_threaded_blas()  # its threads spin while they wait, and take the cores from ours
def train(
    plan: Plan, resources: Resources, sha256: str | None = None
) -> tuple[Artifact, dict[str, Any]]:
    """`sha256` is that of the file, if the rows came in one."""
    data = plan.data
    splits = choose_splits(plan) if plan.spec.evaluate else []
    n_held_out_fits = len(splits) + bool(splits and plan.time)
    share = 1 / (1 + _COST_OF_A_SPLIT * n_held_out_fits)
    tasks: list[Callable[[Resources], Any]] = [
        partial(fit_pipeline, plan, np.arange(plan.n_rows)),
        partial(_judge, plan, splits),
    ]
    # A fit that has not converged is an error of its own. Filters are shared by all threads.
    with catch_warnings(action="ignore", category=ConvergenceWarning):
        pipeline, results = resources.share_out(
            tasks, [share, 1 - share], at_once=plan.fits_side_by_side
        )
    notes = _notes(pipeline, results | _lineage(plan, sha256) | _about_target(plan))
    if warning := shortfall(notes.metrics or {}, notes):
        notes.warnings.append(warning)
    notes.warnings += _about_choosing(pipeline)
    artifact = Artifact(
        task=plan.targets.task,
        model=pipeline.model,
        classes=plan.targets.classes,
        encoder=pipeline.encoder,
        scaling=pipeline.scaling,
        target_scaling=pipeline.target_scaling,
        index_base=data.index_base if isinstance(data, Dataset) else None,
        notes=notes,
    )
    if notes.sample:
        notes.importance = importance(artifact, matrix_from_plain(notes.sample.X), plan.spec.seed)
    return artifact, _report(plan, artifact)


def _report(plan: Plan, artifact: Artifact) -> dict[str, Any]:
    # Warnings about the file quote its cells, so the model does not keep them.
    about_file = [] if isinstance(plan.data, Dataset) else plan.data.warnings
    return artifact.notes.model_dump(include=_REPORTED) | {
        "task": artifact.task,
        "positive": artifact.positive_class,
        "n_support": len(artifact.model.support),
        "n_rows_dropped": plan.n_rows_read - plan.n_rows,
        "warnings": artifact.notes.warnings + about_file,
        "verdict": verdict_on(artifact, about_file).model_dump(),
    }


def _judge(plan: Plan, splits: list[Split], resources: Resources) -> dict[str, Any]:
    """The notes that come from held-out rows."""
    if not plan.spec.evaluate:
        return {}
    if not splits:
        rows = "rows of each class" if plan.targets.classes else "rows"
        problem = f"There are no metrics, because there are too few {rows} to hold some out."
        return {"warnings": [problem]}
    share = 0.5 if plan.time else 1
    try:
        first = resources.part(0, share)
        metrics, errors = judge_held_out(plan, splits, first, with_rivals=plan.spec.compare)
        if plan.time:
            at_random = choose_splits(plan, at_random=True)
            shuffled, _ = judge_held_out(plan, at_random, resources.part(share, 1))
            metrics["random_folds"] = {k: v for k, v in shuffled.items() if isinstance(v, float)}
    except InvalidError as error:
        problem = f"There are no metrics, because a fit to part of the rows failed: {error}"
        return {"warnings": [problem]}
    return {"metrics": metrics, "held_out": errors}


def _about_choosing(pipeline: Pipeline) -> list[str]:
    plan, tuning = pipeline.plan, pipeline.tuning
    warnings = []
    if tuning and not tuning.complete:
        warnings.append("The search stopped early, to keep within `time_limit`.")
    elif tuning and not tuning.best and plan.spec.tune:
        warnings.append("There are too few rows to tune on, or no candidate could be fitted.")
    n_usable = np.count_nonzero(plan.row_weights(np.arange(plan.n_rows)))
    if len(pipeline.rows) < n_usable:
        limit = "max_rows" if len(pipeline.rows) == most_rows(plan) else "time_limit"
        warnings.append(
            f"The model was fitted to a sample of {len(pipeline.rows):,} of the {n_usable:,} rows. "
            f"Raise `{limit}` to use more, which is slower to train and to serve."
        )
    return warnings


def _settings(pipeline: Pipeline) -> dict[str, Any]:
    estimator, spec = pipeline.estimator, pipeline.plan.spec
    names = ("C", "nu", "epsilon", "tol", "multiclass", "probability")
    settings = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    if math.isinf(settings.get("C", 0)):
        settings["C"] = "inf"
    if "epsilon" in settings and pipeline.target_scaling:
        settings["epsilon"] *= pipeline.target_scaling.scale.item()
    if "probability" in settings:
        settings["probability"] = pipeline.model.sigmoids is not None
    if spec.class_weight:
        settings["class_weight"] = spec.class_weight
    settings["seed"] = spec.seed
    if pipeline.plan.is_auto:
        settings["kernel"] = "auto"
    return settings


def _lineage(plan: Plan, sha256: str | None) -> dict[str, Any]:
    spec = plan.spec
    data = DataOrigin(
        name=spec.data_name and spec.data_name[:_LONGEST_NAME],
        sha256=sha256,
        target=None if isinstance(plan.data, Dataset) else plan.data.target_name,
        n_rows=plan.n_rows_read,
    )
    return {"data": data, "request": kept_request(spec.to_stored()), "tags": spec.tags}


def _about_target(plan: Plan) -> dict[str, Any]:
    """What it takes to read the target of later rows in the same way."""
    if isinstance(data := plan.data, Dataset):
        return {}
    if data.labels and data.labels.y:
        return {"usual_label": Counter(data.labels.y).most_common(1)[0][0]}
    if plan.targets.task == "regression" and isinstance(column := data.target_column, NumberColumn):
        return {"target_spelling": TargetSpelling(separators=column.separators, unit=column.unit)}
    return {}


def _sample(pipeline: Pipeline) -> TrainingSample | None:
    """From all the rows, since those of a capped fit have too many of the rare classes."""
    plan, y = pipeline.plan, pipeline.plan.targets.values
    if plan.spec.kernel.type == "precomputed":
        return None
    usable = np.flatnonzero(plan.row_weights(np.arange(plan.n_rows)))
    rows = usable[draw_rows(len(usable), MOST_SAMPLE_ROWS, plan.spec.seed)]
    X = matrix_to_plain(pipeline.encoded(rows))
    return TrainingSample(rows=plan.row_numbers[rows], X=X, y=None if y is None else y[rows])


def _notes(pipeline: Pipeline, others: dict[str, Any]) -> Notes:
    plan, estimator = pipeline.plan, pipeline.estimator
    spec, targets = plan.spec, plan.targets
    support = pipeline.rows[pipeline.model.support]
    y = targets.values
    is_svm = spec.algorithm == "svm"
    return Notes(
        algorithm=spec.algorithm,
        settings=_settings(pipeline),
        scale="learnt" if plan.is_auto else spec.scale,
        n_rows=plan.n_rows,
        left_out={} if isinstance(plan.data, Dataset) else plan.data.left_out,
        kkt_gap=estimator.kkt_gap_ if is_svm else None,
        objective=np.atleast_1d(estimator.objective_).tolist() if is_svm else None,
        tuning=pipeline.tuning if spec.tune else None,
        convergence=pipeline.convergence,
        support_rows=plan.row_numbers[support],
        support_targets=None if y is None else y[support],
        sample=_sample(pipeline),
        rows_per_group=rows_per_group(plan.group.values) if plan.group else 1.0,
        positive=targets.positive,
        threshold=pipeline.threshold,
        **others,
    )
