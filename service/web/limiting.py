"""Decompressing a request's body, and refusing one that is too large."""

import asyncio
import zlib

from starlette.types import Message, Receive, Scope

from service.errors import MalformedError, TooLargeError, UnsupportedError, shown
from service.settings import MEGABYTE, limits
from service.web.bodies import is_multipart

# FastAPI reads the bodies of most routes on the event loop, and those hold only a few fields.
_MOST_MEGABYTES_WITHOUT_ROWS = 1
_PIECE_BYTES = 2**18
_ENCODINGS = (b"gzip", b"x-gzip", b"deflate")
_WITH_EITHER_HEADER = zlib.MAX_WBITS | 32


def limited(scope: Scope, receive: Receive) -> Receive:
    headers = scope["header"]
    length, encoding = headers.get(b"content-length"), headers.get(b"content-encoding", b"").lower()
    if encoding in _ENCODINGS:
        receive = _Decompressing(_counting(scope, receive, int(length or 0)))
    elif encoding not in (b"", b"identity"):
        name = shown(encoding.decode("latin-1"))
        raise UnsupportedError(f"The body may be compressed with gzip or deflate, not {name}.")
    return _counting(scope, receive, int(length or 0))


def _counting(scope: Scope, receive: Receive, declared: int) -> Receive:
    received = 0

    async def counting_receive() -> Message:
        nonlocal received
        _check_size(scope, declared)
        message = await receive()
        received += len(message.get("body", b""))
        _check_size(scope, received)
        return message

    return counting_receive


def _check_size(scope: Scope, size: int) -> None:
    megabytes, advice = float(_MOST_MEGABYTES_WITHOUT_ROWS), ""
    if "takes_rows" in scope and is_multipart(scope["header"].get(b"content-type", b"")):
        megabytes = limits().max_upload_mb
    elif "takes_rows" in scope:
        megabytes, advice = limits().max_json_mb, " A file may be larger."
    if size > megabytes * MEGABYTE:
        raise TooLargeError(f"The body is larger than the limit of {megabytes:g} MB.{advice}")


class _Decompressing:
    """Gives a piece at a time, however far the body expands."""

    def __init__(self, receive: Receive) -> None:
        self._receive, self._stream = receive, zlib.decompressobj(_WITH_EITHER_HEADER)
        self._unread, self._is_all_here, self._has_ended = b"", False, False

    async def __call__(self) -> Message:
        if self._has_ended or not (self._unread or self._is_all_here):
            if (message := await self._receive())["type"] != "http.request":
                return message
            self._unread, self._is_all_here = message["body"], not message.get("more_body")
        else:
            await asyncio.sleep(0)  # other requests get their turn
        piece = self._decompress()
        self._has_ended = self._is_all_here and not self._unread and len(piece) < _PIECE_BYTES
        if self._has_ended and not self._stream.eof:
            raise MalformedError("The compressed body is cut short.")
        return {"type": "http.request", "body": piece, "more_body": not self._has_ended}

    def _decompress(self) -> bytes:
        if self._stream.eof:
            if not self._unread:
                return b""
            self._stream = zlib.decompressobj(_WITH_EITHER_HEADER)  # gzip allows several members
        try:
            piece = self._stream.decompress(self._unread, _PIECE_BYTES)
        except zlib.error as error:
            raise MalformedError(f"The body cannot be decompressed: {error}.") from error
        stream = self._stream
        self._unread = stream.unused_data if stream.eof else stream.unconsumed_tail
        return piece
