"""Statements that several stores need, on either database."""

import re
import time
from collections.abc import Callable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

_BATCH_SIZE = 500


def read_page(
    connection: sa.Connection, query: sa.Select[Any], offset: int, limit: int
) -> tuple[int, Sequence[Any]]:
    """How many rows the query has, and those of this page."""
    count = sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
    total = connection.execute(count).scalar_one()
    return total, connection.execute(query.offset(offset).limit(limit)).all()


def upsert(connection: sa.Connection, table: sa.Table, row: dict[str, Any], **changes: Any) -> Any:
    """Insert the row, or apply `changes` to the one that has its key. Returns what is stored."""
    insert: Any = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).values(row).on_conflict_do_update(table.primary_key, set_=changes)
    return connection.execute(statement.returning(table)).one()


def in_batches(delete_up_to: Callable[[int], int]) -> int:
    """Delete until nothing is left, and say how many rows went."""
    total = 0
    while count := delete_up_to(_BATCH_SIZE):
        total += count
        time.sleep(0.05)  # SQLite keeps no queue for its lock, so other writers need a gap
    return total


def database_time(database: sa.Engine) -> sa.ColumnElement[float]:
    """Seconds since 1970, by the one clock that all hosts share."""
    if database.dialect.name == "sqlite":
        return sa.literal(time.time())
    return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def has_id(table: sa.Table, id: str) -> sa.ColumnElement[bool]:
    """For an id from a user. PostgreSQL would raise on some text, such as a NUL."""
    return table.c.id == id if re.fullmatch("[0-9a-f]+", id) else sa.false()
