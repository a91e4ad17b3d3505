"""Routes for training jobs."""

import asyncio
import time
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from service.errors import field_error
from service.jobs.queue import JobQueue
from service.jobs.store import UNFINISHED, Job, Status
from service.models.cache import ModelCache
from service.training.spec import Finite, Gamma, Positive, TrainingSpec
from service.web import bodies
from service.web.dependencies import Limit, ModelsDep, Offset, Page, provided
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
    request: Request, response: Response, queue: QueueDep, models: ModelsDep, wait: Wait = 0
) -> Job:
    """Queue a training job. Its data is on disk before the reply."""
    try:
        fields, file = await bodies.fields_and_file(request)
        X, y = fields.pop("X", None), fields.pop("y", None)
        spec = await asyncio.to_thread(bodies.validate, TrainingSpec, fields)
        if (file is None) == (X is None) or (file is not None and y is not None):
            raise field_error("X", "send the data in one way: as X and y, or as a multipart file.")
        if file is None:
            job = await asyncio.to_thread(queue.submit_arrays, spec, X, y)
        else:
            job = await asyncio.to_thread(queue.submit_file, spec, file)
    finally:
        await request.close()
    del X, y  # they can be large, and the wait long
    response.headers["Location"] = f"/jobs/{job.id}"
    job = await _wait_for(job, wait, queue, models)
    if wait and job.status not in UNFINISHED:
        response.status_code = 200
    return job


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
