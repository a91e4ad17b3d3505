"""Tables that PyArrow has read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from service.datasets.compression import check_expanded_size
from service.datasets.table import Column, Table, check_size, unreadable
from service.errors import shown


def from_arrow(
    table: Any, names: list[str], respell: Callable[[Any], Any] | None = None
) -> list[Column]:
    """`respell` is applied to each distinct value of the columns that are not numbers."""
    check_size(table.num_rows, table.num_columns)
    rows, columns = np.arange(table.num_rows), []
    for name, array in zip(names, table.columns, strict=True):
        coded = None
        if pa.types.is_dictionary(array.type) and _is_text(array.type.value_type):
            coded = array.unify_dictionaries().combine_chunks()
        elif pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if pa.types.is_nested(array.type):
            raise unreadable(f"Column {shown(name)} holds lists or objects.", {"column": name})
        if pa.types.is_floating(array.type) or pa.types.is_integer(array.type):
            columns.append(Column(name, rows, array.cast(pa.float64(), safe=False).to_numpy()))
            continue
        if coded is None:
            array = array if pa.types.is_boolean(array.type) else array.cast(pa.large_string())
            coded = pc.dictionary_encode(array.combine_chunks())
        values = coded.dictionary.cast(
            pa.bool_() if array.type == pa.bool_() else pa.large_string()
        )
        values = [*values.to_pylist(), *[None] * (coded.null_count > 0)]
        codes = coded.indices.cast(pa.int64()).fill_null(len(values) - 1).to_numpy()
        columns.append(
            Column(name, rows, None, list(map(respell, values)) if respell else values, codes)
        )
    return columns


def _is_text(kind: Any) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def read_parquet(content: bytes) -> Table:
    try:
        metadata = pyarrow.parquet.read_metadata(pa.BufferReader(content))
        check_size(metadata.num_rows, metadata.num_columns)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        check_expanded_size(sum(group.total_byte_size for group in groups))
        # Text stays coded, or one long value in every row could fill the memory.
        texts = [field.name for field in metadata.schema.to_arrow_schema() if _is_text(field.type)]
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
        table = file.read([name for name in file.schema_arrow.names if name != "__index_level_0__"])
        return Table(from_arrow(table, table.column_names))
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise unreadable(f"The Parquet file cannot be read: {error}") from error
