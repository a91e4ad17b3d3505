"""Settings. Each is also an environment variable: SVM_ and its name in capitals."""

from pathlib import Path
from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

MEGABYTE = 2**20


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SVM_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=1, le=65535)
    data_dir: Path = Path("svm-data")
    workers: NonNegativeInt = 1
    api_workers: PositiveInt = 1
    api_key: SecretStr | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    time_limit: PositiveFloat = 6 * 3600
    cache_size_mb: PositiveFloat = 400
    model_cache_mb: PositiveFloat = 2048
    max_json_mb: PositiveFloat = 512
    max_upload_mb: PositiveFloat = 4096

    @property
    def database_url(self) -> str:
        return f"sqlite:///{self.data_dir.resolve() / 'service.db'}"

    @property
    def max_upload_bytes(self) -> int:
        return int(self.max_upload_mb * MEGABYTE)
