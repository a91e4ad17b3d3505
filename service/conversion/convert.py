"""Putting a converted estimator's parts together, and checking the result."""

import io
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import sklearn
from scipy import sparse

from service import offline
from service.conversion import agreement, estimators
from service.conversion.encoding import convert_steps
from service.conversion.parts import Parts
from service.conversion.refusal import UnsupportedError, cannot_publish, library_of, naming
from service.conversion.sample import Sample
from service.conversion.trace import Sum, Symbol, Trace
from service.conversion.transformers import transform
from service.errors import ServiceError
from service.exchange.bundle import export_bundle
from service.features.scaling import Scaling
from service.formats.dataset import stored_by_values
from service.models.artifact import Artifact, Source, Task
from service.models.notes import MOST_SAMPLE_ROWS, Notes, TrainingSample
from service.models.sample import draw_rows
from service.predictions.scoring import Options, Scoring
from service.training.importance import importance
from svm_engine.model import matrix_to_plain

_FEWEST_ROWS_FOR_IMPORTANCE = 30


def to_bundle(fitted: Any, sample: Any) -> bytes:
    """A bundle that answers as `fitted` does, which is checked on every row of `sample`.

    Raises `ServiceError` with the code `cannot_publish`, naming what a bundle cannot hold.
    """
    parts, given = Parts.of(fitted), Sample.of(fitted, sample)
    agreement.answers_of(fitted, given, np.arange(1))  # so that every step is fitted and fits
    artifact = _convert(parts, given)
    try:
        bundle = export_bundle(_with_rows(artifact, given))
        agreement.check_agreement(fitted, parts.svm, offline.load(io.BytesIO(bundle)), given)
    except ServiceError as error:
        if error.code == "cannot_publish":
            raise
        reason = f"the service would refuse it or its `sample`. {error.message.rstrip('.')}"
        raise cannot_publish(reason, *error.details) from error
    return bundle


def save(path: str | os.PathLike[str], fitted: Any, sample: Any) -> None:
    """Write `to_bundle(fitted, sample)` to a file, which any server or `service.load` takes."""
    Path(path).write_bytes(to_bundle(fitted, sample))


def _convert(parts: Parts, sample: Sample) -> Artifact:
    svm = parts.svm
    with naming(svm, parts.path):
        model = estimators.convert_svm(parts)
    is_precomputed = svm.get_params().get("kernel") == "precomputed"
    prepared = convert_steps(parts.steps, sample, may_reorder=not is_precomputed)
    if prepared.order is not None:
        model = estimators.reordered(model, prepared.order)
    task = _task(svm)
    source = Source(
        estimator=f"{library_of(svm)}.{type(svm).__name__}",
        steps=prepared.kinds_of_step,
        scikit_learn=sklearn.__version__,
        has_support_vectors=estimators.has_support_vectors(svm),
    )
    notes = Notes(
        settings=_settings(svm),
        scale="pipeline",
        support_rows=model.support,
        support_targets=estimators.support_classes(svm),
    )
    return Artifact(
        task=task,
        model=model,
        classes=agreement.labels_of(svm.classes_) if task == "classification" else None,
        encoder=prepared.encoder,
        scaling=prepared.scaling,
        target_scaling=_target_scaling(parts) if task == "regression" else None,
        index_base=None,
        notes=notes,
        source=source,
    )


def _task(svm: Any) -> Task:
    if hasattr(svm, "classes_"):
        return "classification"
    return "regression" if sklearn.base.is_regressor(svm) else "novelty"


def _settings(svm: Any) -> dict[str, Any]:
    parameters = svm.get_params()
    names = parameters.keys() & {"C", "nu", "epsilon", "tol"}
    numbers = {name: float(parameters[name]) for name in sorted(names)}
    return {name: value if math.isfinite(value) else "inf" for name, value in numbers.items()}


def _target_scaling(parts: Parts) -> Scaling:
    trace = Trace()
    row: list[Symbol] = [Sum.of(*trace.new_slots(1))]
    for path, step in parts.target_steps:
        row = transform(trace, step, row, path)
        if trace.computations or not all(kind.endswith("Scaler") for kind in trace.kinds_of_step):
            with naming(step, path):
                raise UnsupportedError("transforms the target, as only a scaler without clip may")
    target = trace.number(row[0])
    return Scaling(np.array([target.offset]), np.array([target.scale]))


def _with_rows(artifact: Artifact, sample: Sample) -> Artifact:
    """They stand in for the training rows, which reasons and drift compare with."""
    if artifact.kernel.type == "precomputed":
        return artifact
    rows = draw_rows(len(sample), MOST_SAMPLE_ROWS)
    scoring, blocks = Scoring(artifact, Options()), []
    for part in agreement.in_parts(sample, rows):
        with offline.batches_of(scoring, sample.take(part)) as batches:
            blocks += [sparse.csr_array(batch.X) for batch in batches]
    X = stored_by_values(sparse.vstack(blocks, "csr"))
    kept = TrainingSample(rows=rows, X=matrix_to_plain(X), y=None)
    shares = importance(artifact, X, 0) if len(rows) >= _FEWEST_ROWS_FOR_IMPORTANCE else None
    changes = {"sample": kept, "importance": shares}
    return replace(artifact, notes=artifact.notes.model_copy(update=changes))
