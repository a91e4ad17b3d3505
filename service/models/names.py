"""How models, versions and aliases are named."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, Field

from service.errors import InvalidError, shown

_NAME = r"[A-Za-z][A-Za-z0-9_.\-]{0,63}"
_REFERENCE = re.compile(rf"({_NAME})(?:@(?:([0-9]{{1,9}})|({_NAME})))?")
# What a bare name means, where it is set.
DEFAULT_ALIAS = "production"


def _check_name(name: str) -> str:
    if not re.fullmatch(_NAME, name):
        raise ValueError("should be a letter, then up to 63 letters, digits, '_', '-' or '.'")
    return name


Name = Annotated[
    str, AfterValidator(_check_name), Field(json_schema_extra={"pattern": f"^{_NAME}$"})
]


@dataclass(frozen=True)
class Reference:
    name: str
    version: int | None = None
    alias: str | None = None

    def __str__(self) -> str:
        suffix = self.alias if self.version is None else self.version
        return self.name if suffix is None else f"{self.name}@{suffix}"

    @classmethod
    def parse(cls, text: str) -> Reference:
        match = _REFERENCE.fullmatch(text)
        if match is None:
            raise InvalidError(
                f"{shown(text)} does not name a model. Write name, name@3 or name@alias.",
                {"field": "model"},
                code="invalid_field",
            )
        name, version, alias = match.groups()
        return cls(name, None if version is None else int(version), alias)
