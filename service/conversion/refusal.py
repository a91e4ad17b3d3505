"""Saying why an estimator cannot be published."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from service.errors import InvalidError

_LIBRARIES = ("sklearn", "svm_engine")


class UnsupportedError(Exception):
    """The reason alone. `naming` adds the step that it is about."""


def cannot_publish(reason: str, *details: dict[str, Any]) -> InvalidError:
    return InvalidError(
        f"The model cannot be published: {reason}.", *details, code="cannot_publish"
    )


@contextmanager
def naming(step: Any, path: str) -> Iterator[None]:
    """`path` is the step's name within its pipeline, as `set_params` spells it."""
    try:
        yield
    except UnsupportedError as error:
        kind = type(step).__name__
        subject = f"the step {path!r} ({kind})" if path else kind
        raise cannot_publish(f"{subject} {error}", {"step": path or kind}) from None


def within(path: str, name: str) -> str:
    return f"{path}__{name}" if path else name


def library_of(step: Any) -> str:
    return type(step).__module__.partition(".")[0]


def kind_of(step: Any) -> str | None:
    """Its class's name. A class from elsewhere has none, since a subclass may compute anything."""
    return type(step).__name__ if library_of(step) in _LIBRARIES else None
