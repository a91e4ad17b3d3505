"""What routes ask FastAPI for."""

from typing import Annotated, Any

from fastapi import Depends, Header, Query, Request
from pydantic import BaseModel


def provided(name: str) -> Any:
    """One of the objects that the application made at its start."""

    async def find(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(find)


IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern="^[ -~]{1,255}$", description="Repeating a request with its key makes nothing new."
    ),
]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Page(BaseModel):
    total: int
    offset: int
    limit: int
