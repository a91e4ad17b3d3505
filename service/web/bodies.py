"""Reading a request's fields from JSON or from a multipart form, which mean the same."""

from typing import IO, Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData
from starlette.requests import Request

from service.errors import MalformedError, field_error
from service.formats.json_text import parse_json
from service.settings import MEGABYTE, limits
from service.web.errors import invalid_fields

M = TypeVar("M", bound=BaseModel)

# Fields that hold one of the user's own names, which may look like JSON.
_NAMES = ("target", "sheet", "group", "time", "positive")


def header(request: Request, name: bytes) -> bytes:
    """A header's value or nothing, without the cost of building `request.headers`."""
    value: bytes = request.scope["header"].get(name, b"")
    return value


def is_multipart(content_type: bytes) -> bool:
    return content_type.lower().startswith(b"multipart/form-data")


async def fields_and_file(
    request: Request, other_file: str | None = None
) -> tuple[dict[str, Any], IO[bytes] | None]:
    """Any body that is not multipart is JSON, since `curl -d` does not say so.

    The file is temporary, and stays until `request.close()`. `other_file` names a field that
    may hold a second one.
    """
    if is_multipart(header(request, b"content-type")):
        most_bytes = int(limits().max_json_mb * MEGABYTE)
        return _form_fields(
            await request.form(max_files=4, max_fields=100, max_part_size=most_bytes), other_file
        )
    return json_object(await read_body(request)), None


async def read_body(request: Request) -> bytes:
    message = await request.receive()  # a small body is one message, and needs no stream
    body: bytes = message.get("body", b"")
    if message.get("more_body"):
        return b"".join([body, *[chunk async for chunk in request.stream()]])
    return body


def json_object(body: bytes) -> dict[str, Any]:
    fields = _parse_json(body, "The body")
    if not isinstance(fields, dict):
        raise MalformedError("The body must be a JSON object.", code="invalid_json")
    return fields


def _parse_json(text: bytes | str, source: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise MalformedError(
            f"{source} is not valid JSON: {error}.", code="invalid_json"
        ) from error


def _form_fields(form: FormData, other_file: str | None) -> tuple[dict[str, Any], IO[bytes] | None]:
    fields: dict[str, Any] = {}
    file = None
    for name in form:
        if len(form.getlist(name)) > 1:
            raise field_error(name, "it is given more than once.")
        value = form[name]
        if value == "":  # a browser's form sends the fields that were left blank
            continue
        if name == other_file and not isinstance(value, str):
            fields[name] = value.file
            continue
        if (name == "file") == isinstance(value, str):
            raise field_error(
                name, "upload one file, in the field `file`, as with curl -F file=@data."
            )
        if not isinstance(value, str):
            file = value.file
        elif name not in _NAMES and value.lstrip().startswith(("{", "[")):
            fields[name] = _parse_json(value, f"Field {name!r}")
        else:
            fields[name] = value
    return fields, file


def validate(schema: type[M], fields: dict[str, Any]) -> M:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_url=False)) from error
