"""Writing JSON."""

import asyncio
from collections.abc import Callable
from typing import Any

import orjson
from pydantic import BaseModel
from starlette.responses import Response


def json_bytes(content: Any) -> bytes:
    """`content` may hold NumPy arrays."""
    return orjson.dumps(
        content, default=lambda array: array.tolist(), option=orjson.OPT_SERIALIZE_NUMPY
    )


async def model_response(build: Callable[[], BaseModel]) -> Response:
    """Build and serialise a reply that may be large, away from the event loop."""
    content = await asyncio.to_thread(lambda: build().model_dump_json())
    return Response(content, media_type="application/json")
