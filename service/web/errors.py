"""Turning any exception into the one flat error shape."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service import errors
from service.database.connection import OUTAGES, outage_cause
from service.errors import ServiceError, invalid_fields
from service.json_bytes import json_bytes
from service.logs import log_failure

log = logging.getLogger(__name__)

_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}
_HTTP_CODES = {404: "not_found", 405: "method_not_allowed"}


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
        # FastAPI wraps errors from reading a body.
        if isinstance(exception.__cause__, ServiceError):
            return error_response(exception.__cause__)
        status, headers = exception.status_code, exception.headers
        error = ServiceError(exception.detail, code=_HTTP_CODES.get(status, "malformed_request"))
    else:
        error = translate(exception)
        status = errors.STATUSES.get(type(error), 500)
        headers = _HEADERS.get(status)
    body = {"error": error.message, "code": error.code, "details": error.details}
    return Response(json_bytes(body), status, headers, "application/json")


def translate(exception: Exception) -> ServiceError:
    match exception:
        case ServiceError():
            return exception
        case RequestValidationError():
            return invalid_fields(
                [{**fault, "loc": fault["loc"][1:]} for fault in exception.errors()]
            )
        case ClientDisconnect():
            return errors.MalformedError("The connection closed before the reply.")
        case _ if isinstance(exception, OUTAGES):
            message = f"The database is unavailable: {outage_cause(exception)}"
            log.warning(message)
            return errors.UnavailableError(message)
        case MemoryError():
            return errors.TooLargeError("The request needs more memory than the server has.")
        case OSError():
            log.warning("Storage failed: %s", exception)
            return errors.storage_error(exception)
    log_failure(log, "A request failed unexpectedly", exception)
    return ServiceError("The server failed unexpectedly; see its log.", code="internal_error")
