"""Writing JSON that may hold NumPy arrays."""

from typing import Any

import orjson


def json_bytes(content: Any) -> bytes:
    options = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    return orjson.dumps(content, default=lambda array: array.tolist(), option=options)
