"""From a traced pipeline to the encoder and the scaling that serve it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from service.conversion.refusal import cannot_publish
from service.conversion.sample import Sample
from service.conversion.trace import Affine, Cell, Sum, Symbol, Trace, Use, Vocabulary
from service.conversion.transformers import transform
from service.errors import shown
from service.features.encoder import Encoder, Feature
from service.features.labels import OneHot, Words
from service.features.quantities import Quantity
from service.features.scaling import Scaling
from service.features.steps import MOST_STEPS, Operation, Step
from service.features.terms import MOST_VECTORIZERS, Terms
from service.formats.options import Container
from service.schema.exact import (
    ExactCategory,
    ExactColumn,
    ExactNumber,
    ExactSchema,
    ExactText,
    spell_level,
)
from svm_engine.arrays import IndexArray

# With a larger share of weights that are not zero, a dense product is the quicker.
_SPARSE_SHARE = 0.25


class Preprocessing(NamedTuple):
    encoder: Encoder | None
    scaling: Scaling
    order: IndexArray | None  # the estimator's feature at each position, if they are rearranged
    kinds_of_step: list[str]


class _Column(NamedTuple):
    schema: ExactColumn
    feature: Feature
    slots: Sequence[int | None]  # of its features
    gap: int | None = None  # the slot of one more feature, which marks missing values


def convert_steps(
    steps: list[tuple[str, Any]], sample: Sample, *, may_reorder: bool
) -> Preprocessing:
    if not steps and sample.names is None:
        return Preprocessing(None, Scaling.identity(sample.width), None, [])
    trace = Trace()
    features = _follow(trace, steps, sample)
    # A column that is used both as a number and as a category must be read as a number.
    if both := [at for at, use in trace.uses.items() if use.levels and use.value is not None]:
        trace = Trace(frozenset(both))
        features = _follow(trace, steps, sample)
    if len(trace.computations) >= MOST_STEPS:
        raise cannot_publish(f"it normalises, clips or compares {MOST_STEPS} times or more")
    encoder, slots = _encoder(trace, features, sample)
    width = len(slots)
    slots += [slot for computation in trace.computations for slot in computation.slots]
    known = {slot: position for position, slot in enumerate(slots) if slot is not None}
    positions = np.zeros(trace.n_slots, np.int64)
    positions[list(known)] = list(known.values())

    last = Affine.of(features, positions)
    order = None if trace.computations else _order(last, width)
    if order is not None and (may_reorder or (np.diff(order) > 0).all()):
        scaling = Scaling(last.offset[order], last.scale[order])
        return Preprocessing(encoder, scaling, order if may_reorder else None, trace.kinds_of_step)
    served = [_step(Affine.of(c.inputs, positions), c.operation) for c in trace.computations]
    scaling = replace(Scaling.identity(width), steps=(*served, _step(last, "none")))
    return Preprocessing(encoder, scaling, None, trace.kinds_of_step)


def _follow(trace: Trace, steps: list[tuple[str, Any]], sample: Sample) -> list[Sum]:
    row: list[Symbol] = [Cell(column) for column in range(sample.width)]
    for path, step in steps:
        row = transform(trace, step, row, path)
    return trace.complete_numbers(row)


def _order(affine: Affine, width: int) -> IndexArray | None:
    """Each encoded feature's place among the sums, if the sums only rearrange and scale them."""
    weights = affine.weights
    if weights.shape != (width, width) or weights.nnz != width or (weights.data != 1).any():
        return None
    return weights.indices.astype(np.int64) if len(np.unique(weights.indices)) == width else None


def _step(affine: Affine, operation: Operation) -> Step:
    weights = affine.weights
    is_dense = weights.nnz > _SPARSE_SHARE * weights.shape[0] * weights.shape[1]
    stored = weights.toarray() if is_dense else weights
    return Step(affine.slots, stored, affine.offset, affine.scale, operation)


def _encoder(
    trace: Trace, features: list[Sum], sample: Sample
) -> tuple[Encoder | None, list[int | None]]:
    """With the slot of each encoded feature. Plain numbers need no encoder."""
    if _takes_plain_numbers(trace, sample):
        return None, [trace.uses[column].value for column in range(sample.width)]
    needed = Affine.of([*features, *(one for c in trace.computations for one in c.inputs)]).slots
    texts = [one for one in trace.vocabularies if np.isin(needed, one.slots).any()]
    used = trace.uses.keys() | {one.column for one in texts}
    # Rows without names have a place even for a column that is dropped.
    chosen = sorted(used) if sample.names else range(sample.width)
    columns = [
        _column(sample, at, trace.uses[at], [one for one in texts if one.column == at])
        for at in chosen
    ]
    container = Container() if sample.names else Container(has_names=False, width=sample.width)
    gaps = [at for at, column in enumerate(columns) if column.gap is not None]
    schema = ExactSchema([column.schema for column in columns], container)
    slots = [slot for column in columns for slot in column.slots] + [columns[at].gap for at in gaps]
    return Encoder(schema, [column.feature for column in columns], gaps), slots


def _takes_plain_numbers(trace: Trace, sample: Sample) -> bool:
    uses = trace.uses.values()
    if sample.names or trace.vocabularies or any(use.levels or use.allowed for use in uses):
        return False
    has_all = sample.is_sparse or len(uses) == sample.width
    return has_all and all(use.is_required and use.gap is None for use in uses)


def _column(sample: Sample, at: int, use: Use, texts: list[Vocabulary]) -> _Column:
    name = sample.name(at)
    if texts and use != Use():
        raise cannot_publish(f"it takes column {shown(name)} as text, and in another way too")
    if texts:
        return _text(name, texts)
    if use.levels:
        return _category(name, use)
    typical = sample.typical_number(at) if use.fill is None else use.fill
    if typical is None and use == Use():
        return _Column(ExactText(name=name), Words([], []), [])
    if typical is None and use.value is None:  # only whether it is missing counts
        return _category(name, use)
    allowed = None if use.allowed is None else sorted(map(float, use.allowed))
    schema = ExactNumber(name=name, is_required=use.is_required, allowed=allowed)
    return _Column(schema, Quantity(typical or 0.0), [use.value], use.gap)


def _category(name: str, use: Use) -> _Column:
    slots = {spell_level(value): slot for value, slot in use.levels.items()}
    if len(slots) < len(use.levels):
        raise cannot_publish(f"column {shown(name)} has two categories that are written alike")
    schema = ExactCategory(
        name=name,
        levels=list(slots),
        holds="text" if any(isinstance(value, str) for value in use.levels) else "numbers",
        is_required=use.is_required,
        takes_missing=use.gap is not None,
        takes_others=use.allowed is None,
    )
    if use.gap is not None:
        slots[""] = use.gap
    return _Column(schema, OneHot(list(slots)), list(slots.values()))


def _text(name: str, texts: list[Vocabulary]) -> _Column:
    if len(texts) > MOST_VECTORIZERS:
        raise cannot_publish(f"column {shown(name)} has more than {MOST_VECTORIZERS} vectorizers")
    feature = Terms(
        words=[term for one in texts for term in one.terms],
        rarities=[rarity for one in texts for rarity in one.rarities],
        vectorizers=[one.vectorizer for one in texts],
    )
    return _Column(ExactText(name=name), feature, [slot for one in texts for slot in one.slots])
