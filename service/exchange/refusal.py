"""Saying why a model cannot go out or come in."""

from service.errors import InvalidError


def cannot_export(format: str, reason: str, advice: str | None = None) -> InvalidError:
    """`advice` says how to train a model that the format can hold."""
    message = f"{format} cannot hold this model: {reason}. The format `bundle` can."
    message += f" {advice}" if advice else ""
    return InvalidError(message, {"field": "format"}, code="cannot_export")


def cannot_import(reason: str, *details: dict[str, int]) -> InvalidError:
    return InvalidError(f"The model cannot be imported: {reason}.", *details, code="cannot_import")
