"""Giving back the space of a table that has lost most of its rows."""

from contextlib import suppress

import sqlalchemy as sa

from service.database.connection import OUTAGES

_FEWEST_ROWS_DELETED = 1000
# Others wait while these are copied.
_MOST_ROWS_LEFT = 10_000


def shrink(database: sa.Engine, table: str, n_deleted: int) -> None:
    """PostgreSQL reuses the space of deleted rows, but keeps it. SQLite shrinks by itself."""
    if database.dialect.name == "sqlite" or n_deleted < _FEWEST_ROWS_DELETED:
        return
    hurried = database.execution_options(seconds_of_silence=1)  # a dump may hold the table
    with suppress(*OUTAGES), hurried.begin() as connection:
        n_left = connection.exec_driver_sql(f"SELECT count(*) FROM {table}").scalar_one()
        if n_left <= min(n_deleted, _MOST_ROWS_LEFT):
            # As VACUUM FULL does, but in a transaction, which limits the wait for the lock.
            connection.exec_driver_sql(f"CLUSTER {table} USING {table.rpartition('.')[2]}_pkey")
