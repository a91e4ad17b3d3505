"""The files that rows of the database own.

A file and its row cannot change in one transaction. So a file is listed as loose before it is
written, and again when its row goes, and whatever a kill interrupts is swept up later. Nothing
is deleted merely because the database does not know it: that database may be the wrong one.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING
from urllib.parse import unquote

import sqlalchemy as sa

from service.database import reserve
from service.database.connection import OUTAGES, outage_cause
from service.database.queries import upsert
from service.database.tables import loose_files
from service.errors import UnavailableError
from service.settings import Settings
from service.storage.folder import Folder
from service.storage.outage import StorageOutageError

if TYPE_CHECKING:
    from service.storage.bucket import Bucket

log = logging.getLogger(__name__)

_SECONDS_TO_FIND_AN_OWNER = 3600.0
_DOOMED = 0.0


def model_path(file: str) -> str:
    return f"models/{file}"


def dataset_path(id: str) -> str:
    return f"datasets/{id}"


def upload_path(id: str) -> str:
    return f"uploads/{id}"


def _locate(settings: Settings) -> Path | str:
    url = settings.artifact_url
    if url is None:
        return settings.data_dir.resolve()
    if url.startswith("s3://"):
        return url
    return Path(url if url.startswith("/") else unquote(url.removeprefix("file://"))).resolve()


def _open_place(url: Path | str) -> Folder | Bucket:
    if isinstance(url, Path):
        return Folder(url)
    try:
        from service.storage.bucket import Bucket
    except ImportError as error:
        raise UnavailableError("S3 needs svm-service installed with the extra `s3`.") from error
    return Bucket(url)


class Files:
    def __init__(self, database: sa.Engine, settings: Settings) -> None:
        self.database, self.location = database, _locate(settings)
        self._place = _open_place(self.location)

    @contextmanager
    def create(self, path: str, seconds: float = _SECONDS_TO_FIND_AN_OWNER) -> Iterator[IO[bytes]]:
        """A file to write. It is swept up after `seconds`, unless it is kept."""
        due_at = time.time() + seconds
        with self.database.begin() as connection:
            upsert(connection, loose_files, {"path": path, "due_at": due_at}, due_at=due_at)
        with self._place.create(path) as file:
            yield file

    def open(self, path: str) -> IO[bytes]:
        return self._place.open(path)

    @contextmanager
    def keeping(self, *paths: str) -> Iterator[sa.Connection]:
        """The transaction that gives new files their rows. If that fails, the files go."""
        spare = loose_files.delete().where(loose_files.c.due_at > _DOOMED)
        try:
            with self.database.begin() as connection:
                for path in paths:
                    if connection.execute(spare.where(loose_files.c.path == path)).rowcount == 0:
                        raise UnavailableError("Storing took too long.", code="storage_failed")
                yield connection
        except OUTAGES:
            raise  # the caller may try again, and the sweep comes otherwise
        except Exception:
            for path in paths:
                self.abandon(path)
            raise

    def discard(self, connection: sa.Connection, path: str) -> None:
        """Call in the transaction that takes a file's row away, and `sweep` after it."""
        reserve.draw_if_full(self.database)
        upsert(connection, loose_files, {"path": path, "due_at": _DOOMED}, due_at=_DOOMED)

    def abandon(self, path: str) -> None:
        """Delete a new file now, unless it has been kept."""
        self._sweep(loose_files.c.path == path)

    def sweep(self) -> None:
        self._sweep(loose_files.c.due_at < time.time())
        reserve.refill(self.database)

    def _sweep(self, which: sa.ColumnElement[bool]) -> None:
        doom = loose_files.update().where(which).values(due_at=_DOOMED)
        try:
            with self.database.begin() as connection:
                paths = connection.execute(doom.returning(loose_files.c.path)).scalars().all()
            for path in paths:
                self._delete(path)
        except (StorageOutageError, *OUTAGES) as error:
            log.warning("Unused files stay until the next sweep: %s", outage_cause(error))

    def _delete(self, path: str) -> None:
        try:
            self._place.delete(path)
        except StorageOutageError:
            raise
        except OSError as error:  # which need not hold up the other files
            log.warning("The unused file %s stays until the next sweep: %s", path, error)
        else:
            with self.database.begin() as connection:
                connection.execute(loose_files.delete().where(loose_files.c.path == path))
