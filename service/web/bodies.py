"""Reading a request's fields from JSON or from a multipart form, which mean the same."""

from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json
from starlette.datastructures import FormData
from starlette.requests import Request

from service.errors import MalformedError, field_error
from service.settings import MEGABYTE
from service.web.errors import invalid_fields

M = TypeVar("M", bound=BaseModel)


def header(request: Request, name: bytes) -> bytes:
    """A header's value or nothing, without the cost of building `request.headers`."""
    for key, value in request.scope["headers"]:
        if key == name:
            return bytes(value)
    return b""


def is_multipart(content_type: bytes) -> bool:
    return content_type.lower().startswith(b"multipart/form-data")


async def fields_and_file(request: Request) -> tuple[dict[str, Any], IO[bytes] | None]:
    """Any body that is not multipart is JSON, since `curl -d` does not say so.

    The file is temporary, and stays until `request.close()`.
    """
    if is_multipart(header(request, b"content-type")):
        most_bytes = int(request.app.state.settings.max_json_mb * MEGABYTE)
        return _form_fields(
            await request.form(max_files=4, max_fields=100, max_part_size=most_bytes)
        )
    message = await request.receive()  # a small body is one message, and needs no stream
    body = message.get("body", b"")
    if message.get("more_body"):
        body = b"".join([body, *[chunk async for chunk in request.stream()]])
    fields = _parse_json(body, "The body")
    if not isinstance(fields, dict):
        raise MalformedError("The body must be a JSON object.", code="invalid_json")
    return fields, None


def _parse_json(text: bytes | str, source: str) -> Any:
    try:
        # This parser takes NaN, which Python's json writes, so its row and column can be named.
        return from_json(text)
    except ValueError as error:
        raise MalformedError(
            f"{source} is not valid JSON: {error}.", code="invalid_json"
        ) from error


def _form_fields(form: FormData) -> tuple[dict[str, Any], IO[bytes] | None]:
    fields: dict[str, Any] = {}
    file = None
    for name in form:
        if len(form.getlist(name)) > 1:
            raise field_error(name, "it is given more than once.")
        value = form[name]
        if value == "":  # a browser's form sends the fields that were left blank
            continue
        if (name == "file") == isinstance(value, str):
            raise field_error(
                name, "upload one file, in the field `file`, as with curl -F file=@data."
            )
        if not isinstance(value, str):
            file = value.file
        elif value.lstrip().startswith(("{", "[")):
            fields[name] = _parse_json(value, f"Field {name!r}")
        else:
            fields[name] = value
    return fields, file


def validate(schema: type[M], fields: dict[str, Any]) -> M:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_url=False)) from error
