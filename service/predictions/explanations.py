"""Why a row got its score: the training rows that pushed it most, and each column's share."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from service.errors import TooLargeError
from service.models.artifact import Artifact
from service.models.functions import DecisionFunction, decision_functions
from service.models.sample import stored_entries
from svm_engine.arrays import FloatArray, IndexArray, Matrix

DEFAULT_TOP = 5
MOST_COLUMNS_NAMED = 1000
_MOST_TERMS_PER_ROW = 2_000_000


class TrainingRow(BaseModel):
    row: int = Field(description="Its position in the training data, from 0.")
    label: Any
    contribution: float = Field(description="Its dual coefficient times its kernel value.")


class Explanation(DecisionFunction):
    """score = b + the rows' contributions + remainder = b + the columns + columns_remainder."""

    score: float
    b: float
    rows: list[TrainingRow]
    remainder: float
    columns: dict[str, float] | None = Field(None, description="For a linear model.")
    columns_remainder: float | None = None


def explain(artifact: Artifact, X: Matrix, scores: FloatArray, top: int) -> list[Any]:
    """For each scaled row, an `Explanation` of each score, or the one if there is one."""
    model, functions = artifact.model, [vars(f) for f in decision_functions(artifact)]
    weights = None if model.weights is None else sparse.csr_array(model.weights)
    n_columns = 0 if weights is None else min(len(artifact.column_names), MOST_COLUMNS_NAMED)
    if (n_terms := len(functions) * (5 + top + n_columns)) > _MOST_TERMS_PER_ROW:
        raise TooLargeError(
            f"Explaining one row's {len(functions):,} scores takes {n_terms:,} terms, and at most "
            f"{_MOST_TERMS_PER_ROW:,} are given. Lower `top`, or ask for reasons instead."
        )
    result = []
    for index, row_scores in enumerate(scores.tolist()):
        row, explanations = X[index : index + 1], []
        kernel_values = model.kernel_values(row)[0]
        for function, score in enumerate(row_scores):
            b = float(model.intercepts[function])
            vectors, terms = _terms(model.coefficients, function, kernel_values)
            entry = functions[function] | {"score": score, "b": b}
            entry |= _by_training_row(artifact, vectors, terms, top, score - b)
            if weights is not None:
                entry |= _by_column(artifact, stored_entries(weights, function), row, score - b)
            explanations.append(entry)
        result.append(explanations if len(explanations) > 1 else explanations[0])
    return result


def _terms(matrix: sparse.csr_array, row: int, values: FloatArray) -> tuple[IndexArray, FloatArray]:
    """The positions and terms of matrix[row] @ values."""
    positions, factors = stored_entries(matrix, row)
    return positions, factors * values[positions]


def _largest(terms: FloatArray, count: int) -> IndexArray:
    sizes = -np.abs(terms)
    chosen = np.argpartition(sizes, count)[:count] if count < len(terms) else np.arange(len(terms))
    return chosen[np.lexsort([chosen, sizes[chosen]])]


def _by_training_row(
    artifact: Artifact, vectors: IndexArray, terms: FloatArray, top: int, total: float
) -> dict[str, Any]:
    chosen = _largest(terms, top if artifact.has_support_vectors else 0)
    rows = artifact.notes.support_rows[vectors[chosen]].tolist()
    labels = artifact.support_labels(vectors[chosen]) or [None] * len(rows)
    pushes = [
        {"row": row, "label": label, "contribution": term}
        for row, label, term in zip(rows, labels, terms[chosen].tolist(), strict=True)
    ]
    return {"rows": pushes, "remainder": total - float(terms[chosen].sum())}


def _by_column(
    artifact: Artifact, weights: tuple[IndexArray, FloatArray], row: Matrix, total: float
) -> dict[str, Any]:
    """Features that mix several columns are left to the remainder."""
    names, (features, values) = artifact.column_names, stored_entries(row, 0)
    shared, in_row, in_weights = np.intersect1d(features, weights[0], return_indices=True)
    columns, terms = artifact.columns_of(shared), values[in_row] * weights[1][in_weights]
    if len(names) <= MOST_COLUMNS_NAMED:  # so that each is named, even if it adds nothing
        columns, terms = np.r_[columns, : len(names)], np.r_[terms, np.zeros(len(names))]
    own, places = np.unique(columns[columns >= 0], return_inverse=True)
    shares = np.bincount(places, terms[columns >= 0]).astype(np.float64)
    named = {names[own[at]]: float(shares[at]) for at in _largest(shares, MOST_COLUMNS_NAMED)}
    return {"columns": named, "columns_remainder": total - sum(named.values())}
