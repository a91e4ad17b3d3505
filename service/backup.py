"""Copying all that a service has stored to another place, while that service runs.

A backup is such a copy into a new data folder, and a restore one out of it.
"""

import shutil
from typing import Any

import sqlalchemy as sa

from service.access.keys import KeyStore
from service.database import tables
from service.database.connection import open_database, snapshot, unhurried
from service.errors import ConflictError
from service.jobs.delivery import TRAIN, Delivery
from service.jobs.records import UNFINISHED
from service.settings import Settings
from service.storage.files import Files, dataset_path, model_path, upload_path

# In an order that their references allow. The other tables describe work in progress.
_TABLES = [
    tables.models,
    tables.versions,
    tables.aliases,
    tables.alias_moves,
    tables.datasets,
    tables.jobs,
    tables.expired_jobs,
    tables.keys,
    tables.idempotency_keys,
]
_SECONDS_ALLOWED = 7 * 86_400

Rows = dict[sa.Table, list[dict[str, Any]]]


def copy_everything(source_settings: Settings, target_settings: Settings) -> list[str]:
    """The target must hold no models, jobs or data sets. Returns the files that were missing."""
    source = Files(unhurried(open_database(source_settings)), source_settings)
    target = Files(unhurried(open_database(target_settings)), target_settings)
    if source.location == target.location:
        raise ConflictError("The source and the destination keep their files in the same place.")
    present = _read_rows(target.database)
    if any(present[table] for table in _TABLES if table is not tables.keys):
        raise ConflictError("The destination already holds models, jobs or data sets.")
    copied, missing = set[str](), set[str]()
    while True:
        rows, missed_before = _read_rows(source.database), set(missing)
        for path in _paths(rows) - copied - missing:
            (copied if _copy(source, target, path) else missing).add(path)
        # A file that has just gone took its row along, which the next reading shows.
        if missing == missed_before:
            break
    known_keys = {key["id"] for key in present[tables.keys]}
    rows[tables.keys] = [key for key in rows[tables.keys] if key["id"] not in known_keys]
    source_keys = KeyStore(source.database, source_settings)
    KeyStore(target.database, target_settings).adopt_generated(source_keys)
    _write_rows(target, rows, copied & _paths(rows))
    for path in copied - _paths(rows):
        target.abandon(path)
    source.database.dispose()
    target.database.dispose()
    return sorted(missing & _paths(rows))


def _read_rows(database: sa.Engine) -> Rows:
    with snapshot(database) as connection:
        return {t: [row._asdict() for row in connection.execute(t.select())] for t in _TABLES}


def _unfinished(rows: Rows) -> list[dict[str, Any]]:
    jobs = (job for job in rows[tables.jobs] if job["status"] in UNFINISHED)
    return sorted(jobs, key=lambda job: job["created_at"])


def _paths(rows: Rows) -> set[str]:
    return {
        *(model_path(version["file"]) for version in rows[tables.versions]),
        *(dataset_path(dataset["id"]) for dataset in rows[tables.datasets]),
        *(upload_path(job["id"]) for job in _unfinished(rows)),
    }


def _copy(source: Files, target: Files, path: str) -> bool:
    try:
        file = source.open(path)
    except FileNotFoundError:
        return False
    with file, target.create(path, _SECONDS_ALLOWED) as out:
        shutil.copyfileobj(file, out)
    return True


def _write_rows(target: Files, rows: Rows, paths: set[str]) -> None:
    delivery = Delivery(target.database)
    with target.keeping(*paths) as connection:
        for job in _unfinished(rows):
            job.update(status="queued", progress=0, worker=None)
            delivery.enqueue(connection, TRAIN, job["id"])
        for table in filter(rows.get, _TABLES):
            connection.execute(table.insert(), rows[table])
