"""What every request passes first: the check of its key, and the limit on its body."""

from collections.abc import Callable, Collection
from typing import Any

from fastapi import FastAPI
from fastapi.routing import RouteContext, iter_route_contexts
from starlette.requests import Request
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
    """Stands in front of the whole application.

    A POST to one of `shortcuts` goes straight to that endpoint, because FastAPI's middleware
    and routing take longer than scoring a row.
    """

    def __init__(
        self,
        app: FastAPI,
        guard: Guard,
        shortcuts: Collection[Callable[..., Any]],
        origins: Collection[str] = (),
    ) -> None:
        self._app, self._guard = app, guard
        self._origins = {origin.encode() for origin in origins}
        self._shortcuts = [r for r in iter_route_contexts(app.routes) if r.endpoint in shortcuts]
        for route in self._shortcuts:
            _check_needs_nothing(route)
        self._patterns = [(route.path_regex, route.original_route) for route in self._shortcuts]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            path = self._own_path(scope) if self._app.root_path else scope["path"]
            route = self._find_shortcut(scope, path)
            if path not in OPEN_PATHS and not path.startswith(_OPEN_FOLDERS):
                self._admit(scope)
            receive = limited(scope, receive)
            if route is None:
                await self._app(scope, receive, send)
                return
            response = await route.endpoint(Request(scope, receive))
        except Exception as error:
            response = error_response(error)
        await response(scope, receive, send)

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

    def _find_shortcut(self, scope: Scope, path: str) -> Any:
        if scope["method"] == "POST":
            for pattern, route in self._patterns:
                if match := pattern.fullmatch(path):
                    scope["app"], scope["route"] = self._app, route
                    scope["path_params"], scope["is_prediction"] = match.groupdict(), True
                    return route
        return None


def _check_needs_nothing(route: RouteContext) -> None:
    """A dependency, such as a check of the key's scope, would be skipped without a sign."""
    if route.dependant.dependencies or route.methods != {"POST"}:
        raise TypeError(
            f"The gate calls {route.path} directly, so it must be a POST without dependencies. "
            "Make the check in its endpoint."
        )
