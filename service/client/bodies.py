"""From arrays, DataFrames, records and paths to the bodies of requests."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from service.errors import InvalidError, field_error
from service.json_bytes import json_bytes

_JSON = {"Content-Type": "application/json"}


def is_file(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(data, "read")


def open_file(data: Any) -> Any:
    return nullcontext(data) if hasattr(data, "read") else Path(data).open("rb")


@contextmanager
def request_body(fields: dict[str, Any], data: Any, y: Any = None) -> Iterator[dict[str, Any]]:
    """Keyword arguments for httpx."""
    # JSON would turn C=inf into null, which means the default.
    fields = {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
        if value is not None
    }
    is_frame = hasattr(data, "columns")
    is_records = isinstance(data, list) and bool(data) and isinstance(data[0], dict)
    if y is not None and ("target" in fields or is_records or is_file(data)):
        raise field_error("y", "give y with an array or a DataFrame, or else name a `target`.")
    if is_frame:
        data, target = _to_parquet(data, y)
        fields |= {"target": target} if target else {}
    if is_file(data):
        with open_file(data) as file:
            yield form(fields, file=file)
        return
    if data is not None:
        fields["records" if is_records else "X"] = (
            data.toarray() if hasattr(data, "toarray") else data
        )
    yield {"content": json_bytes(fields | ({} if y is None else {"y": y})), "headers": _JSON}


def form(fields: dict[str, Any], **files: IO[bytes]) -> dict[str, Any]:
    texts = {k: v if isinstance(v, str) else json_bytes(v).decode() for k, v in fields.items()}
    return {"data": texts, "files": {name: (name, file) for name, file in files.items()}}


def _to_parquet(frame: Any, y: Any) -> tuple[IO[bytes], str | None]:
    """Parquet keeps the columns' types. `y` becomes a column, whose name is returned."""
    import pyarrow as pa
    import pyarrow.parquet

    target = None
    try:
        is_pandas = hasattr(frame, "iloc")
        table = pa.Table.from_pandas(frame, preserve_index=False) if is_pandas else pa.table(frame)
        if y is not None:
            target = "y"
            while target in table.column_names:
                target += "_"
            table = table.append_column(target, pa.array(y, from_pandas=True))
    except (pa.ArrowException, ValueError) as error:
        raise InvalidError(f"The DataFrame cannot be sent: {error}") from error
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file, target


def tensor_body(array: Any) -> dict[str, Any]:
    """Numbers as they lie in memory, which spares both sides the text."""
    content = array.astype("<f8", copy=False).tobytes()
    tensor = {"name": "", "shape": array.shape, "datatype": "FP64"}
    header = json_bytes({"inputs": [tensor | {"parameters": {"binary_data_size": len(content)}}]})
    return {
        "content": header + content,
        "headers": {"Inference-Header-Content-Length": str(len(header))},
    }
