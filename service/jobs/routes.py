"""Routes for training jobs."""

import asyncio
import time
from typing import IO, Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from service.datasets.header import ReadOptions
from service.datasets.routes import DatasetsDep
from service.datasets.store import DatasetStore
from service.errors import field_error
from service.jobs.queue import JobQueue
from service.jobs.store import UNFINISHED, Job, Status
from service.models.cache import ModelCache
from service.models.routes import ModelsDep
from service.training.spec import Finite, Gamma, Positive, TrainingSpec
from service.web import bodies
from service.web.dependencies import Limit, Offset, Page, provided
from service.web.openapi import request_body

router = APIRouter(tags=["jobs"])

QueueDep = Annotated[JobQueue, provided("queue")]
Wait = Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")]


class JobPage(Page):
    jobs: list[Job]


class TrainingRequest(TrainingSpec):
    """Describes the body for /docs. The rows are too many for pydantic to read quickly."""

    X: list[list[float]] | None = None
    y: list[Any] | None = Field(None, description="Labels or quantities, one for each row.")
    records: list[dict[str, Any]] | None = None
    dataset: str | None = Field(None, description="An id from POST /datasets.")
    kernel: Any = Field("rbf", description='A name, or such as {"type": "rbf", "gamma": 0.5}.')
    gamma: Gamma | None = None
    sigma: Positive | None = None
    degree: int | None = None
    coef0: Finite | None = None


_EXAMPLES = {
    "classification": {
        "name": "xor",
        "X": [[0, 0], [1, 1], [0, 1], [1, 0]],
        "y": ["even", "even", "odd", "odd"],
        "C": 10,
    },
    "regression": {
        "name": "line",
        "X": [[1], [2], [3], [4]],
        "y": [2.5, 4.5, 6.5, 8.5],
        "kernel": "linear",
        "epsilon": 0.01,
    },
}


@router.post(
    "/train",
    status_code=202,
    responses={200: {"model": Job, "description": "The job ended in time, well or not."}},
    openapi_extra=request_body(TrainingRequest, _EXAMPLES),
)
async def train(
    request: Request,
    response: Response,
    queue: QueueDep,
    datasets: DatasetsDep,
    models: ModelsDep,
    wait: Wait = 0,
) -> Job:
    """Queue a training job. Its data is on disk before the reply."""
    try:
        fields, file = await bodies.fields_and_file(request)
        job = await asyncio.to_thread(_submit, fields, file, queue, datasets)
    finally:
        await request.close()
    response.headers["Location"] = f"/jobs/{job.id}"
    job = await _wait_for(job, wait, queue, models)
    if wait and job.status not in UNFINISHED:
        response.status_code = 200
    return job


def _submit(
    fields: dict[str, Any], file: IO[bytes] | None, queue: JobQueue, datasets: DatasetStore
) -> Job:
    X, y, records, dataset = (fields.pop(name, None) for name in ("X", "y", "records", "dataset"))
    if sum(way is not None for way in (X, records, file, dataset)) != 1 or (
        X is None and y is not None
    ):
        raise field_error("X", "send the data in one way: X and y, records, a file, or a dataset.")
    if dataset is not None:
        stored = datasets.get(str(dataset))
        with datasets.open(stored) as copy:
            return queue.submit_file(bodies.validate(TrainingSpec, stored.options | fields), copy)
    spec = bodies.validate(TrainingSpec, fields)
    if file is not None:
        return queue.submit_file(spec, file)
    for name in sorted(spec.model_fields_set & ReadOptions.model_fields.keys()):
        raise field_error(name, "it applies only to files.")
    return queue.submit_records(spec, records) if X is None else queue.submit_arrays(spec, X, y)


@router.get("/jobs")
def list_jobs(
    queue: QueueDep,
    status: Status | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> JobPage:
    """Newest first."""
    total, jobs = queue.store.page(status, offset, limit)
    return JobPage(total=total, offset=offset, limit=limit, jobs=jobs)


@router.get("/jobs/{id}")
async def get_job(id: str, queue: QueueDep, models: ModelsDep, wait: Wait = 0) -> Job:
    return await _wait_for(await asyncio.to_thread(queue.store.get, id), wait, queue, models)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, queue: QueueDep) -> Job:
    """Stop a queued or running job. It publishes nothing."""
    return queue.cancel(id)


async def _wait_for(job: Job, seconds: float, queue: JobQueue, models: ModelCache) -> Job:
    start = time.monotonic()
    while job.status in UNFINISHED and (waited := time.monotonic() - start) < seconds:
        # Looks are frequent at first, and never add more than a twentieth to a longer job.
        await asyncio.sleep(min(0.005 + waited / 20, 0.25, seconds - waited))
        job = await asyncio.to_thread(queue.store.get, job.id)
    if job.status == "succeeded":
        models.forget()  # whoever learns of the new version must also be served it
    return job
