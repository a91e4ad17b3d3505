"""Turning any exception into the one flat error shape."""

import logging
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service import errors
from service.errors import ServiceError, shown
from service.web.responses import json_bytes

log = logging.getLogger(__name__)

_STATUSES = {
    errors.MalformedError: 400,
    errors.UnauthorizedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidError: 422,
    errors.UnavailableError: 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_HTTP_CODES = {404: "not_found", 405: "method_not_allowed"}
_MOST_FIELDS_NAMED = 10


class ErrorBody(BaseModel):
    error: str
    code: str
    details: list[dict[str, Any]]


class FlatErrors:
    """Answers an exception from a route before Starlette makes it a plain-text 500."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        except Exception as error:
            await error_response(error)(scope, receive, send)


def error_response(exception: Exception) -> Response:
    if isinstance(exception, HTTPException):
        if isinstance(
            exception.__cause__, ServiceError
        ):  # FastAPI wraps errors from reading a body
            return error_response(exception.__cause__)
        status, headers = exception.status_code, exception.headers
        error = ServiceError(exception.detail, code=_HTTP_CODES.get(status, "malformed_request"))
    else:
        error = _translate(exception)
        status = _STATUSES.get(type(error), 500)
        headers = _HEADERS.get(status)
    body = {"error": error.message, "code": error.code, "details": error.details}
    return Response(json_bytes(body), status, headers, "application/json")


def _translate(exception: Exception) -> ServiceError:
    match exception:
        case ServiceError():
            return exception
        case RequestValidationError():
            return invalid_fields(
                [{**fault, "loc": fault["loc"][1:]} for fault in exception.errors()]
            )
        case ClientDisconnect():
            return errors.MalformedError("The connection closed before the body ended.")
        case sa.exc.OperationalError():
            log.warning("The database is unavailable: %s", exception.orig)
            return errors.UnavailableError(f"The database is unavailable: {exception.orig}.")
        case OSError():
            log.warning("Storage failed: %s", exception)
            return errors.UnavailableError(
                f"Storage failed: {exception.strerror}.", code="storage_failed"
            )
    log.error("A request failed unexpectedly", exc_info=exception)
    return ServiceError("The server failed unexpectedly; see its log.", code="internal_error")


def invalid_fields(faults: Sequence[Any]) -> ServiceError:
    """One error for pydantic's list of faults, with one sentence for each field."""
    if faults[0]["type"] == "json_invalid":
        message = f"The body is not valid JSON: {faults[0]['ctx']['error']}."
        return errors.MalformedError(message, code="invalid_json")
    problems: dict[str, str] = {}
    for fault in faults:
        place = list(fault["loc"]) or ["body"]
        # A kernel's parameter is located as (kernel, its type, the parameter).
        field = str(place[2] if place[0] == "kernel" and len(place) > 2 else place[0])[:100]
        item = f"item {place[1]} " if len(place) > 1 and isinstance(place[1], int) else ""
        problems.setdefault(field, item + _problem(fault))
    named = list(problems)[:_MOST_FIELDS_NAMED]
    message = " ".join(f"Field {field!r}: {problems[field]}" for field in named)
    return errors.InvalidError(
        message, *({"field": field} for field in named), code="invalid_field"
    )


def _problem(fault: Any) -> str:
    if fault["type"] == "missing":
        return "it is required."
    if fault["type"] == "extra_forbidden":
        return "there is no such field."
    expected = fault["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{expected}, not {shown(fault['input'])}."
