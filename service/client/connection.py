"""Sending requests, and turning refusals into errors."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
import orjson

from service.errors import (
    STATUSES,
    MalformedError,
    ServiceError,
    UnauthorizedError,
    UnavailableError,
)

DEFAULT_URL = "http://127.0.0.1:8000"
_KINDS = {status: kind for kind, status in STATUSES.items()}
_SECONDS_BEFORE_RETRIES = (0.2, 1.0)
_KEY_ADVICE = "The server needs a valid key, in SVM_API_KEY or given to the Client."

Json = dict[str, Any]


class Connection:
    def __init__(
        self, url: str | None = None, key: str | None = None, timeout: float = 600
    ) -> None:
        url, key = (
            url or os.environ.get("SVM_URL") or DEFAULT_URL,
            key or os.environ.get("SVM_API_KEY"),
        )
        if key and not (key.isascii() and key.strip().isprintable()):
            raise MalformedError("The key holds characters that no key has.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {key.strip()}"} if key else {},
                timeout=httpx.Timeout(timeout, connect=10),
            )
        except httpx.InvalidURL as error:
            raise MalformedError(f"The server's URL is not valid: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def _every(self, path: str, key: str, **filters: str) -> Iterator[Json]:
        offset, total = 0, 1
        while offset < total:
            page = self._json("GET", path, params=filters | {"offset": offset, "limit": 1000})
            offset, total = offset + 1000, page["total"]
            yield from page[key]

    def _post_once(self, path: str, body: Json) -> Json:
        """The key makes it safe to send again when the reply is lost."""
        body = with_header(body, "Idempotency-Key", uuid.uuid4().hex)
        for seconds in _SECONDS_BEFORE_RETRIES:
            with suppress(UnavailableError):
                return self._json("POST", path, **body)
            time.sleep(seconds)
        return self._json("POST", path, **body)

    def _json(self, method: str, path: str, **options: Any) -> Json:
        try:
            return dict(orjson.loads(self._send(method, path, **options).content))
        except orjson.JSONDecodeError as error:
            raise UnavailableError(f"{self._address} does not answer as svm-service.") from error

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self._streamed(method, path, **options) as reply:
            reply.read()
        return reply

    @contextmanager
    def _streamed(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A success, whose body is still to be read."""
        try:
            with self._http.stream(method, path, **options) as reply:
                if not reply.is_success:
                    raise self._refusal(reply)
                yield reply
        except httpx.TransportError as error:
            message = f"No answer from {self._address} ({error}). Is `svm-service serve` running?"
            raise UnavailableError(message, code="no_answer") from error

    def _refusal(self, reply: httpx.Response) -> ServiceError:
        kind = _KINDS.get(
            reply.status_code, UnavailableError if reply.is_server_error else ServiceError
        )
        try:
            body = orjson.loads(reply.read())
            message = _KEY_ADVICE if kind is UnauthorizedError else body["error"]
            return kind(message, *body["details"], code=body["code"])
        except ValueError, KeyError, TypeError:  # from a proxy, or from another program
            return kind(f"{self._address} answered {reply.status_code} {reply.reason_phrase}.")

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(userinfo=b""))


def route(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='@')}" for part in parts)


def with_header(body: Json, name: str, value: str) -> Json:
    return body | {"headers": body.get("headers", {}) | {name: value}}
