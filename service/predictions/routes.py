"""POST /predict. A few rows are scored in the API itself, and anything more in the pool."""

import asyncio
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation

from service.access.guard import allows, grant_of, require
from service.access.keys import Scope
from service.errors import field_error
from service.formats.reading import is_larger_than
from service.heavy.pool import QUICK_BYTES
from service.heavy.process import Context
from service.heavy.requests import offload
from service.json_bytes import json_bytes
from service.models.cache import LoadedModel, load_in_pool
from service.predictions import placement
from service.predictions.explanations import Explanation
from service.predictions.reasons import Reason, Unit
from service.predictions.scoring import Options, Scoring, seconds_per_row
from service.predictions.similar import SimilarRow
from service.web import bodies
from service.web.bodies import Body, Form
from service.web.counting import Predicted, count_predicted
from service.web.express import Headers
from service.web.openapi import request_body
from service.web.responses import JSON, Reply, warnings_header

router = APIRouter(tags=["predictions"])

_CSV = "text/csv"
# A cell and its delimiter take at least this.
_BYTES_PER_CELL = 2


class PredictionRequest(Options):
    model: str = Field(description="name, name@3 or name@alias")
    X: SkipValidation[list[list[Any]] | None] = None
    records: SkipValidation[list[dict[str, Any]] | None] = None

    @property
    def n_rows(self) -> int:
        given = self.X or self.records
        return len(given) if isinstance(given, list) else 0


class Predictions(BaseModel):
    model: str = Field(description="The version that answered.", examples=["xor@1"])
    predictions: list[Any] = Field(description="One for each row, in order.")
    kept: dict[str, list[Any]] | None = Field(None, description="The columns named in `keep`.")
    classes: list[Any] | None = None
    scores: list[float] | list[list[float]] | None = None
    probabilities: list[list[float]] | None = None
    distances: list[float] | list[list[float]] | None = None
    intervals: list[tuple[float, float]] | None = Field(None, description="[low, high] for a row.")
    reasons: list[list[Reason]] | None = None
    reasons_unit: Unit | None = None
    similar: list[list[SimilarRow]] | None = None
    explanations: list[Explanation] | list[list[Explanation]] | None = None
    warnings: list[str] | None = None


_EXAMPLES = {"xor": {"model": "xor", "X": [[0, 1]], "outputs": ["scores"]}}


@router.post(
    "/predict",
    responses={200: {"model": Predictions, "content": {_CSV: {}}}},
    openapi_extra=request_body(PredictionRequest, _EXAMPLES),
)
async def post_predict(request: Request) -> Response:
    """Predict for rows given as `X`, as `records` or as a file. `Accept: text/csv` gives CSV."""
    body, granted = await bodies.receive_body(request), grant_of(request).scope
    wants_csv = _wants_csv(request.scope["header"])
    if body.is_small_json and not wants_csv:
        asked = _check(Form(bodies.json_object(body.read())), granted, wants_csv)
        loaded = await request.app.state.models.get(asked.model)
        if (seconds := _seconds(asked, loaded)) < placement.INLINE_SECONDS:
            return _answer_here(asked, loaded, granted).to_response()
        if seconds < placement.THREAD_SECONDS:
            return (await asyncio.to_thread(_answer_here, asked, loaded, granted)).to_response()
    reply, predicted = await offload(request, "prediction", _answer, body, granted, wants_csv)
    count_predicted(predicted)
    return reply.to_response()


def answer_at_once(
    state: Any, _: Any, headers: Headers, body: Body, granted: Scope
) -> Reply | None:
    if body.is_small_json and not _wants_csv(headers):
        asked = _check(Form(bodies.json_object(body.read())), granted, False)
        loaded = state.models.get_at_once(asked.model)
        if loaded and _seconds(asked, loaded) < placement.INLINE_SECONDS:
            return _answer_here(asked, loaded, granted)
    return None


def _wants_csv(headers: Headers) -> bool:
    return b"text/csv" in headers.get(b"accept", b"")


def _seconds(asked: PredictionRequest, loaded: LoadedModel) -> float:
    return asked.n_rows * seconds_per_row(loaded.artifact, asked)


def _check(form: Form, granted: Scope, wants_csv: bool) -> PredictionRequest:
    asked = bodies.validate(PredictionRequest, form.fields)
    if (form.file is None) + (asked.X is None) + (asked.records is None) != 2:
        raise field_error("X", "send the rows in one way: as `X`, as `records`, or as a `file`.")
    if asked.outputs and asked.shows_training_rows:
        require(granted, "train", "This shows training rows, so it")
    if wants_csv:
        asked.check_fits_csv()
    return asked


def _answer_here(asked: PredictionRequest, loaded: LoadedModel, granted: Scope) -> Reply:
    scoring = Scoring(loaded.artifact, asked, allows(granted, "train"))
    reply = scoring.reply(scoring.read(asked.X, asked.records, None), loaded.version.reference)
    count_predicted(Predicted(loaded.version.name, scoring.n_rows, scoring.reader.counts()))
    return Reply(json_bytes(reply))


def _answer(
    context: Context, body: Body, granted: Scope, wants_csv: bool
) -> tuple[Reply, Predicted]:
    with body.parsed() as form:
        asked = _check(form, granted, wants_csv)
        loaded = load_in_pool(context, asked.model)
        if not (context.may_take_long or _is_quick(asked, form.file, loaded)):
            context.expect_long_work()
        scoring = Scoring(loaded.artifact, asked, allows(granted, "train"))
        batches, reference = (
            scoring.read(asked.X, asked.records, form.file),
            loaded.version.reference,
        )
        with scoring.document(batches, "csv" if wants_csv else "json", reference) as parts:
            headers = {"X-Model": reference} | warnings_header(scoring.warnings())
            reply = Reply.of(parts, _CSV if wants_csv else JSON, headers)
    return reply, Predicted(loaded.version.name, scoring.n_rows, scoring.reader.counts())


def _is_quick(asked: PredictionRequest, file: IO[bytes] | None, loaded: LoadedModel) -> bool:
    most_rows = placement.QUICK_SECONDS / seconds_per_row(loaded.artifact, asked)
    if file is None:
        return asked.n_rows <= most_rows
    # Of a great many columns, a LIBSVM file may have only a few in each row.
    row_size = _BYTES_PER_CELL * min(len(loaded.artifact.column_names), 100)
    return not is_larger_than(file, int(min(QUICK_BYTES, most_rows * row_size)))
