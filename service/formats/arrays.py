"""The `X` of a JSON request."""

import math
import struct
from itertools import starmap
from typing import IO, Any, NoReturn

import numpy as np
import orjson

from service.errors import InvalidError, cell_error, field_error, shown
from service.formats.dataset import Dataset, check_width
from svm_engine.arrays import FloatArray, is_finite


def to_matrix(X: Any) -> FloatArray:
    """A list of equally long lists of finite numbers as an array, or an error that says where."""
    if not isinstance(X, list) or not X:
        raise field_error("X", "give a list with at least one row, such as [[1.5, 2]].")
    try:
        # Unlike NumPy, this refuses text and null instead of converting them. It is faster too.
        pack = struct.Struct(f"{(width := len(X[0]))}d").pack
        values = bytearray().join(starmap(pack, X))
    except TypeError, struct.error:
        _raise_first_fault(X)
    if width == 0:
        raise field_error("X", "the rows are empty; each needs at least one number.")
    check_width(width)
    matrix = np.frombuffer(values).reshape(len(X), width)
    if not is_finite(matrix):
        _raise_first_fault(X)
    return matrix


def _raise_first_fault(X: list[Any]) -> NoReturn:
    for index, row in enumerate(X):
        if not isinstance(row, list):
            message = f"Row {index} of X is {shown(row)}, not a list. Write one row as [[1.5, 2]]."
            raise InvalidError(message, {"row": index})
        if len(row) != len(X[0]):
            message = f"Row {index} of X has {len(row)} values, but row 0 has {len(X[0])}."
            raise InvalidError(message, {"row": index}, code="ragged_rows")
        for column, value in enumerate(row):
            if problem := number_problem(value):
                raise cell_error(index, column, problem)
    raise AssertionError("X was refused without a fault")


def number_problem(value: Any) -> str | None:
    """Why a JSON value is no use as a number, if it is not."""
    if not isinstance(value, int | float):
        return f"{shown(value)} is not a number."
    if value != value:
        return "NaN is not a number."
    if abs(value) > 1e308 and (isinstance(value, int) or math.isinf(value)):
        return f"{shown(value)} is not a finite number."
    return None


def write_arrays(dataset: Dataset, file: IO[bytes]) -> None:
    """X in NumPy's format, then y as JSON, which keeps the labels' types."""
    # np.save would report a full disk without the cause.
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(dataset.X))
    file.write(dataset.X.data)
    file.write(orjson.dumps(dataset.y))


def read_arrays(file: IO[bytes]) -> Dataset:
    return Dataset(np.load(file), orjson.loads(file.read()))
