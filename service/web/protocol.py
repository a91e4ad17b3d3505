"""Uvicorn's HTTP protocol, with one system call for a reply instead of two."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class BatchingProtocol(HttpToolsProtocol):
    """Uvicorn sends headers and body apart, and each send costs more than scoring a row."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._batching = _Batching(transport, self.loop)
        super().connection_made(cast(asyncio.Transport, self._batching))

    def eof_received(self) -> None:
        self._batching.flush()  # the transport closes itself next
        super().eof_received()


class _Batching:
    """A transport that holds what is written until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport, self._loop = transport, loop
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self.flush)
        self._held.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        held, self._held = self._held, []
        if held and not self.is_closing():
            self._transport.writelines(held)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)
