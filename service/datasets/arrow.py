"""Tables that PyArrow has read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from service.datasets.table import Column, Table, check_size, unreadable
from service.errors import shown


def from_arrow(
    table: Any, names: list[str], respell: Callable[[Any], Any] | None = None
) -> list[Column]:
    """`respell` is applied to each distinct value of the columns that are not numbers."""
    check_size(table.num_rows, table.num_columns)
    rows, columns = np.arange(table.num_rows), []
    for name, array in zip(names, table.columns, strict=True):
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_nested(array.type):
            raise unreadable(f"Column {shown(name)} holds lists or objects.", {"column": name})
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
            columns.append(Column(name, rows, array.cast(pa.float64(), safe=False).to_numpy()))
            continue
        if not pa.types.is_boolean(array.type):
            array = array.cast(pa.large_string())
        coded = pc.dictionary_encode(array.combine_chunks(), null_encoding="encode")
        values, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.int64)
        columns.append(
            Column(name, rows, None, list(map(respell, values)) if respell else values, codes)
        )
    return columns


def read_parquet(content: bytes) -> Table:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read([name for name in file.schema_arrow.names if name != "__index_level_0__"])
        return Table(from_arrow(table, table.column_names))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise unreadable(f"The Parquet file cannot be read: {error}") from error
