"""From the rows of a request, in any form, to the features that a model takes."""

from dataclasses import replace
from typing import Any

import numpy as np

from service.datasets.arrays import to_matrix
from service.datasets.dataset import stored_by_values
from service.datasets.encoder import Encoder
from service.datasets.features import Quantity
from service.datasets.libsvm import LibsvmRows
from service.datasets.table import Column, Table, check_records
from service.errors import InvalidError, cell_error, field_error, shown
from service.models.artifact import Artifact
from svm_engine.arrays import FloatArray, Matrix, is_finite

Rows = tuple[Matrix, list[str]]  # with warnings
# Records are encoded straight into a dense array up to this size, and beyond it as a table.
_MOST_DENSE_CELLS = 2**20
# Up to this many rows, building columns costs more than it saves.
_FEW_ROWS = 30
_BY_POSITION = "The model was trained without column names, so columns were taken in order."


def from_lists(artifact: Artifact, X: Any) -> Rows:
    """For a model of a table, each row lists the values of the model's `features`."""
    if artifact.encoder is None:
        matrix = to_matrix(X)
        _check_width(artifact.model.n_features, matrix.shape[1])
        return matrix, []
    if not isinstance(X, list) or not X:
        raise field_error("X", "give a list with at least one row.")
    names = artifact.encoder.names
    for index, row in enumerate(X):
        if not isinstance(row, list) or len(row) != len(names):
            raise InvalidError(
                f"Row {index} of X must list {len(names)} values, for the columns {shown(names)}.",
                {"row": index},
                code="feature_count_mismatch",
            )
    return from_objects(artifact, [dict(zip(names, row, strict=True)) for row in X])


def from_array(artifact: Artifact, X: FloatArray) -> Rows:
    """As `from_lists`. For a model of a table, NaN is a missing value."""
    if (encoder := artifact.encoder) is None:
        _check_width(artifact.model.n_features, X.shape[1])
        if not is_finite(X):
            row, column = np.argwhere(~np.isfinite(X))[0].tolist()
            raise cell_error(row, column, f"{X[row, column]} is not a finite number.")
        return X, []
    _check_width(len(encoder.names), X.shape[1])
    return from_columns(artifact, dict(zip(encoder.names, X.T, strict=True)))


def from_columns(artifact: Artifact, arrays: dict[str, np.ndarray[Any, Any]]) -> Rows:
    """Arrays of one length, of float64 or of objects."""
    if len(next(iter(arrays.values()))) <= _FEW_ROWS:
        cells = zip(*(array.tolist() for array in arrays.values()), strict=True)
        return from_objects(artifact, [dict(zip(arrays, row, strict=True)) for row in cells])
    columns = [
        Column.of(name, array.tolist())
        if array.dtype == object
        else Column(name, np.arange(len(array)), array)
        for name, array in arrays.items()
    ]
    return from_file(artifact, Table(columns))


def from_objects(artifact: Artifact, records: Any) -> Rows:
    if artifact.encoder is None:
        raise field_error(
            "records", "this model was trained without column names. Send its rows as X."
        )
    if len(check_records(records)) * artifact.encoder.width <= _MOST_DENSE_CELLS:
        return artifact.encoder.encode_records(records)
    return from_file(artifact, artifact.encoder.table_of(records))


def from_file(artifact: Artifact, data: Table | LibsvmRows) -> Rows:
    encoder, width = artifact.encoder, artifact.model.n_features
    if isinstance(data, LibsvmRows):
        if encoder is not None:
            raise field_error("file", "this model takes a table's columns, not a LIBSVM file.")
        return data.aligned(artifact.index_base, width)
    if encoder is None:
        _check_width(width, len(data.columns))
        warnings = list(data.warnings)
        if data.has_names and data.names != artifact.column_names:
            warnings.append(_BY_POSITION)
        return _plain_numbers(data), warnings
    if data.has_names and encoder.unnamed_layout and not set(encoder.names) <= set(data.names):
        raise field_error(
            "header",
            f"the model's file had none, but this one starts with {shown(data.names)}. "
            "Remove that row, or if it is data, set header to false.",
        )
    X, warnings = encoder.encode_table(data if data.has_names else _name_columns(data, encoder))
    return stored_by_values(X), [*data.warnings, *warnings]


def _plain_numbers(table: Table) -> Matrix:
    """Columns by position, for a model that learnt no way to fill a missing value."""
    X, _ = Encoder([Quantity(name, "number") for name in table.names]).encode_table(table)
    if len(missing := np.argwhere(np.isnan(X))):
        raise cell_error(int(missing[0, 0]), table.names[missing[0, 1]], "the value is missing.")
    return X


def _name_columns(table: Table, encoder: Encoder) -> Table:
    """A file without a header has the training file's columns, with or without its target."""
    if encoder.unnamed_layout is None:
        raise field_error(
            "file", f"it has no header with the model's columns, {shown(encoder.names)}."
        )
    width, target = encoder.unnamed_layout
    has_target = target is None or len(table.columns) == width
    positions = [position for position in range(width) if has_target or position != target]
    _check_width(len(positions), len(table.columns))
    pairs = zip(table.columns, positions, strict=True)
    return replace(table, columns=[replace(column, name=str(at)) for column, at in pairs])


def _check_width(expected: int, received: int) -> None:
    if received != expected:
        raise InvalidError(
            f"The model takes {expected} features per row, not {received}. "
            "Send the columns it was trained on, in the same order.",
            {"expected": expected, "received": received},
            code="feature_count_mismatch",
        )
