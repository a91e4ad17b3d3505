"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from service.cells.text import tidy
from service.errors import TooLargeError, listed
from service.formats.arrow import ArrowColumn, is_text
from service.formats.column import Column
from service.formats.compression import check_expanded_size
from service.formats.options import Expected
from service.formats.table import Table, check_size, told_apart, unreadable
from service.settings import MEGABYTE, limits

_LONGEST_QUANTITY = 40
_BUFFER_BYTES = 2**16  # for each column
# Cells are held as they were read, as values, and as features before and after scaling.
_MEMORY_PER_BYTE = 5


def read_parquet(file: IO[bytes], expected: Expected, size: int | None) -> Iterator[Table]:
    with _explaining_damage():
        metadata = _read_footer(file)
        # Text stays coded, or one long value in every row could fill the memory.
        columns = map(metadata.schema.column, range(metadata.num_columns))
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        source = pyarrow.parquet.ParquetFile(
            file, read_dictionary=texts, buffer_size=_BUFFER_BYTES, pre_buffer=False
        )
        for part in _parts(source, size):
            part.validate(full=True)
            yield _to_table(part, expected)


def unpacked_size(file: IO[bytes]) -> int:
    """Going by its footer. A run of equal values takes next to nothing in the file itself."""
    with _explaining_damage():
        return _unpacked_size(_read_footer(file))


def _read_footer(file: IO[bytes]) -> Any:
    metadata = pyarrow.parquet.read_metadata(file)
    check_size(metadata.num_rows, metadata.num_columns)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_expanded_size(sum(group.total_byte_size for group in groups))
    return metadata


def _unpacked_size(metadata: Any) -> int:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    columns = (group.column(at) for group in groups for at in range(group.num_columns))
    return sum(max(8 * column.num_values, column.total_uncompressed_size) for column in columns)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except MemoryError:  # PyArrow's is one of its own exceptions too
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, AttributeError) as error:
        raise unreadable(f"The Parquet file cannot be read: {error}") from error


def _parts(source: Any, size: int | None) -> Iterator[Any]:
    unpacked = max(1, _unpacked_size(source.metadata))
    if size is not None and unpacked > 2 * size:
        n_rows = max(1, source.metadata.num_rows * 2 * size // unpacked)
        return (pa.Table.from_batches([batch]) for batch in source.iter_batches(n_rows))
    if _MEMORY_PER_BYTE * unpacked > (most := limits().max_job_memory_mb) * MEGABYTE:
        raise TooLargeError(
            f"The file unpacks to {unpacked / MEGABYTE:,.0f} MB, and reading it whole would pass "
            f"the limit of {most:,.0f} MB of memory. Send fewer rows or columns, or raise "
            "SVM_MAX_JOB_MEMORY_MB.",
            code="job_too_large",
        )
    return iter([source.read()])


def _to_table(table: Any, expected: Expected) -> Table:
    """A pandas index labels rows, so it is a column only for a caller who names it."""
    index = (table.schema.pandas_metadata or {}).get("index_columns", ["__index_level_0__"])
    wanted = set(map(tidy, [*expected.names, *expected.kept]))
    unwanted = [n for n in table.column_names if n in index and tidy(n) not in wanted]
    kept = [at for at, name in enumerate(table.column_names) if name not in unwanted]
    check_size(table.num_rows, len(kept))
    names, repeated = told_apart([table.field(at).name for at in kept])
    columns = [_column(table.column(at)) for at in kept]
    result = Table(names, columns, repeated=repeated, format="parquet")
    named = [name for name in unwanted if not name.startswith("__index_level_")]
    if named and expected.container is None:
        return result.warn(
            f"The index was left out: {listed(named)}. To use it, list it in `features`."
        )
    return result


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
