"""Answering a small prediction straight from the connection.

A task, ASGI's messages and FastAPI's routing together take longer than scoring a row. Only plain
successes are answered here. Anything else, errors too, is left to the application, which starts
afresh.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from time import perf_counter
from typing import Any, NamedTuple

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from service.access.guard import Guard
from service.access.keys import Scope
from service.settings import MEGABYTE, limits
from service.web.bodies import SMALL_BYTES, Body
from service.web.counting import count_request
from service.web.recorder import id_of_request, logs_every_request
from service.web.responses import Reply

Headers = dict[bytes, bytes]
# Takes the application's state, the path's parameters, the headers, the body and the key's scope.
# It changes nothing unless it gives a reply.
AtOnce = Callable[[Any, dict[str, str], Headers, Body, Scope], Reply | None]

_NEED_THE_APPLICATION = frozenset({b"content-encoding", b"expect", b"origin", b"upgrade"})


class Target(NamedTuple):
    template: str
    parameters: dict[str, str]
    at_once: AtOnce


class Express:
    def __init__(
        self, app: FastAPI, guard: Guard, shortcuts: Mapping[Callable[..., Any], AtOnce]
    ) -> None:
        """`shortcuts` has, for some endpoints, the function that may answer in their place."""
        self._app, self._guard, self._shortcuts = app, guard, shortcuts
        routes = [route for route in iter_route_contexts(app.routes) if route.endpoint in shortcuts]
        for route in routes:
            if route.dependant.dependencies:
                raise TypeError(
                    f"Small requests to {route.path} would skip its dependencies. "
                    "Make their checks in the functions that answer it."
                )
        self._routes = [] if logs_every_request() else routes
        self._most_bytes = min(SMALL_BYTES, limits().max_json_mb * MEGABYTE)
        self._find = lru_cache(1024)(self._match)

    def target_of(self, url: bytes, headers: Headers) -> Target | None:
        """For a POST whose body is yet to come."""
        length = headers.get(b"content-length")
        if length and int(length) <= self._most_bytes and _NEED_THE_APPLICATION.isdisjoint(headers):
            return self._find(url) if len(url) < 256 else None
        return None

    def answer(
        self, target: Target, headers: Headers, content: bytes, client: tuple[str, int] | None
    ) -> bytes | None:
        """The reply's headers and its body."""
        started = perf_counter()
        body = Body(content, len(content), headers.get(b"content-type", b""))
        try:
            granted = self._guard.admit(headers, client).scope
            reply = target.at_once(self._app.state, target.parameters, headers, body, granted)
        except Exception:
            return None
        if reply is None or not isinstance(reply.content, bytes):
            return None
        others = "".join([f"{name}: {value}\r\n" for name, value in reply.headers.items()])
        count_request("POST", target.template, 200, perf_counter() - started)
        return b"content-type: %b\r\ncontent-length: %d\r\nx-request-id: %b\r\n%b\r\n%b" % (
            reply.media_type.encode(),
            len(reply.content),
            id_of_request(headers),
            others.encode(),
            reply.content,
        )

    def _match(self, url: bytes) -> Target | None:
        path = url.decode("latin-1").removeprefix(self._app.root_path)
        for route in self._routes if "%" not in path and "?" not in path else ():
            if (match := route.path_regex.fullmatch(path)) and route.endpoint:
                return Target(str(route.path), match.groupdict(), self._shortcuts[route.endpoint])
        return None
