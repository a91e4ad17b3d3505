"""The HTTP service that trains and serves the engine's models, and its client."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from service.errors import ServiceError

if TYPE_CHECKING:
    from service.client import Client
    from service.conversion import save
    from service.offline import load

__all__ = ["Client", "ServiceError", "load", "save"]

# Loaded on first use, since servers and workers need none of them.
_MODULES = {"Client": "client", "load": "offline", "save": "conversion"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"service.{_MODULES[name]}"), name)
