"""Predicting from a bundle, with no server and no database."""

import io
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import ValidationError

from service.client import bodies
from service.client.saving import written_whole
from service.errors import invalid_fields
from service.exchange.bundle import import_bundle
from service.exchange.refusal import cannot_import
from service.formats.compression import explaining_damage, open_archive
from service.formats.json_text import parse_json
from service.models.artifact import Artifact
from service.predictions.rows import Batch
from service.predictions.scoring import Format, Options, Scoring
from service.storage.packing import MANIFEST


def load(bundle: Any) -> OfflineModel:
    """Takes a path or a binary file. Nothing in it is unpickled or run."""
    with bodies.open_file(bundle) as file:
        if file.read(4) == b"PK\x03\x04":
            with explaining_damage(), open_archive(file) as archive:
                if MANIFEST in archive.namelist():
                    name = Path(str(getattr(file, "name", "bundle"))).name
                    return OfflineModel(import_bundle(archive), name.removesuffix(".svm.zip"))
    raise cannot_import("the file is not a bundle")


class OfflineModel:
    """Its methods take what the client's do, without the model's name, and give the same."""

    def __init__(self, artifact: Artifact, name: str) -> None:
        self.artifact, self.name = artifact, name

    def predict(self, data: Any, **options: Any) -> list[Any]:
        """One prediction for each row. Warnings about the rows become Python's."""
        reply = self.predict_details(data, **options)
        for note in reply.get("warnings", []):
            warnings.warn(note, stacklevel=2)
        return list(reply["predictions"])

    def predict_details(
        self, data: Any, outputs: Sequence[str] = (), **options: Any
    ) -> dict[str, Any]:
        """What POST /predict would reply."""
        scoring = Scoring(self.artifact, _checked(outputs, options))
        with batches_of(scoring, data) as batches:
            return dict(orjson.loads(bodies.to_json(scoring.reply(batches, self.name))))

    def predict_csv(
        self, data: Any, outputs: Sequence[str] = (), **options: Any
    ) -> tuple[bytes, list[str]]:
        """CSV that is safe to open in a spreadsheet, and the warnings."""
        notes = self.predict_file(data, file := io.BytesIO(), outputs, **options)
        return file.getvalue(), notes

    def predict_file(
        self,
        data: Any,
        out: Any,
        outputs: Sequence[str] = (),
        format: Format = "csv",
        **options: Any,
    ) -> list[str]:
        """Write any number of predictions to a path or a binary file, and return the warnings."""
        asked = _checked(outputs, options)
        if format == "csv":
            asked.check_fits_csv()
        scoring = Scoring(self.artifact, asked)
        with (
            written_whole(out) as file,
            batches_of(scoring, data) as batches,
            scoring.document(batches, format, self.name) as parts,
        ):
            for part in parts:
                source = io.BytesIO(part) if isinstance(part, bytes) else part
                source.seek(0)
                shutil.copyfileobj(source, file)
        return scoring.warnings()


def _checked(outputs: Sequence[str], options: dict[str, Any]) -> Options:
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Options.model_validate(parse_json(bodies.to_json(given | {"outputs": outputs})))
    except ValidationError as error:
        raise invalid_fields(error.errors(include_url=False)) from error


@contextmanager
def batches_of(scoring: Scoring, data: Any) -> Iterator[Iterable[Batch]]:
    """The rows as a server would get them from the client, so that both give the same answers."""
    data, _ = bodies.as_sent(data)
    if bodies.is_file(data):
        with bodies.open_file(data) as file, ThreadPoolExecutor(1) as thread:
            yield _read_ahead(iter(scoring.reader.file(file)), thread)
    elif bodies.is_array_of_numbers(data) and data.size:
        yield scoring.reader.array(np.ascontiguousarray(data, np.float64))
    elif bodies.field_for(data) == "records":
        yield scoring.reader.records(parse_json(bodies.to_json(data)))
    else:
        yield scoring.reader.lists(parse_json(bodies.to_json(data)))


def _read_ahead(batches: Iterator[Batch], thread: Executor) -> Iterator[Batch]:
    """Each is read while the one before is scored. A server has other work for its cores."""
    coming = thread.submit(next, batches, None)
    while (batch := coming.result()) is not None:
        coming = thread.submit(next, batches, None)
        yield batch
