"""Following a row through a pipeline, with symbols in place of its values.

A column stays a `Cell` until a step shows whether it is a number, a category or a text. From then
on each feature is a `Sum` of slots. A slot is a number that the server will have at hand: a
feature of the encoded row, or a result of an earlier `Computation`. Scalers, PCA and the merging
of categories only rewrite the sums, so however many there are, they cost one product to serve.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from service.conversion.refusal import UnsupportedError
from service.errors import shown
from service.features.steps import Operation
from service.features.terms import Vectorizer
from svm_engine.arrays import FloatArray, IndexArray

Value = str | float | None  # None is a missing value


class Cell(NamedTuple):
    column: int
    imputed: tuple[tuple[Value, Value], ...] = ()  # each imputer's mark and what replaces it


class Sum(NamedTuple):
    """(weights @ slots - offset) / scale."""

    slots: Any
    weights: Any
    offset: float = 0.0
    scale: float = 1.0
    unfilled: int | None = None  # the column whose missing values would make this NaN

    @classmethod
    def of(cls, *slots: int) -> Sum:
        return cls(slots, (1.0,) * len(slots))

    def standardised(self, offset: float, scale: float) -> Sum:
        """(self - offset) / scale."""
        shift = self.offset + offset * self.scale
        return Sum(self.slots, self.weights, shift, self.scale * scale, self.unfilled)

    def plus(self, slot: int, weight: float) -> Sum:
        return self._replace(slots=(*self.slots, slot), weights=(*self.weights, weight))


Symbol = Cell | Sum


class Computation(NamedTuple):
    operation: Operation
    inputs: list[Sum]
    slots: list[int]  # of its results


class Vocabulary(NamedTuple):
    column: int
    vectorizer: Vectorizer
    terms: list[str]
    rarities: list[float]
    slots: range


@dataclass
class Use:
    """What the pipeline does with one column."""

    value: int | None = None  # the slot of its number
    fill: float | None = None  # what that holds for a missing value
    gap: int | None = None  # the slot that is 1 for a missing value
    levels: dict[str | float, int] = field(default_factory=dict)  # the slots of its categories
    allowed: set[str | float] | None = None  # if an encoder refuses other categories
    is_required: bool = False


class Trace:
    def __init__(self, numbers: frozenset[int] = frozenset()) -> None:
        """`numbers` are the columns to read as numbers, although they are categories too."""
        self._numbers = numbers
        self.n_slots = 0
        self.uses: dict[int, Use] = defaultdict(Use)
        self.vocabularies: list[Vocabulary] = []
        self.computations: list[Computation] = []
        self.kinds_of_step: list[str] = []

    def new_slots(self, count: int) -> range:
        self.n_slots += count
        return range(self.n_slots - count, self.n_slots)

    def equals(self, column: int, value: Value) -> int:
        """The slot that is 1 where the column has this value."""
        use = self.uses[column]
        if value is None:
            if use.gap is None:
                (use.gap,) = self.new_slots(1)
            return use.gap
        if column in self._numbers:
            number = _number(value)
            never_equal = number + abs(number) + 1
            return self.is_equal(self.impute(self.number(Cell(column)), None, never_equal), number)
        if value not in use.levels:
            (use.levels[value],) = self.new_slots(1)
        return use.levels[value]

    def is_equal(self, feature: Sum, value: float) -> int:
        if feature.offset != 0 or feature.scale != 1:
            raise UnsupportedError("compares computed values exactly, which rounding would upset")
        return int(self.compute("is_zero", [feature.standardised(value, 1.0)])[0].slots[0])

    def number(self, symbol: Symbol) -> Sum:
        """As a number that may be missing."""
        if isinstance(symbol, Sum):
            return symbol
        if (use := self.uses[symbol.column]).value is None:
            (use.value,) = self.new_slots(1)
        feature = Sum((use.value,), (1.0,), unfilled=symbol.column)
        for mark, fill in symbol.imputed:
            feature = self.impute(feature, mark, fill)
        return feature

    def complete_numbers(self, symbols: Sequence[Symbol]) -> list[Sum]:
        """For a step that refuses missing values."""
        features = list(map(self.number, symbols))
        for feature in features:
            if feature.unfilled is not None:
                self.uses[feature.unfilled].is_required = True
        return features

    def impute(self, feature: Sum, mark: Value, fill: Value) -> Sum:
        if mark is not None:
            is_marked = self.is_equal(feature, _number(mark))
            return feature.plus(is_marked, _number(fill) - _number(mark))
        if (column := feature.unfilled) is None:
            return feature
        use, own = self.uses[column], _number(fill) * feature.scale + feature.offset
        if tuple(feature.slots) != (use.value,):
            raise UnsupportedError("fills in values that were clipped or imputed; put it first")
        if use.fill is None:
            use.fill = own
        elif own != use.fill:
            feature = feature.plus(self.equals(column, None), own - use.fill)
        return feature._replace(unfilled=None)

    def compute(self, operation: Operation, inputs: Sequence[Sum]) -> list[Sum]:
        if not self._can_join_last(operation, inputs):
            self.computations.append(Computation(operation, [], []))
        self.computations[-1].inputs.extend(inputs)
        self.computations[-1].slots.extend(slots := self.new_slots(len(inputs)))
        return [Sum.of(slot) for slot in slots]

    def _can_join_last(self, operation: Operation, inputs: Sequence[Sum]) -> bool:
        """Whether it treats each value by itself, as the last does, and needs nothing of that."""
        if operation not in ("clip", "is_zero") or not self.computations:
            return False
        last, needed = self.computations[-1], set(chain(*(feature.slots for feature in inputs)))
        return last.operation == operation and needed.isdisjoint(last.slots)


def _number(value: Value) -> float:
    if value is None or isinstance(value, str):
        raise UnsupportedError(f"takes numbers from a column that also holds {shown(value)}")
    return float(value)


class Affine(NamedTuple):
    """Several sums as arrays."""

    slots: IndexArray  # rising
    weights: sparse.csr_array  # (slots, sums)
    offset: FloatArray
    scale: FloatArray

    @classmethod
    def of(cls, sums: Sequence[Sum], positions: IndexArray | None = None) -> Affine:
        """With `positions`, each slot goes by its entry there."""
        named = np.fromiter(chain.from_iterable(one.slots for one in sums), np.int64)
        values = np.fromiter(chain.from_iterable(one.weights for one in sums), np.float64)
        if positions is not None:
            named = positions[named]
        slots, rows = np.unique(named, return_inverse=True)
        columns = np.repeat(np.arange(len(sums)), [len(one.slots) for one in sums])
        weights = sparse.csr_array((values, (rows, columns)), (len(slots), len(sums)))
        offset, scale = np.array([(one.offset, one.scale) for one in sums], np.float64).T.copy()
        return cls(slots, weights, offset, scale)
