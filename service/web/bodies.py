"""A request's body, and its fields, from JSON or from a multipart form, which mean the same."""

import asyncio
import io
import tempfile
from collections.abc import AsyncGenerator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

from pydantic import BaseModel, ValidationError
from starlette.datastructures import FormData, Headers
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from service.errors import MalformedError, field_error, invalid_fields
from service.formats.json_text import parse_json
from service.settings import MEGABYTE, limits

# Parsing this much JSON holds up the event loop for under half a millisecond.
SMALL_BYTES = 2**16
_MOST_BYTES_IN_MEMORY = 2 * MEGABYTE
_LONGEST_FILE_NAME = 255
# Fields that hold one of the user's own names, which may look like JSON.
_NAMES = ("target", "sheet", "group", "time", "positive", "data_name")


class Form(NamedTuple):
    fields: dict[str, Any]
    file: IO[bytes] | None = None
    file_name: str | None = None


@dataclass(slots=True)
class Body:
    """As it came. Any body that is not multipart is JSON, since `curl -d` does not say so."""

    content: bytes | IO[bytes]  # a large one is in a temporary file
    size: int
    content_type: bytes

    @property
    def is_small_json(self) -> bool:
        return self.size <= SMALL_BYTES and not is_multipart(self.content_type)

    def read(self) -> bytes:
        return self.content if isinstance(self.content, bytes) else self._open().read()

    @contextmanager
    def parsed(self, other_file: str | None = None) -> Iterator[Form]:
        """Not on the event loop. `other_file` names a field that may hold a second file."""
        if not is_multipart(self.content_type):
            yield Form(json_object(self.read()))
            return
        form = asyncio.run(self._parse_form())
        with ExitStack() as files:
            for _, value in form.multi_items():
                if not isinstance(value, str):
                    files.enter_context(value.file)
            yield _read_form(form, other_file)

    def close(self) -> None:
        if not isinstance(self.content, bytes):
            self.content.close()

    def _open(self) -> IO[bytes]:
        if isinstance(self.content, bytes):
            return io.BytesIO(self.content)
        self.content.seek(0)
        return self.content

    async def _parse_form(self) -> FormData:
        async def pieces() -> AsyncGenerator[bytes]:
            file = self._open()
            while piece := file.read(4 * MEGABYTE):
                yield piece

        headers = Headers(raw=[(b"content-type", self.content_type)])
        most_bytes = int(limits().max_json_mb * MEGABYTE)
        try:
            return await MultiPartParser(
                headers, pieces(), max_files=4, max_fields=100, max_part_size=most_bytes
            ).parse()
        except MultiPartException as error:
            raise MalformedError(error.message) from error


async def receive_body(request: Request) -> Body:
    """For the routes that take rows or files. The gate allows others only a small body."""
    request.scope["takes_rows"] = True
    content_type = request.scope["header"].get(b"content-type", b"")
    message = await request.receive()
    if "body" in message and not message.get("more_body"):  # as a small body comes
        return Body(message["body"], len(message["body"]), content_type)
    with ExitStack() as on_failure:
        held, size, file = bytearray(), 0, None
        while True:
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            held += message["body"]
            size, has_ended = size + len(message["body"]), not message.get("more_body")
            if len(held) > _MOST_BYTES_IN_MEMORY or (file and has_ended):
                file = file or on_failure.enter_context(tempfile.TemporaryFile())
                await asyncio.to_thread(file.write, held)
                held = bytearray()
            if has_ended:
                on_failure.pop_all()
                return Body(file or bytes(held), size, content_type)
            message = await request.receive()


def is_multipart(content_type: bytes) -> bool:
    return content_type.lower().startswith(b"multipart/form-data")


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


def _read_form(form: FormData, other_file: str | None) -> Form:
    fields: dict[str, Any] = {}
    file = file_name = None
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
            raise field_error(name, "upload one file, in the field named file.")
        if not isinstance(value, str):
            file, file_name = value.file, _name_of(value.filename or "")
        elif name not in _NAMES and value.lstrip().startswith(("{", "[")):
            fields[name] = _parse_json(value, f"`{name[:100]}`")
        else:
            fields[name] = value
    return Form(fields, file, file_name)


def _name_of(upload: str) -> str | None:
    """Data that is no file on disk goes under the name of its field."""
    name = "".join(filter(str.isprintable, upload))[:_LONGEST_FILE_NAME]
    return None if name in ("", "file", "<stdin>") else name


def validate[M: BaseModel](schema: type[M], fields: dict[str, Any]) -> M:
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise invalid_fields(error.errors(include_url=False)) from error
