"""Making a request that is repeated with its Idempotency-Key take effect once."""

import hashlib
import io
import time
from collections.abc import Callable, Iterable
from typing import IO, Any, cast

import sqlalchemy as sa
from pydantic_core import to_json

from service.database.tables import datasets, idempotency_keys, jobs, versions
from service.errors import ConflictError

# Takes the transaction that makes a job, data set or model, and the id of what it makes.
Receipt = Callable[[sa.Connection, str], None]


def once(
    database: sa.Engine,
    key: str | None,
    request: Iterable[dict[str, Any] | IO[bytes] | str | None],
    make: Callable[[Receipt], str],
) -> str:
    """The id of what `make` made for this key, now or earlier."""
    if key is None:
        return make(lambda connection, made: None)
    fingerprint = _fingerprint(request)

    def made_earlier() -> str | None:
        with database.connect() as connection:
            return _made_earlier(connection, key, fingerprint)

    def record(connection: sa.Connection, made: str) -> None:
        row = {"key": key, "fingerprint": fingerprint, "made": made, "created_at": time.time()}
        connection.execute(idempotency_keys.insert().values(row))

    try:
        return made_earlier() or make(record)
    except sa.exc.IntegrityError:
        if made := made_earlier():  # by a twin that was sent at the same moment
            return made
        raise


def _made_earlier(connection: sa.Connection, key: str, fingerprint: str) -> str | None:
    row = connection.execute(idempotency_keys.select().where(idempotency_keys.c.key == key)).first()
    if row is None:
        return None
    if row.fingerprint != fingerprint:
        raise ConflictError(
            "This Idempotency-Key was used for a different request. Send a new key.",
            code="idempotency_key_reused",
        )
    if not connection.execute(sa.select(_still_exists(row.made))).scalar():
        raise ConflictError(
            f"This request was carried out before and made {row.made}, which has since been "
            "deleted. To make another, send a new Idempotency-Key.",
            {"made": row.made},
            code="idempotency_result_deleted",
        )
    return str(row.made)


def _still_exists(made: str) -> sa.ColumnElement[bool]:
    name, _, version = made.partition("@")
    if version:
        return sa.exists().where(versions.c.name == name, versions.c.version == int(version))
    return sa.exists().where(jobs.c.id == made) | sa.exists().where(datasets.c.id == made)


def _fingerprint(request: Iterable[Any]) -> str:
    """Of the content, since a form's boundary and the order of fields differ between tries."""
    whole = hashlib.sha256()
    for part in request:
        if hasattr(part, "read"):
            whole.update(hashlib.file_digest(cast(io.BufferedReader, part), "sha256").digest())
            part.seek(0)
        else:
            whole.update(to_json(sorted(part.items()) if isinstance(part, dict) else part))
    return whole.hexdigest()
