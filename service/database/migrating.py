"""Bringing the service's tables, and those of DBOS, up to date."""

import time
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from dbos import DBOS
from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate
from filelock import FileLock

from service.database import reserve
from service.database.connection import OUTAGES, sqlite_file, unhurried
from service.database.tables import DBOS_SCHEMA
from service.errors import UnavailableError

_LOCK = int.from_bytes(b"svm")
_SCRIPTS = str(Path(__file__).with_name("migrations"))


def migrate(database: sa.Engine) -> None:
    if file := sqlite_file(database):
        reserve.draw_if_full(database)
        with FileLock(file.with_name("migration.lock")):
            _migrate_sqlite(database)
    elif _is_behind(database):  # most starts thus need no lock, and no right to write
        _migrate_postgres(unhurried(database))


def _migrate_sqlite(database: sa.Engine) -> None:
    with database.connect() as connection:
        # With this the file shrinks when rows go. One that has tables needs rewriting once.
        if not connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
            with suppress(*OUTAGES):  # on a full disk, that waits for a later start
                connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")
                connection.exec_driver_sql("VACUUM")
        # Write-ahead logging lets the API read while a worker writes.
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        # Python's driver opens no transaction for DDL, and a kill would leave half a schema.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        _upgrade(connection)
        connection.commit()
    DBOS.migrate(str(database.url))


def _is_behind(database: sa.Engine) -> bool:
    newest = ScriptDirectory(_SCRIPTS).get_current_head()
    with database.connect() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
    return revision != newest or should_migrate(database, DBOS_SCHEMA, use_listen_notify=True)


def _migrate_postgres(database: sa.Engine) -> None:
    """`DBOS.migrate` would take a session's lock and prepare statements, which poolers break."""
    with database.connect() as holder:
        # DBOS builds indexes concurrently, which waits for any transaction that it finds at work.
        # So no try for the lock may block, or leave its transaction open.
        while not holder.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_LOCK})").scalar():
            holder.rollback()
            time.sleep(0.1)
        with database.begin() as connection:
            _upgrade(connection)
        ensure_dbos_schema(database, DBOS_SCHEMA)
        run_dbos_migrations(database, DBOS_SCHEMA, use_listen_notify=True)


def _upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", _SCRIPTS.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        message = f"The database was written by a newer svm-service; upgrade this one. {error}"
        raise UnavailableError(message) from error
