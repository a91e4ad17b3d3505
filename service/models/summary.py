"""What lists show of a version, without opening its file."""

from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from service.models.artifact import Task
from service.models.lineage import DataOrigin
from service.models.registry import Pointers, Version


class VersionSummary(BaseModel):
    name: str
    version: int
    aliases: dict[str, int] = Field(description="Every alias of this name, and its version.")
    serving: int = Field(description="The version that the bare name means.")
    serves: bool = Field(description="Whether that is this one.")
    task: Task
    n_support: int
    scores: dict[str, float] = Field({}, description="On held-out rows, the main one first.")
    data: DataOrigin | None = None
    request: dict[str, Any] | None = Field(None, description="The fields given for training.")
    tags: dict[str, str] = {}
    job: str | None
    created_at: datetime


def summarise(version: Version, pointers: Pointers) -> VersionSummary:
    return VersionSummary(
        name=version.name,
        version=version.version,
        aliases=pointers.aliases,
        serving=pointers.serving,
        serves=pointers.serving == version.version,
        job=version.job,
        created_at=datetime.fromtimestamp(version.created_at, UTC),
        **version.summary,
    )
