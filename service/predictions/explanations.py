"""Why a row got its score: the training rows that pushed it most, and each column's share."""

from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from scipy import sparse

from service.errors import TooLargeError
from service.models.artifact import Artifact
from service.models.metadata import DecisionFunction, decision_functions
from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense

DEFAULT_TOP = 5
_MOST_COLUMNS_NAMED = 1000
_MOST_TERMS = 2_000_000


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
    n_columns = 0 if weights is None else min(len(artifact.column_names), _MOST_COLUMNS_NAMED)
    if (most := _MOST_TERMS // (len(functions) * (5 + top + n_columns))) < X.shape[0]:
        raise TooLargeError(f"This model explains at most {most:,} rows in one request.")
    encoder = artifact.encoder
    column_of = encoder.column_of_each_feature() if encoder else np.arange(model.n_features)
    result = []
    for index, row_scores in enumerate(scores.tolist()):
        row, explanations = X[index : index + 1], []
        kernel_values, features = model.kernel_values(row)[0], to_dense(row)[0]
        for function, score in enumerate(row_scores):
            b = float(model.intercepts[function])
            vectors, terms = _terms(model.coefficients, function, kernel_values)
            entry = functions[function] | {"score": score, "b": b}
            entry |= _by_training_row(artifact, vectors, terms, top, score - b)
            if weights is not None:
                positions, terms = _terms(weights, function, features)
                entry |= _by_column(artifact, column_of[positions], terms, score - b)
            explanations.append(entry)
        result.append(explanations if len(explanations) > 1 else explanations[0])
    return result


def _terms(matrix: sparse.csr_array, row: int, values: FloatArray) -> tuple[IndexArray, FloatArray]:
    """The positions and terms of matrix[row] @ values."""
    stored = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[stored], matrix.data[stored] * values[matrix.indices[stored]]


def _largest(terms: FloatArray, count: int) -> IndexArray:
    sizes = -np.abs(terms)
    chosen = np.argpartition(sizes, count)[:count] if count < len(terms) else np.arange(len(terms))
    return chosen[np.lexsort([chosen, sizes[chosen]])]


def _by_training_row(
    artifact: Artifact, vectors: IndexArray, terms: FloatArray, top: int, total: float
) -> dict[str, Any]:
    chosen = _largest(terms, top)
    rows = artifact.notes.support_rows[vectors[chosen]].tolist()
    labels = artifact.support_labels(vectors[chosen]) or [None] * len(rows)
    pushes = [
        {"row": row, "label": label, "contribution": term}
        for row, label, term in zip(rows, labels, terms[chosen].tolist(), strict=True)
    ]
    return {"rows": pushes, "remainder": total - float(terms[chosen].sum())}


def _by_column(
    artifact: Artifact, columns: IndexArray, terms: FloatArray, total: float
) -> dict[str, Any]:
    names = artifact.column_names
    shares = np.bincount(columns, terms, len(names)).astype(np.float64)
    chosen = _largest(shares, _MOST_COLUMNS_NAMED)
    if len(names) > _MOST_COLUMNS_NAMED:
        chosen = chosen[shares[chosen] != 0]
    named = {names[column]: float(shares[column]) for column in chosen.tolist()}
    return {"columns": named, "columns_remainder": total - sum(named.values())}
