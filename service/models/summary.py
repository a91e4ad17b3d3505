"""What lists show of a version, without opening its file."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field

from service.models.artifact import Task
from service.models.registry import Version


class VersionSummary(BaseModel):
    name: str
    version: int
    aliases: dict[str, int] = Field(description="Every alias of this name, and its version.")
    task: Task
    n_support: int
    job: str | None
    created_at: datetime


def summarise(version: Version, aliases: dict[str, int]) -> VersionSummary:
    return VersionSummary(
        name=version.name,
        version=version.version,
        aliases=aliases,
        job=version.job,
        created_at=datetime.fromtimestamp(version.created_at, UTC),
        **version.summary,
    )
