"""A Python client of the HTTP API. It loads neither the engine nor the server."""

from service.client.client import Client

__all__ = ["Client"]
