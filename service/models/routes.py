"""Routes for reading, promoting and deleting models."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from service.access.guard import needs
from service.errors import field_error
from service.models import metadata
from service.models.cache import ModelCache
from service.models.metadata import Metadata, SupportVectors
from service.models.names import Name, Reference
from service.models.registry import Registry, Version
from service.models.summary import VersionSummary, summarise
from service.web.dependencies import Limit, Offset, Page, provided
from service.web.responses import model_response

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


class AliasTarget(BaseModel, extra="forbid"):
    version: int = Field(ge=1, lt=10**9, strict=True, examples=[1])


def _summaries(registry: Registry, versions: list[Version]) -> list[VersionSummary]:
    aliases = registry.aliases_of([version.name for version in versions])
    return [summarise(version, aliases[version.name]) for version in versions]


@router.get("")
def list_models(registry: RegistryDep, offset: Offset = 0, limit: Limit = 100) -> ModelPage:
    """Each model's newest version, by name."""
    total, versions = registry.newest_versions(offset, limit)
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
async def describe_model(ref: ReferenceText, registry: RegistryDep, models: ModelsDep) -> Response:
    """The kernel, b, w, scaling and metrics."""
    loaded = await models.get(ref)
    return await model_response(
        lambda: metadata.describe(_summaries(registry, [loaded.version])[0], loaded.artifact)
    )


@router.get("/{ref}/support-vectors", response_model=SupportVectors, dependencies=needs("train"))
async def list_support_vectors(
    ref: ReferenceText,
    models: ModelsDep,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10**9)] = 100,
) -> Response:
    """With the metadata, these reproduce every score."""
    loaded = await models.get(ref)
    return await model_response(lambda: metadata.support_vectors(loaded.artifact, offset, limit))


@router.put("/{name}/aliases/{alias}", dependencies=needs("admin"))
async def set_alias(
    name: NameText, alias: AliasText, target: AliasTarget, registry: RegistryDep, models: ModelsDep
) -> dict[str, str | int]:
    """Promote or roll back. A bare model name means its `production` alias, where set."""
    await asyncio.to_thread(registry.set_alias, name, alias, target.version)
    models.forget()
    return {"name": name, "alias": alias, "version": target.version}


@router.delete("/{name}/aliases/{alias}", status_code=204, dependencies=needs("admin"))
async def delete_alias(
    name: NameText, alias: AliasText, registry: RegistryDep, models: ModelsDep
) -> None:
    await asyncio.to_thread(registry.delete_alias, name, alias)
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
        raise field_error("all", "delete one version as name@3, or all of them as name?all=true.")
    await asyncio.to_thread(registry.delete, reference.name, reference.version)
    models.forget(unload=reference)
