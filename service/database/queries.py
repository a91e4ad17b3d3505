"""Statements that several stores need, on either database."""

import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite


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


def has_id(table: sa.Table, id: str) -> sa.ColumnElement[bool]:
    """For an id from a user. PostgreSQL would raise on some text, such as a NUL."""
    return table.c.id == id if re.fullmatch("[0-9a-f]+", id) else sa.false()
