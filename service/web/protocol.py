"""Uvicorn's HTTP protocol, with timeouts, with upgrades declined, and with the express way."""

import asyncio
import math
import time
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from service.web.express import Express, Headers, Target

_SECONDS_BETWEEN_CHECKS = 1.0
_SECONDS_FOR_HEADERS = 10
_MOST_HEADER_BYTES = 2**18
# A body or a reply that moves less than this in this time has stalled.
_LEAST_PROGRESS, _SECONDS_FOR_PROGRESS = 1024, 30


class Protocol(HttpToolsProtocol):
    """Uvicorn by itself waits for ever, both for a request and for a client to read a reply."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._batching = _Batching(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._batching))
        self._is_in_body, self._n_requests, self._n_received, self._header_bytes = False, 0, 0, 0
        self._express: Express = self.app.express
        self._held: tuple[Target, Headers, list[bytes]] | None = None
        self._last_progress = 0, 0, time.monotonic()
        self._timer = self.loop.call_later(_SECONDS_BETWEEN_CHECKS, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def eof_received(self) -> None:
        self._batching.flush()  # the transport closes itself next
        super().eof_received()

    def data_received(self, data: bytes | memoryview) -> None:
        self._unset_keepalive_if_required()
        self._n_received += len(data)
        self._header_bytes += 0 if self._is_in_body else len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError:
            self.send_400_response("Invalid HTTP request received.")
        if self._header_bytes > _MOST_HEADER_BYTES:
            self.send_400_response("The request's headers are too large.")

    def _should_upgrade(self) -> bool:
        return True  # which keeps uvicorn from starting on a request that asks for one

    def _decline_upgrade(self, rest: bytes | memoryview) -> None:
        """Java and curl offer HTTP/2, and the parser then skips the body. So start over."""
        method, version = self.parser.get_method(), self.parser.get_http_version().encode()
        if method == b"CONNECT":
            self.send_400_response("This is not a proxy.")
            return
        lines = [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        first_line = b"%b %b HTTP/%b" % (method, self.url, version)
        self.data_received(b"\r\n".join([first_line, *lines, b"", rest]))

    def on_headers_complete(self) -> None:
        self._is_in_body, self._header_bytes = True, 0
        self._n_requests += 1
        if self._is_free() and self.parser.get_method() == b"POST":
            headers = dict(self.headers)
            # It is for uvicorn to refuse a Host that is missing or repeated.
            is_plain = b"host" in headers and len(headers) == len(self.headers)
            if is_plain and (target := self._express.target_of(self.url, headers)):
                self._held = target, headers, []
                return
        super().on_headers_complete()

    def _is_free(self) -> bool:
        """Whether a reply could go out now, on a connection that stays open."""
        if self.flow.write_paused or (self.cycle and not self.cycle.response_complete):
            return False
        is_current = self.parser.get_http_version() == "1.1"
        return is_current and self.parser.should_keep_alive() and self.deadline == math.inf

    def on_body(self, body: bytes) -> None:
        if self._held:
            self._held[2].append(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._is_in_body = False
        if self._held:
            target, headers, pieces = self._held
            if reply := self._express.answer(target, headers, b"".join(pieces), self.client):
                self._held = None
                lines = [b"%b: %b\r\n" % header for header in self.server_state.default_headers]
                self.transport.write(b"".join([b"HTTP/1.1 200 OK\r\n", *lines, reply]))
                return
            self._pass_on()
        super().on_message_complete()

    def _pass_on(self) -> None:
        if self._held:
            pieces, self._held = self._held[2], None
            super().on_headers_complete()
            super().on_body(b"".join(pieces))

    def shutdown(self) -> None:
        self._pass_on()  # or uvicorn would take the connection for idle
        super().shutdown()

    def _check_progress(self) -> None:
        self._timer = self.loop.call_later(_SECONDS_BETWEEN_CHECKS, self._check_progress)
        unsent = self.transport.get_write_buffer_size()
        moved = self._n_received + self._batching.n_written - unsent
        is_moving_data = unsent > 0 or (self._is_in_body and not self.flow.read_paused)
        is_our_turn = not is_moving_data and self.cycle and not self.cycle.response_complete
        n_requests, moved_before, since = self._last_progress
        has_moved = is_moving_data and moved - moved_before >= _LEAST_PROGRESS
        if is_our_turn or has_moved or n_requests != self._n_requests:
            self._last_progress = self._n_requests, moved, time.monotonic()
            return
        allowed = _SECONDS_FOR_PROGRESS if is_moving_data else _SECONDS_FOR_HEADERS
        if time.monotonic() - since > allowed:
            self.transport.abort()


class _Batching:
    """A transport that holds what is written until the event loop's next turn.

    Uvicorn sends headers and body apart, and each send costs more than scoring a row. A send
    between two requests also drives their code from the processor's caches.
    """

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.is_closing, self.n_written = transport.is_closing, 0

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self.flush)
        self._held.append(data)
        self.n_written += len(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
