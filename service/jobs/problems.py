"""What can keep a service that still predicts from training or storing."""

import shutil
import tempfile
from pathlib import Path

from service.database.connection import is_read_only, sqlite_file
from service.jobs.liveness import count_alive
from service.settings import MEGABYTE
from service.storage.files import Files

_FEWEST_FREE_BYTES = 16 * MEGABYTE
MESSAGES = {
    "database_read_only": "The database is read-only, so nothing can be trained or changed.",
    "no_workers": "No worker is alive, so jobs wait.",
    "disk_full": "The disk with the service's data is full. Delete models or data sets.",
    "temporary_disk_full": "The disk for temporary files is full, so large requests fail.",
}


def find_problems(files: Files) -> dict[str, bool]:
    """Whether each of them is so."""
    database_file = sqlite_file(files.database)
    places = [files.location, database_file and database_file.parent]
    return {
        "database_read_only": is_read_only(files.database),
        "no_workers": not count_alive(files.database),
        "disk_full": any(_is_full(place) for place in places if isinstance(place, Path)),
        "temporary_disk_full": _is_full(Path(tempfile.gettempdir())),
    }


def _is_full(folder: Path) -> bool:
    return shutil.disk_usage(folder).free < _FEWEST_FREE_BYTES
