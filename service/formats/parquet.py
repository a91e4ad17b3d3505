"""Parquet files."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from service.cells.text import tidy
from service.errors import shown
from service.formats.arrow import ArrowColumn, is_text
from service.formats.column import Column
from service.formats.compression import check_expanded_size
from service.formats.options import Expected
from service.formats.table import Table, check_size, told_apart, unreadable

_LONGEST_QUANTITY = 40


def read_parquet(content: bytes, expected: Expected) -> Table:
    """A pandas index labels rows, so it is a column only for a caller who names it."""
    try:
        table = _read(content)
        index = (table.schema.pandas_metadata or {}).get("index_columns", ["__index_level_0__"])
        wanted = set(map(tidy, expected.names))
        unwanted = [n for n in table.column_names if n in index and tidy(n) not in wanted]
    except (pa.ArrowException, OSError, ValueError, TypeError, AttributeError) as error:
        raise unreadable(f"The Parquet file cannot be read: {error}") from error
    kept = [at for at, name in enumerate(table.column_names) if name not in unwanted]
    check_size(table.num_rows, len(kept))
    names, repeated = told_apart([table.field(at).name for at in kept])
    result = Table(names, [_column(table.column(at)) for at in kept], repeated=repeated)
    named = [name for name in unwanted if not name.startswith("__index_level_")]
    if named and expected.container is None:
        return result.warn(
            f"The index was left out: {shown(named)}. To use it, list it in `features`."
        )
    return result


def _read(content: bytes) -> Any:
    metadata = pyarrow.parquet.read_metadata(pa.BufferReader(content))
    check_size(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_expanded_size(sum(group.total_byte_size for group in groups))
    # Text stays coded, or one long value in every row could fill the memory.
    columns = map(metadata.schema.column, range(metadata.num_columns))
    texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
    table = pyarrow.parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts).read()
    table.validate(full=True)
    return table


def _column(cells: Any) -> Column:
    """Text is spelt out where that costs little, since it may be numbers or dates."""
    if not pa.types.is_dictionary(cells.type):
        return ArrowColumn(cells)
    kind, dictionaries = cells.type.value_type, [chunk.dictionary for chunk in cells.chunks]
    if is_text(kind):
        longest = max((pc.max(pc.binary_length(d)).as_py() or 0 for d in dictionaries), default=0)
        stays_coded = longest > _LONGEST_QUANTITY or 20 * sum(map(len, dictionaries)) < len(cells)
    else:
        stays_coded = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
    return ArrowColumn(cells if stays_coded else cells.cast(kind))
