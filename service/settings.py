"""Settings. Each is also an environment variable: SVM_ and its name in capitals."""

import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MEGABYTE = 2**20
# What the JSON parser allows, whatever the setting.
DEEPEST_JSON = 200


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SVM_", env_ignore_empty=True)

    max_json_mb: PositiveFloat = 512
    max_upload_mb: PositiveFloat = 4096
    max_json_depth: int = Field(default=DEEPEST_JSON, ge=4, le=DEEPEST_JSON)
    max_columns: PositiveInt = 10_000_000
    max_table_columns: PositiveInt = 100_000
    max_table_cells: PositiveInt = 2**29
    max_classes: int = Field(default=1000, ge=2)
    max_grid_points: PositiveInt = 10_000
    max_queued_jobs: PositiveInt = 1000
    max_job_memory_mb: PositiveFloat = 16_384


@cache
def limits() -> Limits:
    """Read where they are checked, as they hold for the whole process."""
    return Limits()


class Settings(Limits):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    data_dir: Path = Path("svm-data")
    database_url: SecretStr | None = None
    artifact_url: str | None = None
    workers: NonNegativeInt = 1
    api_workers: PositiveInt = 1
    api_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "json", "text"] = "auto"
    drain_seconds: PositiveInt = 20
    time_limit: PositiveFloat = 6 * 3600
    cache_size_mb: PositiveFloat = 400
    model_cache_mb: PositiveFloat = 2048
    keep_jobs_days: PositiveFloat = 30
    request_memory_mb: PositiveFloat | None = None
    root_path: str = ""
    cors_origins: Annotated[list[str], NoDecode] = []

    @field_validator("port", mode="before")
    @classmethod
    def _is_not_a_link(cls, port: Any) -> Any:
        """Kubernetes sets SVM_PORT=tcp://... in every pod beside a Service that is named svm."""
        return cls.model_fields["port"].default if str(port).startswith("tcp://") else port

    @field_validator("root_path")
    @classmethod
    def _is_a_prefix(cls, path: str) -> str:
        if not re.fullmatch(r"[\w.~/-]*", path, re.ASCII):
            raise ValueError("should be a path such as /svm")
        return f"/{path.strip('/')}".rstrip("/")

    @field_validator("cors_origins", mode="before")
    @classmethod
    def _lists_origins(cls, given: Any) -> list[str]:
        listed = given.replace(",", " ").split() if isinstance(given, str) else given
        origins = [origin.rstrip("/").lower() for origin in listed]
        if not all(
            re.fullmatch(r"\*|https?://[\w.:\[\]-]+", origin, re.ASCII) for origin in origins
        ):
            raise ValueError("should list origins such as https://app.example.com, with commas")
        return origins

    @field_validator("database_url")
    @classmethod
    def _names_a_known_database(cls, url: SecretStr | None) -> SecretStr | None:
        known = ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///")
        if url is not None and not url.get_secret_value().startswith(known):
            raise ValueError("should start with postgresql:// or sqlite:///")
        return url

    @field_validator("artifact_url")
    @classmethod
    def _names_a_known_storage(cls, url: str | None) -> str | None:
        if url is not None and not url.startswith(("s3://", "file:///", "/")):
            raise ValueError("should be s3://BUCKET/PREFIX or a folder's absolute path")
        return url
