"""The HTTP service that trains and serves the engine's models, and its client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from service.errors import ServiceError

if TYPE_CHECKING:
    from service.client import Client

__all__ = ["Client", "ServiceError"]


def __getattr__(name: str) -> Any:
    if name != "Client":  # loaded on first use, since servers and workers do not need it
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module("service.client").Client
