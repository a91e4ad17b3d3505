"""What routes ask FastAPI for."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from pydantic import BaseModel

from service.models.cache import ModelCache
from service.models.registry import Registry


def provided(name: str) -> Any:
    """One of the objects that the application made at its start."""

    async def find(request: Request) -> Any:
        return getattr(request.app.state, name)

    return Depends(find)


RegistryDep = Annotated[Registry, provided("registry")]
ModelsDep = Annotated[ModelCache, provided("models")]
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]


class Page(BaseModel):
    total: int
    offset: int
    limit: int
