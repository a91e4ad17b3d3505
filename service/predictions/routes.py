"""POST /predict."""

import asyncio
import json
from typing import IO, Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation

from service.access.guard import grant_of, require
from service.errors import field_error
from service.formats.options import ReadOptions
from service.json_bytes import json_bytes
from service.models.cache import LoadedModel
from service.predictions import rows
from service.predictions.csv_output import to_csv
from service.predictions.explanations import Explanation
from service.predictions.predict import Wanted, is_quick, predict
from service.web import bodies
from service.web.counting import count_rows
from service.web.openapi import request_body

router = APIRouter(tags=["predictions"])


class PredictionRequest(ReadOptions, Wanted):
    model: str = Field(description="name, name@3 or name@alias")
    X: SkipValidation[list[list[Any]] | None] = None
    records: SkipValidation[list[dict[str, Any]] | None] = None


class Predictions(BaseModel):
    model: str = Field(description="The version that answered.", examples=["xor@1"])
    predictions: list[Any] = Field(description="One for each row, in order.")
    classes: list[Any] | None = None
    scores: list[float] | list[list[float]] | None = None
    probabilities: list[list[float]] | None = None
    distances: list[float] | list[list[float]] | None = None
    explanations: list[Explanation] | list[list[Explanation]] | None = None
    warnings: list[str] | None = None


_EXAMPLES = {"xor": {"model": "xor", "X": [[0, 1]], "outputs": ["scores"]}}


@router.post(
    "/predict",
    responses={200: {"model": Predictions, "content": {"text/csv": {}}}},
    openapi_extra=request_body(PredictionRequest, _EXAMPLES),
)
async def post_predict(request: Request) -> Response:
    """Predict for rows given as `X`, as `records` or as a file. `Accept: text/csv` gives CSV."""
    fields, file = await bodies.fields_and_file(request)
    try:
        asked = bodies.validate(PredictionRequest, fields)
        if (file is None) + (asked.X is None) + (asked.records is None) != 2:
            raise field_error("X", "send the rows in one way: as X, as records, or as a file.")
        if explains := "explanations" in asked.outputs:
            require(grant_of(request).scope, "train", "An explanation shows training rows, so it")
            if _wants_csv(request):
                raise field_error("outputs", "explanations do not fit in CSV; ask for JSON.")
        loaded = await request.app.state.models.get(asked.model)
        given = asked.X or asked.records
        if isinstance(given, list) and not explains and is_quick(loaded.artifact, len(given)):
            return _answer(request, asked, file, loaded)
        return await asyncio.to_thread(_answer, request, asked, file, loaded)
    finally:
        if file is not None:
            await request.close()


def _wants_csv(request: Request) -> bool:
    return b"text/csv" in bodies.header(request, b"accept")


def _answer(
    request: Request, asked: PredictionRequest, file: IO[bytes] | None, loaded: LoadedModel
) -> Response:
    artifact, reference = loaded.artifact, loaded.version.reference
    if file is not None:
        X, warnings = rows.from_file(artifact, file, asked)
    elif asked.X is not None:
        X, warnings = rows.from_lists(artifact, asked.X, asked)
    else:
        X, warnings = rows.from_objects(artifact, asked.records, asked)
    result = {"model": reference} | predict(artifact, X, asked)
    count_rows(loaded.version.name, X.shape[0])
    if warnings:
        result["warnings"] = warnings
    if _wants_csv(request):
        # JSON in ASCII keeps users' text from breaking out of a header.
        headers = {"X-Model": reference} | (
            {"X-Warnings": json.dumps(warnings)} if warnings else {}
        )
        return Response(to_csv(result, artifact), media_type="text/csv", headers=headers)
    return Response(json_bytes(result), media_type="application/json")
