"""From arrays, DataFrames, records and paths to the bodies of requests."""

import io
import math
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from service.errors import InvalidError, field_error
from service.json_bytes import json_bytes

_JSON = {"Content-Type": "application/json"}


def is_file(data: Any) -> bool:
    return isinstance(data, str | os.PathLike) or hasattr(data, "read")


@contextmanager
def open_file(data: Any) -> Iterator[IO[bytes]]:
    """A pipe is copied first, since an upload states its length and may be sent again."""
    with nullcontext(data) if hasattr(data, "read") else Path(data).open("rb") as file:
        if file.seekable():
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            copy.seek(0)
            yield copy


@contextmanager
def request_body(fields: dict[str, Any], data: Any, y: Any = None) -> Iterator[dict[str, Any]]:
    """Keyword arguments for httpx."""
    # JSON would turn C=inf into null, which means the default.
    fields = {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
        if value is not None
    }
    if isinstance(y, str):
        raise field_error("y", f"it holds the targets. To name a column, give target={y!r}.")
    if getattr(y, "shape", ())[1:] == (1,):
        y = y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0]
    data, target = as_sent(data, y, has_target="target" in fields)
    fields |= {"target": target} if target else {}
    if is_file(data):
        with open_file(data) as file:
            yield form(fields, file=file)
        return
    if data is not None:
        fields[field_for(data)] = data
    fields |= {} if y is None else {"y": y}
    yield {"content": to_json(fields), "headers": _JSON}


def as_sent(data: Any, y: Any = None, *, has_target: bool = False) -> tuple[Any, str | None]:
    """A DataFrame becomes a file, with `y` as the column whose name is returned."""
    data = data.to_frame() if hasattr(data, "to_frame") else data
    if y is not None and (has_target or field_for(data) == "records" or is_file(data)):
        raise field_error("y", "give it with an array or a DataFrame, or else name a `target`.")
    if hasattr(data, "columns"):
        return _to_parquet(data, y)
    return data.toarray() if hasattr(data, "toarray") else data, None


def field_for(data: Any) -> str:
    return "records" if isinstance(data, list) and data and isinstance(data[0], dict) else "X"


def is_array_of_numbers(data: Any) -> bool:
    is_numbers = getattr(getattr(data, "dtype", None), "kind", "O") in "fiu"
    return is_numbers and hasattr(data, "tobytes") and data.ndim == 2


def to_json(value: Any) -> bytes:
    return json_bytes(value, _to_plain)


def _to_plain(value: Any) -> Any:
    """For arrays, and for the values that pandas has types of its own for."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return None if str(value) in ("<NA>", "NaT") else str(value)


def form(fields: dict[str, Any], **files: IO[bytes]) -> dict[str, Any]:
    texts = {k: v if isinstance(v, str) else to_json(v).decode() for k, v in fields.items()}
    return {
        "data": texts,
        "files": {name: (_name_of(file, name), file) for name, file in files.items()},
    }


def _name_of(file: IO[bytes], default: str) -> str:
    path = getattr(file, "name", None)
    return Path(path).name if isinstance(path, str) else default


def _to_parquet(frame: Any, y: Any) -> tuple[IO[bytes], str | None]:
    """Parquet keeps the columns' types. `y` becomes a column, whose name is returned."""
    import pyarrow as pa
    import pyarrow.parquet

    target = None
    try:
        if hasattr(frame, "iloc"):
            _check_apart(frame, y)
            table = pa.Table.from_pandas(_spell_ranges(frame), preserve_index=False)
        else:
            table = pa.table(frame)
        if y is not None:
            target = "y"
            while target in table.column_names:
                target += "_"
            y = _spell_ranges(y.to_frame()).iloc[:, 0] if hasattr(y, "iloc") else y
            table = table.append_column(target, pa.array(y, from_pandas=True))
        pyarrow.parquet.write_table(table, file := io.BytesIO())
    except (pa.ArrowException, ValueError) as error:
        raise InvalidError(f"The DataFrame cannot be sent: {error}") from error
    return file, target


def _check_apart(frame: Any, y: Any) -> None:
    name = getattr(y, "name", None)
    if name in frame.columns and frame[name].equals(y):
        raise field_error("y", f"it is also a column, so give target={name!r} in its place.")


def _spell_ranges(frame: Any) -> Any:
    """Intervals, as from `pandas.cut`, and periods become text."""
    return frame.astype({name: "string" for name, kind in frame.dtypes.items() if _is_range(kind)})


def _is_range(kind: Any) -> bool:
    own = kind.categories.dtype if hasattr(kind, "categories") else kind
    return str(own).startswith(("interval", "period"))


def tensor_body(array: Any) -> dict[str, Any]:
    """Numbers as they lie in memory, which spares both sides the text."""
    content = array.astype("<f8", copy=False).tobytes()
    tensor = {"name": "", "shape": array.shape, "datatype": "FP64"}
    inputs = [tensor | {"parameters": {"binary_data_size": len(content)}}]
    header = json_bytes({"inputs": inputs, "outputs": [{"name": "predictions"}]})
    return {
        "content": header + content,
        "headers": {"Inference-Header-Content-Length": str(len(header))},
    }
