"""Weka's ARFF, dense or sparse.

SciPy's reader takes neither strings nor sparse rows, and names no line in its errors.
"""

import re
from collections.abc import Iterator

import numpy as np

from service.errors import InvalidError, shown
from service.formats.column import Column
from service.formats.table import Table, check_size, told_apart, unreadable

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# A comment or a row's weight, in braces, ends its values.
_VALUE = re.compile(rf"""{_QUOTED}|[%{{}}].*|[^\s,%{{}}]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}

Lines = Iterator[tuple[int, str]]


def is_arff(text: bytes) -> bool:
    return bool(re.match(rb"(?:\s|%[^\r\n]*)*+@relation\s", text, re.IGNORECASE))


def read_arff(text: str) -> Table:
    numbered = enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    attributes, data = _read_attributes(lines), dict(lines)
    check_size(len(data), len(attributes))
    # A sparse row leaves out zeros, and the first value that a nominal attribute declares.
    zeros = [
        next(iter(_values(kind[1:])), None) if kind[0] == "{" else "0" for _, kind in attributes
    ]
    rows = [_read_row(number, line, zeros) for number, line in data.items()]
    names, repeated = told_apart([name for name, _ in attributes])
    nominal = (name for name, (_, kind) in zip(names, attributes, strict=True) if kind[0] == "{")
    return Table(
        names,
        [Column.of(cells) for cells in zip(*rows, strict=True)],
        lines=np.array(list(data)),
        is_text=True,
        format="arff",
        repeated=repeated,
        categories=frozenset(nominal),
    )


def _read_attributes(lines: Lines) -> list[tuple[str | None, str]]:
    """Each one's name and type. It takes the lines up to @data."""
    attributes: list[tuple[str | None, str]] = []
    for number, line in lines:
        if line.lower().startswith("@data"):
            return attributes
        match = _ATTRIBUTE.fullmatch(line)
        if match and match[2] and not match[2].lower().startswith("relational"):
            attributes.append((_unquote(match[1]), match[2]))
        elif not line.lower().startswith("@relation"):
            problem = f"is not a numeric, nominal, string or date @attribute: {shown(line)}"
            raise _fault(number, problem)
    raise unreadable("The ARFF file has no @data line.")


def _read_row(number: int, line: str, zeros: list[str | None]) -> list[str | None]:
    if not line.startswith("{"):
        if len(row := _values(line)) != len(zeros):
            raise _fault(number, f"has {len(row)} values, but the file has {len(zeros)} attributes")
        return row
    row, parts = list(zeros), _values(line[1:])
    try:
        for index, value in zip(parts[::2], parts[1::2], strict=True):
            row[range(len(row)).index(int(index or ""))] = value
    except ValueError:
        problem = f"is not a sparse row such as {{0 1.5, 3 yes}}: {shown(line)}"
        raise _fault(number, problem) from None
    return row


def _values(text: str) -> list[str | None]:
    return [_unquote(value) for value in _VALUE.findall(text) if value[0] not in "%{}"]


def _unquote(value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
    return None if value == "?" else value


def _fault(line: int, problem: str) -> InvalidError:
    return unreadable(f"Line {line} {problem}.", {"line": line})
