"""Errors that are reported to users. `web.errors` gives each kind its HTTP status."""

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


class UnavailableError(ServiceError):
    code = "unavailable"


def field_error(field: str, problem: str) -> InvalidError:
    return InvalidError(f"Field {field!r}: {problem}", {"field": field}, code="invalid_field")


def cell_error(row: int, column: int | str, problem: str) -> InvalidError:
    return InvalidError(f"Row {row}, column {column!r}: {problem}", {"row": row, "column": column})


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60


def shown(value: Any) -> str:
    """A user's value, short enough for a message."""
    return "null" if value is None else _SHORT.repr(value)
