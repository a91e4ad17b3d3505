"""From the bytes of a text file to UTF-8."""

import codecs
import re

import chardet
import numpy as np

from service.errors import field_error

_SAMPLE_BYTES = 2**18
_FOREIGN_WORD = re.compile(rb"[@-\x7f]{0,12}[\x80-\xff][@-\xff]*")


def to_utf8(
    content: bytes, given: str | None, first_choice: str | None
) -> tuple[bytes, str | None]:
    """The text, and its encoding unless that is UTF-8."""
    if not given and content.isascii() and b"\0" not in content:
        return content, None
    encoding = codecs.lookup(given or _detect(content, first_choice)).name
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        problem = (
            f"line {line} is not valid {encoding}. Give the file's encoding, or save it as UTF-8."
        )
        raise field_error("encoding", problem) from None
    if encoding.startswith("utf-8"):
        return content.removeprefix(codecs.BOM_UTF8), None
    return text.removeprefix("\ufeff").encode(errors="replace"), encoding


def _detect(content: bytes, first_choice: str | None) -> str:
    # The detector knows languages, and is misled by a table's digits and repeated cells.
    start = max(0, int(np.argmax(np.frombuffer(content, np.int8) < 0)) - 12)
    words = dict.fromkeys(_FOREIGN_WORD.findall(content, start, start + _SAMPLE_BYTES))
    found = chardet.detect(
        b" ".join(words),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        exclude_encodings=["shift_jis"],  # in favour of Windows' superset, cp932
        empty_input_encoding=None,
    )["encoding"]
    # Unicode shows for certain. Between the others, a few rows are too little to go by.
    is_unicode = found is not None and found.lower().startswith("utf")
    return (found if is_unicode else first_choice or found) or "utf-8"
