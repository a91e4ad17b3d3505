"""Accepting and cancelling jobs, from the API's side."""

import io
import shutil
import uuid
from collections.abc import Callable
from typing import IO, Any

import sqlalchemy as sa
from pydantic_core import to_json

from service.database.idempotency import Receipt
from service.errors import BusyError, ConflictError, field_error
from service.formats.arrays import to_matrix, write_arrays
from service.formats.dataset import Dataset
from service.formats.reading import is_larger_than
from service.formats.records import check_records
from service.jobs.delivery import TRAIN, Delivery
from service.jobs.records import Job
from service.jobs.store import JobStore, count_queued
from service.jobs.upload import plan_upload
from service.logs import request_id
from service.settings import limits
from service.storage.files import upload_path
from service.training.memory import estimate_megabytes
from service.training.plan import Plan, make_plan
from service.training.spec import TrainingSpec

# A file up to this size, unpacked, is read before the reply, so its faults are a 4xx.
# A larger one is left to the worker, since the API's memory is for predictions.
_CHECKED_BYTES = 4 * 2**20
# A job within both of these is small: a spare worker may run it beside a long one.
_SMALL_ROWS = 20_000
_SMALL_MEGABYTES = 256


class JobQueue:
    """Each way to submit returns the job's id."""

    def __init__(self, store: JobStore) -> None:
        self.store, self._files, self._delivery = store, store.files, Delivery(store.database)

    def submit_arrays(self, spec: TrainingSpec, X: Any, y: Any, receipt: Receipt) -> str:
        if spec.task == "novelty" and y is not None:
            raise field_error("y", "it does not apply to novelty detection.")
        dataset = Dataset(to_matrix(X), y)
        plan = make_plan(spec, dataset)
        return self._submit(spec, "arrays", lambda out: write_arrays(dataset, out), plan, receipt)

    def submit_records(self, spec: TrainingSpec, records: Any, receipt: Receipt) -> str:
        file = io.BytesIO(to_json(check_records(records)))
        return self._submit_table(spec, "records", file, receipt)

    def submit_file(self, spec: TrainingSpec, file: IO[bytes], receipt: Receipt) -> str:
        return self._submit_table(spec, "file", file, receipt)

    def _submit_table(
        self, spec: TrainingSpec, kind: str, file: IO[bytes], receipt: Receipt
    ) -> str:
        plan = None if is_larger_than(file, _CHECKED_BYTES) else plan_upload(spec, file, kind)
        file.seek(0)
        return self._submit(spec, kind, lambda out: shutil.copyfileobj(file, out), plan, receipt)

    def check_room(self) -> None:
        with self.store.database.connect() as connection:
            _check_room(connection)

    def _submit(
        self,
        spec: TrainingSpec,
        kind: str,
        write: Callable[[IO[bytes]], None],
        plan: Plan | None,
        receipt: Receipt,
    ) -> str:
        id = uuid.uuid4().hex
        with self._files.create(upload_path(id)) as out:
            write(out)
        request = {"spec": spec.to_stored(), "kind": kind, "request_id": request_id.get()}
        with self._files.keeping(upload_path(id)) as connection:
            receipt(connection, id)
            _check_room(connection)
            report = {"task": plan.targets.task if plan else None}
            self.store.add(connection, id, request, report, _small_size(plan))
            self._delivery.enqueue(connection, TRAIN, id)
        return id

    def cancel(self, id: str) -> Job:
        """A running job's worker notices by itself; a queued job is skipped when delivered."""
        if self.store.cancel(id):
            self._files.sweep()
        job = self.store.get(id)
        if job.status != "cancelled":
            raise ConflictError(f"Job {id} has already {job.status}.", code="job_finished")
        return job


def _small_size(plan: Plan | None) -> int | None:
    if plan is None or plan.n_rows > _SMALL_ROWS:
        return None
    needed = estimate_megabytes(plan.n_rows, plan.n_cells, plan.targets)
    return plan.n_cells if needed <= _SMALL_MEGABYTES else None


def _check_room(connection: sa.Connection) -> None:
    if count_queued(connection) >= (most := limits().max_queued_jobs):
        raise BusyError(f"{most:,} jobs are waiting, which is the limit. Try again later.")
