"""What every request passes first: the check of its key, and the limit on its body."""

from collections.abc import Sequence

from starlette.requests import Request
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.access.guard import Guard
from service.errors import TooLargeError
from service.settings import MEGABYTE, limits
from service.web.bodies import is_multipart
from service.web.errors import error_response

OPEN_PATHS = frozenset(
    {"/", "/healthz", "/readyz", "/docs", "/openapi.json", "/v2/health/live", "/v2/health/ready"}
)


class Gate:
    """Stands in front of the whole application.

    A POST to one of `shortcuts` goes straight to its endpoint, because FastAPI's middleware
    and routing take longer than scoring a row.
    """

    def __init__(self, app: ASGIApp, guard: Guard, shortcuts: Sequence[BaseRoute]) -> None:
        self._app, self._guard = app, guard
        self._shortcuts = [r for r in shortcuts if isinstance(r, Route) and r.methods == {"POST"}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            path, route = scope["path"], self._find_shortcut(scope)
            if path not in OPEN_PATHS and not path.startswith("/static/"):
                scope["granted"] = self._guard.admit(scope["header"], scope.get("client"))
            receive = _limited(receive, scope["header"])
            if route is None:
                await self._app(scope, receive, send)
                return
            response = await route.endpoint(Request(scope, receive))
        except Exception as error:
            response = error_response(error)
        await response(scope, receive, send)

    def _find_shortcut(self, scope: Scope) -> Route | None:
        if scope["method"] == "POST":
            for route in self._shortcuts:
                if match := route.path_regex.fullmatch(scope["path"]):
                    scope["app"], scope["route"] = self._app, route
                    scope["path_params"], scope["is_prediction"] = match.groupdict(), True
                    return route
        return None


def _limited(receive: Receive, headers: dict[bytes, bytes]) -> Receive:
    is_upload = is_multipart(headers.get(b"content-type", b""))
    if b"content-length" in headers:  # the server reads no more than this
        _check_size(int(headers[b"content-length"]), is_upload)
        return receive
    received = 0

    async def counting_receive() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        _check_size(received, is_upload)
        return message

    return counting_receive


def _check_size(size: int, is_upload: bool) -> None:
    megabytes = limits().max_upload_mb if is_upload else limits().max_json_mb
    if size > megabytes * MEGABYTE:
        advice = "" if is_upload else " A file may be larger."
        raise TooLargeError(f"The body is larger than the limit of {megabytes:g} MB.{advice}")
