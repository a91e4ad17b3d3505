"""Opening the database, SQLite or PostgreSQL, and bringing its schema up to date."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from filelock import FileLock
from pydantic_core import to_json

from service.errors import UnavailableError
from service.settings import Settings

# Raised while the database is away, full or too busy. The same call may work later.
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

SQLITE_FILE = "service.db"
_MIGRATION_LOCK = int.from_bytes(b"svm")
# Without these, a host that vanishes holds a connection for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}


def outage_cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / SQLITE_FILE))
    url = sa.make_url(settings.database_url.get_secret_value())
    if url.drivername == "sqlite":
        return url
    return url.set(drivername="postgresql+psycopg", query=_POSTGRES_TIMEOUTS | dict(url.query))


def connect(settings: Settings) -> sa.Engine:
    url = database_url(settings)
    options: dict[str, Any] = {
        "hide_parameters": True,
        # PostgreSQL refuses the NaN that Python's json writes.
        "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
    }
    if url.drivername != "sqlite":
        return sa.create_engine(url, pool_pre_ping=True, **options)
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **options)

    @sa.event.listens_for(engine, "connect")
    def enforce_references(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def open_database(settings: Settings) -> sa.Engine:
    """Connect and migrate. Any number of processes may do this at once."""
    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = connect(settings)
    try:
        if engine.dialect.name == "sqlite":
            _migrate_sqlite(engine)
        else:
            _migrate_postgres(engine)
    except OUTAGES as error:
        raise UnavailableError(f"The database is unavailable: {outage_cause(error)}") from error
    return engine


@contextmanager
def snapshot(database: sa.Engine) -> Iterator[sa.Connection]:
    """A connection whose queries all see the same moment."""
    with database.connect() as connection:
        if database.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def _migrate_sqlite(engine: sa.Engine) -> None:
    with FileLock(Path(str(engine.url.database)).with_name("migration.lock")):
        with engine.connect() as connection:
            # Write-ahead logging lets the API read while a worker writes.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Python's driver opens no transaction for DDL, and a kill would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            _upgrade(connection)
            connection.commit()
        DBOS.migrate(str(engine.url))


def _migrate_postgres(engine: sa.Engine) -> None:
    with engine.begin() as connection:
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        _upgrade(connection)
    # After the commit: DBOS has its own lock, and builds indexes that wait for open transactions.
    DBOS.migrate(engine.url.render_as_string(hide_password=False))


def _upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        message = f"The database was written by a newer svm-service; upgrade this one. {error}"
        raise UnavailableError(message) from error
