"""Errors that are reported to users."""

import reprlib
from collections.abc import Sequence
from typing import Any

MOST_SHOWN = 30  # so that a list of a table's columns usually shows them all
_FEW = 5
_MOST_FIELDS_NAMED = 10


class ServiceError(Exception):
    """The message names the cause; `details` locates it, as in {"row": 3, "column": "age"}."""

    code = "error"

    def __init__(self, message: str, *details: dict[str, Any], code: str | None = None) -> None:
        super().__init__(message)
        self.message, self.details, self.code = message, list(details), code or self.code


class MalformedError(ServiceError):
    code = "malformed_request"


class InvalidError(ServiceError):
    code = "invalid_value"


class UnauthorizedError(ServiceError):
    code = "unauthorized"


class ForbiddenError(ServiceError):
    code = "forbidden"


class NotFoundError(ServiceError):
    code = "not_found"


class ConflictError(ServiceError):
    code = "conflict"


class TooLargeError(ServiceError):
    code = "too_large"


class UnsupportedError(ServiceError):
    code = "unsupported_encoding"


class BusyError(ServiceError):
    code = "queue_full"


class UnavailableError(ServiceError):
    code = "unavailable"


class JobError(ServiceError):
    """Raised by the client for a job that failed or was cancelled."""


# The server finds an error's status here, and the client a status's error.
STATUSES: dict[type[ServiceError], int] = {
    MalformedError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    UnsupportedError: 415,
    InvalidError: 422,
    BusyError: 429,
    UnavailableError: 503,
}


def field_error(field: str, problem: str) -> InvalidError:
    return InvalidError(f"`{field}`: {problem}", {"field": field}, code="invalid_field")


def storage_error(error: OSError) -> UnavailableError:
    return UnavailableError(f"Storage failed: {error.strerror or error}.", code="storage_failed")


def cell_error(row: int, column: int | str, problem: str, **details: Any) -> InvalidError:
    place = {"row": row, "column": column}
    return InvalidError(f"Row {row}, column {column!r}: {problem}", place | details)


def width_error(expected: int, received: int) -> InvalidError:
    return InvalidError(
        f"The model takes {expected} features per row, not {received}. "
        "Send the columns it was trained on, in the same order.",
        {"expected": expected, "received": received},
        code="feature_count_mismatch",
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    return "null" if value is None else _SHORT.repr(value)


def listed(values: Sequence[Any]) -> str:
    """Users' values as a sentence lists them: 'a', 'b' and 'c'."""
    texts = [shown(value) for value in values[:MOST_SHOWN]]
    if len(values) > MOST_SHOWN:
        texts.append("more")  # without a count, since callers stop collecting past the limit
    return _joined(texts or ["none"])


def some_of(texts: Sequence[str]) -> str:
    """Such as "a, b and c", or "a, b, c, d, e and 7 more"."""
    if (n_more := len(texts) - _FEW) > 0:
        texts = [*texts[:_FEW], f"{n_more:,} more"]
    return _joined(texts)


def _joined(texts: Sequence[str]) -> str:
    *first, last = texts
    return f"{', '.join(first)} and {last}" if first else last


def invalid_fields(faults: Sequence[Any]) -> ServiceError:
    """One error for pydantic's list of faults, with one sentence for each field."""
    if faults[0]["type"] == "json_invalid":
        message = f"The body is not valid JSON: {faults[0]['ctx']['error']}."
        return MalformedError(message, code="invalid_json")
    problems: dict[str, str] = {}
    for fault in faults:
        place = list(fault["loc"]) or ["body"]
        # A kernel's parameter is located as (kernel, its type, the parameter).
        field = str(place[2] if place[0] == "kernel" and len(place) > 2 else place[0])[:100]
        item = f"item {place[1]} " if len(place) > 1 and isinstance(place[1], int) else ""
        problems.setdefault(field, item + _problem(fault))
    named = list(problems)[:_MOST_FIELDS_NAMED]
    message = " ".join(f"`{field}`: {problems[field]}" for field in named)
    return InvalidError(message, *({"field": field} for field in named), code="invalid_field")


def _problem(fault: Any) -> str:
    if fault["type"] == "missing":
        return "it is required."
    if fault["type"] == "extra_forbidden":
        return "there is no such field."
    expected = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{expected}, not {shown(fault['input'])}."
