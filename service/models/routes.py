"""Routes for reading, promoting and deleting models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, Field

from service.access.guard import allows, grant_of, needs
from service.errors import field_error
from service.heavy.process import Context
from service.heavy.requests import offload
from service.models import metadata
from service.models.aliases import Aliases, Move, Moved
from service.models.cache import ModelCache, load_in_pool
from service.models.metadata import Metadata, SupportVectors
from service.models.names import Name, Reference
from service.models.registry import Order, Registry, Version
from service.models.summary import VersionSummary, summarise
from service.web.dependencies import Limit, Offset, Page, provided
from service.web.responses import Reply

router = APIRouter(prefix="/models", tags=["models"])

RegistryDep = Annotated[Registry, provided("registry")]
ModelsDep = Annotated[ModelCache, provided("models")]
ReferenceText = Annotated[str, Path(description="name, name@3 or name@alias", examples=["xor"])]
NameText = Annotated[Name, Path(examples=["xor"])]
AliasText = Annotated[Name, Path(examples=["production"])]


class ModelPage(Page):
    models: list[VersionSummary]


class VersionPage(Page):
    versions: list[VersionSummary]


class History(Page):
    moves: list[Move]
    rollback_to: int | None = Field(description="The version that a rollback would lead to.")


VersionNumber = Annotated[int, Field(ge=1, lt=10**9, strict=True)]


class Condition(BaseModel, extra="forbid"):
    expected: VersionNumber | None = Field(
        None, description="Move the alias only if it still means this version."
    )


class AliasTarget(Condition):
    version: VersionNumber = Field(examples=[1])


def _summaries(registry: Registry, versions: list[Version]) -> list[VersionSummary]:
    pointers = registry.pointers_of(versions)
    return [summarise(version, pointers[version.name]) for version in versions]


@router.get("")
def list_models(
    registry: RegistryDep,
    offset: Offset = 0,
    limit: Limit = 100,
    search: Annotated[str, Query(max_length=200, description="Part of a name.")] = "",
    sort: Order = "name",
) -> ModelPage:
    """Each model's newest version."""
    total, versions = registry.newest_versions(offset, limit, search, sort)
    return ModelPage(total=total, offset=offset, limit=limit, models=_summaries(registry, versions))


@router.get("/{name}/versions")
def list_versions(
    name: NameText, registry: RegistryDep, offset: Offset = 0, limit: Limit = 100
) -> VersionPage:
    """Newest first."""
    total, versions = registry.versions_of(name, offset, limit)
    summaries = _summaries(registry, versions)
    return VersionPage(total=total, offset=offset, limit=limit, versions=summaries)


@router.get("/{ref}", response_model=Metadata)
async def describe_model(
    request: Request,
    ref: ReferenceText,
    functions: Annotated[
        bool, Query(description="List b, w and margin even for over 5,000 decision functions.")
    ] = False,
) -> Response:
    """The verdict, metrics, kernel, b, w and scaling. Levels and words need the scope `train`."""
    may_see = allows(grant_of(request).scope, "train")
    return (await offload(request, "report", _describe, ref, may_see, functions)).to_response()


def _describe(context: Context, ref: str, shows_values: bool, lists_functions: bool) -> Reply:
    loaded = load_in_pool(context, ref)
    (summary,) = _summaries(Registry(context.files), [loaded.version])
    described = metadata.describe(
        summary,
        loaded.artifact,
        shows_training_values=shows_values,
        lists_functions=lists_functions,
    )
    return Reply.of(described.model_dump_json().encode())


@router.get("/{ref}/support-vectors", response_model=SupportVectors, dependencies=needs("train"))
async def list_support_vectors(
    request: Request,
    ref: ReferenceText,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10**9)] = 100,
) -> Response:
    """With the metadata, these reproduce every score."""
    return (await offload(request, "report", _support_vectors, ref, offset, limit)).to_response()


def _support_vectors(context: Context, ref: str, offset: int, limit: int) -> Reply:
    page = metadata.support_vectors(load_in_pool(context, ref).artifact, offset, limit)
    return Reply.of(page.model_dump_json().encode())


@router.put("/{name}/aliases/{alias}", dependencies=needs("admin"))
async def set_alias(
    request: Request,
    name: NameText,
    alias: AliasText,
    target: AliasTarget,
    registry: RegistryDep,
    models: ModelsDep,
) -> Moved:
    """Promote a version. A bare model name means its `production` alias, where set."""
    aliases, key = Aliases(registry.database), grant_of(request).key_name
    moved = await asyncio.to_thread(
        aliases.promote, name, alias, target.version, key, target.expected
    )
    models.forget()
    return moved


@router.post("/{name}/aliases/{alias}/rollback", dependencies=needs("admin"))
async def roll_back(
    request: Request,
    name: NameText,
    alias: AliasText,
    registry: RegistryDep,
    models: ModelsDep,
    condition: Condition | None = None,
) -> Moved:
    """Undo the alias's last promotion. A second rollback undoes the one before."""
    aliases, key = Aliases(registry.database), grant_of(request).key_name
    expected = condition.expected if condition else None
    moved = await asyncio.to_thread(aliases.roll_back, name, alias, key, expected)
    models.forget()
    return moved


@router.get("/{name}/aliases/{alias}/history", dependencies=needs("train"))
def alias_history(
    name: NameText, alias: AliasText, registry: RegistryDep, offset: Offset = 0, limit: Limit = 100
) -> History:
    """When the alias moved, and by which key. Newest first."""
    moves, earlier = Aliases(registry.database).history(name, alias)
    page = moves[offset : offset + limit]
    return History(total=len(moves), offset=offset, limit=limit, moves=page, rollback_to=earlier)


@router.delete("/{name}/aliases/{alias}", status_code=204, dependencies=needs("admin"))
async def delete_alias(
    request: Request, name: NameText, alias: AliasText, registry: RegistryDep, models: ModelsDep
) -> None:
    aliases, key = Aliases(registry.database), grant_of(request).key_name
    await asyncio.to_thread(aliases.delete, name, alias, key)
    models.forget()


@router.delete("/{ref}", status_code=204, dependencies=needs("admin"))
async def delete_model(
    ref: ReferenceText,
    registry: RegistryDep,
    models: ModelsDep,
    everything: Annotated[bool, Query(alias="all")] = False,
) -> None:
    """Delete `name@3`, or every version and alias of `name` with `?all=true`."""
    reference = Reference.parse(ref)
    if reference.alias is not None or everything == (reference.version is not None):
        raise field_error(
            "all", "name one version, as in name@3, or set `all` to delete every version."
        )
    await asyncio.to_thread(registry.delete, reference.name, reference.version)
    models.forget(unload=reference)
