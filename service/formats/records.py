"""Records, from a request or a JSON file."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from service.errors import InvalidError, field_error, shown
from service.formats.column import Column
from service.formats.json_text import parse_json
from service.formats.table import Table, check_size, unreadable


def check_records(records: Any) -> list[dict[str, Any]]:
    if not isinstance(records, list) or not records:
        raise field_error("records", 'give a list with at least one object, such as [{"age": 3}].')
    for row, record in enumerate(records):
        if not isinstance(record, dict):
            raise InvalidError(f"Row {row} is {shown(record)}, not an object.", {"row": row})
    return records


def from_records(records: Any) -> Table:
    """A key that a record lacks is a missing value."""
    names = list(dict.fromkeys(name for record in check_records(records) for name in record))
    check_size(len(records), len(names))
    return Table(names, [Column.of([record.get(name) for record in records]) for name in names])


def is_json(text: bytes) -> bool:
    return bool(re.match(rb'\s*(?:\[\s*[\[{\]]|\{\s*")', text))


def read_json(text: bytes) -> Table:
    """A list of records, an object that holds one, or one record on each line."""
    if re.match(rb"\s*\{[^\n]*\}[^\S\n]*\n\s*\{", text):
        lines = {number: line for number, line in enumerate(text.split(b"\n"), 1) if line.strip()}
        records = [_parse(line, f"Line {number}") for number, line in lines.items()]
        return replace(from_records(records), lines=np.array(list(lines)))
    content = _parse(text, "The file")
    if isinstance(content, list):
        return from_records(content)
    held = [part for part in content.values() if _are_records(part)]
    return from_records(content.get("records", held[0] if len(held) == 1 else [content]))


def _are_records(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict)


def _parse(text: bytes, place: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise unreadable(f"{place} is not valid JSON: {error}.") from error
