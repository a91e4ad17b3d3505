"""The steps that take any values: the imputer and the one-hot encoder."""

from collections import defaultdict
from typing import Any

import numpy as np

from service.conversion.refusal import UnsupportedError
from service.conversion.trace import Cell, Sum, Symbol, Trace, Value
from service.errors import shown

_TWO_KINDS_OF_MISSING = (
    "tells None from NaN, and a request has only one missing value; fit it to NaN alone"
)
Positions = dict[Value, int]


def _value(given: Any) -> Value:
    """As Python's own type, with None for every kind of missing value."""
    is_plain = isinstance(given, np.generic) and given.dtype.kind in "biufU"
    value = given.item() if is_plain else given
    if value is None or type(value).__name__ == "NAType":
        return None
    if not isinstance(value, str | int | float):
        raise UnsupportedError(f"has the value {shown(value)}, which is neither text nor a number")
    return value if value == value else None


def simple_imputer(trace: Trace, step: Any, row: list[Symbol]) -> list[Symbol]:
    mark, fills = _value(step.missing_values), map(_value, step.statistics_)
    result: list[Symbol] = []
    for symbol, fill in zip(row, fills, strict=True):
        if fill is None and not step.keep_empty_features:
            continue  # it had no value in training, and is dropped
        fill = _as_stored(fill, step)
        if isinstance(symbol, Cell):
            result.append(Cell(symbol.column, (*symbol.imputed, (mark, fill))))
        else:
            result.append(trace.impute(symbol, mark, fill))
    marked = step.indicator_.features_ if step.add_indicator else ()
    return result + [_indicator(trace, row[at], mark) for at in marked]


def _as_stored(fill: Value, step: Any) -> Value:
    """It is written into an array of the training data's type, which may round it."""
    return _value(np.array([fill], getattr(step, "_fill_dtype", object))[0])


def _indicator(trace: Trace, symbol: Symbol, mark: Value) -> Sum:
    if isinstance(symbol, Cell):
        values = dict.fromkeys([mark, *(earlier for earlier, _ in symbol.imputed)])
        found = [value for value in values if _imputed(symbol, value) == mark]
        return Sum.of(*(trace.equals(symbol.column, value) for value in found))
    if mark is not None:
        return Sum.of(trace.is_equal(symbol, float(mark)))
    return Sum.of() if symbol.unfilled is None else Sum.of(trace.equals(symbol.unfilled, None))


def _imputed(cell: Cell, value: Value) -> Value:
    for mark, fill in cell.imputed:
        value = fill if value == mark else value
    return value


def one_hot_encoder(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    result = []
    for at, symbol in enumerate(row):
        positions, infrequent, dropped = _positions(step, at)
        if isinstance(symbol, Cell):
            slots = _slots_of_cell(trace, symbol, positions, step.categories_[at])
            if step.handle_unknown == "error":
                _refuse_others(trace, symbol, positions)
        else:
            slots = _slots_of_sum(trace, symbol, positions)
        features = [Sum.of(*slots[position]) for position in range(max(positions.values()) + 1)]
        if infrequent is not None and step.handle_unknown in ("infrequent_if_exist", "warn"):
            # What is not frequent, whether it was seen or not.
            frequent = [slot for position in range(infrequent) for slot in slots[position]]
            features[infrequent] = Sum.of(*frequent).standardised(1.0, -1.0)
        result += [feature for position, feature in enumerate(features) if position != dropped]
    return result


def _positions(step: Any, at: int) -> tuple[Positions, int | None, int | None]:
    """Each category's feature, the one that the infrequent share, and the one that is dropped."""
    categories = list(map(_value, step.categories_[at]))
    if categories.count(None) > 1:
        raise UnsupportedError(_TWO_KINDS_OF_MISSING)
    found = getattr(step, "infrequent_categories_", {at: None})[at]
    rare = set() if found is None else set(map(_value, found))
    frequent = [category for category in categories if category not in rare]
    positions = {category: position for position, category in enumerate(frequent)}
    positions |= dict.fromkeys(rare, len(frequent))
    index = None if step.drop_idx_ is None else step.drop_idx_[at]
    dropped = None if index is None else positions[categories[index]]
    return positions, len(frequent) if rare else None, dropped


def _values_taken(cell: Cell, positions: Positions) -> list[Value]:
    """Those that the imputers leave as, or turn into, one of the categories."""
    values = dict.fromkeys([*positions, *(mark for mark, _ in cell.imputed)])
    return [value for value in values if value in positions or _imputed(cell, value) in positions]


def _slots_of_cell(
    trace: Trace, cell: Cell, positions: Positions, categories: Any
) -> dict[int, list[int]]:
    """For each feature, the slots of the values that set it."""
    # An imputer for NaN lets None pass. A column that was fitted so has None for its null.
    passes_none = any(category is None for category in categories)
    if passes_none and cell.imputed and trace.uses[cell.column].gap is not None:
        raise UnsupportedError(_TWO_KINDS_OF_MISSING)
    slots = defaultdict(list)
    for value in _values_taken(cell, positions):
        category = None if value is None and passes_none else _imputed(cell, value)
        if category in positions:
            slots[positions[category]].append(trace.equals(cell.column, value))
    return slots


def _refuse_others(trace: Trace, cell: Cell, positions: Positions) -> None:
    use, taken = trace.uses[cell.column], _values_taken(cell, positions)
    allowed = {value for value in taken if value is not None}
    use.allowed = allowed if use.allowed is None else use.allowed & allowed
    use.is_required |= None not in taken


def _slots_of_sum(trace: Trace, feature: Sum, positions: Positions) -> dict[int, list[int]]:
    """As when an imputer's indicators are encoded along with its categories."""
    if feature.unfilled is not None:
        raise UnsupportedError("takes scaled values for categories; put it before the scaler")
    slots = defaultdict(list)
    for category, position in positions.items():
        if isinstance(category, int | float):
            slots[position].append(trace.is_equal(feature, category))
    return slots
