"""Parsing users' JSON."""

from typing import Any

from pydantic_core import from_json

from service.settings import DEEPEST_JSON, limits


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError. NaN, which Python's json writes, is taken, so its cell can be named."""
    value = from_json(text)
    if (most := limits().max_json_depth) < DEEPEST_JSON:
        level = [value]
        for _ in range(most):
            nested = (item.values() if isinstance(item, dict) else item for item in _nests(level))
            level = [child for children in nested for child in children]
        if _nests(level):
            raise ValueError(f"it nests deeper than the limit of {most} levels")
    return value


def _nests(values: list[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, list | dict)]
