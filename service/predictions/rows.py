"""From the rows of a request, in any form, to the features that a model takes."""

from dataclasses import replace
from typing import IO, Any

import numpy as np

from service.errors import InvalidError, cell_error, field_error, shown, width_error
from service.features.encoder import Encoder
from service.formats.arrays import to_matrix
from service.formats.column import Column
from service.formats.libsvm import LibsvmRows
from service.formats.options import ReadOptions
from service.formats.reading import read_file
from service.formats.records import check_records
from service.formats.table import Table
from service.models.artifact import Artifact
from service.schema.parsing import Values
from service.schema.quantities import NumberColumn
from service.schema.schema import Schema
from svm_engine.arrays import FloatArray, Matrix, is_finite

Rows = tuple[Matrix, list[str]]  # with warnings
# Up to this many rows, building columns costs more than it saves.
_FEW_ROWS = 30
_BY_POSITION = "The model was trained without column names, so columns were taken in order."
_NO_OPTIONS = ReadOptions()


def from_lists(artifact: Artifact, X: Any, options: ReadOptions = _NO_OPTIONS) -> Rows:
    """For a model of a table, each row lists the values of the model's `features`."""
    if artifact.encoder is None:
        matrix = to_matrix(X)
        _check_width(artifact.model.n_features, matrix.shape[1])
        return matrix, []
    if not isinstance(X, list) or not X:
        raise field_error("X", "give a list with at least one row.")
    names = artifact.column_names
    for index, row in enumerate(X):
        if not isinstance(row, list) or len(row) != len(names):
            raise InvalidError(
                f"Row {index} of X must list {len(names)} values, for the columns {shown(names)}.",
                {"row": index},
                code="feature_count_mismatch",
            )
    return from_objects(artifact, [dict(zip(names, row, strict=True)) for row in X], options)


def from_array(artifact: Artifact, X: FloatArray) -> Rows:
    """As `from_lists`. For a model of a table, NaN is a missing value."""
    _check_width(
        len(artifact.column_names) if artifact.encoder else artifact.model.n_features, X.shape[1]
    )
    if artifact.encoder:
        return from_columns(artifact.encoder, dict(zip(artifact.column_names, X.T, strict=True)))
    if not is_finite(X):
        row, column = np.argwhere(~np.isfinite(X))[0].tolist()
        raise cell_error(row, column, f"{X[row, column]} is not a finite number.")
    return X, []


def from_columns(encoder: Encoder, arrays: dict[str, np.ndarray[Any, Any]]) -> Rows:
    """Arrays of one length, of float64 or of objects."""
    if len(next(iter(arrays.values()))) <= _FEW_ROWS:
        cells = zip(*(array.tolist() for array in arrays.values()), strict=True)
        return _from_records(
            encoder, encoder.schema, [dict(zip(arrays, row, strict=True)) for row in cells]
        )
    columns = [
        Column(array.tolist() if array.dtype == object else array) for array in arrays.values()
    ]
    values, warnings = encoder.schema.read_table(Table(list(arrays), columns))
    return _encoded(encoder, values, warnings)


def from_objects(artifact: Artifact, records: Any, options: ReadOptions = _NO_OPTIONS) -> Rows:
    if (encoder := artifact.encoder) is None:
        raise field_error(
            "records", "this model was trained without column names. Send its rows as X."
        )
    return _from_records(encoder, encoder.schema.told(options), check_records(records))


def _from_records(encoder: Encoder, schema: Schema, records: list[dict[str, Any]]) -> Rows:
    if len(records) <= _FEW_ROWS:
        rows, warnings = schema.read_records(records)
        return encoder.encode_rows(rows), warnings + encoder.range_warnings_for_rows(rows)
    columns, warnings = schema.read_table(schema.table_of(records))
    return _encoded(encoder, columns, warnings)


def _encoded(encoder: Encoder, columns: list[Values], warnings: list[str]) -> Rows:
    return encoder.encode(columns), warnings + encoder.range_warnings(columns)


def from_file(artifact: Artifact, file: IO[bytes], options: ReadOptions) -> Rows:
    encoder, width = artifact.encoder, artifact.model.n_features
    data = read_file(file, options, encoder.schema.expected if encoder else None)
    if isinstance(data, LibsvmRows):
        if encoder is not None:
            raise field_error("file", "this model takes a table's columns, not a LIBSVM file.")
        return data.aligned(artifact.index_base, width)
    if encoder is not None:
        values, warnings = encoder.schema.told(options).read_file(data)
        return _encoded(encoder, values, warnings)
    _check_width(width, len(data.columns))
    X, warnings = _plain_numbers(data, options)
    is_named = data.container.has_names and data.names != artifact.column_names
    return X, warnings + [_BY_POSITION] * is_named


def _plain_numbers(table: Table, options: ReadOptions) -> Rows:
    """Columns by position, for a model that learnt no way to fill a missing value."""
    empty = table.empty_rows()  # those at the end can go without moving another row's answer
    table = table.without(empty[empty == np.arange(len(table) - len(empty), len(table))])
    schema = Schema(
        [NumberColumn(name=name) for name in table.names], replace(table.container, delimiter=None)
    )
    values, warnings = schema.told(options).read_file(table)
    X = np.column_stack([np.asarray(column) for column in values])
    if len(missing := np.argwhere(np.isnan(X))):
        row, position = missing[0].tolist()
        raise table.cell_error(row, table.names[position], "the value is missing.")
    return X, warnings


def _check_width(expected: int, received: int) -> None:
    if received != expected:
        raise width_error(expected, received)
