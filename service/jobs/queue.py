"""Accepting and cancelling jobs, from the API's side."""

import io
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

from dbos import DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from pydantic_core import to_json

from service.datasets.arrays import read_arrays, to_matrix, write_arrays
from service.datasets.compression import decompressed
from service.datasets.dataset import Dataset
from service.datasets.reading import read_file
from service.datasets.table import Table, check_records
from service.errors import ConflictError, field_error
from service.jobs.store import Job, JobStore
from service.settings import Settings
from service.storage import Folder
from service.training.plan import Plan, make_plan
from service.training.spec import TrainingSpec

# Stored with every queued job: changing any of these would strand the jobs of an older release.
APPLICATION, APPLICATION_VERSION, QUEUE, WORKFLOW = "svm-service", "1", "training", "train"

# A file up to this size, decompressed, is read before the reply, so its faults are a 4xx.
# A larger one is left to the worker, which would otherwise keep the API from predicting.
_CHECKED_BYTES = 4 * 2**20


def plan_upload(spec: TrainingSpec, file: IO[bytes], kind: str, settings: Settings) -> Plan:
    if kind == "arrays":
        return make_plan(spec, read_arrays(file))
    known_names = [spec.target] if isinstance(spec.target, str) else []
    data = read_file(file, settings.max_upload_bytes, spec, known_names)
    return make_plan(spec, data if isinstance(data, Table) else data.to_dataset())


class JobQueue:
    def __init__(self, store: JobStore, uploads: Folder, settings: Settings) -> None:
        self.store, self._uploads, self._settings = store, uploads, settings
        self._client = DBOSClient(
            system_database_engine=store.database,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )

    def submit_arrays(self, spec: TrainingSpec, X: Any, y: Any) -> Job:
        if spec.task == "novelty" and y is not None:
            raise field_error("y", "it does not apply to novelty detection.")
        dataset = Dataset(to_matrix(X), y)
        task = make_plan(spec, dataset).targets.task
        return self._submit(spec, "arrays", lambda out: write_arrays(dataset, out), task)

    def submit_records(self, spec: TrainingSpec, records: Any) -> Job:
        return self.submit_file(spec, io.BytesIO(to_json(check_records(records))))

    def submit_file(self, spec: TrainingSpec, file: IO[bytes]) -> Job:
        task = None
        head = decompressed(file, self._settings.max_upload_bytes).read(_CHECKED_BYTES + 1)
        if len(head) <= _CHECKED_BYTES:
            task = plan_upload(spec, file, "file", self._settings).targets.task
        file.seek(0)
        return self._submit(spec, "file", lambda out: shutil.copyfileobj(file, out), task)

    def _submit(
        self, spec: TrainingSpec, kind: str, write: Callable[[IO[bytes]], None], task: str | None
    ) -> Job:
        id = uuid.uuid4().hex
        with self._uploads.create(id) as out:
            write(out)
        options: EnqueueOptions = {
            "queue_name": QUEUE,
            "workflow_name": WORKFLOW,
            "workflow_id": id,
            "app_version": APPLICATION_VERSION,
        }
        try:
            with self.store.database.begin() as connection:
                request = {"spec": spec.to_stored(), "kind": kind}
                self.store.add(connection, id, request, {"task": task})
                self._client.enqueue_in_transaction(connection, options, id)
        except Exception:
            with suppress(OSError):
                self._uploads.delete(id)
            raise
        return self.store.get(id)

    def cancel(self, id: str) -> Job:
        """A running job's worker notices by itself; a queued job is skipped when delivered."""
        if self.store.cancel(id):
            self._uploads.delete(id)
        job = self.store.get(id)
        if job.status != "cancelled":
            raise ConflictError(f"Job {id} has already {job.status}.", code="job_finished")
        return job
