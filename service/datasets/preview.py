"""What a file holds, as training will read it."""

from typing import IO, Any

import numpy as np
from pydantic import BaseModel, Field

from service.cells.text import is_single_value, written
from service.formats.column import Column
from service.formats.options import ReadOptions
from service.formats.reading import read_file
from service.formats.table import Table
from service.schema.inference import Inferred
from service.schema.parsing import fault_error, is_missing, warnings_about
from service.schema.selection import understand

_ROWS_LOOKED_AT, _EXAMPLES, _LONGEST_EXAMPLE = 20, 3, 40


class ColumnSummary(BaseModel):
    name: str
    type: str
    missing: int
    examples: list[str] = Field([], description="Its first few distinct values.")


def summarise(file: IO[bytes], options: ReadOptions) -> dict[str, Any]:
    data = read_file(file, options)
    if not isinstance(data, Table):
        n_rows, width = data.to_dataset().X.shape
        return {"n_rows": n_rows, "n_columns": width, "columns": [], "warnings": []}
    understood = understand(data, options, {})
    table, inferred = understood.table, understood.inference.columns
    useful = [column.parsed for column in inferred if not column.useless]
    # Training may leave such a column out, so a fault in it is no reason to refuse the file.
    faults = [fault_error(table, parsed.faults).message for parsed in useful if parsed.faults]
    doubts = (d for parsed in useful for d in parsed.doubts if not (d.fault or d.is_unknown))
    return {
        "n_rows": len(table),
        "n_columns": len(inferred),
        "columns": [
            _summarise_column(*pair).model_dump()
            for pair in zip(inferred, table.columns, strict=True)
        ],
        "warnings": [
            *table.warnings,
            *faults,
            *filter(None, (column.advice for column in inferred)),
            *warnings_about(doubts, table.place),
        ],
    }


def _summarise_column(inferred: Inferred, column: Column) -> ColumnSummary:
    is_gap = is_missing(inferred.parsed.values)
    rows = np.flatnonzero(~is_gap)[:_ROWS_LOOKED_AT]
    cells = column.take(rows).distinct.cells
    spelt = (
        (written(cell) if is_single_value(cell) else str(cell))[:_LONGEST_EXAMPLE] for cell in cells
    )
    if inferred.schema.kind == "number":  # which shows how its separators were taken
        spelt = (f"{number:.15g}" for number in np.asarray(inferred.parsed.values)[rows])
    examples = dict.fromkeys(spelt)
    return ColumnSummary(
        name=inferred.schema.name,
        type=inferred.type,
        missing=int(is_gap.sum()) - sum(len(fault.rows) for fault in inferred.parsed.faults),
        examples=list(examples)[:_EXAMPLES],
    )
