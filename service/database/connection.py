"""Opening the database, and bringing its schema up to date."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from dbos import DBOS
from filelock import FileLock

from service.errors import UnavailableError
from service.settings import Settings


def connect(settings: Settings) -> sa.Engine:
    engine = sa.create_engine(
        settings.database_url, connect_args={"timeout": 30}, hide_parameters=True
    )

    @sa.event.listens_for(engine, "connect")
    def enforce_references(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA foreign_keys=ON")

    return engine


def open_database(settings: Settings) -> sa.Engine:
    """Connect and migrate. Any number of processes may do this at once."""
    settings.data_dir.mkdir(parents=True, exist_ok=True, mode=0o700)
    engine = connect(settings)
    with FileLock(settings.data_dir / "migration.lock"):
        with engine.connect() as connection:
            # Write-ahead logging lets the API read while a worker writes.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # Python's driver opens no transaction for DDL, and a kill would leave half a schema.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            _upgrade(connection)
            connection.commit()
        DBOS.migrate(settings.database_url)
    return engine


def _upgrade(connection: sa.Connection) -> None:
    config = Config(attributes={"connection": connection})
    folder = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", folder.replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        message = f"The database was written by a newer svm-service; upgrade this one. {error}"
        raise UnavailableError(message) from error
