"""The Open Inference Protocol (KServe V2) over REST, with the binary tensor extension."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, TypeVar

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel, Field

from service.errors import MalformedError, field_error, shown
from service.json_bytes import json_bytes
from service.models.artifact import Artifact
from service.models.cache import LoadedModel
from service.models.routes import RegistryDep
from service.predictions import rows
from service.predictions.predict import Wanted, is_quick, predict
from service.predictions.tensors import Input, Tensor, read_tensors, write_tensor
from service.schema.parsing import ColumnSchema
from service.schema.vectors import VectorColumn
from service.web import bodies
from service.web.counting import count_rows

router = APIRouter(prefix="/v2", tags=["open inference protocol"])

F = TypeVar("F", bound=Callable[..., Any])

_HEADER_LENGTH = "inference-header-content-length"
# MLServer's names, so that its clients need no change.
_SYNONYMS = {"predict": "predictions", "predict_proba": "probabilities"}
_INLINE_BYTES = 2**16


class OutputParameters(BaseModel):
    binary_data: bool | None = None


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


def _route(method: str, suffix: str, **options: Any) -> Callable[[F], F]:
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
    inputs = {"X": ("FP64", [-1, artifact.model.n_features])}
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
    """The output `predictions`, or those that are asked for."""
    body, loaded = await bodies.read_body(request), await _load(request)
    if bodies.header(request, b"content-encoding") not in (b"", b"identity"):
        raise MalformedError("Send the body without Content-Encoding.")
    length = bodies.header(request, _HEADER_LENGTH.encode()) or b"%d" % len(body)
    if not (length.isdigit() and len(length) < 12 and int(length) <= len(body)):
        raise MalformedError("Inference-Header-Content-Length must be a length within the body.")
    if len(body) > _INLINE_BYTES:
        return await asyncio.to_thread(lambda: _answer(loaded, *_read(body, int(length))))
    asked, tensors = _read(body, int(length))
    if is_quick(loaded.artifact, asked.inputs[0].shape[0]):
        return _answer(loaded, asked, tensors)
    return await asyncio.to_thread(_answer, loaded, asked, tensors)


def _read(body: bytes, json_length: int) -> tuple[InferenceRequest, dict[str, Tensor]]:
    asked = bodies.validate(InferenceRequest, bodies.json_object(body[:json_length]))
    return asked, read_tensors(asked.inputs, memoryview(body)[json_length:])


def _answer(loaded: LoadedModel, asked: InferenceRequest, tensors: dict[str, Tensor]) -> Response:
    artifact, offered = loaded.artifact, _outputs(loaded.artifact)
    wanted = asked.outputs or [RequestedOutput(name="predictions")]
    names: list[Any] = [_SYNONYMS.get(output.name, output.name) for output in wanted]
    for name in set(names) - offered.keys():
        raise field_error("outputs", f"this model gives {', '.join(offered)}, not {shown(name)}.")
    X, warnings = _to_rows(artifact, tensors)
    result = predict(
        artifact, X, Wanted(outputs=tuple(name for name in names if name != "predictions"))
    )
    count_rows(loaded.version.name, X.shape[0])

    entries, binaries = [], []
    for output, name in zip(wanted, names, strict=True):
        is_binary = output.parameters.binary_data if output.parameters else None
        if is_binary is None:
            is_binary = bool(asked.parameters and asked.parameters.binary_data_output)
        entry, binary = write_tensor(output.name, offered[name][0], result[name], is_binary)
        entries.append(entry)
        binaries.append(binary)
    reply = {"model_name": loaded.version.name, "model_version": str(loaded.version.version)}
    extra = {"id": asked.id, "parameters": {"warnings": " ".join(warnings)} if warnings else None}
    header = json_bytes(reply | {k: v for k, v in extra.items() if v} | {"outputs": entries})
    if not any(binaries):
        return Response(header, media_type="application/json")
    headers = {_HEADER_LENGTH: str(len(header))}
    return Response(b"".join([header, *binaries]), 200, headers, "application/octet-stream")


def _to_rows(artifact: Artifact, tensors: dict[str, Tensor]) -> rows.Rows:
    (name, first), n_columns = next(iter(tensors.items())), len(artifact.column_names)
    is_column = artifact.encoder is not None and name in artifact.column_names
    if len(tensors) == 1 and not is_column:
        matrix = first if first.ndim == 2 else first.reshape((-1, 1) if n_columns == 1 else (1, -1))
        if matrix.dtype == object:
            return rows.from_lists(artifact, matrix.tolist())
        return rows.from_array(artifact, matrix)
    if artifact.encoder is None:
        raise field_error("inputs", f"this model takes one input, of shape [rows, {n_columns}].")
    if any(len(tensor) != len(first) for tensor in tensors.values()):
        raise field_error(
            "inputs",
            "columns must all have one shape, [rows] or [rows, 1], or for vectors [rows, length].",
        )
    return rows.from_columns(
        artifact.encoder, {name: _as_column(tensor) for name, tensor in tensors.items()}
    )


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
    outputs = {"predictions": (datatype, [-1]), "scores": per_function, "distances": per_function}
    if artifact.model.sigmoids is not None:
        outputs["probabilities"] = "FP64", [-1, len(artifact.classes or [])]
    return outputs
