"""The rows of a request to evaluate, in a file or as X and y."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import IO, Any

from pydantic import Field

from service.errors import field_error
from service.evaluation import labels
from service.evaluation.labels import Labels
from service.evaluation.scored import Scored, score
from service.formats.column import Column
from service.formats.options import Expected, ReadOptions
from service.formats.reading import read_in_chunks
from service.formats.table import Table, match_name
from service.models.artifact import Artifact
from service.predictions.rows import Reader
from service.schema.selection import ColumnName
from service.schema.structure import number_groups
from service.training.spec import Label, Metric
from svm_engine.arrays import IndexArray


class Options(ReadOptions):
    target: ColumnName | None = Field(None, description="By default, the model's own.")
    positive: Label | None = Field(
        None, description="Of two classes, that of interest. By default, the model's own."
    )
    against: str | None = Field(None, description="Another version, to compare with.")
    metric: Metric | None = Field(None, description="What the two are compared by.")


@dataclass(frozen=True)
class Truth:
    """What the rows say beside the model's features."""

    labels: Labels | None = None
    column: str | None = None  # the one that held them
    groups: IndexArray | None = None  # by the column that training held rows out by
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class FileRows:
    file: IO[bytes]
    options: Options

    def sha256(self) -> str | None:
        file: Any = self.file
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()

    def truth(self, artifact: Artifact) -> Truth:
        group = str((artifact.notes.metrics or {}).get("group", ""))
        self.file.seek(0)
        with read_in_chunks(self.file, self.options, self._expected(artifact, group)) as content:
            chunks: Any = content  # all of one kind
            if not isinstance(first := next(iter(chunks)), Table):
                if self.options.target is not None:
                    raise field_error("target", "it applies to tables, not to a LIBSVM file.")
                return Truth(labels.labels_of_libsvm(artifact, chunks))
            name, warnings = labels.find_target(artifact, first, self.options.target)
            found = groups = None
            if name is not None:
                found = labels.read_labels(artifact, chunks, name, self.options)
            if group and (column := match_name(group, first.names)):
                groups = number_groups(*labels.read_texts(chunks, column))
        return Truth(found, name, groups, warnings)

    def score(self, artifact: Artifact, truth: Truth) -> Scored:
        # Plain rows go by position, so their reader must be told which column to pass over.
        keep: Any = [truth.column] if truth.column and not artifact.encoder else False
        reader = Reader(artifact, self.options, keep, len(artifact.classes or ()))
        self.file.seek(0)
        return score(artifact, reader, reader.file(self.file, self._expected(artifact)))

    def _expected(self, artifact: Artifact, *others: str) -> Expected:
        target = artifact.target_name if self.options.target is None else self.options.target
        usual = artifact.encoder.schema.expected if artifact.encoder else Expected()
        return replace(usual, kept=[str(name) for name in (target, *others) if name is not None])


@dataclass(frozen=True)
class ListedRows:
    X: Any
    y: Any
    options: Options

    def sha256(self) -> str | None:
        return None

    def truth(self, artifact: Artifact) -> Truth:
        if self.options.target is not None:
            raise field_error("target", "it applies to tables. With `X`, give the targets as `y`.")
        if self.y is None:
            return Truth()
        are_lists = isinstance(self.y, list) and isinstance(self.X, list)
        if not (are_lists and 0 < len(self.y) == len(self.X)):
            raise field_error("y", "give a list with one target for each row of `X`.")
        table = Table(["y"], [Column(self.y)])
        return Truth(labels.read_labels(artifact, [table], "y", self.options))

    def score(self, artifact: Artifact, truth: Truth) -> Scored:
        reader = Reader(artifact, self.options, outputs_per_row=len(artifact.classes or ()))
        return score(artifact, reader, reader.lists(self.X))


Given = FileRows | ListedRows
