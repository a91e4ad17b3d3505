"""The Open Inference Protocol (KServe V2) over REST, with the binary tensor extension."""

import asyncio
from collections.abc import Callable, Iterable
from functools import cache, partial
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field, model_validator

from service.access.guard import allows, grant_of
from service.access.keys import Scope
from service.errors import MalformedError, field_error, shown
from service.heavy.pool import QUICK_BYTES
from service.heavy.process import Context
from service.heavy.requests import offload
from service.json_bytes import json_bytes
from service.models.artifact import Artifact
from service.models.cache import LoadedModel, load_in_pool
from service.models.routes import RegistryDep
from service.predictions import placement
from service.predictions.rows import Batch, Reader
from service.predictions.scoring import Options, Scoring, seconds_per_row
from service.predictions.tensors import Input, Tensor, read_tensors, write_tensor
from service.predictions.writing import merged
from service.schema.parsing import ColumnSchema
from service.schema.vectors import VectorColumn
from service.web import bodies
from service.web.bodies import Body
from service.web.counting import Predicted, count_predicted
from service.web.express import Headers
from service.web.responses import Reply

router = APIRouter(prefix="/v2", tags=["open inference protocol"])


_HEADER_LENGTH = "inference-header-content-length"
# MLServer's names, so that its clients need no change.
_SYNONYMS = {"predict": "predictions", "predict_proba": "probabilities"}

Answer = tuple[Reply, Predicted]


class OutputParameters(BaseModel):
    binary_data: bool | None = None

    @model_validator(mode="before")
    @classmethod
    def _needs_no_other_extension(cls, parameters: Any) -> Any:
        """Ignoring these of Triton's would give an answer of another form than was asked for."""
        for name in ("classification", "shared_memory_region"):
            if isinstance(parameters, dict) and parameters.get(name):
                raise field_error("outputs", f"the parameter {name} is not supported.")
        return parameters


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class RequestParameters(BaseModel):
    binary_data_output: bool = False


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[Input] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, max_length=8)


def _route[F: Callable[..., Any]](method: str, suffix: str, **options: Any) -> Callable[[F], F]:
    """The same endpoint for a model and for one of its versions."""

    def register(endpoint: F) -> F:
        for names in (["name"], ["name", "version"]):
            path = "/models/" + "/versions/".join(f"{{{name}}}" for name in names) + suffix
            described = {"in": "path", "required": True, "schema": {"type": "string"}}
            parameters = [described | {"name": n, "example": _EXAMPLE_PATH[n]} for n in names]
            extra = options | {"parameters": parameters}
            router.add_api_route(path, endpoint, methods=[method], openapi_extra=extra)
        return endpoint

    return register


_EXAMPLE_PATH = {"name": "xor", "version": "1"}
_EXAMPLE = {"inputs": [{"name": "X", "shape": [1, 2], "datatype": "FP64", "data": [0, 1]}]}


async def _load(request: Request) -> LoadedModel:
    loaded: LoadedModel = await request.app.state.models.get("@".join(request.path_params.values()))
    return loaded


LoadedDep = Annotated[LoadedModel, Depends(_load)]


@router.get("")
async def describe_server() -> dict[str, Any]:
    name = "svm-service"
    return {"name": name, "version": version(name), "extensions": ["binary_tensor_data"]}


@_route("GET", "/ready")
async def is_model_ready(loaded: LoadedDep) -> dict[str, Any]:
    return {"name": loaded.version.name, "ready": True}


@_route("GET", "")
def describe_tensors(loaded: LoadedDep, registry: RegistryDep) -> dict[str, Any]:
    """A model of a table takes one input for each column, or one matrix of all of them."""
    artifact, name = loaded.artifact, loaded.version.name
    inputs = {"X": ("FP64", [-1, artifact.n_encoded])}
    if artifact.encoder:
        inputs = {column.name: _input_for(column) for column in artifact.encoder.schema.columns}

    def listed(tensors: dict[str, tuple[str, list[int]]]) -> list[dict[str, Any]]:
        return [{"name": n, "datatype": kind, "shape": s} for n, (kind, s) in tensors.items()]

    return {
        "name": name,
        "versions": [str(found.version) for found in registry.versions_of(name, 0, 1000)[1]],
        "platform": "svm-service",
        "inputs": listed(inputs),
        "outputs": listed(_outputs(artifact)),
    }


@_route(
    "POST",
    "/infer",
    requestBody={
        "required": True,
        "content": {"application/json": {"schema": {"type": "object"}, "example": _EXAMPLE}},
    },
)
async def infer(request: Request) -> Response:
    """The outputs that are asked for, or else all of the model's."""
    body, reference = await bodies.receive_body(request), "@".join(request.path_params.values())
    sent, answer = _Sent.of(request.scope["header"], body, grant_of(request).scope), None
    if sent.json_length <= bodies.SMALL_BYTES and body.size <= QUICK_BYTES:
        answer = await _answer_here(await _load(request), body, sent)
    answer = answer or await offload(request, "prediction", _in_pool, reference, body, sent)
    count_predicted(answer[1])
    return answer[0].to_response()


def answer_at_once(
    state: Any, path: dict[str, str], headers: Headers, body: Body, granted: Scope
) -> Reply | None:
    if loaded := state.models.get_at_once("@".join(path.values())):
        inference = _Inference(loaded, body, _Sent.of(headers, body, granted))
        if inference.seconds < placement.INLINE_SECONDS:
            reply, predicted = inference.answer()
            count_predicted(predicted)
            return reply
    return None


class _Sent(NamedTuple):
    json_length: int
    may_see_ranges: bool

    @classmethod
    def of(cls, headers: Headers, body: Body, granted: Scope) -> _Sent:
        length = headers.get(_HEADER_LENGTH.encode()) or b"%d" % body.size
        if not (length.isdigit() and len(length) < 12 and int(length) <= body.size):
            message = "Inference-Header-Content-Length must be a length within the body."
            raise MalformedError(message)
        return cls(int(length), allows(granted, "train"))


class _Inference:
    def __init__(self, loaded: LoadedModel, body: Body, sent: _Sent) -> None:
        content, json_length, self._sent = body.read(), sent.json_length, sent
        self._asked = bodies.validate(InferenceRequest, bodies.json_object(content[:json_length]))
        self._loaded, self._binary = loaded, memoryview(content)[json_length:]
        self._offered = _outputs(loaded.artifact)
        self._wanted = self._asked.outputs or [RequestedOutput(name=n) for n in self._offered]
        self._names = [_SYNONYMS.get(output.name, output.name) for output in self._wanted]
        for name in set(self._names) - self._offered.keys():
            problem = f"this model gives {', '.join(self._offered)}, not {shown(name)}."
            raise field_error("outputs", problem)
        self._options = _options_for(frozenset(self._names))
        n_rows = self._asked.inputs[0].shape[0]
        self.seconds = n_rows * seconds_per_row(loaded.artifact, self._options)
        # Text is read a cell at a time, which would hold up the API's other threads.
        self.has_text = any(tensor.datatype == "BYTES" for tensor in self._asked.inputs)

    def answer(self) -> Answer:
        artifact, version = self._loaded.artifact, self._loaded.version
        scoring = Scoring(artifact, self._options, self._sent.may_see_ranges)
        tensors = read_tensors(self._asked.inputs, self._binary)
        result = merged(scoring.results(_to_batches(artifact, scoring.reader, tensors)))
        reply: dict[str, Any] = {"model_name": version.name, "model_version": str(version.version)}
        if self._asked.id is not None:
            reply["id"] = self._asked.id
        if warnings := scoring.warnings():
            reply["parameters"] = {"warnings": " ".join(warnings)}
        written = map(partial(self._write, result), self._wanted, self._names, strict=True)
        entries, binaries = zip(*written, strict=True)
        header = json_bytes(reply | {"outputs": entries})
        predicted = Predicted(version.name, scoring.n_rows, scoring.reader.counts())
        if not any(binaries):
            return Reply.of(header), predicted
        headers = {_HEADER_LENGTH: str(len(header))}
        return Reply.of(
            b"".join([header, *binaries]), "application/octet-stream", headers
        ), predicted

    def _write(
        self, result: dict[str, Any], output: RequestedOutput, name: str
    ) -> tuple[dict[str, Any], bytes]:
        is_binary = output.parameters.binary_data if output.parameters else None
        if is_binary is None:
            is_binary = bool(self._asked.parameters and self._asked.parameters.binary_data_output)
        return write_tensor(output.name, self._offered[name][0], result[name], is_binary)


@cache
def _options_for(outputs: frozenset[str]) -> Options:
    return Options.model_validate({"outputs": sorted(outputs - {"predictions"})})


async def _answer_here(loaded: LoadedModel, body: Body, sent: _Sent) -> Answer | None:
    inference = _Inference(loaded, body, sent)
    if inference.has_text and body.size > bodies.SMALL_BYTES:
        return None
    if inference.seconds < placement.INLINE_SECONDS:
        return inference.answer()
    if inference.seconds < placement.THREAD_SECONDS:
        return await asyncio.to_thread(inference.answer)
    return None


def _in_pool(context: Context, reference: str, body: Body, sent: _Sent) -> Answer:
    inference = _Inference(load_in_pool(context, reference), body, sent)
    if inference.seconds > placement.QUICK_SECONDS:
        context.expect_long_work()
    return inference.answer()


def _to_batches(artifact: Artifact, reader: Reader, tensors: dict[str, Tensor]) -> Iterable[Batch]:
    (name, first), n_columns = next(iter(tensors.items())), len(artifact.column_names)
    is_column = artifact.encoder is not None and name in artifact.column_names
    if len(tensors) == 1 and not is_column:
        matrix = first if first.ndim == 2 else first.reshape((-1, 1) if n_columns == 1 else (1, -1))
        return reader.lists(matrix.tolist()) if matrix.dtype == object else reader.array(matrix)
    if artifact.encoder is None:
        raise field_error("inputs", f"this model takes one input, of shape [rows, {n_columns}].")
    if any(len(tensor) != len(first) for tensor in tensors.values()):
        raise field_error(
            "inputs",
            "columns must all have one shape, [rows] or [rows, 1], or for vectors [rows, length].",
        )
    return reader.columns({name: _as_column(tensor) for name, tensor in tensors.items()})


def _input_for(column: ColumnSchema) -> tuple[str, list[int]]:
    if isinstance(column, VectorColumn):
        return "FP64", [-1, column.length]
    return "FP64" if column.kind == "number" else "BYTES", [-1]


def _as_column(tensor: Tensor) -> Tensor:
    """Each row of a matrix is one cell, as a vector is. One of NaN alone is missing."""
    if tensor.size == len(tensor):
        return tensor.ravel()
    cells = (None if all(value != value for value in row) else row for row in tensor.tolist())
    return np.fromiter(cells, object, len(tensor))


def _outputs(artifact: Artifact) -> dict[str, tuple[str, list[int]]]:
    """Each output's datatype and shape."""
    kinds = set(map(type, artifact.classes or [1 if artifact.task == "novelty" else 1.0]))
    datatype = "FP64" if float in kinds else {str: "BYTES", bool: "BOOL", int: "INT64"}[kinds.pop()]
    n_functions = len(artifact.model.intercepts)
    per_function = "FP64", [-1] if n_functions == 1 else [-1, n_functions]
    outputs = {"predictions": (datatype, [-1]), "scores": per_function}
    if artifact.model.squared_norms.min() > 0:
        outputs["distances"] = per_function
    if artifact.model.sigmoids is not None:
        outputs["probabilities"] = "FP64", [-1, len(artifact.classes or [])]
    return outputs
