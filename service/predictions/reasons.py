"""Which columns and words moved a row's answer, as Shapley values.

A typical row is changed into the given one a column at a time, and each column is credited with
the change that it makes. The mean over several such paths is its effect (Strumbelj and Kononenko's
sampling estimate). So the effects add up to the answer less the typical one, and a column that
the model ignores gets none. The paths are seeded, and depend on no other row.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse
from scipy.special import expit, logit

from service.errors import InvalidError, TooLargeError
from service.models.artifact import Artifact
from service.models.sample import (
    are_words,
    columns_behind,
    require_sample,
    sample_matrix,
    stored_entries,
)
from service.predictions.typical import TypicalRows, typical_rows
from svm_engine.arrays import FloatArray, IndexArray, Matrix
from svm_engine.model import Model

Unit = Literal["target", "probability", "score"]

# For a row of up to so many parts: how many typical rows, and how many paths in all.
_EFFORTS = {24: (8, 16), 100: (8, 8), 10_000: (2, 2)}
_MANY_CLASSES = 100
_MOST_STEPS_AT_A_TIME, _MOST_CELLS_AT_A_TIME = 512, 2**21
_ORDERS_FOR_PROBABILITIES = 32
_LEAST_PROBABILITY = 1e-12


class Reason(BaseModel):
    column: str
    effect: float = Field(description="How far it moved the answer from a typical row's.")
    word: str | None = Field(None, description="For a column of text.")


def unit_of_reasons(artifact: Artifact) -> Unit:
    if artifact.target_scaling:
        return "target"
    return "score" if artifact.model.sigmoids is None else "probability"


@dataclass(frozen=True)
class _Comparison:
    """A row beside the typical ones. A part is a column or a word in which they differ."""

    features: IndexArray  # those that are not zero throughout
    row: FloatArray
    typical: FloatArray
    part_of: IndexArray  # for each feature; one in which nothing differs is given any part
    leaders: IndexArray  # a feature of each part

    @classmethod
    def of(cls, artifact: Artifact, X: Matrix, index: int, typical: TypicalRows) -> _Comparison:
        stored, values = stored_entries(X, index)
        features = np.union1d(stored, typical.features)
        row, others = np.zeros(len(features)), np.zeros((len(typical.values), len(features)))
        row[features.searchsorted(stored)] = values
        others[:, features.searchsorted(typical.features)] = typical.values
        differs = (others != row).any(axis=0)
        keys = np.where(
            are_words(artifact, features), ~features, columns_behind(artifact, features)
        )
        _, first, own_part = np.unique(keys[differs], return_index=True, return_inverse=True)
        part_of = np.zeros(len(features), np.int64)
        part_of[differs] = own_part
        return cls(features, row, others, part_of, features[differs][first])


def reasons(
    artifact: Artifact, X: Matrix, answers: FloatArray, top: int, first_row: int
) -> list[list[dict[str, Any]]]:
    """For each row of X, which is encoded, its largest reasons. `answers` are the classes."""
    require_sample(artifact, "reasons", "no_reasons")
    result = []
    for index, answer in enumerate(answers.tolist()):
        comparison, n_paths = _compare(artifact, X, index, first_row)
        with np.errstate(over="ignore", invalid="ignore"):
            effects = _effects(artifact, comparison, n_paths, int(answer))
        if not np.isfinite(effects).all():
            row = first_row + index
            raise InvalidError(f"Row {row} has values too large to give reasons for.", {"row": row})
        largest = np.argsort(-np.abs(effects), kind="stable")[:top]
        largest = largest[effects[largest] != 0]
        result.append(_named(artifact, comparison.leaders[largest], effects[largest]))
    return result


def _compare(artifact: Artifact, X: Matrix, index: int, first_row: int) -> tuple[_Comparison, int]:
    """With the number of paths that it can afford."""
    efforts = list(_EFFORTS.items())
    for most_parts, (n_typical, n_paths) in (
        efforts[-1:] if _has_many_classes(artifact) else efforts
    ):
        comparison = _Comparison.of(artifact, X, index, typical_rows(artifact, n_typical))
        if len(comparison.leaders) <= most_parts:
            return comparison, n_paths
    raise TooLargeError(
        f"Row {first_row + index} has {len(comparison.leaders):,} columns and words, and reasons "
        f"are given for {most_parts:,} at most.",
        {"row": first_row + index},
    )


def _has_many_classes(artifact: Artifact) -> bool:
    return len(artifact.classes or ()) > _MANY_CLASSES


@lru_cache(maxsize=32)
def _turns(n_orders: int, n_parts: int) -> IndexArray:
    """(orders, parts): when each part changes. Every second order reverses the one before."""
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(n_parts), (n_orders, 1)), axis=1)
    turns[1::2] = n_parts - 1 - turns[::2]
    return turns


def _effects(artifact: Artifact, comparison: _Comparison, n_paths: int, label: int) -> FloatArray:
    """For each part. `label` is the row's class, if there are classes."""
    if not (n_parts := len(comparison.leaders)):
        return np.empty(0)
    turns = _turns(n_paths, n_parts)
    values = _walk(artifact, comparison, turns, label)
    changes = np.take_along_axis(np.diff(values), turns, axis=1)
    if unit_of_reasons(artifact) == "probability":
        changes = _in_probability(values[:, 0], changes)
    unit = artifact.target_scaling.scale[0] if artifact.target_scaling else 1.0
    return np.asarray(unit * changes.mean(axis=0))


def _walk(artifact: Artifact, comparison: _Comparison, turns: IndexArray, label: int) -> FloatArray:
    """(paths, parts + 1): the answer before each step of each path, and at its end."""
    n_paths, n_steps = len(turns), turns.shape[1] + 1
    size = int(np.clip(_MOST_CELLS_AT_A_TIME // len(comparison.features), 1, _MOST_STEPS_AT_A_TIME))
    turn_of_feature, measure = (
        turns[:, comparison.part_of],
        partial(_measure, artifact.model, label),
    )
    values = []
    for first in range(0, n_paths * n_steps, size):
        path, step = np.divmod(np.arange(first, min(first + size, n_paths * n_steps)), n_steps)
        starts = comparison.typical[path * len(comparison.typical) // n_paths]
        rows = np.where(turn_of_feature[path] < step[:, None], comparison.row, starts)
        scaled = artifact.scaling.apply(_at_full_width(artifact, comparison.features, rows))
        values.append(artifact.model.map_scores(scaled, measure))
    return np.asarray(np.concatenate(values).reshape(n_paths, n_steps), np.float64)


def _at_full_width(artifact: Artifact, features: IndexArray, rows: FloatArray) -> Matrix:
    shape = len(rows), artifact.n_encoded
    if isinstance(sample_matrix(artifact), np.ndarray):
        whole = np.zeros(shape)
        whole[:, features] = rows
        return whole
    narrow = sparse.csr_array(rows)
    return sparse.csr_array((narrow.data, features[narrow.indices], narrow.indptr), shape)


def _measure(model: Model, label: int, scores: FloatArray) -> FloatArray:
    """The log odds of the class, or else its mean score against the others, or the only score."""
    if model.pairs is None:
        return scores[:, 0]
    if model.sigmoids is not None:
        chances = model.probabilities_of(scores)[:, label]
        return np.asarray(logit(np.clip(chances, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)))
    signs = (model.pairs == label) @ np.array([1.0, -1.0])
    return np.asarray(scores @ signs / np.count_nonzero(signs))


def _in_probability(starts: FloatArray, changes: FloatArray) -> FloatArray:
    """Share each path's change in probability among its changes in log odds.

    Probabilities level off, so along one path the part that happens to cross the middle would get
    nearly all. Adding the log odds in many orders evens that out, and asks nothing of the model.
    """
    shares = np.zeros_like(changes)
    for turns in _turns(_ORDERS_FOR_PROBABILITIES, changes.shape[1]):
        ends = starts[:, None] + changes[:, turns].cumsum(axis=1)
        shares[:, turns] += np.diff(expit(np.column_stack([starts, ends])))
    return shares / _ORDERS_FOR_PROBABILITIES


def _named(artifact: Artifact, features: IndexArray, effects: FloatArray) -> list[dict[str, Any]]:
    found = []
    columns, is_word = columns_behind(artifact, features), are_words(artifact, features)
    for at, column in enumerate(columns.tolist()):
        reason = {"column": artifact.column_names[column], "effect": float(effects[at])}
        if is_word[at] and (encoder := artifact.encoder):
            text: Any = encoder.features[column]
            reason["word"] = text.words[features[at] - encoder.starts[column]]
        found.append(reason)
    return found
