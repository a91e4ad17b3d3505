"""What routes ask FastAPI for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request
from pydantic import BaseModel

from service.database.idempotency import Receipt, once


def provided(name: str) -> Any:
    """One of the objects that the application made at its start."""

    async def find(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(find)


Once = Callable[[list[Any], Callable[[Receipt], str]], Awaitable[str]]
_IdempotencyKey = Header(
    pattern="^[ -~]{1,255}$", description="Repeating a request with its key makes nothing new."
)


async def _once(
    request: Request, idempotency_key: Annotated[str | None, _IdempotencyKey] = None
) -> Once:
    database, path = request.app.state.files.database, request.url.path
    return lambda parts, make: asyncio.to_thread(
        once, database, idempotency_key, [path, *parts], make
    )


# Takes the parts of the request and what makes its result, and gives that result's id.
OnceDep = Annotated[Once, Depends(_once)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Page(BaseModel):
    total: int
    offset: int
    limit: int
