"""What every request passes first: the check of its key, and the limit on its body."""

from collections.abc import Awaitable, Callable, Mapping

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.auth import Access
from service.errors import TooLargeError
from service.settings import MEGABYTE, Settings
from service.web.bodies import is_multipart
from service.web.errors import error_response

Endpoint = Callable[[Request], Awaitable[Response]]

_OPEN_PATHS = frozenset({"/", "/healthz", "/readyz", "/docs", "/openapi.json"})


class Gate:
    """Stands in front of the whole application.

    A POST to one of `shortcuts` goes straight to its endpoint, because FastAPI's middleware
    and routing take longer than scoring a row.
    """

    def __init__(
        self, app: ASGIApp, settings: Settings, access: Access, shortcuts: Mapping[str, Endpoint]
    ) -> None:
        self._app, self._settings, self._access, self._shortcuts = app, settings, access, shortcuts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            headers = dict(scope["headers"])
            if scope["path"] not in _OPEN_PATHS:
                self._access.check(headers, scope.get("client"))
            receive = self._limited(receive, headers)
            endpoint = self._shortcuts.get(scope["path"]) if scope["method"] == "POST" else None
            if endpoint is None:
                await self._app(scope, receive, send)
                return
            scope["app"] = self._app
            response = await endpoint(Request(scope, receive))
        except Exception as error:
            response = error_response(error)
        await response(scope, receive, send)

    def _limited(self, receive: Receive, headers: dict[bytes, bytes]) -> Receive:
        is_upload = is_multipart(headers.get(b"content-type", b""))
        megabytes = self._settings.max_upload_mb if is_upload else self._settings.max_json_mb

        def check(size: int) -> None:
            if size > megabytes * MEGABYTE:
                advice = "" if is_upload else " A file may be larger."
                raise TooLargeError(
                    f"The body is larger than the limit of {megabytes:g} MB.{advice}"
                )

        if b"content-length" in headers:  # the server reads no more than this
            check(int(headers[b"content-length"]))
            return receive
        received = 0

        async def counting_receive() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        return counting_receive
