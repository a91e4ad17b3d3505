"""Saying why a model cannot go out or come in."""

from service.errors import InvalidError, shown
from service.models.artifact import Artifact


def cannot_export(format: str, reason: str) -> InvalidError:
    message = f"{format} cannot hold this model: {reason}. The format `bundle` can."
    return InvalidError(message, {"field": "format"}, code="cannot_export")


def cannot_import(reason: str, *details: dict[str, int]) -> InvalidError:
    return InvalidError(f"The model cannot be imported: {reason}.", *details, code="cannot_import")


def require_plain_numbers(artifact: Artifact, format: str) -> None:
    """What the formats of other tools have in common."""
    for column in artifact.encoder.schema.columns if artifact.encoder else []:
        if column.kind != "number":
            reason = f"it takes only numbers, and column {shown(column.name)} is {column.kind}"
            raise cannot_export(format, reason)
    if artifact.kernel.type in ("laplacian", "precomputed"):
        raise cannot_export(format, f"it has no counterpart of the {artifact.kernel.type} kernel")
