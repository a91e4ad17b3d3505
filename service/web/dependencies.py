"""What routes ask FastAPI for."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel


def provided(name: str) -> Any:
    """One of the objects that the application made at its start."""

    async def find(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(find)


Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Page(BaseModel):
    total: int
    offset: int
    limit: int
