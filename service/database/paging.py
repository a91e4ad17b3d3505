"""Reading one page of a query."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa


def read_page(
    connection: sa.Connection, query: sa.Select[Any], offset: int, limit: int
) -> tuple[int, Sequence[Any]]:
    """How many rows the query has, and those of this page."""
    count = sa.select(sa.func.count()).select_from(query.order_by(None).subquery())
    total = connection.execute(count).scalar_one()
    return total, connection.execute(query.offset(offset).limit(limit)).all()
