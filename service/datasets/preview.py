"""What a file holds, as training will read it."""

from typing import IO

import numpy as np
from pydantic import BaseModel, Field

from service.cells.text import is_single_value, written
from service.formats.column import Column
from service.formats.options import ReadOptions
from service.formats.reading import read_file
from service.formats.table import Table
from service.schema.conventions import MARKS
from service.schema.inference import Inferred
from service.schema.labels import MOST_AUTOMATIC_CLASSES
from service.schema.parsing import fault_error, is_missing, warnings_about
from service.schema.selection import locate_kinds, understand
from service.schema.survey import Kind
from svm_engine.arrays import BoolArray

_ROWS_LOOKED_AT, _EXAMPLES, _LONGEST_EXAMPLE = 20, 3, 40
_ROWS_THAT_SHOW_MANY, _LONGEST_VALUE = 200, 200


class PreviewOptions(ReadOptions):
    column_types: dict[str, Kind] = Field(default={}, description="Overrides what is inferred.")


class ColumnSummary(BaseModel):
    name: str
    type: str
    missing: int
    examples: list[str] = Field([], description="Its first few distinct values.")
    values: list[str] | None = Field(None, description="All of them, commonest first, if few.")


class ReadAs(BaseModel):
    """What was given, or else found."""

    format: str
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    sheets: list[str] = []


class Preview(BaseModel):
    n_rows: int
    n_columns: int
    columns: list[ColumnSummary] = Field(description="Empty for a LIBSVM file.")
    warnings: list[str]
    read_as: ReadAs | None = None


def preview(file: IO[bytes], options: ReadOptions) -> Preview:
    data = read_file(file, options)
    if not isinstance(data, Table):
        n_rows, width = data.to_dataset().X.shape
        read_as = ReadAs(format="libsvm")
        return Preview(n_rows=n_rows, n_columns=width, columns=[], warnings=[], read_as=read_as)
    kinds = options.column_types if isinstance(options, PreviewOptions) else {}
    understood = understand(data, options, locate_kinds(data, kinds))
    table, inferred = understood.table, understood.inference.columns
    useful = [column.parsed for column in inferred if not column.useless]
    # Training may leave such a column out, so a fault in it is no reason to refuse the file.
    faults = [fault_error(table, parsed.faults).message for parsed in useful if parsed.faults]
    doubts = (d for parsed in useful for d in parsed.doubts if not (d.fault or d.is_unknown))
    advice = filter(None, (column.advice for column in inferred))
    return Preview(
        n_rows=len(table),
        n_columns=len(inferred),
        columns=list(map(_summarise_column, inferred, table.columns, strict=True)),
        warnings=[*table.warnings, *faults, *advice, *warnings_about(doubts, table.place)],
        read_as=_read_as(table, understood.inference.conventions & MARKS),
    )


def _read_as(table: Table, marks: set[str]) -> ReadAs:
    container = table.container
    return ReadAs(
        format=table.format,
        header=container.has_names,
        delimiter=container.delimiter,
        encoding=container.encoding,
        decimal=min(marks) if len(marks) == 1 else None,
        sheet=container.sheet,
        sheets=list(table.sheets),
    )


def _few_values(column: Column, is_gap: BoolArray) -> list[str] | None:
    rows = np.flatnonzero(~is_gap)
    for some in (rows[:_ROWS_THAT_SHOW_MANY], rows):
        distinct = column.take(some).distinct
        are_few = len(distinct.cells) <= MOST_AUTOMATIC_CLASSES
        if not (are_few and all(map(is_single_value, distinct.cells))):
            return None
    by_count = sorted(zip(distinct.counts, distinct.cells, strict=True), key=lambda pair: -pair[0])
    texts = list(dict.fromkeys(written(cell) for _, cell in by_count))
    return texts if all(len(text) <= _LONGEST_VALUE for text in texts) else None


def _summarise_column(inferred: Inferred, column: Column) -> ColumnSummary:
    is_gap = is_missing(inferred.parsed.values)
    rows = np.flatnonzero(~is_gap)[:_ROWS_LOOKED_AT]
    if inferred.schema.kind == "number":  # as it was read, to show how its separators were taken
        spelt = [f"{number:.15g}" for number in np.asarray(inferred.parsed.values)[rows]]
    else:
        cells = column.take(rows).distinct.cells
        spelt = [written(cell) if is_single_value(cell) else str(cell) for cell in cells]
    examples = dict.fromkeys(text[:_LONGEST_EXAMPLE] for text in spelt)
    return ColumnSummary(
        name=inferred.schema.name,
        type=inferred.type,
        missing=int(is_gap.sum()) - sum(len(fault.rows) for fault in inferred.parsed.faults),
        examples=list(examples)[:_EXAMPLES],
        values=_few_values(column, is_gap),
    )
