"""Handing work to the workers through DBOS, and waking them for it."""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

# Stored with all queued work: changing any of these would strand the jobs of an older release.
APPLICATION, APPLICATION_VERSION, QUEUE = "svm-service", "1", "training"
TRAIN, SCORE_PART = "train", "score-part"

_CHANNEL = "svm_work"
_SECONDS_BETWEEN_LOOKS = 0.01


class Delivery:
    def __init__(self, database: sa.Engine) -> None:
        self._client = DBOSClient(
            system_database_engine=database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def enqueue(self, connection: sa.Connection, workflow: str, id: str) -> None:
        """Once the transaction commits, some worker calls the workflow with `id`, at least once."""
        options: EnqueueOptions = {
            "queue_name": QUEUE,
            "workflow_name": workflow,
            "workflow_id": id,
            "app_version": APPLICATION_VERSION,
        }
        self._client.enqueue_in_transaction(connection, options, id)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")


def listen(database: sa.Engine, wake: Callable[[], None]) -> None:
    """Call `wake` whenever there may be new work, as DBOS looks only once a second."""
    with database.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        driver: Any = connection.connection.driver_connection
        try:
            if database.dialect.name == "postgresql":
                connection.exec_driver_sql(f"LISTEN {_CHANNEL}")
                for _ in driver.notifies():
                    wake()
            else:
                seen = None
                while True:
                    if (version := driver.execute("PRAGMA data_version").fetchall()) != seen:
                        seen = version
                        wake()
                    time.sleep(_SECONDS_BETWEEN_LOOKS)
        except database.dialect.loaded_dbapi.Error as error:
            raise sa.exc.OperationalError(None, None, error) from error
        finally:
            connection.invalidate()
