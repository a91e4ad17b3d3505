"""From the bytes of a text file to UTF-8, a block at a time."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import IO

import chardet
import numpy as np

from service.errors import field_error
from service.formats.table import unreadable

_SAMPLE_BYTES = 2**18
_FOREIGN_WORD = re.compile(rb"[@-\x7f]{0,12}[\x80-\xff][@-\xff]*")


class Text:
    def __init__(self, file: IO[bytes], given: str | None, first_choice: str | None) -> None:
        self._file = file
        sample = None if given else _from_first_foreign_byte(file)
        name = given if sample is None else _detect(sample, first_choice)
        self._codec = name and codecs.lookup(name).name  # None for ASCII

    @property
    def encoding(self) -> str | None:
        """None for UTF-8."""
        return None if not self._codec or self._codec.startswith("utf-8") else self._codec

    def blocks(self, size: int | None) -> Iterator[bytes]:
        """Whole lines, about `size` bytes of them at a time, or with None all at once."""
        held: list[bytes] = []
        for piece in self._pieces(size):
            # A CR at the very end may be the first of CRLF.
            end = size and (piece.rfind(b"\n") + 1 or piece.rstrip(b"\r").rfind(b"\r") + 1)
            if end:
                yield b"".join([*held, piece[:end]])
                held, piece = [], piece[end:]
            if piece:
                held.append(piece)
        if held:
            yield b"".join(held)

    def _pieces(self, size: int | None) -> Iterator[bytes]:
        self._file.seek(0)
        decoder = self._codec and self._decoder()
        position = 0
        while True:
            self._file.seek(position)  # another reading may have moved it
            content = self._file.read(size or -1)
            piece = self._decode(content, decoder, position) if decoder else content
            if (at := piece.find(b"\0")) >= 0:
                line = self._line_at(position) + piece.count(b"\n", 0, at)
                problem = "The file is not text, or is UTF-16 and needs `encoding`"
                raise unreadable(f"Line {line} has a NUL byte. {problem}.", {"line": line})
            yield piece if position else piece.removeprefix(codecs.BOM_UTF8)
            if not content:
                return
            position += len(content)

    def _decoder(self) -> codecs.IncrementalDecoder:
        name, start = str(self._codec), self._file.read(4)
        has_mark = start.startswith((codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE))
        if name in ("utf-16", "utf-32") and not has_mark:  # which these decoders insist on
            name += "-le"
        return codecs.getincrementaldecoder(name)()

    def _decode(self, content: bytes, decoder: codecs.IncrementalDecoder, position: int) -> bytes:
        try:
            return decoder.decode(content, not content).encode(errors="replace")
        except UnicodeError as error:
            line = self._line_at(position + getattr(error, "start", 0))
            advice = "Give the file's encoding, or save it as UTF-8."
            problem = f"line {line} is not valid {self._codec}."
            raise field_error("encoding", f"{problem} {advice}") from None

    def _line_at(self, position: int) -> int:
        self._file.seek(0)
        sizes = (min(_SAMPLE_BYTES, position - at) for at in range(0, position, _SAMPLE_BYTES))
        return 1 + sum(self._file.read(size).count(b"\n") for size in sizes)


def _from_first_foreign_byte(file: IO[bytes]) -> bytes | None:
    """A sample of the file, or None if it is all ASCII."""
    file.seek(0)
    for piece in iter(partial(file.read, _SAMPLE_BYTES), b""):
        if not piece.isascii() or b"\0" in piece:
            first = file.tell() - len(piece) + int(np.argmax(np.frombuffer(piece, np.int8) < 0))
            file.seek(max(0, first - 12))
            return file.read(_SAMPLE_BYTES)
    return None


def _detect(sample: bytes, first_choice: str | None) -> str:
    # The detector knows languages, and is misled by a table's digits and repeated cells.
    found = chardet.detect(
        b" ".join(dict.fromkeys(_FOREIGN_WORD.findall(sample))),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        exclude_encodings=["shift_jis"],  # in favour of Windows' superset, cp932
        empty_input_encoding=None,
    )["encoding"]
    # Unicode shows for certain. Between the others, a few rows are too little to go by.
    is_unicode = found is not None and found.lower().startswith("utf")
    return (found if is_unicode else first_choice or found) or "utf-8"
