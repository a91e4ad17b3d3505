"""Saving a result, so that a file which was cut short cannot pass for a whole one."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any


@contextmanager
def written_whole(out: Any) -> Iterator[IO[bytes]]:
    """`out` is a binary file or a path. What a path held before stays until the writing ends."""
    if hasattr(out, "write"):
        yield out
        return
    if Path(out).exists() and not Path(out).is_file():  # a device or a pipe
        with Path(out).open("wb") as device:
            yield device
        return
    path = Path(out).resolve()
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.draft")
    try:
        with _create(draft, path) as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _create(draft: Path, final: Path) -> IO[bytes]:
    try:
        return draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(final)) from None
