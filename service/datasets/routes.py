"""Routes for stored data sets, and for a look at a file."""

from typing import IO, Annotated

from fastapi import APIRouter, Request, Response

from service.access.guard import needs
from service.database.idempotency import once
from service.datasets.preview import Preview, PreviewOptions, preview
from service.datasets.store import DatasetStore, StoredDataset
from service.errors import field_error
from service.formats.options import ReadOptions
from service.formats.reading import is_larger_than
from service.heavy.pool import QUICK_BYTES
from service.heavy.process import Context
from service.heavy.requests import offload
from service.web import bodies
from service.web.bodies import Body, Form
from service.web.dependencies import IdempotencyKey, Limit, Offset, Page, provided
from service.web.openapi import request_body
from service.web.responses import Reply

router = APIRouter(prefix="/datasets", tags=["datasets"], dependencies=needs("train"))

DatasetsDep = Annotated[DatasetStore, provided("datasets")]


class DatasetPage(Page):
    datasets: list[StoredDataset]


@router.post("", status_code=201, openapi_extra=request_body(ReadOptions))
async def add_dataset(request: Request, idempotency_key: IdempotencyKey = None) -> StoredDataset:
    """Store a file for reuse, and see the columns, types and missing counts that were read."""
    body = await bodies.receive_body(request)
    return await offload(request, "upload", _add, body, idempotency_key)


def _add(context: Context, body: Body, key: str | None) -> StoredDataset:
    datasets = DatasetStore(context.files)
    with body.parsed() as form:
        file, options = _file_to_read(context, form), bodies.validate(ReadOptions, form.fields)
        id = once(
            context.files.database,
            key,
            ["/datasets", form.fields, file],
            lambda receipt: datasets.add(file, form.file_name, options, receipt),
        )
    return datasets.get(id)


@router.post("/preview", response_model=Preview, openapi_extra=request_body(PreviewOptions))
async def preview_file(request: Request) -> Response:
    """How training would read a file. Nothing is stored."""
    reply = await offload(request, "upload", _preview, await bodies.receive_body(request))
    return reply.to_response()


def _preview(context: Context, body: Body) -> Reply:
    with body.parsed() as form:
        found = preview(_file_to_read(context, form), bodies.validate(PreviewOptions, form.fields))
    return Reply.of(found.model_dump_json().encode())


def _file_to_read(context: Context, form: Form) -> IO[bytes]:
    if form.file is None:
        raise field_error("file", "upload the data as a file, in a multipart form.")
    if not context.may_take_long and is_larger_than(form.file, QUICK_BYTES):
        context.expect_long_work()
    form.file.seek(0)
    return form.file


@router.get("")
def list_datasets(datasets: DatasetsDep, offset: Offset = 0, limit: Limit = 100) -> DatasetPage:
    """Newest first."""
    total, page = datasets.page(offset, limit)
    return DatasetPage(total=total, offset=offset, limit=limit, datasets=page)


@router.get("/{id}")
def get_dataset(id: str, datasets: DatasetsDep) -> StoredDataset:
    return datasets.get(id)


@router.delete("/{id}", status_code=204)
def delete_dataset(id: str, datasets: DatasetsDep) -> None:
    """Jobs that were already accepted keep their own copy."""
    datasets.delete(id)
