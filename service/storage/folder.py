"""Local files that appear whole or not at all, and survive a power cut once written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(parents=True, exist_ok=True, mode=0o700)

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """A file to write, readable by its owner alone. A path has one writer at a time."""
        final, draft = self._root / path, self._draft(path)
        final.parent.mkdir(exist_ok=True, mode=0o700)
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
        folder = os.open(final.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def open(self, path: str) -> IO[bytes]:
        return (self._root / path).open("rb")

    def delete(self, path: str) -> None:
        (self._root / path).unlink(missing_ok=True)
        self._draft(path).unlink(missing_ok=True)  # left by a writer that was killed

    def _draft(self, path: str) -> Path:
        return self._root / f"{path}.draft"
