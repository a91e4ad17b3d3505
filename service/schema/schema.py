"""The schema that a model stores, and reading rows by it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Annotated, Any

from pydantic import Field

from service.cells.marks import Marks
from service.errors import InvalidError, cell_error, field_error, listed, width_error
from service.formats.column import Column
from service.formats.options import Container, Expected, ReadOptions
from service.formats.table import Table, match_name
from service.schema import conventions
from service.schema.conventions import DateSpelling, NumberSpelling
from service.schema.levels import CategoryColumn, TextColumn
from service.schema.parsing import (
    ColumnSchema,
    Doubt,
    Values,
    fault_error,
    for_each_column,
    is_doubtful,
    parse_column,
)
from service.schema.quantities import DateColumn, NumberColumn, TimeColumn
from service.schema.vectors import VectorColumn

_CLASSES: dict[str, type[ColumnSchema]] = {
    "number": NumberColumn,
    "time": TimeColumn,
    "category": CategoryColumn,
    "text": TextColumn,
    "vector": VectorColumn,
}


@dataclass(frozen=True)
class Schema:
    columns: list[Annotated[ColumnSchema, Field(discriminator="kind")]]  # those that the model uses
    container: Container = field(default_factory=Container)
    target_position: Annotated[int, Field(ge=0)] | None = None
    missing: list[str] | None = None  # the marks that were given in place of the usual ones
    extra_missing: list[str] = field(default_factory=list)
    conventions: list[str] = field(default_factory=list)  # its decimal marks and date orders
    repeated: list[str] = field(default_factory=list)  # columns whose names it had several times

    @staticmethod
    def column_class(kind: str) -> type[ColumnSchema]:
        return _CLASSES.get(kind, DateColumn)

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Schema:
        columns = [cls.column_class(part["kind"])(**part) for part in plain["columns"]]
        parts: dict[str, Any] = {"columns": columns, "container": Container(**plain["container"])}
        return cls(**plain | parts)

    def to_plain(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def marks(self) -> Marks:
        return Marks(self.missing, self.extra_missing)

    @property
    def expected(self) -> Expected:
        return Expected(self.names, self.container)

    def told(self, options: ReadOptions) -> Schema:
        """With what a request says about how its own cells are spelt."""
        schema = replace(self, extra_missing=options.missing) if options.missing else self
        if options.decimal is None:
            return schema
        separators = conventions.both_separators(options.decimal)
        columns = [
            replace(column, separators=separators) if isinstance(column, NumberColumn) else column
            for column in self.columns
        ]
        return replace(schema, columns=columns, conventions=[*self.conventions, ".", ","])

    def read_records(
        self, records: Sequence[dict[str, Any]]
    ) -> tuple[list[list[Any]], list[Doubt]]:
        """Each row's values. It spares a few rows the cost of building columns."""
        rows, doubts, marks = [], [], self.marks
        for row, record in enumerate(records):
            values = []
            for column in self.columns:
                name = column.name
                cell = record[name] if name in record else _find(name, record, row)
                try:
                    values.append(value := column.read(cell, marks))
                except ValueError as error:
                    raise cell_error(row, name, str(error)) from None
                if (not value or value != value) and is_doubtful(cell, value, marks):
                    doubts.append(Doubt(name, cell, [row], is_unknown=value is None))
            rows.append(values)
        return rows, doubts

    def table_of(self, records: Sequence[dict[str, Any]]) -> Table:
        """The model's columns, which every record must have."""
        try:
            cells = [[record[name] for record in records] for name in self.names]
        except KeyError:
            cells = [[_find(name, r, row) for row, r in enumerate(records)] for name in self.names]
        return Table(self.names, list(map(Column.of, cells)))

    def read_table(self, table: Table) -> tuple[list[Values], list[Doubt]]:
        """Each column's values. As with records, every cell is read by itself."""
        columns = self._columns_of(table)
        parsed = for_each_column(
            lambda at: parse_column(self.columns[at], columns[at], self.marks),
            range(len(columns)),
            len(table),
        )
        if faults := [fault for column in parsed for fault in column.faults]:
            raise fault_error(table, faults)
        doubts = [doubt for column in parsed for doubt in column.doubts]
        return [column.values for column in parsed], doubts

    def for_file(self, table: Table, later_chunks: Iterable[Table]) -> Schema:
        """For a file that may have been saved with other conventions. All of it is the evidence."""
        examples: list[dict[str, None]] = [{} for _ in self.columns]
        for chunk in chain([table], later_chunks):
            for found, own in zip(self._examples_in(chunk), examples, strict=True):
                own.update(dict.fromkeys(found))
        spellings = [
            conventions.spelling_of(column, Column(list(own)))
            for column, own in zip(self.columns, examples, strict=True)
        ]
        shown_in_file = (spelling.shown for spelling in spellings if spelling)
        known = set[str]().union(*shown_in_file), set[str](self.conventions)
        delimiter = table.container.delimiter
        columns = []
        is_usual = delimiter is not None and delimiter == self.container.delimiter
        for column, spelling in zip(self.columns, spellings, strict=True):
            if isinstance(column, NumberColumn) and isinstance(spelling, NumberSpelling):
                column = conventions.number_for_file(column, spelling, *known, delimiter, is_usual)
            elif isinstance(column, DateColumn) and isinstance(spelling, DateSpelling):
                column = conventions.date_for_file(column, spelling, *known)
            columns.append(column)
        return replace(self, columns=columns)

    def _examples_in(self, table: Table) -> list[list[str]]:
        cells = self._columns_of(table)

        def examples(at: int) -> list[str]:
            spelling = conventions.spelling_of(self.columns[at], cells[at])
            return spelling.examples() if spelling else []

        return for_each_column(examples, range(len(cells)), len(table))

    def _columns_of(self, table: Table) -> list[Column]:
        """Columns match by name, and extra ones are ignored."""
        by_name = dict(zip(self._names_in(table), table.columns, strict=True))
        for name in self.names if table.repeated else []:
            if (found := match_name(name, by_name)) in table.repeated and name not in self.repeated:
                remedy = "The model takes one, so rename the others."
                raise table.repeat_error(found or name, remedy)
        return [_find(name, by_name, 0) for name in self.names]

    def _names_in(self, table: Table) -> list[str]:
        """A file without a header has the training file's columns, with or without its target."""
        usual, width = self.container, len(table.columns)
        if table.container.has_names:
            if not usual.has_names and not set(self.names) <= set(table.names):
                raise field_error(
                    "header",
                    f"the model's file had none, but this one starts with {listed(table.names)}. "
                    "Remove that row, or if it is data, set `header` to false.",
                )
            return table.names
        if usual.has_names:
            raise field_error(
                "file", f"it has no header with the model's columns, {listed(self.names)}."
            )
        absent = None if width == usual.width else self.target_position
        if width != usual.width - (absent is not None):
            raise width_error(usual.width - (absent is not None), width)
        return [str(position) for position in range(usual.width) if position != absent]


def _find(name: str, present: dict[str, Any], row: int) -> Any:
    """What a record or a table holds under this column's name."""
    if (found := name if name in present else match_name(name, present)) is None:
        raise InvalidError(
            f"Row {row} has no column {name!r}, which the model needs. "
            f"It has {listed(list(present))}. Send null for a value that is not known.",
            {"row": row, "column": name},
            code="missing_column",
        )
    return present[found]
