"""Uploaded files that are kept for training more than once."""

import shutil
import time
import uuid
from datetime import datetime
from typing import IO, Any

from pydantic import Field

from service.database.idempotency import Receipt
from service.database.queries import has_id, read_page
from service.database.tables import datasets
from service.datasets.preview import Preview, preview
from service.errors import NotFoundError, shown
from service.formats.options import ReadOptions
from service.storage.files import Files, dataset_path


class StoredDataset(Preview):
    id: str
    name: str | None = Field(None, description="That of the uploaded file.")
    options: dict[str, Any] = Field(description="The reading options that came with the file.")
    created_at: datetime


def _from_row(row: Any) -> StoredDataset:
    return StoredDataset(id=row.id, created_at=row.created_at, **row.summary)


class DatasetStore:
    def __init__(self, files: Files) -> None:
        self._database, self._files = files.database, files

    def add(self, file: IO[bytes], name: str | None, options: ReadOptions, receipt: Receipt) -> str:
        summary = preview(file, options).model_dump()
        summary |= {"name": name, "options": options.model_dump(exclude_none=True)}
        id = uuid.uuid4().hex
        file.seek(0)
        with self._files.create(dataset_path(id)) as out:
            shutil.copyfileobj(file, out)
        with self._files.keeping(dataset_path(id)) as connection:
            receipt(connection, id)
            row = {"id": id, "summary": summary, "created_at": time.time()}
            connection.execute(datasets.insert().values(row))
        return id

    def get(self, id: str) -> StoredDataset:
        with self._database.connect() as connection:
            row = connection.execute(datasets.select().where(has_id(datasets, id))).first()
        if row is None:
            raise NotFoundError(f"There is no dataset {shown(id)}.", code="dataset_not_found")
        return _from_row(row)

    def open(self, dataset: StoredDataset) -> IO[bytes]:
        return self._files.open(dataset_path(dataset.id))

    def page(self, offset: int, limit: int) -> tuple[int, list[StoredDataset]]:
        with self._database.connect() as connection:
            query = datasets.select().order_by(datasets.c.created_at.desc())
            total, rows = read_page(connection, query, offset, limit)
        return total, [_from_row(row) for row in rows]

    def delete(self, id: str) -> None:
        dataset = self.get(id)
        with self._database.begin() as connection:
            connection.execute(datasets.delete().where(datasets.c.id == id))
            self._files.discard(connection, dataset_path(dataset.id))
        self._files.sweep()
