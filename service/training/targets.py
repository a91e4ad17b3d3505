"""Deciding the task, and encoding its targets for the engine."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from service.errors import InvalidError, field_error, shown
from service.formats.arrays import number_problem
from service.models.artifact import Task
from service.schema.labels import MOST_AUTOMATIC_CLASSES, Target
from service.settings import limits
from svm_engine.arrays import FloatArray, IndexArray, RealArray

_KINDS = {str: "text", bool: "a boolean", int: "a number", float: "a number"}


@dataclass(frozen=True)
class Targets:
    task: Task
    values: RealArray | None  # class indices, quantities, or None for novelty
    classes: list[Any] | None = None
    positive: Any = None  # of two classes, the index of that of interest
    is_novel: IndexArray | None = None  # for judging novelty: 1, 0, or -1 without a label

    def take(self, rows: IndexArray) -> Targets:
        values = None if self.values is None else self.values[rows]
        is_novel = None if self.is_novel is None else self.is_novel[rows]
        return replace(self, values=values, is_novel=is_novel)


def encode_targets(y: Any, n_rows: int, task: str) -> Targets:
    if task == "novelty":
        return Targets("novelty", None)
    if not isinstance(y, list):
        raise field_error(
            "y", "give a list with one target for each row, or set `task` to novelty."
        )
    if len(y) != n_rows:
        raise field_error("y", f"it has {len(y)} targets, but X has {n_rows} rows.")
    is_numeric = _check_kinds(y) == "a number"
    if task == "regression" and not is_numeric:
        raise _target_error(0, f"{shown(y[0])} is not a number, which regression needs.")
    distinct = set(y)
    if task == "auto" and is_numeric:
        is_few = len(distinct) <= MOST_AUTOMATIC_CLASSES
        task = "classification" if is_few and all(v == int(v) for v in distinct) else "regression"
    if task == "regression":
        if len(distinct) < 2:
            message = f"Every row has the target {shown(y[0])}, so there is nothing to learn."
            raise InvalidError(message, {"field": "y"}, code="constant_target")
        return Targets("regression", np.array(y, np.float64))
    if len(distinct) < 2:
        message = (
            f"Every row has the class {shown(y[0])}; classification needs at least two classes."
        )
        raise InvalidError(message, {"field": "y"}, code="one_class")
    if len(distinct) > (most := limits().max_classes):
        raise InvalidError(
            f"The target has {len(distinct):,} distinct values, and the limit is "
            f"{most:,} classes. If it is a quantity, set `task` to regression.",
            {"field": "y"},
            code="too_many_classes",
        )
    classes = sorted(distinct)
    index = {label: position for position, label in enumerate(classes)}
    return Targets("classification", np.array([index[label] for label in y]), classes)


def class_index(label: Any, classes: list[Any], field: str) -> int:
    """JSON's keys and a form's fields are text, whatever the labels are."""
    spellings: dict[str, int] = {}
    for index, known in enumerate(classes):
        if isinstance(known, bool):
            spellings[str(known).lower()] = index
        elif not isinstance(known, str):
            forms = f"{known:.15g}", f"{known:+.15g}", str(float(known))
            spellings |= dict.fromkeys(forms, index)
    spellings |= {str(known): index for index, known in enumerate(classes)}
    if str(label) not in spellings:
        raise field_error(field, f"{shown(label)} is not among the classes {shown(classes)}.")
    return spellings[str(label)]


def with_positive(targets: Targets, positive: Any, weights: FloatArray | None) -> Targets:
    """By default the rarer of two classes, or of equally common ones the second."""
    if targets.classes is None or targets.values is None or len(targets.classes) != 2:
        return targets
    if positive is not None:
        return replace(targets, positive=class_index(positive, targets.classes, "positive"))
    first, second = np.bincount(targets.values, weights)
    return replace(targets, positive=int(second <= first))


def novelty_labels(labels: Target, n_rows: int, positive: Any) -> IndexArray | None:
    """The class `positive` is novel, or else every class but the commonest."""
    counts = Counter(labels.y)
    if not 2 <= len(counts) <= MOST_AUTOMATIC_CLASSES:
        return None
    classes = [label for label, _ in counts.most_common()]
    novel = classes[1:]
    if positive is not None:
        novel = [classes[class_index(positive, classes, "positive")]]
    is_novel = np.full(n_rows, -1)
    is_novel[labels.rows] = [label in novel for label in labels.y]
    return is_novel


def _check_kinds(y: list[Any]) -> str | None:
    """The one kind of value that every target is."""
    kind = _KINDS.get(type(y[0]))
    for row, value in enumerate(y):
        own_kind = _KINDS.get(type(value))
        if own_kind is None:
            raise _target_error(row, f"{shown(value)} is not a number, text or a boolean.")
        if own_kind != kind:
            raise _target_error(row, f"{shown(value)} is {own_kind}, but row 0 has {kind}.")
        if kind == "a number" and not abs(value) < 2**63:
            raise _target_error(row, number_problem(value) or f"{shown(value)} is too large.")
    return kind


def _target_error(row: int, problem: str) -> InvalidError:
    return InvalidError(f"Row {row} of y: {problem}", {"row": row, "field": "y"})
