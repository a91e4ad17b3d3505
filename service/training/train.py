"""From a plan to an artifact and a report on it."""

import math
from typing import Any

import numpy as np

from service.errors import InvalidError
from service.formats.dataset import Dataset
from service.models.artifact import Artifact
from service.models.notes import Notes, TrainingSample
from service.training.evaluation import choose_splits, evaluate
from service.training.pipeline import Pipeline, encode, fit_pipeline
from service.training.plan import Plan
from service.training.resources import Resources
from svm_engine.model import matrix_to_plain

_SAMPLE_ROWS = 2000
# What a fit to four fifths of the rows costs, beside one to all of them.
_COST_OF_A_SPLIT = 0.7
_REPORTED = {"n_rows", "kkt_gap", "objective", "metrics", "tuning", "left_out"}


def train(plan: Plan, resources: Resources) -> tuple[Artifact, dict[str, Any]]:
    data = plan.data
    warnings = [] if isinstance(data, Dataset) else list(data.warnings)
    splits = choose_splits(plan) if plan.spec.evaluate else []
    share = 1 / (1 + _COST_OF_A_SPLIT * len(splits))
    pipeline = fit_pipeline(plan, np.arange(plan.n_rows), resources.part(0, share))
    if pipeline.tuning and not pipeline.tuning.complete:
        warnings.append("The search stopped early, to keep within time_limit.")
    elif pipeline.tuning and not pipeline.tuning.best:
        warnings.append("There are too few rows to tune on, or no candidate could be fitted.")

    metrics = None
    if splits:
        try:
            metrics = evaluate(plan, splits, resources.part(share, 1))
        except InvalidError as error:
            warnings.append(
                f"There are no metrics, because a fit to part of the rows failed: {error}"
            )
    elif plan.spec.evaluate:
        rows = "rows of each class" if plan.targets.classes else "rows"
        warnings.append(f"There are no metrics, because there are too few {rows} to hold some out.")

    artifact = Artifact(
        task=plan.targets.task,
        model=pipeline.estimator.model_,
        classes=plan.targets.classes,
        encoder=pipeline.encoder,
        scaling=pipeline.scaling,
        target_scaling=pipeline.target_scaling,
        index_base=data.index_base if isinstance(data, Dataset) else None,
        notes=_notes(pipeline, metrics),
    )
    report = artifact.notes.model_dump(include=_REPORTED)
    report |= {"task": artifact.task, "n_support": len(artifact.model.support)}
    return artifact, report | {
        "n_rows_dropped": plan.n_rows_read - plan.n_rows,
        "warnings": warnings,
    }


def _notes(pipeline: Pipeline, metrics: dict[str, Any] | None) -> Notes:
    plan, estimator = pipeline.plan, pipeline.estimator
    spec, y, support = plan.spec, plan.targets.values, estimator.model_.support
    names = ("C", "nu", "epsilon", "tol", "multiclass", "probability")
    settings = {name: getattr(estimator, name) for name in names if hasattr(estimator, name)}
    if math.isinf(settings.get("C", 0)):
        settings["C"] = "inf"
    if "epsilon" in settings and pipeline.target_scaling:
        settings["epsilon"] *= pipeline.target_scaling.scale.item()
    if spec.class_weight:
        settings["class_weight"] = spec.class_weight
    sample = None
    if spec.kernel.type != "precomputed":
        rows = np.sort(np.random.default_rng(spec.seed).permutation(plan.n_rows)[:_SAMPLE_ROWS])
        X = matrix_to_plain(encode(plan, pipeline.encoder, rows, pipeline.rows))
        sample = TrainingSample(rows=plan.row_numbers[rows], X=X, y=None if y is None else y[rows])
    is_svm = spec.algorithm == "svm"
    return Notes(
        algorithm=spec.algorithm,
        settings=settings | {"seed": spec.seed},
        scale=spec.scale,
        n_rows=plan.n_rows,
        left_out={} if isinstance(plan.data, Dataset) else plan.data.left_out,
        kkt_gap=estimator.kkt_gap_ if is_svm else None,
        objective=np.atleast_1d(estimator.objective_).tolist() if is_svm else None,
        tuning=pipeline.tuning,
        convergence=pipeline.convergence,
        support_rows=plan.row_numbers[support],
        support_targets=None if y is None else y[support],
        sample=sample,
        metrics=metrics,
    )
