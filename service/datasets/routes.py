"""Routes for stored data sets."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Request

from service.access.guard import needs
from service.datasets.store import DatasetStore, StoredDataset
from service.errors import field_error
from service.formats.options import ReadOptions
from service.web import bodies
from service.web.dependencies import Limit, Offset, OnceDep, Page, provided
from service.web.openapi import request_body

router = APIRouter(prefix="/datasets", tags=["datasets"], dependencies=needs("train"))

DatasetsDep = Annotated[DatasetStore, provided("datasets")]


class DatasetPage(Page):
    datasets: list[StoredDataset]


@router.post("", status_code=201, openapi_extra=request_body(ReadOptions))
async def add_dataset(request: Request, datasets: DatasetsDep, once: OnceDep) -> StoredDataset:
    """Store a file for reuse, and see the columns, types and missing counts that were read."""
    try:
        fields, file = await bodies.fields_and_file(request)
        if file is None:
            raise field_error(
                "file", "upload the data as a multipart file, as with curl -F file=@data."
            )
        options = bodies.validate(ReadOptions, fields)
        id = await once([fields, file], lambda receipt: datasets.add(file, options, receipt))
        return await asyncio.to_thread(datasets.get, id)
    finally:
        await request.close()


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
