"""Connecting to the database, SQLite or PostgreSQL."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from service.errors import UnavailableError
from service.settings import Settings

# Raised while the database is away, read-only, full or too busy. The same call may work later.
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

SQLITE_FILE = "service.db"
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
# Without these, a host that vanishes holds a connection for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
# PostgreSQL ends a transaction whose client is silent for this long, as a frozen or lost one is.
# Others wait twice as long for its locks.
_SECONDS_OF_SILENCE = 5
_READ_ONLY = "25006"
_ASK_IF_READ_ONLY = "SHOW transaction_read_only"
_OPTIONS: dict[str, Any] = {
    "hide_parameters": True,
    # PostgreSQL refuses the NaN that Python's json writes.
    "json_serializer": lambda value: to_json(value, inf_nan_mode="null").decode(),
}


def outage_cause(error: Exception) -> str:
    return str(getattr(error, "orig", error)).partition("\n")[0]


def database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir.resolve() / SQLITE_FILE))
    url = sa.make_url(settings.database_url.get_secret_value())
    if url.drivername == "sqlite":
        return url
    return url.set(drivername="postgresql+psycopg", query=_POSTGRES_TIMEOUTS | dict(url.query))


def sqlite_file(database: sa.Engine) -> Path | None:
    return Path(str(database.url.database)) if database.dialect.name == "sqlite" else None


def connect(settings: Settings) -> sa.Engine:
    """Cheap, since the first connection is made when it is needed."""
    url = database_url(settings)
    return _connect_sqlite(url) if url.drivername == "sqlite" else _connect_postgres(url)


def connect_patiently(settings: Settings) -> sa.Engine:
    """A new connection to PostgreSQL waits until the server takes writes, and does not fail."""
    database = connect(settings)
    if database.dialect.name == "postgresql":
        sa.event.listen(database, "do_connect", _wait_until_writable)
    return database


def open_database(settings: Settings) -> sa.Engine:
    """Connect and migrate. Any number of processes may do this at once."""
    from service.database.migrating import migrate  # late, as Alembic and DBOS load slowly

    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    database = connect(settings)
    try:
        migrate(database)
    except OUTAGES as error:
        raise UnavailableError(f"The database is unavailable: {outage_cause(error)}") from error
    return database


def unhurried(database: sa.Engine) -> sa.Engine:
    """The same database, for transactions that may pause or wait for minutes."""
    return database.execution_options(seconds_of_silence=600)


@contextmanager
def snapshot(database: sa.Engine) -> Iterator[sa.Connection]:
    """A connection whose queries all see the same moment."""
    with database.connect() as connection:
        if database.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN")
        else:
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def is_read_only(database: sa.Engine) -> bool:
    if database.dialect.name == "sqlite":
        return False
    with database.connect() as connection:
        if refuses := connection.exec_driver_sql(_ASK_IF_READ_ONLY).scalar() == "on":
            connection.invalidate()  # the next one may reach the new primary
    return bool(refuses)


def _connect_sqlite(url: sa.URL) -> sa.Engine:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise UnavailableError(
            f"The service needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
            f"Python has {sqlite3.sqlite_version}. Use another Python, or PostgreSQL."
        )
    engine = sa.create_engine(url, connect_args={"timeout": 30}, **_OPTIONS)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")
        # Or the write-ahead log would stay as large as the largest transaction made it.
        connection.execute(f"PRAGMA journal_size_limit={4 * 2**20}")

    return engine


def _connect_postgres(url: sa.URL) -> sa.Engine:
    """Keeps no state in the session, since a pooler may give each transaction another one."""
    try:
        engine = sa.create_engine(
            url, pool_pre_ping=True, connect_args={"prepare_threshold": None}, **_OPTIONS
        )
    except ImportError as error:
        message = "PostgreSQL needs svm-service installed with the extra `postgres`."
        raise UnavailableError(message) from error
    sa.event.listen(engine, "begin", _limit_waiting)
    sa.event.listen(engine, "handle_error", _as_outage)
    return engine


def _wait_until_writable(dialect: Any, _: Any, arguments: Any, options: Any) -> Any:
    while True:
        with suppress(dialect.loaded_dbapi.Error), ExitStack() as unless_writable:
            connection = unless_writable.enter_context(dialect.connect(*arguments, **options))
            if connection.execute(_ASK_IF_READ_ONLY).fetchone() == ("off",):
                connection.rollback()
                unless_writable.pop_all()
                return connection
        time.sleep(1)


def _limit_waiting(connection: Any) -> None:
    if not connection.connection.driver_connection.autocommit:
        seconds = connection.get_execution_options().get("seconds_of_silence", _SECONDS_OF_SILENCE)
        connection.exec_driver_sql(
            f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s';"
            f"SET LOCAL lock_timeout = '{2 * seconds}s'"
        )


def _as_outage(context: Any) -> Exception | None:
    """The driver files a read-only server, and an ended session, under internal errors."""
    cause = context.original_exception
    if getattr(cause, "sqlstate", None) == _READ_ONLY:
        context.is_disconnect = True  # after a failover, only new connections reach the primary
    if context.is_disconnect and isinstance(context.sqlalchemy_exception, sa.exc.InternalError):
        return sa.exc.OperationalError(None, None, cause, connection_invalidated=True)
    return None
