"""Deciding what a request may do, without asking the database each time."""

import ipaddress
import logging
import threading
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Depends, Request

from service.access.keys import SCOPES, SECONDS_BETWEEN_READINGS, KeyStore, Scope, digest
from service.errors import ForbiddenError, UnauthorizedError
from service.settings import Settings

log = logging.getLogger(__name__)


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


@lru_cache(maxsize=64)
def _names_loopback(host_header: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit("//" + host_header.decode()).hostname or "")
    return False


class Grant(NamedTuple):
    scope: Scope
    key_name: str | None  # None on a server without keys


class Guard:
    def __init__(self, store: KeyStore, settings: Settings) -> None:
        """A server that others can reach always has a key."""
        self._store, self._local = store, dict[str, Grant | None]()
        if settings.api_key is not None:
            secret = settings.api_key.get_secret_value().encode()
            self._local[digest(secret)] = Grant("admin", "SVM_API_KEY")
        else:
            if not is_loopback(settings.host):
                store.generate_if_none()
            if generated := store.generated():
                self._local[generated.sha256] = Grant(generated.scope, generated.name)
                log.info("The generated key is in %s", store.file.resolve())
        self._read_keys()

    def follow_changes(self) -> None:
        """While the database is away, the keys last read stay in force."""

        def follow() -> None:
            while True:
                time.sleep(SECONDS_BETWEEN_READINGS)
                with suppress(sa.exc.SQLAlchemyError):
                    self._read_keys()

        threading.Thread(target=follow, daemon=True).start()

    def _read_keys(self) -> None:
        stored = {
            key.sha256: None if key.revoked_at else Grant(key.scope, key.name)
            for key in self._store.stored()
        }
        self._grants = self._local | stored

    def admit(self, headers: dict[bytes, bytes], client: tuple[str, int] | None) -> Grant:
        if self._grants:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            # The time that a look-up by digest takes tells nothing about any key.
            if scheme.lower() == b"bearer" and (grant := self._grants.get(digest(token.strip()))):
                return grant
            raise UnauthorizedError("This server needs a valid key, sent as a bearer token.")
        # A web page can make its visitor's browser call loopback, but not with these headers.
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        is_own_page = origin is None or origin.partition(b"://")[2] == host
        if is_own_page and _names_loopback(host) and (client is None or is_loopback(client[0])):
            return Grant("admin", None)
        raise ForbiddenError(
            "A server without a key answers only at localhost, and to no other site's pages. "
            "Set SVM_API_KEY to use it from elsewhere."
        )


def grant_of(request: Request) -> Grant:
    grant: Grant = request.scope["granted"]
    return grant


def allows(granted: Scope, needed: Scope) -> bool:
    return SCOPES.index(granted) >= SCOPES.index(needed)


def require(granted: Scope, needed: Scope, what: str = "This") -> None:
    if not allows(granted, needed):
        raise ForbiddenError(
            f"{what} needs a key with the scope {needed!r}, and this one has {granted!r}.",
            {"scope": needed},
            code="insufficient_scope",
        )


def needs(scope: Scope) -> list[Any]:
    """For a route's `dependencies`. One without takes any key."""

    async def check(request: Request) -> None:
        require(grant_of(request).scope, scope)

    return [Depends(check)]
