"""Opening an upload that may be compressed, whatever its name."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any

from service.datasets.table import unreadable
from service.errors import InvalidError, TooLargeError
from service.settings import MEGABYTE

_DAMAGE = (EOFError, OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


def _open_zip(file: IO[bytes], limit: int) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    if sum(member.file_size for member in archive.infolist()) > limit:
        raise _too_large(limit)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):  # a workbook, read as it is
        file.seek(0)
        return file
    # macOS adds a hidden twin of every file that it zips.
    names = [
        name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
    ]
    if len(names) != 1:
        raise _unreadable(f"the zip archive holds {len(names)} files, and it must hold one")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or an unknown method
        raise _unreadable(error) from error


_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


def decompressed(file: IO[bytes], limit: int) -> IO[bytes]:
    """The file's content from its start. Reading more than `limit` bytes raises."""
    file.seek(0)
    head = file.read(10)
    file.seek(0)
    opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)
    try:
        if head.startswith(b"PK\x03\x04"):
            file = _open_zip(file, limit)
        return io.BufferedReader(_Guarded(opener(file) if opener else file, limit), 2**16)
    except _DAMAGE as error:
        raise _unreadable(error) from error


def _unreadable(cause: object) -> InvalidError:
    return unreadable(f"The file cannot be decompressed: {cause}.")


def _too_large(limit: int) -> TooLargeError:
    return TooLargeError(f"The file expands to over {limit / MEGABYTE:g} MB, the limit.")


class _Guarded(io.RawIOBase):
    def __init__(self, source: IO[bytes], limit: int) -> None:
        self._source, self._limit, self._count = source, limit, 0

    def readable(self) -> bool:
        return True

    def readall(self) -> bytes:
        """In far larger pieces than the inherited method takes."""
        return b"".join(iter(lambda: self._read(2**28), b""))

    def readinto(self, buffer: Any) -> int:
        data = self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _read(self, size: int) -> bytes:
        try:
            data = self._source.read(size)
        except _DAMAGE as error:
            raise _unreadable(error) from error
        self._count += len(data)
        if self._count > self._limit:
            raise _too_large(self._limit)
        return data
