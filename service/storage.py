"""Files that appear whole or not at all, and survive a power cut once written."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.mkdir(parents=True, exist_ok=True, mode=0o700)

    def path(self, name: str) -> Path:
        return self.root / name

    @contextmanager
    def create(self, name: str) -> Iterator[IO[bytes]]:
        """A file to write, readable by its owner alone."""
        descriptor, draft = tempfile.mkstemp(dir=self.root, prefix=f"{name}.", suffix=".draft")
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(draft).replace(self.path(name))
        finally:
            Path(draft).unlink(missing_ok=True)
        folder = os.open(self.root, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def delete(self, name: str) -> None:
        self.path(name).unlink(missing_ok=True)
