"""Writing JSON that may hold NumPy arrays."""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import orjson

_TO_LIST = methodcaller("tolist")


def json_bytes(content: Any, convert: Callable[[Any], Any] = _TO_LIST) -> bytes:
    """`convert` gets what orjson cannot write itself, such as a strided array."""
    return orjson.dumps(content, convert, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS)
