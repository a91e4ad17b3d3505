"""POST /models/{ref}/evaluate."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field, SkipValidation
from pydantic_core import to_json

from service.access.guard import needs
from service.datasets.store import DatasetStore
from service.errors import field_error
from service.evaluation.evaluate import Evaluation, evaluate
from service.evaluation.given import FileRows, Given, ListedRows, Options
from service.formats.records import check_records
from service.heavy.process import Context
from service.heavy.requests import offload
from service.models.artifact import Artifact
from service.models.cache import load_in_pool
from service.models.routes import ReferenceText
from service.web import bodies
from service.web.bodies import Body, Form
from service.web.openapi import request_body
from service.web.responses import Reply

router = APIRouter(prefix="/models", tags=["models"], dependencies=needs("train"))


class EvaluationRequest(Options):
    X: SkipValidation[list[list[Any]] | None] = None
    y: SkipValidation[list[Any] | None] = Field(None, description="A target for each row of X.")
    records: SkipValidation[list[dict[str, Any]] | None] = None
    dataset: str | None = Field(None, description="An id from POST /datasets.")


_EXAMPLES = {"xor": {"X": [[0, 0], [0, 1]], "y": ["even", "odd"]}}


@router.post(
    "/{ref}/evaluate",
    response_model=Evaluation,
    openapi_extra=request_body(EvaluationRequest, _EXAMPLES),
)
async def evaluate_model(request: Request, ref: ReferenceText) -> Response:
    """Metrics on the rows that have a target, and how far all the rows have drifted."""
    body = await bodies.receive_body(request)
    return (await offload(request, "report", _evaluate, ref, body)).to_response()


def _evaluate(context: Context, ref: str, body: Body) -> Reply:
    context.expect_long_work()
    with body.parsed() as form, _given(context, form) as given:
        model, other = _load(context, ref), given.options.against
        evaluation = evaluate(given, model, None if other is None else _load(context, other))
    return Reply.of(evaluation.model_dump_json().encode())


def _load(context: Context, ref: str) -> tuple[str, Artifact]:
    loaded = load_in_pool(context, ref)
    return loaded.version.reference, loaded.artifact


@contextmanager
def _given(context: Context, form: Form) -> Iterator[Given]:
    asked = bodies.validate(EvaluationRequest, form.fields)
    ways = asked.X, asked.records, form.file, asked.dataset
    if sum(way is not None for way in ways) != 1 or (asked.X is None and asked.y is not None):
        problem = "send the rows in one way: `X` and `y`, `records`, a `file`, or a `dataset`."
        raise field_error("X", problem)
    if asked.dataset is not None:
        datasets = DatasetStore(context.files)
        stored = datasets.get(asked.dataset)
        with datasets.open(stored) as file:
            yield FileRows(file, bodies.validate(EvaluationRequest, stored.options | form.fields))
    elif asked.X is not None:
        yield ListedRows(asked.X, asked.y, asked)
    else:
        yield FileRows(form.file or io.BytesIO(to_json(check_records(asked.records))), asked)
