"""What every request passes first: the check of its key, and the limit on its body."""

from collections.abc import Collection

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from service.access.guard import Guard
from service.errors import ForbiddenError
from service.web.errors import error_response
from service.web.limiting import limited

OPEN_PATHS = frozenset(
    {
        "",
        "/",
        "/healthz",
        "/readyz",
        "/docs",
        "/openapi.json",
        "/v2/health/live",
        "/v2/health/ready",
    }
)
_OPEN_FOLDERS = ("/static/", "/docs/")


class Gate:
    def __init__(self, app: FastAPI, guard: Guard, origins: Collection[str]) -> None:
        self._app, self._guard = app, guard
        self._origins = {origin.encode() for origin in origins}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            path = self._own_path(scope)
            if path not in OPEN_PATHS and not path.startswith(_OPEN_FOLDERS):
                self._admit(scope)
            await self._app(scope, limited(scope, receive), send)
        except Exception as error:
            await error_response(error)(scope, receive, send)

    def _own_path(self, scope: Scope) -> str:
        """Without the prefix, which a proxy may or may not have taken off."""
        root, path = self._app.root_path, str(scope["path"])
        if path == root or path.startswith(f"{root}/"):
            path = path.removeprefix(root)
        scope["root_path"], scope["path"] = root, root + path
        return path

    def _admit(self, scope: Scope) -> None:
        headers = scope["header"]
        if b"origin" in headers:
            if headers[b"origin"] in self._origins:  # which even a server without a key answers
                del headers[b"origin"]
            elif b"access-control-request-method" in headers:
                message = (
                    "Pages of other sites may call this server only if SVM_CORS_ORIGINS lists them."
                )
                raise ForbiddenError(message)
        scope["granted"] = self._guard.admit(headers, scope.get("client"))
