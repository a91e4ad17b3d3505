"""Finding the target among new rows, and reading it as training did."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from service.cells.marks import Marks
from service.cells.text import tidy, written
from service.errors import InvalidError, counted, field_error, listed, shown
from service.formats.libsvm import LibsvmRows
from service.formats.options import ReadOptions
from service.formats.table import Table, match_name
from service.models.artifact import Artifact
from service.schema.conventions import MARKS, both_separators
from service.schema.labels import MAY_MEAN_MISSING
from service.schema.levels import CategoryColumn
from service.schema.parsing import fault_error, parse_column
from service.schema.quantities import NumberColumn
from service.schema.schema import Schema
from service.training.targets import Targets, with_positive
from svm_engine.arrays import BoolArray, IndexArray

_MISSING, _UNKNOWN = -1, -2


@dataclass(frozen=True)
class Labels:
    """Quantities, or else the distinct texts and each row's index among them."""

    values: Any
    texts: list[str] | None
    marks: Marks


def schema_of(artifact: Artifact) -> Schema:
    return artifact.encoder.schema if artifact.encoder else Schema([])


def find_target(
    artifact: Artifact, table: Table, asked: str | int | None
) -> tuple[str | None, list[str]]:
    """The column's name if the table has one, and warnings."""
    if asked is not None:
        name = table.names[table.locate(asked, "target")]
        if artifact.encoder and match_name(name, artifact.column_names):
            raise field_error("target", f"{shown(name)} is one of the model's features.")
        return name, []
    schema, known = schema_of(artifact), artifact.target_name
    if not table.container.has_names and schema.target_position is not None:
        is_whole = len(table.names) == schema.container.width
        return (table.names[schema.target_position] if is_whole else None), []
    if known is not None and (name := match_name(known, table.names) or ""):
        if name in table.repeated:
            raise table.repeat_error(name, "Give the position of the `target`.")
        return name, []
    if known is not None or artifact.task == "novelty":
        return None, []
    # The model did not record its target, so it is the one column that is not accounted for.
    spare = table.names[artifact.n_encoded :]
    if artifact.encoder:
        used = set(map(tidy, [*schema.names, *artifact.notes.left_out]))
        spare = [other for other in table.names if tidy(other) not in used]
    if not spare:
        return None, []
    if len(spare) == 1:
        return spare[0], [f"The column {shown(spare[0])} was taken for the `target`."]
    return None, [f"To measure the model, name the `target` among {listed(spare)}."]


def read_labels(
    artifact: Artifact, tables: Iterable[Table], name: str, options: ReadOptions
) -> Labels:
    """`tables` are the chunks of one table, and are gone through twice."""
    schema = schema_of(artifact)
    if artifact.task != "regression":
        return Labels(*read_texts(tables, name), schema.told(options).marks)
    later = iter(tables)
    first = next(later)
    # Its decimal mark is settled by the whole file, together with those of the other numbers.
    others = [
        c for c in schema.columns if c.kind == "number" and c.name in first.names and c.name != name
    ]
    usual_delimiter = schema.container.delimiter
    container = replace(first.container, width=len(first.names), delimiter=usual_delimiter)
    schema = replace(
        schema, columns=[*others, _as_in_training(artifact, name)], container=container
    )
    schema = schema.told(options).for_file(first, later)
    parts = []
    for table in tables:
        cells = table.columns[table.names.index(name)]
        parsed = parse_column(schema.columns[-1], cells, schema.marks)
        if parsed.faults:
            raise fault_error(table, parsed.faults, MAY_MEAN_MISSING)
        parts.append(np.asarray(parsed.values))
    return Labels(np.concatenate(parts), None, schema.marks)


def _as_in_training(artifact: Artifact, name: str) -> NumberColumn:
    if spelling := artifact.notes.target_spelling:
        return NumberColumn(name=name, separators=spelling.separators, unit=spelling.unit)
    if len(marks := MARKS.intersection(schema_of(artifact).conventions)) == 1:
        return NumberColumn(name=name, separators=both_separators(*marks))
    return NumberColumn(name=name)


def read_texts(tables: Iterable[Table], name: str) -> tuple[IndexArray, list[str]]:
    """Each row's index among the column's distinct texts, and those."""
    places: dict[str, int] = {}
    parts = []
    for table in tables:
        cells, codes = table.columns[table.names.index(name)].distinct
        own = []
        for code, cell in enumerate(cells):
            try:
                own.append(places.setdefault(written(cell), len(places)))
            except ValueError as error:
                raise table.cell_error(int((codes == code).argmax()), name, str(error)) from None
        parts.append(np.array(own, np.int64)[codes])
    return np.concatenate(parts), list(places)


def labels_of_libsvm(artifact: Artifact, chunks: Iterable[LibsvmRows]) -> Labels:
    numbers = np.concatenate([rows.labels for rows in chunks])
    if artifact.task == "regression":
        return Labels(numbers, None, Marks())
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Labels(codes, list(map(written, distinct.tolist())), Marks())


def targets_for(
    artifact: Artifact, labels: Labels, positive: Any
) -> tuple[Targets, BoolArray, list[str]]:
    """Every row's target in the model's terms, which rows have one, and warnings."""
    if labels.texts is None:
        return Targets("regression", labels.values), ~np.isnan(labels.values), []
    if artifact.classes is None:
        is_novel = _are_novel(artifact, labels, positive)
        return Targets("novelty", None, is_novel=is_novel), is_novel >= 0, []
    classes, of_text = artifact.classes, _classes_of(labels, artifact.classes)
    y = of_text[labels.values]
    targets = Targets("classification", y, classes, artifact.notes.positive)
    if positive is not None or targets.positive is None:
        # Two imagined rows, so that both classes are counted.
        counted_by = replace(targets, values=np.r_[0, 1, y[y >= 0]])
        targets = replace(targets, positive=with_positive(counted_by, positive, None).positive)
    if not (n_unknown := np.count_nonzero(y == _UNKNOWN)):
        return targets, y != _MISSING, []
    unknown = listed([labels.texts[at] for at in np.flatnonzero(of_text == _UNKNOWN)])
    if not (y >= 0).any():
        problem = f"none of the labels {unknown} is among the model's classes, {listed(classes)}."
        raise InvalidError(f"`target`: {problem}", {"field": "target"}, code="unknown_classes")
    warning = (
        f"The model has no class for the label of {counted(int(n_unknown), 'row')}: {unknown}. "
        "They count as wrong answers."
    )
    y = np.where(y == _UNKNOWN, len(classes), y)
    return replace(targets, values=y, classes=[*classes, None]), y != _MISSING, [warning]


def _classes_of(labels: Labels, classes: list[Any]) -> IndexArray:
    """For each distinct text. It is matched as a category's cell is, so 1.0 is 1."""
    levels = list(map(written, classes))
    column = CategoryColumn(name="", levels=levels)
    index: dict[str | None, int] = {level: at for at, level in enumerate(levels)}
    index[""] = _MISSING
    no_number = () if isinstance(classes[0], str) else labels.marks.for_quantities
    found = []
    for text in labels.texts or ():
        otherwise = _MISSING if tidy(text) in no_number else _UNKNOWN
        found.append(index.get(column.read(text, labels.marks), otherwise))
    return np.array(found, np.int64)


def _commonest(labels: Labels) -> str:
    """Or else 1, if the labels are -1 and 1 as a novelty model's own answers are."""
    texts = labels.texts or []
    is_given = [tidy(text) not in labels.marks.anywhere for text in texts]
    counts = Counter(dict(zip(texts, np.bincount(labels.values) * is_given, strict=True)))
    return "1" if {"-1"} <= set(+counts) <= {"1", "-1"} else counts.most_common(1)[0][0]


def _are_novel(artifact: Artifact, labels: Labels, positive: Any) -> IndexArray:
    """1, 0, or -1 without a label. As in training, all but the usual label is novel by default."""
    texts, usual = labels.texts or [], artifact.notes.usual_label
    if positive is not None and 0 not in _classes_of(labels, [positive]):
        raise field_error("positive", f"{shown(positive)} is not among the labels {listed(texts)}.")
    if positive is None:
        positive = (artifact.notes.request or {}).get("positive")
    if positive is None and usual is None:
        usual = _commonest(labels)
    found = _classes_of(labels, [usual if positive is None else positive])[labels.values]
    return np.where(found == _MISSING, -1, (found == 0) == (positive is not None))
