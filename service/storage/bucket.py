"""Files in an S3 bucket, with the methods and errors of a `Folder`."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import IO

from obstore.exceptions import BaseError
from obstore.store import S3Store


class Bucket:
    """Credentials, region and endpoint come from the usual AWS_ variables."""

    def __init__(self, url: str) -> None:
        with _as_os_errors():
            self._store = S3Store.from_url(
                url,
                # By default a transfer may take only 30 seconds, and retries three minutes.
                # Plain HTTP is used only if the operator's endpoint says so.
                client_options={"timeout": "1h", "read_timeout": "60s", "allow_http": True},
                retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=10)},
            )

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            with _as_os_errors():
                self._store.put(path, file)

    def open(self, path: str) -> IO[bytes]:
        """A local copy, since readers seek."""
        with ExitStack() as on_failure, _as_os_errors():
            file = on_failure.enter_context(tempfile.TemporaryFile())
            file.writelines(self._store.get(path).stream())
            file.seek(0)
            on_failure.pop_all()
        return file

    def delete(self, path: str) -> None:
        with _as_os_errors():
            self._store.delete(path)


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise OSError(errno.EIO, str(error).partition("\n")[0][:300]) from error
    except FileNotFoundError as error:  # which obstore raises without a `strerror`
        raise FileNotFoundError(errno.ENOENT, "S3 has no such bucket or object") from error
