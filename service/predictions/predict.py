"""From rows in the user's units to predictions. Every wire format ends here."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from service.errors import InvalidError, field_error
from service.models.artifact import Artifact
from service.predictions.explanations import DEFAULT_TOP, MOST_COLUMNS_NAMED, explain
from service.predictions.intervals import intervals
from service.predictions.reasons import reasons, unit_of_reasons
from service.predictions.similar import MOST_COLUMNS, similar_rows
from svm_engine.arrays import FloatArray, Matrix
from svm_engine.model import flat_if_single, inlier_signs

Output = Literal[
    "scores", "probabilities", "distances", "intervals", "reasons", "similar", "explanations"
]

_SHOW_TRAINING_ROWS = frozenset({"similar", "explanations"})
_NEED_SCORES = frozenset({"scores", "distances", "explanations"})
_RANKED = _SHOW_TRAINING_ROWS | {"reasons"}
# A dict with a few entries takes about as much memory as this many numbers in an array.
_NUMBERS_PER_DICT = 40


def _split_names(outputs: Any) -> Any:
    if isinstance(outputs, str):
        return [name.strip() for name in outputs.split(",") if name.strip()]
    return outputs


class Wanted(BaseModel):
    """What to give for each row, beside its prediction."""

    outputs: Annotated[tuple[Output, ...], BeforeValidator(_split_names)] = ()
    top: int = Field(
        default=DEFAULT_TOP, ge=0, le=1000, description="How many reasons or training rows."
    )
    level: float = Field(
        default=0.9, gt=0, lt=1, description="How often an interval should hold the truth."
    )

    @model_validator(mode="after")
    def _options_apply(self) -> Self:
        given = self.model_fields_set
        if "top" in given and _RANKED.isdisjoint(self.outputs):
            raise field_error("top", "it applies only to reasons, similar and explanations.")
        if "level" in given and "intervals" not in self.outputs:
            raise field_error("level", "it applies only to intervals.")
        return self

    @property
    def shows_training_rows(self) -> bool:
        """Such outputs need the scope `train`, and do not fit in CSV."""
        return not _SHOW_TRAINING_ROWS.isdisjoint(self.outputs)

    @property
    def is_slow(self) -> bool:
        """Whether a row costs many times what its prediction does."""
        return not _RANKED.isdisjoint(self.outputs)

    def numbers_per_row(self, artifact: Artifact) -> int:
        """About how much of the result belongs to one row, counted in float64s."""
        n_functions, n_columns = len(artifact.model.intercepts), len(artifact.column_names)
        listed = self.top * _NUMBERS_PER_DICT
        widths = {
            "scores": n_functions,
            "distances": n_functions,
            "probabilities": len(artifact.classes or ()),
            "intervals": 2,
            "reasons": listed,
            "similar": listed * (1 + min(n_columns, MOST_COLUMNS) // 4),
            "explanations": n_functions
            * (listed + 10 * min(n_columns, MOST_COLUMNS_NAMED) + _NUMBERS_PER_DICT),
        }
        return 1 + sum(widths[name] for name in self.outputs)


ONLY_PREDICTIONS = Wanted()
# The entries of a result that are the same for any rows.
PER_MODEL = ("classes", "reasons_unit")


def predict(
    artifact: Artifact, X: Matrix, wanted: Wanted = ONLY_PREDICTIONS, first_row: int = 0
) -> dict[str, Any]:
    """`predictions` and each output, as lists or arrays with an entry for each row.

    X is encoded but not scaled. Errors number its rows from `first_row`.
    """
    model, outputs = artifact.model, wanted.outputs
    if "probabilities" in outputs and model.sigmoids is None:
        raise field_error(
            "outputs", "this model has no probabilities. A classifier gets them by `probability`."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = artifact.scaling.apply(X)
        if artifact.classes and not outputs and model.is_bounded:
            return {"predictions": artifact.labels_of(model.classify(scaled))}
        answers, probabilities, scores = _score(artifact, scaled, wanted, first_row)

    result = {"predictions": _predictions(artifact, answers)}
    if outputs and artifact.classes:
        result["classes"] = artifact.classes
    if "scores" in outputs:
        result["scores"] = flat_if_single(scores)
    if "probabilities" in outputs:
        result["probabilities"] = probabilities
    if "distances" in outputs:
        try:
            result["distances"] = flat_if_single(model.distances_of(scores))
        except ValueError as error:
            raise field_error("outputs", str(error)) from error
    if "intervals" in outputs:
        result["intervals"] = intervals(artifact, result["predictions"], wanted.level)
    if "reasons" in outputs:
        result["reasons"] = reasons(artifact, X, answers, wanted.top, first_row)
        result["reasons_unit"] = unit_of_reasons(artifact)
    if "similar" in outputs:
        result["similar"] = similar_rows(artifact, scaled, wanted.top)
    if "explanations" in outputs:
        result["explanations"] = explain(artifact, scaled, scores, wanted.top)
    return result


def _score(
    artifact: Artifact, scaled: Matrix, wanted: Wanted, first_row: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each row's class or only score, then its probabilities and its scores if they are wanted.

    Many classes have a score for each pair, so scores are dropped as soon as they are used.
    """
    model = artifact.model
    n_probabilities = len(artifact.classes or ()) * ("probabilities" in wanted.outputs)
    keeps_scores = not _NEED_SCORES.isdisjoint(wanted.outputs)

    def finish(scores: FloatArray) -> FloatArray:
        is_finite = np.asarray(np.isfinite(scores).all(axis=1))
        scores = np.where(is_finite[:, None], scores, 0.0)
        parts = [np.where(is_finite, model.classes_of(scores), np.nan)]
        parts += [model.probabilities_of(scores)] if n_probabilities else []
        return np.column_stack([*parts, scores] if keeps_scores else parts)

    if artifact.classes:
        table = np.asarray(model.map_scores(scaled, finish), np.float64)
        scores = np.ascontiguousarray(table[:, 1 + n_probabilities :])
    else:
        table = scores = model.scores(scaled)
    if not (is_finite := np.isfinite(table[:, 0])).all():
        row = first_row + int(is_finite.argmin())
        raise InvalidError(f"Row {row} has values so large that its score overflows.", {"row": row})
    return table[:, 0], np.ascontiguousarray(table[:, 1 : 1 + n_probabilities]), scores


def _predictions(artifact: Artifact, answers: FloatArray) -> Any:
    if artifact.classes:
        return artifact.labels_of(answers.astype(np.int64))
    if artifact.target_scaling:
        return artifact.target_scaling.undo(answers)
    return inlier_signs(answers[:, None])
