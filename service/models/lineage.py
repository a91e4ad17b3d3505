"""Where a version came from: its data, its request and the user's tags."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from service.json_bytes import json_bytes

Tags = Annotated[
    dict[
        Annotated[str, Field(min_length=1, max_length=100)],
        Annotated[str, Field(max_length=500, coerce_numbers_to_str=True)],
    ],
    Field(max_length=50, description="Text keys and values, kept with the version."),
]

# The version has the first three elsewhere, and the weights tell of single rows.
_NOT_KEPT = {"name", "tags", "data_name", "sample_weight"}
_MOST_BYTES_OF_A_FIELD = 2000


class DataOrigin(BaseModel, extra="forbid"):
    name: str | None = Field(default=None, description="The file's name.")
    sha256: str | None = Field(default=None, description="Of the file, as it was sent.")
    target: str | None = Field(default=None, description="The column that is predicted.")
    n_rows: int | None = Field(default=None, ge=0, lt=2**40, description="Rows that were read.")


def kept_request(fields: dict[str, Any]) -> dict[str, Any]:
    """Lists of versions show it, so a long field, such as 1,000 class weights, is left out."""
    return {
        name: value
        for name, value in fields.items()
        if name not in _NOT_KEPT and len(json_bytes(value)) <= _MOST_BYTES_OF_A_FIELD
    }
