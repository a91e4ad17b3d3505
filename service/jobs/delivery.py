"""Handing work to the workers through DBOS, and waking them for it."""

import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus

from service.database.queries import in_batches
from service.database.shrinking import shrink
from service.database.tables import DBOS_SCHEMA

# Stored with all queued work: changing any of these would strand the jobs of an older release.
APPLICATION, APPLICATION_VERSION, QUEUE = "svm-service", "1", "training"
TRAIN, SCORE_PART = "train", "score-part"
# For spare workers. What it offers also keeps its place in the main queue.
SHORT_QUEUE = "short"

_ACTIVE = ["ENQUEUED", "PENDING"]
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]
_TABLES = ["workflow_status", "workflow_input", "workflow_output"]
_CHANNEL = "svm_work"
_SECONDS_BETWEEN_LOOKS = 0.01


class Delivery:
    def __init__(self, database: sa.Engine) -> None:
        self._database = database
        self._client = DBOSClient(
            system_database_engine=database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def enqueue(self, connection: sa.Connection, workflow: str, id: str) -> None:
        """Once the transaction commits, some worker calls the workflow with `id`, at least once.

        Nothing happens if DBOS knows that id. Jobs go before the parts of searches.
        """
        options: EnqueueOptions = {
            "queue_name": QUEUE,
            "workflow_name": workflow,
            "workflow_id": id,
        }
        if workflow == SCORE_PART:
            options["priority"] = 1  # after all that has none
        self._enqueue(connection, options, id)

    def offer_to_spares(self, connection: sa.Connection, id: str, attempt: int, size: int) -> None:
        """Once for each attempt, and the smallest job first."""
        options: EnqueueOptions = {
            "queue_name": SHORT_QUEUE,
            "workflow_name": TRAIN,
            "workflow_id": f"{id}/{attempt}",
            "priority": 1 + size,
        }
        self._enqueue(connection, options, id)

    def _enqueue(self, connection: sa.Connection, options: EnqueueOptions, id: str) -> None:
        options["app_version"] = APPLICATION_VERSION
        self._client.enqueue_in_transaction(connection, options, id)
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")

    def active(self) -> set[str]:
        """The ids of the work that waits or runs."""
        return {workflow.workflow_id for workflow in self._list(_ACTIVE)}

    def taken(self) -> dict[str, str]:
        """The worker that each running piece of work was handed to."""
        return {w.workflow_id: w.executor_id or "" for w in self._list(["PENDING"])}

    def forget_ended(self) -> None:
        """The job table has the outcomes. An id that is forgotten can be enqueued again."""

        def delete_batch(size: int) -> int:
            if ids := [workflow.workflow_id for workflow in self._list(_ENDED, size)]:
                self._client.delete_workflows(ids)
            return len(ids)

        n_deleted = in_batches(delete_batch)
        for table in _TABLES:
            shrink(self._database, f"{DBOS_SCHEMA}.{table}", n_deleted)

    def _list(self, statuses: list[str], limit: int | None = None) -> list[WorkflowStatus]:
        return self._client.list_workflows(
            status=statuses, limit=limit, load_input=False, load_output=False
        )


def can_listen(database: sa.Engine) -> bool:
    """Not through a pooler, which gives itself away by making up the server's process id."""
    if database.dialect.name == "sqlite":
        return True
    with database.connect() as connection:
        driver: Any = connection.connection.driver_connection
        process = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        return bool(process == driver.info.backend_pid)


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
