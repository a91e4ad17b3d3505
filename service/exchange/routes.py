"""Routes for exporting and importing models."""

import io
import zipfile
from typing import IO, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation

from service.access.guard import needs
from service.database.idempotency import Receipt, once
from service.errors import InvalidError, field_error
from service.exchange.libsvm_export import export_libsvm
from service.exchange.libsvm_import import import_libsvm
from service.exchange.libsvm_limits import differences
from service.exchange.refusal import cannot_import
from service.formats.compression import expanded, explaining_damage, member_names, open_archive
from service.heavy.process import Context
from service.heavy.requests import offload
from service.models.artifact import Artifact
from service.models.cache import LoadedModel, load_in_pool
from service.models.lineage import Tags
from service.models.names import Name
from service.models.registry import Registry
from service.models.routes import ModelsDep, ReferenceText
from service.storage.packing import MANIFEST
from service.web import bodies
from service.web.bodies import Body
from service.web.dependencies import IdempotencyKey
from service.web.openapi import request_body
from service.web.responses import Reply, warnings_header
from svm_engine.errors import FitError

router = APIRouter(prefix="/models", tags=["export and import"], dependencies=needs("train"))

Format = Literal["bundle", "libsvm", "onnx"]
_ZIP, _TEXT, _BINARY = "application/zip", "text/plain", "application/octet-stream"


class ImportRequest(BaseModel, extra="forbid"):
    name: Name = Field(description="The model becomes this name's next version.")
    tags: Tags = Field(default_factory=dict)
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
async def export_model(request: Request, ref: ReferenceText, format: Format = "bundle") -> Response:
    """A LIBSVM model that needs scaling comes in a zip archive, with its range file."""
    return (await offload(request, "report", _export_reply, ref, format)).to_response()


def _export_reply(context: Context, ref: str, format: Format) -> Reply:
    context.expect_long_work()
    loaded = load_in_pool(context, ref)
    stem = f"{loaded.version.name}-{loaded.version.version}"
    content, suffix, media_type = _export(loaded, format, stem)
    headers = {
        "Content-Disposition": f'attachment; filename="{stem}{suffix}"',
        "X-Model": loaded.version.reference,
    }
    if format == "libsvm":
        headers |= warnings_header(differences(loaded.artifact))
    return Reply.of(content, media_type, headers)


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
    request: Request, response: Response, models: ModelsDep, idempotency_key: IdempotencyKey = None
) -> Imported:
    """Take a bundle, or a LIBSVM model. Nothing in it is unpickled or run."""
    body = await bodies.receive_body(request)
    model = await offload(request, "upload", _import, body, idempotency_key)
    models.forget()
    response.headers["Location"] = f"{request.app.root_path}/models/{model}"
    return Imported(model=model)


def _import(context: Context, body: Body, key: str | None) -> str:
    with body.parsed(other_file="range") as (fields, file, _):
        asked, registry = bodies.validate(ImportRequest, fields), Registry(context.files)
        if file is None or not (asked.range is None or hasattr(asked.range, "read")):
            raise field_error("file", "upload the model, and any `range`, as files in a form.")
        content = ["/models/import", asked.name, str(asked.n_features), asked.range, file]
        if asked.tags:  # only then, since the digests of earlier requests are stored
            content.append(asked.tags)

        def add(receipt: Receipt) -> str:
            return registry.add(asked.name, _read_usable(file, asked), receipt, asked.tags)

        return once(context.files.database, key, content, add)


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

    if misplaced := asked.model_fields_set - {"name", "tags"}:
        raise field_error(min(misplaced), "it applies to LIBSVM models, not to a bundle.")
    return import_bundle(archive)


def _text_of(file: IO[bytes]) -> str:
    with expanded(file) as content:
        return _decode(content.read())


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace").lstrip()
