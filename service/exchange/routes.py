"""Routes for exporting and importing models."""

import asyncio
import io
import json
import zipfile
from typing import IO, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation

from service.access.guard import needs
from service.errors import InvalidError, field_error
from service.exchange.libsvm_export import export_libsvm
from service.exchange.libsvm_import import import_libsvm
from service.exchange.libsvm_limits import differences
from service.exchange.refusal import cannot_import
from service.formats.compression import expanded, explaining_damage, member_names, open_archive
from service.models.artifact import Artifact
from service.models.cache import LoadedModel
from service.models.names import Name
from service.models.routes import ModelsDep, ReferenceText, RegistryDep
from service.storage.packing import MANIFEST
from service.web import bodies
from service.web.dependencies import OnceDep
from service.web.openapi import request_body
from svm_engine.errors import FitError

router = APIRouter(prefix="/models", tags=["export and import"], dependencies=needs("train"))

Format = Literal["bundle", "libsvm", "onnx"]
_ZIP, _TEXT, _BINARY = "application/zip", "text/plain", "application/octet-stream"


class ImportRequest(BaseModel, extra="forbid"):
    name: Name = Field(description="The model becomes this name's next version.")
    range: SkipValidation[Any] = Field(
        None, description="svm-scale's range file.", json_schema_extra={"format": "binary"}
    )
    n_features: int | None = Field(
        None, ge=1, description="For a LIBSVM model whose files do not use the last features."
    )


class Imported(BaseModel):
    model: str = Field(examples=["xor@1"])


@router.get(
    "/{ref}/export",
    response_class=Response,
    responses={200: {"content": {_ZIP: {}, _TEXT: {}, _BINARY: {}}}},
)
async def export_model(
    ref: ReferenceText, models: ModelsDep, format: Format = "bundle"
) -> Response:
    """A LIBSVM model that needs scaling comes in a zip archive, with its range file."""
    loaded = await models.get(ref)
    stem = f"{loaded.version.name}-{loaded.version.version}"
    content, suffix, media_type = await asyncio.to_thread(_export, loaded, format, stem)
    headers = {
        "Content-Disposition": f'attachment; filename="{stem}{suffix}"',
        "X-Model": loaded.version.reference,
    }
    if format == "libsvm" and (warnings := differences(loaded.artifact)):
        headers["X-Warnings"] = json.dumps(warnings)
    return Response(content, headers=headers, media_type=media_type)


def _export(loaded: LoadedModel, format: Format, stem: str) -> tuple[bytes, str, str]:
    if format == "bundle":
        from service.exchange.bundle import export_bundle  # its schema is slow to build

        return export_bundle(loaded.artifact), ".svm.zip", _ZIP
    if format == "onnx":
        try:
            from service.exchange.onnx_export import export_onnx
        except ImportError as error:
            message = "ONNX needs the server's svm-service installed with the extra `onnx`."
            raise InvalidError(message, code="cannot_export") from error
        return export_onnx(loaded.artifact, stem), ".onnx", _BINARY
    model, ranges = export_libsvm(loaded.artifact)
    if ranges is None:
        return model.encode(), ".model", _TEXT
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{stem}.model", model)
        archive.writestr(f"{stem}.range", ranges)
    return file.getvalue(), ".libsvm.zip", _ZIP


@router.post("/import", status_code=201, openapi_extra=request_body(ImportRequest))
async def import_model(
    request: Request, response: Response, registry: RegistryDep, models: ModelsDep, once: OnceDep
) -> Imported:
    """Take a bundle, or a LIBSVM model. Nothing in it is unpickled or run."""
    try:
        fields, file = await bodies.fields_and_file(request, other_file="range")
        asked = bodies.validate(ImportRequest, fields)
        if file is None or not (asked.range is None or hasattr(asked.range, "read")):
            raise field_error("file", "upload files, as with curl -F file=@model -F range=@range.")
        parts = [asked.name, str(asked.n_features), asked.range, file]
        model = await once(
            parts, lambda receipt: registry.add(asked.name, _read_usable(file, asked), receipt)
        )
    finally:
        await request.close()
    models.forget()
    response.headers["Location"] = f"/models/{model}"
    return Imported(model=model)


def _read_usable(file: IO[bytes], asked: ImportRequest) -> Artifact:
    try:
        artifact = _read(file, asked)
        artifact.model.warm_up()
    except FitError as error:
        raise cannot_import("its kernel values overflow") from error
    return artifact


def _read(file: IO[bytes], asked: ImportRequest) -> Artifact:
    texts = [] if asked.range is None else [_text_of(asked.range)]
    if file.read(4) == b"PK\x03\x04":
        with explaining_damage(), open_archive(file) as archive:
            if MANIFEST in archive.namelist():
                return _read_bundle(archive, asked)
            texts += [_decode(archive.read(name)) for name in member_names(archive)[:3]]
    else:
        texts.append(_text_of(file))
    models = [text for text in texts if text.startswith("svm_type")]
    if len(models) != 1 or len(texts) > 2:
        raise cannot_import(
            "send a bundle, or one LIBSVM model with at most one range file. Pickles and joblib "
            "files are never read, because they can run code"
        )
    texts.remove(models[0])
    return import_libsvm(models[0], texts[0] if texts else None, asked.n_features)


def _read_bundle(archive: zipfile.ZipFile, asked: ImportRequest) -> Artifact:
    from service.exchange.bundle import import_bundle

    for name in sorted(asked.model_fields_set - {"name"}):
        raise field_error(name, "it applies to LIBSVM models, not to a bundle.")
    return import_bundle(archive)


def _text_of(file: IO[bytes]) -> str:
    with expanded(file) as content:
        return _decode(content.read())


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").lstrip()
