"""Writing the results of batches as one document, in memory that does not grow with them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import numpy as np

from service.errors import TooLargeError, field_error, shown
from service.json_bytes import json_bytes
from service.models.artifact import Artifact
from service.models.functions import decision_functions
from service.predictions.predict import PER_MODEL
from service.settings import MEGABYTE, limits

Result = dict[str, Any]
Parts = list[bytes | IO[bytes]]

_MOST_BYTES_IN_MEMORY = 2**18
# What a spreadsheet would run as a formula. A plain number is not one.
_FORMULA = re.compile(r"(?!\s*[-+]?[\d.,]*$)\s*[-+=@].", re.DOTALL)


def merged(results: Iterable[Result]) -> Result:
    """In memory."""
    first, *others = results
    if not others:
        return first
    whole = {}
    for name, value in first.items():
        parts = [value, *(result[name] for result in others)]
        if name in PER_MODEL:
            whole[name] = value
        elif name == "kept":
            whole[name] = {key: [cell for part in parts for cell in part[key]] for key in value}
        elif isinstance(value, np.ndarray):
            whole[name] = np.concatenate(parts)
        else:
            whole[name] = [entry for part in parts for entry in part]
    return whole


@contextmanager
def json_fields(results: Iterable[Result]) -> Iterator[Parts]:
    """The fields of a JSON object, each after a comma. Each list grows in a file of its own."""
    with ExitStack() as stack:
        lists: dict[tuple[str, ...], IO[bytes]] = {}
        constants = {}
        for result in results:
            constants = {name: result.pop(name) for name in PER_MODEL if name in result}
            columns = {("kept", name): cells for name, cells in result.pop("kept", {}).items()}
            for key, entries in (columns | {(n,): own for n, own in result.items()}).items():
                if key in lists:
                    lists[key].write(b",")
                else:
                    lists[key] = stack.enter_context(SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY))
                lists[key].write(memoryview(json_bytes(entries))[1:-1])
            _check_size(sum(file.tell() for file in lists.values()))
        parts: Parts = [b"," + json_bytes(constants)[1:-1]] if constants else []
        parts += _lists({key[0]: file for key, file in lists.items() if len(key) == 1})
        if kept := _lists({key[1]: file for key, file in lists.items() if len(key) == 2}):
            parts += [b',"kept":{', *kept[1:], b"}"]
        yield parts


def _lists(files: dict[str, IO[bytes]]) -> Parts:
    return [p for name, file in files.items() for p in (b",", json_bytes(name), b":[", file, b"]")]


def _check_size(n_bytes: int) -> None:
    if n_bytes > (most := limits().max_upload_mb) * MEGABYTE:
        raise TooLargeError(
            f"The reply would be larger than the limit of {most:g} MB. "
            "Send fewer rows at a time, or ask for fewer `outputs`."
        )


@contextmanager
def csv_file(results: Iterable[Result], artifact: Artifact) -> Iterator[IO[bytes]]:
    """CSV that is safe to open in a spreadsheet."""
    with SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as file:
        for piece in _csv_pieces(results, artifact):
            file.write(piece)
            _check_size(file.tell())
        yield file


def _csv_pieces(results: Iterable[Result], artifact: Artifact) -> Iterator[bytes]:
    headings: list[str] = []
    for result in results:
        own, kept = list(_csv_columns(result, artifact)), result.get("kept", {})
        writer = csv.writer(text := io.StringIO())
        if not headings:
            headings = [heading for name, _ in own for heading in _headings(name, artifact)]
            for name in kept.keys() & set(headings):
                raise field_error("keep", f"the result has a column {shown(name)} of its own.")
            writer.writerow(_as_text([*kept, *headings]))
        cells = [*map(_as_text, kept.values()), *(c for _, columns in own for c in columns)]
        writer.writerows(zip(*cells, strict=True))
        yield text.getvalue().encode()


def _csv_columns(result: Result, artifact: Artifact) -> Iterator[tuple[str, list[list[Any]]]]:
    """Each output's name, and the cells of its columns."""
    for name, entries in result.items():
        if name == "reasons":
            yield name, [_as_text([_spell_reasons(reasons) for reasons in entries])]
        elif isinstance(entries, np.ndarray):
            texts = json_bytes(entries.ravel())[1:-1].decode().split(",")  # quicker than `repr`
            width = len(texts) // len(entries)
            yield name, [texts[at::width] for at in range(width)]
        elif name == "predictions":
            yield name, [_as_text(entries)]


def _headings(output: str, artifact: Artifact) -> list[str]:
    if output == "intervals":
        return ["low", "high"]
    if output == "probabilities":
        return [f"probability_{label}" for label in artifact.classes or []]
    singular = output if output == "reasons" else output.removesuffix("s")
    if output not in ("scores", "distances") or len(artifact.model.intercepts) == 1:
        return [singular]
    return [
        f"{singular}_{f.positive}_vs_{'rest' if f.negative is None else f.negative}"
        for f in decision_functions(artifact)
    ]


def _spell_reasons(reasons: list[dict[str, Any]]) -> str:
    return "; ".join(
        f"{reason.get('word') or reason['column']} {reason['effect']:+.3g}" for reason in reasons
    )


def _as_text(cells: list[Any]) -> list[Any]:
    """With an apostrophe before each formula, and lists as JSON."""
    kinds = set(map(type, cells))
    if kinds & {list, dict}:
        cells = [json_bytes(c).decode() if isinstance(c, list | dict) else c for c in cells]
    if float in kinds:
        cells = [None if cell != cell else cell for cell in cells]
    formulas = {c for c in set(cells) if isinstance(c, str) and _FORMULA.match(c)}
    return [f"'{cell}" if cell in formulas else cell for cell in cells] if formulas else cells
