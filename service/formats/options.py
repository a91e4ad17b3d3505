"""What a reader is told about a file: by the request, and by the model that will take it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from service.cells.text import written

Delimiter = Literal[",", ";", "|", "tab", "space"]


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "ascii")
    except LookupError, ValueError:
        raise ValueError("should name a text encoding") from None


class FileOptions(BaseModel, extra="forbid"):
    """For a file whose form is not told correctly from its content."""

    header: bool | None = Field(
        default=None, description="Whether the table's first row holds names."
    )
    delimiter: Delimiter | None = None
    encoding: str | None = Field(default=None, description="Such as cp1251.")
    sheet: str | None = Field(default=None, description="A workbook's sheet, by name.")

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        check_encoding(encoding)
        return encoding


class ReadOptions(FileOptions):
    """With those that say how cells are spelt, which apply to records too."""

    decimal: Literal[".", ","] | None = None
    missing: Annotated[list[str], Field(max_length=1000)] | None = Field(
        default=None, description='The marks for a missing value, such as ["-999", "n/a"].'
    )

    @field_validator("missing", mode="before")
    @classmethod
    def _spell_marks(cls, marks: Any) -> Any:
        """A mark may be a number, and one alone needs no list."""
        if marks is None:
            return None
        return [written(mark) for mark in (marks if isinstance(marks, list) else [marks])]


@dataclass(frozen=True)
class Container:
    """How a table was held. That of a model's training file is the first choice for the next."""

    has_names: bool = True  # otherwise columns are named by position, from "0"
    is_header_given: bool = False  # whether the request said so
    width: Annotated[int, Field(ge=0, le=10**7)] = 0
    delimiter: Delimiter | None = None
    encoding: str | None = None  # None for UTF-8
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_encoding(self.encoding)


@dataclass(frozen=True)
class Expected:
    names: Sequence[str] = ()  # of the columns that the caller will ask for
    container: Container | None = None
    kept: Sequence[str] = ()  # the names of others, which it will only copy

    @property
    def has_no_header(self) -> bool:
        return self.container is not None and not self.container.has_names
