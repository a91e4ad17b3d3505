"""Errors that are reported to users."""

import reprlib
from typing import Any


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


class BusyError(ServiceError):
    code = "queue_full"


class UnavailableError(ServiceError):
    code = "unavailable"


class JobError(ServiceError):
    """Raised by the client for a job that failed or was cancelled."""


# For the server one way, and for the client the other.
STATUSES: dict[type[ServiceError], int] = {
    MalformedError: 400,
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    TooLargeError: 413,
    InvalidError: 422,
    BusyError: 429,
    UnavailableError: 503,
}


def field_error(field: str, problem: str) -> InvalidError:
    return InvalidError(f"Field {field!r}: {problem}", {"field": field}, code="invalid_field")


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
_SHORT.maxlist = 30  # so that a list of a table's columns usually shows them all


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    return "null" if value is None else _SHORT.repr(value)
