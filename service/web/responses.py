"""Replies that may be large."""

import asyncio
import io
import json
import shutil
import tempfile
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import IO

from starlette.responses import Response, StreamingResponse

from service.errors import counted
from service.settings import MEGABYTE

JSON = "application/json"
_MOST_BYTES_IN_MEMORY = MEGABYTE
_PIECE_BYTES = 2**18
# nginx refuses a reply whose headers pass 4 kB, unless it is told otherwise.
_MOST_HEADER_BYTES = 2000
_CUT_LENGTH = 150  # characters, each of which may take twelve bytes


@dataclass(slots=True)
class Reply:
    """Made by one of the pool's processes. It is whole before any of it is sent."""

    content: bytes | IO[bytes]  # a large one is in a temporary file
    media_type: str = JSON
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        content: bytes | Sequence[bytes | IO[bytes]],
        media_type: str = JSON,
        headers: dict[str, str] | None = None,
    ) -> Reply:
        """Several parts are joined. Files among them are read from their start."""
        if isinstance(content, bytes) and len(content) <= _MOST_BYTES_IN_MEMORY:
            return cls(content, media_type, headers or {})
        parts = [content] if isinstance(content, bytes) else content
        files = [io.BytesIO(part) if isinstance(part, bytes) else part for part in parts]
        is_small = sum(file.seek(0, io.SEEK_END) for file in files) <= _MOST_BYTES_IN_MEMORY
        whole: IO[bytes] = io.BytesIO() if is_small else tempfile.TemporaryFile()  # noqa: SIM115
        for file in files:
            file.seek(0)
            shutil.copyfileobj(file, whole)
        whole.seek(0)
        return cls(whole.read() if is_small else whole, media_type, headers or {})

    def to_response(self) -> Response:
        if isinstance(self.content, bytes):
            return Response(self.content, 200, self.headers, self.media_type)
        # With its length stated, a reply that is cut short cannot pass for a whole one.
        length = {"Content-Length": str(self.content.seek(0, io.SEEK_END))}
        return StreamingResponse(_pieces(self.content), 200, self.headers | length, self.media_type)


async def _pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    with file:
        file.seek(0)
        while piece := await asyncio.to_thread(file.read, _PIECE_BYTES):
            yield piece


def warnings_header(warnings: list[str]) -> dict[str, str]:
    """As many as fit. JSON in ASCII keeps users' text from breaking out of the header."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps(warning)) > _MOST_HEADER_BYTES:
            warning = warning[:_CUT_LENGTH] + "..."
        if len(json.dumps([*shown, warning])) > _MOST_HEADER_BYTES + 2:
            shown.append(f"And {counted(len(warnings) - len(shown), 'more warning')}.")
            break
        shown.append(warning)
    return {"X-Warnings": json.dumps(shown)} if shown else {}
