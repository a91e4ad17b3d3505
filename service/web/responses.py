"""Replies that may be large."""

import asyncio
from collections.abc import Callable

from pydantic import BaseModel
from starlette.responses import Response


async def model_response(build: Callable[[], BaseModel]) -> Response:
    """Build and serialise a reply that may be large, away from the event loop."""
    content = await asyncio.to_thread(lambda: build().model_dump_json())
    return Response(content, media_type="application/json")
