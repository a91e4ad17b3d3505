"""Finding writable places for temporary files and caches, on a read-only root file system too."""

import os
import tempfile
from pathlib import Path

# The pool's fork server has a socket there, whose path takes 32 more bytes of the 107 allowed.
_LONGEST_TMPDIR = 75


def use_writable_folders(data_dir: Path) -> None:
    """Whatever cannot go in its usual place goes in the data folder, for child processes too."""
    home = Path(os.path.expanduser("~"))  # noqa: PTH111, as Path.home raises for an unknown user
    usual_places: dict[str, tuple[Path | str, str]] = {
        "TMPDIR": ("/tmp", "tmp"),
        # Numba keeps its code here if it can write neither to NUMBA_CACHE_DIR nor to the package.
        "XDG_CACHE_HOME": (home / ".cache", "cache"),
        "MPLCONFIGDIR": (os.environ.get("XDG_CONFIG_HOME") or home / ".config", "cache/matplotlib"),
    }
    for variable, (usual, fallback) in usual_places.items():
        if not _can_write(Path(os.environ.get(variable) or usual)):
            folder = data_dir.resolve() / fallback
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            os.environ[variable] = str(folder)
    if len(os.fsencode(folder_name := os.environ.get("TMPDIR", ""))) > _LONGEST_TMPDIR:
        os.environ["TMPDIR"] = f"/proc/{os.getpid()}/fd/{os.open(folder_name, os.O_RDONLY)}"
    # Settled now, since `tempfile` finds no folder at all once the disk is full.
    tempfile.tempdir = os.environ.get("TMPDIR") or "/tmp"


def _can_write(folder: Path) -> bool:
    try:
        if folder.is_absolute():  # as it is not for a user without a home
            folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return folder.is_absolute() and os.access(folder, os.W_OK)
