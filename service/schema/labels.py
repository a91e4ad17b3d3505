"""Reading a table's target column: quantities, or labels as they were written."""

import difflib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from service.cells.marks import Marks
from service.cells.text import is_single_value, tidy, written
from service.errors import counted, listed, shown
from service.formats.table import Table
from service.schema.inference import Inferred, count_spellings
from service.schema.levels import Levels, find_levels, missing_among
from service.schema.parsing import fault_error
from service.settings import limits
from svm_engine.arrays import FloatArray, IndexArray

MOST_AUTOMATIC_CLASSES = 30
MAY_MEAN_MISSING = " If it means missing, list it in `missing`."
# What is lost by returning such a label as a number is only a plus or a fraction of zeros.
_WHOLE_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]*)(?:[.,]0{0,2}|\.0{3,}|\.[0-9]+[eE][-+][0-9]+)?")
_TIMES_AS_COMMON, _MOST_ROWS_OF_A_SLIP, _MOST_SLIPS_NAMED = 10, 3, 5


@dataclass(frozen=True)
class Target:
    rows: IndexArray  # those that have one
    y: list[Any]
    warnings: list[str]


def read_target(table: Table, position: int, inferred: Inferred, task: str, marks: Marks) -> Target:
    column, values = table.columns[position], inferred.parsed.values
    is_number = inferred.schema.kind == "number"
    numbers = values if is_number and isinstance(values, np.ndarray) else None
    if numbers is not None and _is_quantity(table, position, numbers, task):
        if inferred.parsed.faults:
            raise fault_error(table, inferred.parsed.faults, MAY_MEAN_MISSING)
        rows = np.flatnonzero(~np.isnan(numbers))
        target = Target(rows, numbers[rows].tolist(), [])
    else:
        if faults := [fault for fault in inferred.parsed.faults if not is_single_value(fault.cell)]:
            raise fault_error(table, faults)
        target = _read_labels(table, position, numbers, marks)
    if len(dropped := np.delete(np.arange(len(table)), target.rows)):
        count, first = counted(len(dropped), "row"), table.place(dropped[0])
        warning = f"{count} without a target left out, from {first}."
        if spelt := [text for text in count_spellings(column.take(dropped))[0] if text]:
            warning += f" The marks {listed(spelt)} mean missing, unless `missing` lists others."
        target.warnings.append(warning)
    return target


def _is_quantity(table: Table, position: int, numbers: FloatArray, task: str) -> bool:
    if task != "auto":
        return task == "regression"
    present = np.unique(numbers[~np.isnan(numbers)])
    if len(present) > MOST_AUTOMATIC_CLASSES:
        return True
    cells = table.columns[position].distinct.cells
    is_typed_text = not table.is_text and all(isinstance(cell, str | None) for cell in cells)
    return not is_typed_text and bool((present != np.rint(present)).any())


def _read_labels(table: Table, position: int, numbers: FloatArray | None, marks: Marks) -> Target:
    cells, codes = table.columns[position].distinct
    spellings, _ = count_spellings(table.columns[position])
    is_missing = _missing_test(table, cells, spellings, marks, among_numbers=numbers is not None)
    levels = find_levels(spellings, is_missing)
    texts = list(map(written, cells))
    first_rows = np.unique(codes, return_index=True)[1].tolist()
    used = [code for code, text in enumerate(texts) if text in levels.of_spelling]
    own_numbers = None if numbers is None else numbers[first_rows][used]
    labels = _typed(table, [cells[code] for code in used], own_numbers)
    warnings = []
    if labels is None:
        labels = [levels.of_spelling[texts[code]] for code in used]
        first_row = {texts[code]: first_rows[code] for code in reversed(used)}
        warnings = _about_spellings(levels, lambda text: table.place(first_row[text]))
    label_of = dict(zip(used, labels, strict=True))
    rows = np.flatnonzero(np.isin(codes, used))
    return Target(rows, [label_of[code] for code in codes[rows].tolist()], warnings)


def _missing_test(
    table: Table, cells: list[Any], spellings: Counter[str], marks: Marks, *, among_numbers: bool
) -> Callable[[str], bool]:
    if marks.are_usual and not table.is_text and all(isinstance(c, str | None) for c in cells):
        return lambda text: not text  # a format that has null needs no marks for it
    failures = marks.for_quantities - marks.expected if among_numbers else frozenset()
    is_missing = missing_among(spellings, marks)
    return lambda text: is_missing(text) or tidy(text) in failures


def _typed(table: Table, cells: list[Any], numbers: FloatArray | None) -> list[Any] | None:
    """The labels as booleans or numbers, if nothing that was written is lost by that."""
    if not table.is_text and any(isinstance(cell, str | bytes) for cell in cells):
        return None
    texts = list(map(written, cells))
    if all(text.casefold() in ("true", "false") for text in texts):
        return [text.casefold() == "true" for text in texts]
    if all(type(cell) is int and abs(cell) < 2**63 for cell in cells):
        return cells
    if numbers is None or not (np.abs(numbers) <= 2**53).all():
        return None
    values: list[float] = numbers.tolist()
    is_whole = all(value.is_integer() for value in values)
    for cell, text, value in zip(cells, texts, values, strict=True):
        is_kept = text == repr(value) or (
            value.is_integer() and _WHOLE_NUMBER.fullmatch(text) and abs(value) < 2**53
        )
        if isinstance(cell, str) and not is_kept:
            return None
    return [int(value) for value in values] if is_whole else values


def _about_spellings(levels: Levels, place: Callable[[str], str]) -> list[str]:
    merged = [
        f"{shown(text)} into {shown(to)}" for text, to in levels.of_spelling.items() if text != to
    ]
    warnings = []
    if merged:
        examples = ", ".join(merged[:5])
        warnings.append(f"Labels that differ only in case or spacing were merged: {examples}.")
    counts = levels.counts
    if len(counts) > limits().max_classes:
        return warnings
    for rare, count in reversed(counts.most_common()):
        if count > _MOST_ROWS_OF_A_SLIP or len(warnings) >= _MOST_SLIPS_NAMED:
            break
        # Labels that differ in their digits, as 1A and 11A do, are seldom slips.
        digits = re.findall(r"\d+", rare)
        common = {
            tidy(level)[:100]: level
            for level, n in counts.items()
            if n >= _TIMES_AS_COMMON * count and re.findall(r"\d+", level) == digits
        }
        for likely in difflib.get_close_matches(tidy(rare)[:100], common, 1, 0.74):
            warnings.append(
                f"The label {shown(rare)} in {place(rare)} is a class of its own, with "
                f"{counted(count, 'row')}. It may be a slip for {shown(common[likely])}."
            )
    return warnings
