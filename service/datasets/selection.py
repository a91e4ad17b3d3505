"""Choosing a table's target and its feature columns."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, StrictInt

from service.datasets.encoder import Encoder
from service.datasets.features import Quantity, feature_class
from service.datasets.kinds import FeatureKind, profile
from service.datasets.table import Column, Table
from service.datasets.values import meaning, tidy, to_number
from service.errors import InvalidError, field_error, shown
from svm_engine.arrays import IndexArray

ColumnName = str | StrictInt


class Selection(BaseModel, extra="forbid"):
    target: ColumnName | None = Field(None, description="A column's name, or its position from 0.")
    features: list[ColumnName] | None = Field(None, description="Use only these columns.")
    ignore: list[ColumnName] = Field([], description="Leave these columns out.")
    column_types: dict[str, FeatureKind] = Field({}, description="Overrides what was inferred.")


@dataclass(frozen=True)
class LabelledTable:
    table: Table  # the feature columns of the rows that have a target
    kinds: list[FeatureKind]
    y: list[Any] | None
    n_rows_read: int
    unnamed_layout: tuple[int, int | None] | None
    left_out: dict[str, str]  # each column that is not used, and why

    @property
    def rows(self) -> IndexArray:
        return self.table.columns[0].rows

    def learn_encoder(self, rows: IndexArray) -> Encoder:
        return Encoder.learn(self.table.take(rows), self.kinds, self.unnamed_layout)


def select(table: Table, selection: Selection, task: str) -> LabelledTable:
    n_rows, target, y = len(table), None, None
    if selection.target is not None:
        target = table.locate(selection.target, "target")
    elif task != "novelty":
        raise field_error("target", f"name the column to predict, one of {shown(table.names)}.")
    if target is not None and task != "novelty":
        labels, warnings = _read_target(table.columns[target], table.is_text, task)
        y = [label for label in labels if label is not None]
        if not y:
            raise field_error("target", f"the column {table.names[target]!r} is empty.")
        if len(y) < n_rows:
            table = table.take(np.flatnonzero([label is not None for label in labels]))
            warnings += (f"{n_rows - len(y)} rows without a target were left out.",)
        table = replace(table, warnings=table.warnings + warnings)

    kinds, left_out = _choose_features(table, selection, target)
    chosen = replace(table, columns=[table.columns[position] for position in kinds])
    for column, kind in zip(chosen.columns, kinds.values(), strict=True):
        if feature_class(kind) is Quantity:
            _check_quantities(column, kind)
    unnamed_layout = None if table.has_names else (len(table.columns), target)
    return LabelledTable(chosen, list(kinds.values()), y, n_rows, unnamed_layout, left_out)


def _check_quantities(column: Column, kind: FeatureKind) -> None:
    try:
        Quantity(column.name, kind).numbers(column)
    except InvalidError as error:
        other = "date_dmy or date_mdy" if "day-first" in error.message else "category or text"
        advice = f" Or set the column to {other} in column_types."
        raise InvalidError(error.message + advice, *error.details) from None


def _choose_features(
    table: Table, selection: Selection, target: int | None
) -> tuple[dict[int, FeatureKind], dict[str, str]]:
    given = {
        table.locate(name, "column_types"): kind for name, kind in selection.column_types.items()
    }
    ignored = {table.locate(name, "ignore") for name in selection.ignore}
    asked = [table.locate(name, "features") for name in selection.features or []]
    if target in asked:
        raise field_error("features", "the target cannot be a feature too.")
    positions = range(len(table.columns)) if selection.features is None else dict.fromkeys(asked)
    candidates = [
        position for position in positions if position != target and position not in ignored
    ]
    kinds: dict[int, FeatureKind] = {}
    left_out: dict[str, str] = {}
    for position in candidates:
        column = table.columns[position]
        kind = given.get(position) or profile(column).kind
        if kind != "identifier" and kind != "constant":
            kinds[position] = kind
        elif asked or (kind == "identifier" and len(candidates) == 1):
            kinds[position] = "number" if _holds_numbers(column) else "category"
        else:
            left_out[column.name] = kind
    if not kinds:
        raise field_error(
            "features", f"no column is left to learn from; left out: {shown(left_out)}."
        )
    return kinds, left_out


def _holds_numbers(column: Column) -> bool:
    return not any(isinstance(meant, str) for meant in column.map(meaning)[0])


def _read_target(column: Column, is_text: bool, task: str) -> tuple[list[Any], tuple[str, ...]]:
    """Each row's label or quantity, or None, and warnings."""
    meanings, codes = column.map(meaning)
    present = {meant for meant in meanings if meant is not None}
    is_typed_text = not is_text and any(
        isinstance(value, str) and meaning(value) is not None for value in column.values
    )
    n_numbers = sum(isinstance(meant, float) for meant in present)
    # Many distinct numbers are a quantity, and any text among them is then a fault.
    is_quantity = task == "regression" or (
        task == "auto" and n_numbers > max(30, 0.9 * len(present))
    )
    if is_quantity or (n_numbers == len(present) and not is_typed_text):
        numbers = column.map(to_number)[0]
        is_whole = all(
            number != number or (number.is_integer() and abs(number) < 2**53) for number in numbers
        )
        values: list[Any] = [None if n != n else int(n) if is_whole else n for n in numbers]
    elif present <= {"true", "false"} and not is_typed_text:
        values = [meant and meant == "true" for meant in meanings]
    else:
        return _read_labels(column)
    return [values[code] for code in codes.tolist()], ()


def _read_labels(column: Column) -> tuple[list[Any], tuple[str, ...]]:
    """Spellings that differ only in case are one class, which keeps its commonest spelling."""

    def spell(value: Any) -> str | None:
        if meaning(value) is None:
            return None
        return f"{value:.15g}" if isinstance(value, float) else " ".join(str(value).split())

    counts = column.count(spell)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in counts.items():
        if text is not None:
            # Among many single letters, a and A are different classes.
            spellings[text if len(text) == 1 and len(counts) > 10 else tidy(text)][text] = count
    label_of = {text: group.most_common(1)[0][0] for group in spellings.values() for text in group}
    merged = {text: label for text, label in label_of.items() if text != label}
    texts, codes = column.map(spell)
    labels = [label_of[text] if text else None for text in texts]
    warnings = (f"Labels that differ only in case were merged: {shown(merged)}.",) if merged else ()
    return [labels[code] for code in codes.tolist()], warnings
