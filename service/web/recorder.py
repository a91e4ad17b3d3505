"""Giving each request an id, and logging and counting it."""

import itertools
import logging
import re
import secrets
from collections.abc import Awaitable
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.logs import request_id
from service.web.counting import count_request

log = logging.getLogger("service.requests")

_is_usable_id = re.compile(rb"[\w.:\-]{1,128}").fullmatch
_METHODS = frozenset({"GET", "POST", "PUT", "DELETE"})
_ids = itertools.count(secrets.randbits(80))  # a tenth of the cost of a UUID each


def id_of_request(headers: dict[bytes, bytes]) -> bytes:
    given = headers.get(b"x-request-id")
    return given if given is not None and _is_usable_id(given) else b"%020x" % next(_ids)


def logs_every_request() -> bool:
    return log.isEnabledFor(logging.DEBUG)


class Recorder:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = perf_counter(), 499
        scope["header"] = headers = dict(scope["headers"])
        id = id_of_request(headers)
        request_id.set(id.decode())

        def send_with_id(message: Message) -> Awaitable[None]:
            nonlocal status
            if "status" in message:
                status = message["status"]
                message["headers"] = [*message["headers"], (b"x-request-id", id)]
            return send(message)

        try:
            await self._app(scope, receive, send_with_id)
        finally:
            _record(scope, status, perf_counter() - started)


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels are templates and known methods, so that no client can make up new series.
    route = scope["route"].path if "route" in scope else "other"
    method = scope["method"] if scope["method"] in _METHODS else "other"
    count_request(method, route, status, seconds)
    is_read = method == "GET" or route.endswith(("/predict", "/infer"))
    is_routine = (is_read and status < 400) or route in ("/readyz", "/v2/health/ready")
    if log.isEnabledFor(level := logging.DEBUG if is_routine else logging.INFO):
        fields = {"method": method, "route": route, "status": status, "seconds": round(seconds, 6)}
        log.log(level, "%s %r %d", method, scope["path"][:200], status, extra=fields)
