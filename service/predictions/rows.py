"""From the rows of a request, in any form, to the features that a model takes, in batches."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import IO, Any, NamedTuple, cast

import numpy as np
from scipy import sparse

from service.errors import MOST_SHOWN, InvalidError, cell_error, field_error, listed, width_error
from service.formats.arrays import to_matrix
from service.formats.column import Column
from service.formats.dataset import WIDE_COLUMNS
from service.formats.libsvm import LibsvmRows
from service.formats.options import Expected, ReadOptions
from service.formats.reading import Chunks, read_in_chunks
from service.formats.records import check_records
from service.formats.table import Table
from service.models.artifact import Artifact
from service.predictions import kept
from service.predictions.findings import Counts, FileFindings, ValueFindings
from service.predictions.kept import Keep, Kept
from service.schema.parsing import Coded, Values
from service.schema.quantities import NumberColumn
from service.schema.schema import Schema
from svm_engine.arrays import FloatArray, Matrix, is_finite

# Up to this many rows, building columns costs more than it saves.
_FEW_ROWS = 30
_NUMBERS_IN_A_BATCH = 2**21
_BY_POSITION = "The model was trained without column names, so columns were taken in order."
_NO_OPTIONS = ReadOptions()


class Batch(NamedTuple):
    X: Matrix  # encoded, and not yet scaled
    kept: Kept | None = None
    table: Table | None = None  # its cells, unless it came as numbers or as a few records
    values: list[Values] | None = None  # those of the model's columns in that table
    labels: FloatArray | None = None  # of a LIBSVM file


class Reader:
    """Reads the rows of one request. Its warnings are complete once the batches are used up.

    `outputs_per_row` is how many numbers the caller will make of each row.
    """

    def __init__(
        self,
        artifact: Artifact,
        options: ReadOptions = _NO_OPTIONS,
        keep: Keep = False,
        outputs_per_row: int = 1,
    ) -> None:
        self._artifact, self._options, self._keep = artifact, options, keep
        self._outputs_per_row = outputs_per_row
        self._remarks: list[str] = []
        self._findings: ValueFindings | None = None
        self.ends_in_totals = False

    def warnings(self, *, shows_ranges: bool = True) -> list[str]:
        """A range is made of training values, which not every key may see."""
        if self._findings is None:
            return self._remarks
        return self.warnings_about_reading() + self._findings.about_ranges(shows_ranges)

    def warnings_about_reading(self) -> list[str]:
        return self._remarks + (self._findings.about_cells() if self._findings else [])

    def counts(self) -> Counts:
        return self._findings.counts() if self._findings else {}

    def lists(self, X: Any) -> Iterable[Batch]:
        """For a model of a table, each row lists the values of the model's `features`."""
        if self._artifact.encoder is None:
            return self._numbers(to_matrix(X))
        if not isinstance(X, list) or not X:
            raise field_error("X", "give a list with at least one row.")
        names = self._artifact.column_names
        if len(names) == 1:  # such as a list of texts
            X = [row if isinstance(row, list) else [row] for row in X]
        for index, row in enumerate(X):
            if not isinstance(row, list) or len(row) != len(names):
                raise InvalidError(
                    f"Row {index} of `X` must list {len(names)} values, for {listed(names)}.",
                    {"row": index},
                    code="feature_count_mismatch",
                )
        return self.records([dict(zip(names, row, strict=True)) for row in X])

    def array(self, X: FloatArray) -> Iterable[Batch]:
        """As `lists`. For a model of a table, NaN is a missing value."""
        if self._artifact.encoder:
            _check_width(len(self._artifact.column_names), X.shape[1])
            return self.columns(dict(zip(self._artifact.column_names, X.T, strict=True)))
        batches = self._numbers(X)
        if not is_finite(X):
            row, column = np.argwhere(~np.isfinite(X))[0].tolist()
            raise cell_error(row, column, f"{X[row, column]} is not a finite number.")
        return batches

    def columns(self, arrays: dict[str, np.ndarray[Any, Any]]) -> Iterable[Batch]:
        """Arrays of one length, of float64 or of objects."""
        if len(next(iter(arrays.values()))) <= _FEW_ROWS:
            cells = zip(*(array.tolist() for array in arrays.values()), strict=True)
            return self.records([dict(zip(arrays, row, strict=True)) for row in cells])
        columns = [
            Column(array.tolist() if array.dtype == object else array) for array in arrays.values()
        ]
        return self.table(Table(list(arrays), columns))

    def records(self, records: Any) -> Iterable[Batch]:
        if (encoder := self._artifact.encoder) is None:
            problem = "this model was trained without column names. Send its rows as `X`."
            raise field_error("records", problem)
        schema, records = encoder.schema.told(self._options), check_records(records)
        copied = kept.from_records(records, self._keep) if self._keep else None
        if len(records) > 1 and len(records) > min(_FEW_ROWS, self._batch_size):
            return self._batches(schema, schema.table_of(records), copied)
        rows, doubts = schema.read_records(records)
        if doubts or ValueFindings.any_in(encoder, rows):
            self._findings = ValueFindings(encoder)
            self._findings.add_rows(rows, doubts)
        return [Batch(encoder.encode_rows(rows), copied)]

    def table(self, table: Table) -> Iterable[Batch]:
        """As with records, every cell is read by itself."""
        assert self._artifact.encoder is not None
        return self._batches(self._artifact.encoder.schema.told(self._options), table)

    def file(self, file: IO[bytes], expected: Expected | None = None) -> Iterator[Batch]:
        """`expected` is the model's, unless the caller needs more of the file's columns."""
        encoder = self._artifact.encoder
        expected = expected or (encoder.schema.expected if encoder else Expected())
        if not isinstance(self._keep, bool):
            expected = replace(expected, kept=self._keep)
        with read_in_chunks(file, self._options, expected) as chunks:
            # Conventions are settled by the whole file, so it is read twice.
            later: Any = iter(chunks)
            first = next(later)
            if isinstance(first, LibsvmRows):
                yield from self._libsvm(chain([first], later), chunks)
            elif encoder is None:
                yield from self._plain_numbers(first, later, chunks)
            else:
                schema = encoder.schema.told(self._options).for_file(first, later)
                findings = _file_findings(schema)
                for table in cast(Iterable[Table], chunks):
                    yield from self._batches(schema, table, in_file=findings)
                self._conclude(findings)

    def _conclude(self, findings: FileFindings) -> None:
        self._remarks += findings.warnings()
        self.ends_in_totals = findings.ends_in_totals

    @property
    def _batch_size(self) -> int:
        model = self._artifact.model
        is_sparse = sparse.issparse(model.support_vectors)
        width = WIDE_COLUMNS if is_sparse else self._artifact.widest
        return max(1, _NUMBERS_IN_A_BATCH // max(width, self._outputs_per_row))

    def _numbers(self, X: Matrix, labels: FloatArray | None = None) -> Iterable[Batch]:
        _check_width(self._artifact.n_encoded, X.shape[1])
        if self._keep:
            raise field_error("keep", "these rows have no named columns to copy.")
        if X.shape[0] == 1 or X.shape[0] <= (size := self._batch_size):
            return [Batch(X, labels=labels)]
        parts = (slice(at, at + size) for at in range(0, X.shape[0], size))
        return (Batch(X[at], labels=None if labels is None else labels[at]) for at in parts)

    def _batches(
        self,
        schema: Schema,
        table: Table,
        copied: Kept | None = None,
        in_file: FileFindings | None = None,
    ) -> Iterator[Batch]:
        encoder = self._artifact.encoder
        assert encoder is not None
        columns, doubts = schema.read_table(table)
        self._findings = self._findings or ValueFindings(encoder)
        self._findings.add_columns(table, columns, doubts)
        if in_file:
            in_file.add(table, columns)
        for rows, part, own in self._parts(table, copied):
            values = columns if len(part) == len(table) else [_cut(c, rows) for c in columns]
            yield Batch(encoder.encode(values), own, part, values)

    def _parts(self, table: Table, copied: Kept | None) -> Iterator[tuple[slice, Table, Any]]:
        size = self._batch_size
        for start in range(0, len(table), size):
            rows = slice(start, start + size)
            part = table if len(table) <= size else table.part(rows.start, rows.stop)
            if copied:
                yield rows, part, {name: cells[rows] for name, cells in copied.items()}
            else:
                yield rows, part, kept.from_table(part, self._keep) if self._keep else None

    def _libsvm(self, whole: Iterable[LibsvmRows], chunks: Chunks) -> Iterator[Batch]:
        base, width = self._artifact.index_base, self._artifact.n_encoded
        if self._artifact.encoder is not None:
            raise field_error("file", "this model takes a table's columns, not a LIBSVM file.")
        if base is None:
            extents = [(rows.apparent_base, rows.X.shape[1]) for rows in whole]
            base, whole = min(extents)[0], cast(Iterable[LibsvmRows], chunks)
            if base == 1 and max(end for _, end in extents) <= width:
                remark = "The file does not show whether indices start at 0 or 1; 1 was used."
                self._remarks.append(remark)
        ignored: list[int] = []
        for rows in whole:
            X, unknown = rows.aligned(base, width)
            ignored = sorted({*ignored, *unknown})[: MOST_SHOWN + 1]
            yield from self._numbers(X, rows.labels)
        if ignored:
            self._remarks.append(
                f"Indices {listed(ignored)} were ignored: the model was trained on "
                f"indices {base} to {base + width - 1}."
            )

    def _plain_numbers(
        self, first: Table, later: Iterable[Table], chunks: Chunks
    ) -> Iterator[Batch]:
        """Columns by position, for a model that learnt no way to fill a missing value."""
        names, width = first.names, self._artifact.n_encoded
        if len(names) > width and self._keep is not True:
            copied = kept.positions_in(first, self._keep)
            names = [name for at, name in enumerate(names) if at not in copied]
        _check_width(width, len(names))
        container = replace(first.container, delimiter=None)
        schema = Schema([NumberColumn(name=name) for name in names], container)
        schema = schema.told(self._options).for_file(first, later)
        findings = _file_findings(schema)
        for table in _without_last_empty_rows(cast(Iterable[Table], chunks)):
            columns, _ = schema.read_table(table)
            X = np.column_stack([np.asarray(column) for column in columns])
            if len(missing := np.argwhere(np.isnan(X))):
                row, position = missing[0].tolist()
                raise table.cell_error(row, names[position], "the value is missing.")
            findings.add(table, columns)
            for rows, part, own in self._parts(table, None):
                yield Batch(X[rows], own, part)
        self._conclude(findings)
        if first.container.has_names and names != list(self._artifact.column_names):
            self._remarks.append(_BY_POSITION)


def _file_findings(schema: Schema) -> FileFindings:
    numbers = [at for at, column in enumerate(schema.columns) if column.kind == "number"]
    return FileFindings(schema.names, numbers)


def _cut(values: Values, rows: slice) -> Values:
    if isinstance(values, Coded):
        return Coded(values.values, values.codes[rows]).compacted()
    return values[rows]


def _without_last_empty_rows(tables: Iterable[Table]) -> Iterator[Table]:
    """Those can go without moving another row's answer."""
    held: Table | None = None
    for table in tables:
        empty = table.empty_rows()
        end = len(table) - np.count_nonzero(empty == np.arange(len(table) - len(empty), len(table)))
        if end:
            yield from filter(None, [held, table.part(0, int(end))])
            held = None
        held = held or table.part(int(end), len(table))


def _check_width(expected: int, received: int) -> None:
    if received != expected:
        raise width_error(expected, received)
