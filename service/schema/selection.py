"""From a table to its schema, its target, and the values of its feature columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, StrictInt

from service.cells.marks import Marks
from service.cells.text import is_single_value, tidy, written
from service.errors import field_error, shown
from service.formats.column import Column
from service.formats.options import Expected, ReadOptions
from service.formats.table import Table, check_size, match_name
from service.schema.inference import Inference, Inferred, infer
from service.schema.labels import Target, read_target
from service.schema.parsing import (
    ColumnSchema,
    Doubt,
    Values,
    fault_error,
    parse_column,
    warnings_about,
)
from service.schema.quantities import QuantityColumn, UnclearError
from service.schema.schema import Schema
from service.schema.survey import Kind
from service.schema.totals import ends_in_totals
from svm_engine.arrays import BoolArray, IndexArray

ColumnName = str | StrictInt


class Selection(BaseModel, extra="forbid"):
    target: ColumnName | None = Field(None, description="A column's name, or its position from 0.")
    features: list[ColumnName] | None = Field(None, description="Use only these columns.")
    ignore: list[ColumnName] = Field([], description="Leave these columns out.")
    column_types: dict[str, Kind] = Field({}, description="Overrides what was inferred.")

    @property
    def expected(self) -> Expected:
        named = [self.target, *(self.features or []), *self.column_types]
        return Expected([str(name) for name in named if name is not None])


@dataclass(frozen=True)
class Understood:
    """What the preview shows of a table, and training goes by."""

    table: Table  # without empty rows and totals
    inference: Inference
    totals: list[Any] | None


def understand(table: Table, options: ReadOptions, given: Mapping[int, Kind]) -> Understood:
    table = table.without(table.empty_rows())
    check_size(len(table), len(table.columns))
    inference = infer(table, options, given)
    if not ends_in_totals(c.parsed.values for c in inference.columns if c.schema.kind == "number"):
        return Understood(table, inference, None)
    last = len(table) - 1
    rest = table.without([last]).warn(
        f"The last row, {table.place(last)}, holds totals and was left out."
    )
    return Understood(rest, infer(rest, options, given), table.row(last))


@dataclass(frozen=True)
class LabelledTable:
    schema: Schema
    values: list[Values]  # of the schema's columns, in the rows that have a target
    rows: IndexArray  # their numbers among those read
    y: list[Any] | None
    n_rows_read: int
    left_out: dict[str, str]  # each column that is not used, and why
    warnings: list[str]


def select(source: Table, selection: Selection, options: ReadOptions, task: str) -> LabelledTable:
    position, marks = _locate_target(source, selection, task), Marks(options.missing)
    given = {
        source.locate(name, "column_types"): kind for name, kind in selection.column_types.items()
    }
    for_target: dict[int, Kind] = (
        {position: "number"} if task == "regression" and position is not None else {}
    )
    understood = understand(
        source, options, {at: k for at, k in given.items() if at != position} | for_target
    )
    table, inferred = understood.table, understood.inference.columns
    target = Target(np.arange(len(table)), [], [])
    if position is not None and task != "novelty":
        target = read_target(table, position, inferred[position], task, marks)
        if not target.y:
            raise field_error("target", f"the column {table.names[position]!r} is empty.")

    candidates = _candidates(table, selection, position)
    used, left_out = _choose_features(
        table, inferred, candidates, {*given, *(candidates if selection.features else [])}
    )
    is_kept = np.zeros(len(table), np.bool_)
    is_kept[target.rows] = True
    totals = understood.totals or [None] * len(inferred)
    schema = Schema(
        columns=[_checked(table, inferred[at], is_kept, totals[at], marks) for at in used],
        container=table.container,
        target_position=position,
        missing=options.missing,
        conventions=sorted(understood.inference.conventions),
        repeated=[table.names[at] for at in used if table.names[at] in table.repeated],
    )
    doubts = (d for at in used for d in inferred[at].parsed.doubts if not (d.fault or d.is_unknown))
    warnings = [*table.warnings, *target.warnings, *warnings_about(doubts, table.place)]
    warnings += filter(None, (inferred[at].advice for at in candidates))
    if repeated := schema.repeated:
        warnings.append(f"Columns of one name are told apart by their order, as {shown(repeated)}.")
    values = [inferred[at].parsed.values[target.rows] for at in used]
    n_read = len(table) + (understood.totals is not None)
    return LabelledTable(schema, values, target.rows, target.y or None, n_read, left_out, warnings)


def _locate_target(table: Table, selection: Selection, task: str) -> int | None:
    if selection.target is None:
        if task != "novelty":
            raise field_error("target", f"name the column to predict, one of {shown(table.names)}.")
        return None
    if (name := match_name(str(selection.target), table.names)) and table.repeated.get(
        name
    ) == name:
        raise table.repeat_error(name, "Give the target's position, or rename the others.")
    return table.locate(selection.target, "target")


def _candidates(table: Table, selection: Selection, target: int | None) -> list[int]:
    ignored = {table.locate(name, "ignore") for name in selection.ignore}
    # A name that is repeated stands for all of its columns.
    ignored_names = {match_name(str(name), table.names) for name in selection.ignore}
    ignored |= {
        at
        for at, name in enumerate(table.names)
        if name in table.repeated and table.repeated[name] in ignored_names
    }
    asked = [table.locate(name, "features") for name in selection.features or []]
    if target in asked:
        raise field_error("features", "the target cannot be a feature too.")
    positions = range(len(table.columns)) if selection.features is None else dict.fromkeys(asked)
    return [at for at in positions if at != target and at not in ignored]


def _choose_features(
    table: Table, inferred: list[Inferred], candidates: list[int], asked: set[int]
) -> tuple[list[int], dict[str, str]]:
    used, left_out = [], {}
    for at in candidates:
        useless = inferred[at].useless
        if not useless or at in asked or (useless == "identifier" and len(candidates) == 1):
            used.append(at)
        else:
            left_out[table.names[at]] = str(useless)
    if not used:
        raise field_error(
            "features", f"no column is left to learn from; left out: {shown(left_out)}."
        )
    return used, left_out


def _checked(
    table: Table, inferred: Inferred, is_kept: BoolArray, total: Any, marks: Marks
) -> ColumnSchema:
    """The column's schema, unless a row that is trained on has a faulty cell."""
    schema, faults = inferred.schema, inferred.parsed.faults
    fatal = []
    for fault in faults:
        rows = np.asarray(fault.rows)
        # Only text among quantities can be remembered as a stray.
        if isinstance(schema, QuantityColumn) and is_single_value(fault.cell):
            rows = rows[is_kept[rows]]
        fatal += [fault._replace(rows=rows)] if len(rows) else []
    if fatal:
        raise fault_error(
            table, fatal, _advice(schema, min(fatal, key=lambda fault: fault.rows[0]))
        )
    if not isinstance(schema, QuantityColumn):
        return schema
    if total is not None and is_single_value(total):
        faults += parse_column(schema, Column([total]), marks).faults
    return replace(schema, strays=sorted({tidy(written(fault.cell)) for fault in faults}))


def _advice(schema: ColumnSchema, doubt: Doubt) -> str:
    if isinstance(doubt.fault, UnclearError):
        is_date = doubt.fault.field == "column_types"
        return " Or set the column to date_dmy or date_mdy in `column_types`." * is_date
    if isinstance(schema, QuantityColumn):
        return " Correct it, list it in `missing`, or make the column a category in `column_types`."
    return " Leave the column out with `ignore`."
