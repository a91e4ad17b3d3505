"""From a table to its schema, its target, and the values of its feature columns."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field, StrictInt

from service.cells.marks import Marks
from service.cells.text import is_single_value, tidy, written
from service.errors import field_error, listed, shown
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
    is_missing,
    parse_column,
    warnings_about,
)
from service.schema.quantities import QuantityColumn, UnclearError
from service.schema.schema import Schema
from service.schema.structure import Key, groups_of, is_in_date_order, times_of
from service.schema.survey import Kind
from service.schema.totals import Sum, ends_in_totals
from svm_engine.arrays import BoolArray, IndexArray

ColumnName = str | StrictInt
# A form sends false as text.
KeyName = Annotated[
    ColumnName | Literal[False] | None,
    BeforeValidator(lambda name: False if name in ("false", "False") else name),
]


class Selection(BaseModel, extra="forbid"):
    target: ColumnName | None = Field(None, description="A column's name, or its position from 0.")
    features: list[ColumnName] | None = Field(None, description="Use only these columns.")
    ignore: list[ColumnName] = Field([], description="Leave these columns out.")
    column_types: dict[str, Kind] = Field({}, description="Overrides what was inferred.")
    group: KeyName = Field(None, description="A column whose rows are held out together, or false.")
    time: KeyName = Field(None, description="A column whose latest rows are held out, or false.")

    @property
    def expected(self) -> Expected:
        named = [self.target, self.group, self.time, *(self.features or []), *self.column_types]
        return Expected([str(name) for name in named if name is not None and name is not False])


@dataclass(frozen=True)
class Understood:
    """What the preview shows of a table, and training goes by."""

    table: Table  # without empty rows and totals
    inference: Inference
    totals: list[Any] | None


def locate_kinds(table: Table, column_types: Mapping[str, Kind]) -> dict[int, Kind]:
    return {table.locate(name, "column_types"): kind for name, kind in column_types.items()}


def understand(table: Table, options: ReadOptions, given: Mapping[int, Kind]) -> Understood:
    table = table.without(table.empty_rows())
    check_size(len(table), len(table.columns))
    inference = infer(table, options, given)
    numbers = (c.parsed.values for c in inference.columns if c.schema.kind == "number")
    if not ends_in_totals(map(Sum().with_more, numbers)):
        return Understood(table, inference, None)
    last = len(table) - 1
    warning = f"The last row, {table.place(last)}, holds totals and was left out."
    rest = table.without([last]).warn(warning)
    return Understood(rest, infer(rest, options, given), table.row(last))


@dataclass(frozen=True)
class LabelledTable:
    schema: Schema
    values: list[Values]  # of the schema's columns, in the rows that have a target
    rows: IndexArray  # their numbers among those read
    y: list[Any] | None
    task: str  # the one asked for, unless the target's type in `column_types` settles it
    n_rows_read: int
    left_out: dict[str, str]  # each column that is not used, and why
    warnings: list[str]
    target_name: str | None
    target_column: ColumnSchema | None
    group: Key | None
    time: Key | None
    # For novelty detection, the rows that have a label and their labels, which only judge it.
    labels: Target | None


def select(source: Table, selection: Selection, options: ReadOptions, task: str) -> LabelledTable:
    position = _locate_target(source, selection, task)
    marks = Marks(options.missing)
    given = locate_kinds(source, selection.column_types)
    kinds = {at: kind for at, kind in given.items() if at != position}
    if task == "regression" and position is not None:
        kinds[position] = "number"
    if task == "auto" and position is not None and given.get(position) == "category":
        task = "classification"
    understood = understand(source, options, kinds)
    table, inferred = understood.table, understood.inference.columns
    target = Target(np.arange(len(table)), [], [])
    if position is not None and task != "novelty":
        target = read_target(table, position, inferred[position], task, marks)
        if not target.y:
            raise field_error("target", f"the column {table.names[position]!r} is empty.")

    candidates = _candidates(table, selection, position)
    asked = {*given, *(candidates if selection.features else [])}
    needed = {position, *(at for at in candidates if at in asked or len(candidates) == 1)}
    group = _locate_group(table, inferred, selection, needed)
    time = _locate_time(table, inferred, selection, position)
    if position is not None and position in (group, time):
        raise field_error("group" if position == group else "time", "it cannot be the target.")
    reasons = {at: _reason(inferred[at], at == group, task) for at in candidates if at not in asked}
    used, left_out = _choose_features(table, candidates, reasons)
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
        warnings.append(
            f"Columns of one name are told apart by their order, as {listed(repeated)}."
        )
    labels = None
    if position is not None and task == "novelty":
        labels = read_target(table, position, inferred[position], "classification", marks)
    return LabelledTable(
        schema=schema,
        values=[inferred[at].parsed.values[target.rows] for at in used],
        rows=target.rows,
        y=target.y or None,
        task=task,
        n_rows_read=len(table) + (understood.totals is not None),
        left_out=left_out,
        warnings=warnings,
        target_name=None if position is None else table.names[position],
        target_column=None if position is None else inferred[position].schema,
        group=None if group is None else groups_of(table, group).take(target.rows),
        time=None if time is None else times_of(table, inferred[time]).take(target.rows),
        labels=labels,
    )


def _locate_group(
    table: Table, inferred: list[Inferred], selection: Selection, needed: set[int | None]
) -> int | None:
    """Of the repeating identifiers that are not `needed`, the one with the most values.

    One that the request leaves out counts too, since its rows are near copies all the same.
    """
    if selection.group is not None:
        return None if selection.group is False else table.locate(selection.group, "group")
    found = [at for at, one in enumerate(inferred) if one.useless == "group" and at not in needed]
    return max(found, key=lambda at: len(table.columns[at].distinct.cells), default=None)


def _locate_time(
    table: Table, inferred: list[Inferred], selection: Selection, target: int | None
) -> int | None:
    if selection.time is not None:
        return None if selection.time is False else table.locate(selection.time, "time")
    dates = (at for at, column in enumerate(inferred) if at != target and is_in_date_order(column))
    return next(dates, None)


def _reason(inferred: Inferred, is_group: bool, task: str) -> str | None:
    """Why a column is left out, unless it is asked for."""
    if is_group or inferred.useless == "group":
        return "group" if is_group else None
    # A change in what never changed is novel.
    is_watched = task == "novelty" and inferred.useless == "constant"
    if is_watched and not inferred.schema.kind.startswith("date"):
        return "constant" if is_missing(inferred.parsed.values).all() else None
    return inferred.useless


def _locate_target(table: Table, selection: Selection, task: str) -> int | None:
    if selection.target is None:
        if task != "novelty":
            raise field_error(
                "target", f"name the column to predict, one of {listed(table.names)}."
            )
        return None
    name = match_name(str(selection.target), table.names)
    if name and table.repeated.get(name) == name:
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
    table: Table, candidates: list[int], reasons: dict[int, str | None]
) -> tuple[list[int], dict[str, str]]:
    if list(reasons.values()) == ["identifier"] and len(candidates) == 1:
        reasons = {}
    used = [at for at in candidates if not reasons.get(at)]
    left_out = {table.names[at]: reason for at, reason in reasons.items() if reason}
    if not used:
        named = [f"{shown(name)} ({why})" for name, why in left_out.items()]
        problem = f"no column is left to learn from. Left out: {', '.join(named[:10]) or 'none'}."
        raise field_error("features", problem)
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
        if len(rows):
            fatal.append(fault._replace(rows=rows))
    if fatal:
        first = min(fatal, key=lambda fault: fault.rows[0])
        raise fault_error(table, [first], _advice(schema, first))
    if not isinstance(schema, QuantityColumn):
        return schema
    if total is not None and is_single_value(total):
        faults += parse_column(schema, Column([total]), marks).faults
    return replace(schema, strays=sorted({tidy(written(fault.cell)) for fault in faults}))


def _advice(schema: ColumnSchema, doubt: Doubt) -> str:
    if isinstance(doubt.fault, UnclearError):
        is_date = doubt.fault.field == "column_types"
        return " Or set the column to date_dmy or date_mdy in `column_types`." if is_date else ""
    if isinstance(schema, QuantityColumn):
        return " Correct it, list it in `missing`, or make the column a category in `column_types`."
    return " Leave the column out with `ignore`."
