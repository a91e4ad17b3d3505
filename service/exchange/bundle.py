"""Our own format: an artifact's plain data, packed without pickle."""

import io
import zipfile

from pydantic import (
    ValidationError,
)

from service.exchange.bundle_checks import CheckedBundle
from service.exchange.refusal import cannot_import
from service.json_bytes import json_bytes
from service.models.artifact import Artifact
from service.models.scores import headline_scores
from service.models.upgrades import FORMAT_VERSION, upgraded
from service.models.verdict import verdict_on
from service.storage.packing import pack, unpack

_SIGNS_OF_DAMAGE = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    ArithmeticError,
    StopIteration,
    RuntimeError,
)


def export_bundle(artifact: Artifact) -> bytes:
    pack(artifact.to_plain(), file := io.BytesIO(), zipfile.ZIP_DEFLATED)
    return file.getvalue()


def import_bundle(archive: zipfile.ZipFile) -> Artifact:
    try:
        plain = unpack(archive)
        if isinstance(version := plain["format_version"], int) and version > FORMAT_VERSION:
            raise cannot_import("a newer svm-service wrote the bundle; upgrade this one")
        checked = CheckedBundle.model_validate(upgraded(plain))
        artifact = Artifact.from_plain(checked.model_dump(by_alias=True, exclude_unset=True))
        # Metrics are free JSON, so the test is whether what reads them can.
        verdict_on(artifact)
        json_bytes(headline_scores(artifact.notes.metrics))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:3]))[:100] or "its parts"
        raise cannot_import(f"the bundle is damaged at {place}: {fault['msg']}") from error
    except _SIGNS_OF_DAMAGE as error:
        raise cannot_import(f"the bundle is damaged: {str(error)[:100]}") from error
    return artifact
