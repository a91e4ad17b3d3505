"""LIBSVM's text format: on each line a label, then index:value for the values that are not zero."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np
from scipy import sparse

from service.errors import shown
from service.formats.dataset import Dataset, check_width
from service.formats.table import unreadable
from svm_engine.arrays import FloatArray

# scikit-learn's parser holds the GIL, so it gets about this much text at a time.
_CHUNK_CHARACTERS = 2**18
# Several labels match too, so that the parser can refuse them for what they are.
_FIRST_LINE = re.compile(
    rb"(?:\xef\xbb\xbf)?[ \t]*[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:,\d+)*"
    rb"[ \t]+(?:qid:\d+[ \t]+)?\d+:[^\s:,;]+(?:\s|\Z)"
)
_SEVERAL_LABELS = re.compile(r"\s*\d+(,\d+)+\s")


@dataclass(frozen=True)
class LibsvmRows:
    """Column j of `X` holds index j, as the file wrote it."""

    X: sparse.csr_array
    labels: FloatArray

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def apparent_base(self) -> int:
        return 0 if self.X.nnz and self.X.indices.min() == 0 else 1

    def to_dataset(self) -> Dataset:
        base = self.apparent_base
        if self.X.shape[1] <= base or not self.X.nnz:
            raise unreadable("The file has labels but no index:value pairs.")
        labels: Any = self.labels
        if (labels == np.rint(labels)).all() and np.abs(labels).max() < 2**53:
            labels = labels.astype(np.int64)
        return Dataset(self.X[:, base:], labels.tolist(), base)

    def aligned(self, base: int, width: int) -> tuple[sparse.csr_array, list[int]]:
        """The columns that a model was trained on, and the other indices that have values."""
        indices = self.X.indices[self.X.data != 0]
        unknown = np.unique(indices[(indices < base) | (indices >= base + width)])
        X = self.X[:, base : base + width]
        X.resize(X.shape[0], width)
        return X, unknown.tolist()


def is_libsvm(head: bytes) -> bool:
    """Whether the first line with more than a label starts like `1 3:0.5`."""
    lines = (line for line in head.splitlines() if len(line.partition(b"#")[0].split()) > 1)
    return bool(_FIRST_LINE.match(next(lines, b"")))


def read_libsvm(file: IO[bytes]) -> LibsvmRows:
    return next(read_libsvm_in_chunks(file, None))


def read_libsvm_in_chunks(file: IO[bytes], size: int | None) -> Iterator[LibsvmRows]:
    parsed = (_parse_or_explain(lines, first) for first, lines in _chunks(file))
    pieces = ((X, labels) for X, labels in parsed if len(labels))
    n_at_once = size and max(1, size // _CHUNK_CHARACTERS)
    if not (some := list(islice(pieces, n_at_once))):
        raise unreadable("The file has no rows.")
    while some:
        yield _joined(some)
        some = list(islice(pieces, n_at_once))


def _joined(pieces: list[tuple[Any, FloatArray]]) -> LibsvmRows:
    width = max(X.shape[1] for X, _ in pieces)
    check_width(width - 1)
    for X, _ in pieces:
        X.resize(X.shape[0], width)
    X = sparse.csr_array(sparse.vstack([X for X, _ in pieces], format="csr"))
    return LibsvmRows(X, np.concatenate([labels for _, labels in pieces]))


def _chunks(file: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Runs of lines, each with the number of its first."""
    # Text outside ASCII can stand only in comments, and anywhere else the parser names it.
    text, first = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace"), 1
    try:
        while lines := text.readlines(_CHUNK_CHARACTERS):
            yield first, lines
            first += len(lines)
    finally:
        if not file.closed:
            text.detach()  # or it would close the caller's file


def _parse(text: str) -> tuple[Any, FloatArray]:
    # Imported here because scikit-learn takes a second to load, and most requests are JSON.
    from sklearn.datasets import load_svmlight_file

    X, labels = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    if not (np.isfinite(X.data).all() and np.isfinite(labels).all()):
        raise ValueError("NaN and infinity are not allowed")
    return X, labels


def _parse_or_explain(lines: list[str], first: int) -> tuple[Any, FloatArray]:
    try:
        return _parse("".join(lines))
    except (ValueError, OverflowError, IndexError) as error:
        if len(lines) > 1:  # the parser does not say which line it was, so halve until it must
            middle = len(lines) // 2
            _parse_or_explain(lines[:middle], first)
            _parse_or_explain(lines[middle:], first + middle)
        if _SEVERAL_LABELS.match(lines[0]):
            raise unreadable(
                f"Line {first} has several labels, as a multi-label LIBSVM file does. A model "
                "takes one label for each row, so train a model for each label.",
                {"line": first},
            ) from error
        raise unreadable(
            f"Line {first} is not in LIBSVM format, 'label index:value ...' with rising indices: "
            f"{shown(lines[0].strip())} ({str(error)[:100]}).",
            {"line": first},
        ) from error
