"""Who may use the service."""

import hmac
import ipaddress
import logging
import secrets
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from filelock import FileLock

from service.errors import ForbiddenError, UnauthorizedError
from service.settings import Settings
from service.storage import Folder

log = logging.getLogger(__name__)

KEY_FILE = "api-key"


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


def find_key(settings: Settings) -> str | None:
    """The configured key, else the generated one. A server that others can reach always has one."""
    if settings.api_key is not None:
        return settings.api_key.get_secret_value()
    folder = Folder(settings.data_dir)
    path = folder.path(KEY_FILE)
    with FileLock(folder.path("key.lock")):
        key = path.read_text().strip() if path.exists() else None
        if not key and not is_loopback(settings.host):
            key = secrets.token_urlsafe(32)
            with folder.create(KEY_FILE) as file:
                file.write(f"{key}\n".encode())
    if key:
        log.info("Requests need the key in %s", path.resolve())
    return key or None


class Access:
    def __init__(self, key: str | None) -> None:
        self._key = None if key is None else key.encode()

    def check(self, headers: dict[bytes, bytes], client: tuple[str, int] | None) -> None:
        if self._key is not None:
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._key):
                raise UnauthorizedError("Send a valid key as 'Authorization: Bearer KEY'.")
            return
        # A web page can make its visitor's browser call loopback, but not with these headers.
        host, origin = headers.get(b"host", b"localhost"), headers.get(b"origin")
        is_own_page = origin is None or origin.partition(b"://")[2] == host
        if not (
            is_own_page and _names_loopback(host) and (client is None or is_loopback(client[0]))
        ):
            raise ForbiddenError(
                "A server without a key answers only at localhost, and to no other site's pages. "
                "Set SVM_API_KEY to use it from elsewhere."
            )
