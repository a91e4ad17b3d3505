"""Routes for training jobs."""

import asyncio
from collections.abc import AsyncIterator
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import Field

from service.access.guard import needs
from service.database.idempotency import Receipt, once
from service.datasets.store import DatasetStore
from service.errors import field_error
from service.formats.options import FileOptions, ReadOptions
from service.heavy.process import Context
from service.heavy.requests import offload
from service.jobs.polling import JobPoller
from service.jobs.queue import JobQueue
from service.jobs.records import UNFINISHED, Job, JobSummary, Status
from service.jobs.store import JobStore
from service.training.spec import Finite, Gamma, Positive, TrainingSpec
from service.web import bodies
from service.web.bodies import Body, Form
from service.web.dependencies import IdempotencyKey, Limit, Offset, Page, provided
from service.web.openapi import request_body

router = APIRouter(tags=["jobs"], dependencies=needs("train"))

QueueDep = Annotated[JobQueue, provided("queue")]
PollerDep = Annotated[JobPoller, provided("poller")]
Wait = Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")]


def _find_job(id: str, queue: QueueDep) -> JobSummary:
    return queue.store.summary(id)


class JobPage(Page):
    jobs: list[JobSummary]


class TrainingRequest(TrainingSpec):
    """Describes the body for /docs. The rows are too many for pydantic to read quickly."""

    X: list[list[float]] | None = None
    y: list[Any] | None = Field(None, description="Labels or quantities, one for each row.")
    records: list[dict[str, Any]] | None = None
    dataset: str | None = Field(None, description="An id from POST /datasets.")
    kernel: Any = Field(
        None,
        description='A name, or such as {"type": "rbf", "gamma": 0.5}.',
    )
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
    poller: PollerDep,
    idempotency_key: IdempotencyKey = None,
    wait: Wait = 0,
) -> Job:
    """Queue a training job. Its data is on disk before the reply."""
    body = await bodies.receive_body(request)
    if body.is_small_json and b'"dataset"' not in body.read():
        id = await asyncio.to_thread(_accept, queue, body, idempotency_key)
    else:
        id = await offload(request, "upload", _accept_in_pool, body, idempotency_key)
    response.headers["Location"] = f"{request.app.root_path}/jobs/{id}"
    job = await poller.wait_for(id, wait)
    if wait and job.status not in UNFINISHED:
        response.status_code = 200
    return job


@cache
def _queue_of(context: Context) -> JobQueue:
    return JobQueue(JobStore(context.files))


def _accept_in_pool(context: Context, body: Body, key: str | None) -> str:
    return _accept(_queue_of(context), body, key)


def _accept(queue: JobQueue, body: Body, key: str | None) -> str:
    with body.parsed() as form:
        parts = ["/train", form.fields, form.file]
        return once(queue.store.database, key, parts, lambda r: _submit(form, queue, r))


def _submit(form: Form, queue: JobQueue, receipt: Receipt) -> str:
    fields, file, datasets = dict(form.fields), form.file, DatasetStore(queue.store.files)
    queue.check_room()
    X, y, records, dataset = (fields.pop(name, None) for name in ("X", "y", "records", "dataset"))
    if sum(way is not None for way in (X, records, file, dataset)) != 1 or (
        X is None and y is not None
    ):
        raise field_error(
            "X", "send the data in one way: `X` and `y`, `records`, a `file`, or a `dataset`."
        )
    fields.setdefault("data_name", form.file_name)
    if dataset is not None:
        stored = datasets.get(str(dataset))
        fields["data_name"] = fields["data_name"] or stored.name
        with datasets.open(stored) as copy:
            return queue.submit_file(
                bodies.validate(TrainingSpec, stored.options | fields), copy, receipt
            )
    spec = bodies.validate(TrainingSpec, fields)
    if file is not None:
        return queue.submit_file(spec, file, receipt)
    refused = FileOptions if X is None else ReadOptions
    for name in sorted(spec.model_fields_set & refused.model_fields.keys()):
        raise field_error(name, f"it applies to files, not to {'records' if X is None else 'X'}.")
    if X is None:
        return queue.submit_records(spec, records, receipt)
    return queue.submit_arrays(spec, X, y, receipt)


@router.get("/jobs")
def list_jobs(
    queue: QueueDep,
    status: Status | None = None,
    offset: Offset = 0,
    limit: Limit = 100,
) -> JobPage:
    """Summaries, newest first."""
    total, jobs = queue.store.page(status, offset, limit)
    return JobPage(total=total, offset=offset, limit=limit, jobs=jobs)


@router.get("/jobs/{id}")
async def get_job(id: str, poller: PollerDep, wait: Wait = 0) -> Job:
    return await poller.wait_for(id, wait)


@router.get("/jobs/{id}/events", response_class=EventSourceResponse)
async def stream_events(
    job: Annotated[JobSummary, Depends(_find_job)],
    poller: PollerDep,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> AsyncIterator[ServerSentEvent]:
    """A `job` event for each change until the job ends, and with `trace` the solver's steps."""
    async for event in poller.events(job.id, last_event_id):
        yield event


@router.post("/jobs/{id}/cancel")
def cancel_job(id: str, queue: QueueDep) -> Job:
    """Stop a queued or running job. It publishes nothing."""
    return queue.cancel(id)
