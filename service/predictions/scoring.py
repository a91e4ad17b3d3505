"""What a request to predict asks for, and scoring its rows batch by batch."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool

from service.errors import field_error
from service.formats.options import ReadOptions
from service.json_bytes import json_bytes
from service.models.artifact import Artifact
from service.predictions import writing
from service.predictions.predict import Wanted, predict
from service.predictions.rows import Batch, Reader
from service.predictions.writing import Parts, Result

Format = Literal["csv", "json"]

_NANOSECONDS_PER_NUMBER = 30
_COST_OF_SLOW_OUTPUTS = 200  # in predictions
_LEAST_NANOSECONDS_IF_SLOW = 1e6


def _read_keep(keep: Any) -> Any:
    """One name alone needs no list, and a form has only text."""
    if isinstance(keep, str):
        return {"true": True, "false": False}.get(keep, [keep])
    return (
        [str(name) if type(name) is int else name for name in keep] if type(keep) is list else keep
    )


class Options(Wanted, ReadOptions):
    keep: Annotated[list[str] | StrictBool, BeforeValidator(_read_keep)] = Field(
        default=False, description="Columns to copy from each row, such as an id; true for all."
    )

    def check_fits_csv(self) -> None:
        if self.shows_training_rows:
            raise field_error("outputs", "training rows do not fit in CSV; ask for JSON.")


def seconds_per_row(artifact: Artifact, wanted: Wanted) -> float:
    """Roughly, with the reading and the writing."""
    numbers, scoring = artifact.widest, artifact.model.nanoseconds_per_row
    if wanted.outputs:
        numbers += wanted.numbers_per_row(artifact)
        if wanted.is_slow:
            scoring = _LEAST_NANOSECONDS_IF_SLOW + _COST_OF_SLOW_OUTPUTS * scoring
    return (scoring + _NANOSECONDS_PER_NUMBER * numbers) * 1e-9


class Scoring:
    """One request's rows. Its warnings are complete once the results are used up."""

    def __init__(self, artifact: Artifact, options: Options, shows_ranges: bool = True) -> None:
        self._shows_ranges = shows_ranges
        self._artifact, self._options, self.n_rows = artifact, options, 0
        outputs_per_row = options.numbers_per_row(artifact) if options.outputs else 1
        self.reader = Reader(artifact, options, options.keep, outputs_per_row)

    def warnings(self) -> list[str]:
        return self.reader.warnings(shows_ranges=self._shows_ranges)

    def read(self, X: Any, records: Any, file: IO[bytes] | None) -> Iterable[Batch]:
        """The one of them that is given."""
        if file is not None:
            return self.reader.file(file)
        return self.reader.records(records) if X is None else self.reader.lists(X)

    def reply(self, batches: Iterable[Batch], model: str) -> Result:
        """In memory."""
        reply = {"model": model} | writing.merged(self.results(batches))
        if warnings := self.warnings():
            reply["warnings"] = warnings
        return reply

    @contextmanager
    def document(self, batches: Iterable[Batch], format: Format, model: str) -> Iterator[Parts]:
        """The reply in temporary files. It is whole, so a late fault cannot pass for success."""
        if format == "csv":
            with writing.csv_file(self.results(batches), self._artifact) as file:
                yield [file]
            return
        with writing.json_fields(self.results(batches)) as fields:
            warnings = self.warnings()
            end = b',"warnings":%b}' % json_bytes(warnings) if warnings else b"}"
            yield [b'{"model":', json_bytes(model), *fields, end]

    def results(self, batches: Iterable[Batch]) -> Iterator[Result]:
        for batch in batches:
            result = predict(self._artifact, batch.X, self._options, self.n_rows)
            self.n_rows += batch.X.shape[0]
            yield result if batch.kept is None else result | {"kept": batch.kept}
