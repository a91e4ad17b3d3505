"""How the cells of a column of vectors, such as embeddings, are read."""

from array import array
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from service.cells.marks import Marks
from service.cells.numbers import TOO_LARGE
from service.cells.text import is_single_value, tidy, written
from service.errors import shown
from service.formats.column import Column

_CELLS_LOOKED_AT = 50
# Shorter lists of whole numbers are more often tags or ids.
_FEWEST_WHOLE_NUMBERS = 8


@dataclass(frozen=True, kw_only=True)
class VectorColumn:
    name: str
    kind: Literal["vector"] = "vector"
    length: Annotated[int, Field(ge=1)]

    def read(self, cell: Any, marks: Marks) -> array[float] | str:
        """A missing one is empty text."""
        if (numbers := _numbers(cell)) is None:
            if cell == [] or _is_mark(cell, marks):
                return ""
            raise ValueError(f"{shown(cell)} is not a list of finite numbers.")
        if len(numbers) != self.length:
            raise ValueError(f"it has {len(numbers)} numbers, and the column has {self.length}.")
        return numbers


def _is_mark(cell: Any, marks: Marks) -> bool:
    return is_single_value(cell) and tidy(written(cell)) in marks.for_quantities


def _numbers(cell: Any) -> array[float] | None:
    """From a list, or from text as JSON, NumPy or PostgreSQL writes one."""
    try:
        if isinstance(cell, str) and (text := cell.strip())[:1] + text[-1:] in ("[]", "{}"):
            cell = list(map(float, text[1:-1].replace(",", " ").split()))
        numbers = array("d", cell) if isinstance(cell, list) and cell else None
    except ValueError, TypeError, OverflowError:
        return None
    return numbers if numbers and np.abs(np.frombuffer(numbers)).max() < TOO_LARGE else None


def vector_length(column: Column, marks: Marks, *, is_given: bool) -> int | None:
    """None unless the column's cells are lists of numbers, nearly all of one length."""
    first = column.distinct.cells[:_CELLS_LOOKED_AT]
    cells = [cell for cell in first if not _is_mark(cell, marks)]
    vectors = [numbers for numbers in map(_numbers, cells) if numbers]
    length, count = next(iter(Counter(map(len, vectors)).most_common()), (1, 0))
    has_fractions = any(not number.is_integer() for numbers in vectors[:5] for number in numbers)
    is_long = length >= (2 if has_fractions else _FEWEST_WHOLE_NUMBERS)
    return length if is_given or (is_long and count >= 0.9 * len(cells)) else None
