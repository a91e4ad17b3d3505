"""Describing in OpenAPI what the routes do by hand: bodies, errors and keys."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel


class ErrorBody(BaseModel):
    error: str
    code: str
    details: list[dict[str, Any]]


# Spelt out, or FastAPI would give errors the media type of each route's success.
_AS_JSON = {"content": {"application/json": {"schema": ErrorBody.model_json_schema()}}}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {"4XX": _AS_JSON, 503: _AS_JSON}


def request_body(
    schema: type[BaseModel], examples: dict[str, dict[str, Any]] | None = None
) -> dict[str, Any]:
    """A form with a file or, given examples, JSON too. `schema` must nest no other model."""
    as_json = schema.model_json_schema()
    # Text fields with no default, or the page would send every default, applicable or not.
    fields = {
        name: {"type": "string", "default": "", "description": field.get("description", "")}
        | ({"format": "binary"} if field.get("format") == "binary" else {})
        for name, field in as_json["properties"].items()
        if name not in ("X", "y", "records")
    }
    file = {"type": "string", "format": "binary"}
    as_form = {"type": "object", "properties": {"file": file} | fields}
    required = ["file", *as_json.get("required", [])]
    content: dict[str, Any] = {"multipart/form-data": {"schema": as_form | {"required": required}}}
    if examples:
        shown = {name: {"value": value} for name, value in examples.items()}
        content = {"application/json": {"schema": as_json, "examples": shown}} | content
    return {"requestBody": {"required": True, "content": content}}


def declare_key(app: FastAPI) -> None:
    """Give the page its Authorize button."""
    describe = app.openapi

    def describe_with_key() -> dict[str, Any]:
        schema = describe()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        return schema | {"security": [{"key": []}, {}]}

    app.openapi = describe_with_key  # type: ignore[method-assign]
