"""Records, from a request or a JSON file."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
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


def from_records(records: Any, names: list[str] | None = None) -> Table:
    """A key that a record lacks is a missing value."""
    names = names or _names_in(check_records(records))
    check_size(len(records), len(names))
    return Table(names, [Column.of([record.get(name) for record in records]) for name in names])


def _names_in(records: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(name for record in records for name in record))


def is_json(text: bytes) -> bool:
    """Also under comments or a Markdown fence, so that those are named as the fault."""
    return bool(re.match(rb'\s*+(?:(?:```|//|#)[^\n]*+\s*+)*+(?:\[\s*[\[{\]]|\{\s*")', text))


def read_json(head: bytes, blocks: Callable[[], Iterator[bytes]]) -> Iterator[Table]:
    """A list of records, an object that holds one, or one record on each line."""
    if not re.match(rb"\s*\{[^\n]*\}[^\S\n]*\n\s*\{", head):
        yield replace(_from_document(_parse(b"".join(blocks()), "The file")), format="json")
        return
    names = None
    if len(list(islice(blocks(), 2))) > 1:  # a key may be absent from a whole block
        names = _names_in(record for part in _by_line(blocks()) for record in part.values())
    for part in _by_line(blocks()):
        table = from_records(list(part.values()), names)
        yield replace(table, lines=np.array(list(part)), format="json")


def _by_line(blocks: Iterable[bytes]) -> Iterator[dict[int, Any]]:
    first = 1
    for block in blocks:
        lines = enumerate(block.split(b"\n"), first)
        part = {number: _parse(line, f"Line {number}") for number, line in lines if line.strip()}
        for number, record in part.items():
            if not isinstance(record, dict):
                message = f"Line {number} is {shown(record)}, not an object."
                raise unreadable(message, {"line": number})
        first += block.count(b"\n")
        if part:
            yield part


def _from_document(content: Any) -> Table:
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
