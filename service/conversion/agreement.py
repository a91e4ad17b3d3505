"""Checking that a bundle answers as the estimator that it came from."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from service.conversion.refusal import cannot_publish
from service.conversion.sample import Sample
from service.errors import InvalidError, shown
from service.models.artifact import Artifact
from service.offline import OfflineModel
from svm_engine.arrays import BoolArray, FloatArray
from svm_engine.multiclass import REST, tally

# scikit-learn scales float32 rows in float32, and the server in float64.
_RELATIVE_ERROR = 1e-6
_CELLS_AT_ONCE = 2**22
_METHODS = {
    "predictions": "predict",
    "scores": "decision_function",
    "probabilities": "predict_proba",
}


def in_parts(sample: Sample, rows: Any) -> Iterator[Any]:
    """Sparse rows are sent written out in full, so only some at a time."""
    step = max(1, _CELLS_AT_ONCE // sample.width) if sample.is_sparse else len(rows)
    return (rows[start : start + step] for start in range(0, len(rows), step))


def answers_of(fitted: Any, sample: Sample, rows: Any) -> dict[str, Any]:
    """By the names of the service's outputs."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about unknown categories
            return {
                output: np.asarray(getattr(fitted, method)(sample.take(rows)))
                for output, method in _METHODS.items()
                if hasattr(fitted, method)
            }
    except (ValueError, TypeError, KeyError, AttributeError, IndexError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise cannot_publish(f"it cannot predict `sample` itself: {reason}") from error


def check_agreement(fitted: Any, svm: Any, served: OfflineModel, sample: Sample) -> None:
    """`svm` is the one within `fitted`."""
    for rows in in_parts(sample, np.arange(len(sample))):
        expected = answers_of(fitted, sample, rows)
        outputs = ["scores", *expected.keys() & {"probabilities"}]
        reply = served.predict_details(sample.take(rows), outputs)
        for output, given, wanted, is_wrong in _comparisons(svm, served.artifact, reply, expected):
            if len(wrong := np.flatnonzero(is_wrong)):
                raise _disagreement(output, rows[wrong], given[wrong[0]], wanted[wrong[0]])


def _comparisons(
    svm: Any, artifact: Artifact, reply: dict[str, Any], expected: dict[str, Any]
) -> Iterator[tuple[str, Any, Any, BoolArray]]:
    """Each output's name, its two versions, and the rows in which they differ."""
    model: Any = artifact.model
    tol = 2 * float(svm.tol)  # either may be off by tol
    if target := artifact.target_scaling:
        given, wanted = np.array(reply["predictions"]), expected["predictions"].ravel()
        yield "predictions", given, wanted, _differ(given, wanted, tol * abs(target.scale[0]))
        return
    merits = np.reshape(reply["scores"], (len(reply["predictions"]), -1))
    # A score this near 0 may fall on either side, and take a vote with it.
    is_close_call = (np.abs(merits) <= tol).any(axis=1)
    if is_voted := _is_voted(svm, model.pairs):
        merits = tally(merits, model.pairs, True)
    is_firm = ~(is_close_call & is_voted)
    if (wanted := expected.get("scores")) is not None:
        yield "scores", merits, wanted, _differ(merits, wanted, tol) & is_firm
    if (wanted := expected.get("probabilities")) is not None:
        given, slope = np.array(reply["probabilities"]), np.abs(model.sigmoids[:, 0]).max()
        yield "probabilities", given, wanted, _differ(given, wanted, max(1, slope) * tol) & is_firm
        merits = given * (1.0 if model.preferences is None else model.preferences)
    if merits.shape[1] > 1:
        is_close_call |= np.diff(np.sort(merits)[:, -2:]).ravel() <= tol
    labels = reply["predictions"], labels_of(expected["predictions"])
    yield "predictions", *labels, np.not_equal(*labels) & ~is_close_call


def _is_voted(svm: Any, pairs: Any) -> bool:
    """Whether `decision_function` gives each class's votes, in place of each pair's score."""
    is_pairwise = pairs is not None and len(pairs) > 1 and pairs[0, 1] != REST
    return bool(is_pairwise and svm.decision_function_shape == "ovr")


def _differ(given: FloatArray, wanted: FloatArray, tol: float) -> BoolArray:
    errors = np.abs(given.reshape(len(given), -1) - wanted.reshape(len(wanted), -1))
    return np.asarray(~(errors <= tol + _RELATIVE_ERROR * np.abs(wanted).max()).all(axis=1))


def labels_of(labels: Any) -> list[Any]:
    """As JSON has them: text, booleans or numbers. Any others, such as dates, become text."""
    labels = np.asarray(labels)
    if labels.dtype.kind not in "mM":
        plain = [label.item() if isinstance(label, np.generic) else label for label in labels]
        if all(isinstance(label, int | float) and abs(label) < 2**63 for label in plain):
            return plain
    return list(map(str, labels))


def _disagreement(output: str, rows: Any, given: Any, wanted: Any) -> InvalidError:
    given, wanted = (shown(np.asarray(value).tolist()) for value in (given, wanted))
    return cannot_publish(
        f"its {output} and the bundle's differ in {len(rows):,} of the rows of `sample`. For row "
        f"{rows[0]} it gives {wanted}, and the bundle {given}",
        {"row": int(rows[0])},
    )
