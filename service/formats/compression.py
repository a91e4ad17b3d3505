"""Opening an upload that may be compressed, whatever its name."""

import bz2
import gzip
import io
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import IO, Any

from service.errors import InvalidError, TooLargeError
from service.formats.table import unreadable
from service.settings import MEGABYTE, limits

_DAMAGE = (
    EOFError,
    OSError,
    lzma.LZMAError,
    zlib.error,
    zstd.ZstdError,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeError,
)
_MOST_BYTES_IN_MEMORY = 16 * MEGABYTE
_MOST_USUAL_RATIO = 50
# A decompressor may have read this much of the file without having expanded it yet.
_READ_AHEAD = 2 * io.DEFAULT_BUFFER_SIZE


def check_expanded_size(size: int) -> None:
    if size > (most := limits().max_upload_mb) * MEGABYTE:
        raise TooLargeError(f"The file expands to over {most:g} MB, the limit.")


def open_archive(file: IO[bytes]) -> zipfile.ZipFile:
    """Reading a member gives no more than the size that it declares."""
    archive = zipfile.ZipFile(file)
    check_expanded_size(sum(member.file_size for member in archive.infolist()))
    return archive


def member_names(archive: zipfile.ZipFile) -> list[str]:
    # macOS adds a hidden twin of every file that it zips.
    return [
        name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name
    ]


def _open_zip(file: IO[bytes]) -> IO[bytes]:
    archive = open_archive(file)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):  # a workbook, read as it is
        file.seek(0)
        return file
    names = member_names(archive)
    if len(names) != 1:
        raise _unreadable(f"the zip archive holds {len(names)} files, and it must hold one")
    return archive.open(names[0])


_OPENERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"PK\x03\x04": _open_zip,
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}


@contextmanager
def explaining_damage() -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, RuntimeError) as error:  # the last is for a password
        raise _unreadable(error) from error


def _open(file: IO[bytes]) -> IO[bytes]:
    file.seek(0)
    head = file.read(10)
    file.seek(0)
    opener = next((opener for magic, opener in _OPENERS.items() if head.startswith(magic)), None)
    with explaining_damage():
        return opener(file) if opener else file


def _read(source: IO[bytes], size: int) -> bytes:
    with explaining_damage():
        return source.read(size)


def expands_beyond(file: IO[bytes], size: int) -> bool:
    """It reads on while the file expands as a bomb does, to refuse one without storing it."""
    source, total = _open(file), 0
    while piece := _read(source, MEGABYTE):
        check_expanded_size(total := total + len(piece))
        if size < total < _MOST_USUAL_RATIO * (file.tell() - _READ_AHEAD):
            break
    return total > size


@contextmanager
def expanded(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """The file's content. It goes to disk first, so passing the limit costs little memory."""
    if _open(file) is file:
        yield file
        return
    expands_beyond(file, 0)  # raises for a bomb
    source = _open(file)
    with tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY) as content:
        while piece := _read(source, MEGABYTE):
            check_expanded_size(content.tell() + len(piece))
            content.write(piece)
        content.seek(0)
        yield content


def _unreadable(cause: object) -> InvalidError:
    return unreadable(f"The file cannot be decompressed: {cause}.")
