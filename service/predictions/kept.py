"""Copying the columns that a request wants to keep, such as ids, from its rows to the reply."""

from collections.abc import Sequence
from typing import Any

from service.cells.text import is_single_value, written
from service.errors import field_error, listed, shown
from service.formats.table import Table, match_name

Keep = Sequence[str] | bool  # True for every column
Kept = dict[str, list[Any]]

_PLAIN = {str, bool, float, type(None)}


def positions_in(table: Table, keep: Keep) -> list[int]:
    if isinstance(keep, bool):
        return list(range(len(table.columns) * keep))
    return list(dict.fromkeys(table.locate(name, "keep") for name in keep))


def from_table(table: Table, keep: Keep) -> Kept:
    return {
        table.names[at]: _for_json(table.columns[at].cells(), is_sheet=table.format == "workbook")
        for at in positions_in(table, keep)
    }


def from_records(records: list[dict[str, Any]], keep: Keep) -> Kept:
    """A record that lacks the key has null there."""
    present = list(dict.fromkeys(name for record in records for name in record))
    names = present if isinstance(keep, bool) else [_find(name, present) for name in keep]
    return {name: _for_json([record.get(name) for record in records]) for name in names}


def _find(wanted: str, present: list[str]) -> str:
    if (name := match_name(wanted, present)) is None:
        problem = f"the data has no column {shown(wanted)}. Its columns are {listed(present)}."
        raise field_error("keep", problem)
    return name


def _for_json(cells: list[Any], *, is_sheet: bool = False) -> list[Any]:
    if not is_sheet and set(map(type, cells)) <= _PLAIN:
        return cells
    return [_plain(cell, is_sheet) for cell in cells]


def _plain(cell: Any, is_sheet: bool = False) -> Any:
    if is_sheet and isinstance(cell, float) and cell.is_integer():  # a sheet has no integers
        cell = int(cell)
    if type(cell) in _PLAIN or (isinstance(cell, int) and -(2**63) <= cell < 2**64):
        return cell
    if isinstance(cell, list | tuple):
        return list(map(_plain, cell))
    if isinstance(cell, dict):
        return {name: _plain(part) for name, part in cell.items()}
    return written(cell) if is_single_value(cell) else cell.hex()
