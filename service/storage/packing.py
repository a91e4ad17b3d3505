"""Plain data as a zip archive of one JSON file and NumPy arrays. Reading it runs no code."""

import json
import math
import zipfile
from typing import IO, Any

import numpy as np

from service.errors import shown

MANIFEST = "manifest.json"
# An array stands in the JSON as {"$array": "3.npy"}.
_ARRAY = "$array"


def pack(plain: dict[str, Any], file: IO[bytes], compression: int = zipfile.ZIP_STORED) -> None:
    with zipfile.ZipFile(file, "w", compression, compresslevel=1) as archive:

        def store(array: Any) -> Any:
            if isinstance(array, np.generic):
                return array.item()
            name = f"{len(archive.namelist())}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.save(member, np.ascontiguousarray(array), allow_pickle=False)
            return {_ARRAY: name}

        archive.writestr(MANIFEST, json.dumps(plain, default=store))


def unpack(archive: zipfile.ZipFile) -> Any:
    """Raises ValueError or KeyError if the archive is not one that `pack` wrote."""
    unread = {name for name in archive.namelist() if name.endswith(".npy")}

    def load(value: dict[str, Any]) -> Any:
        if value.keys() != {_ARRAY} or not str(name := value[_ARRAY]).endswith(".npy"):
            return value
        unread.remove(name)  # each once, or a small archive could fill the memory
        with archive.open(name) as member:
            np.lib.format.read_magic(member)
            shape, _, dtype = np.lib.format.read_array_header_1_0(member)
            size = math.prod(shape) * dtype.itemsize
            if dtype.kind not in "if" or size > archive.getinfo(name).file_size:
                raise ValueError(f"{shown(name)} does not hold the numbers that it declares")
            member.seek(0)
            return np.lib.format.read_array(member, allow_pickle=False)

    return json.loads(archive.read(MANIFEST), object_hook=load)
