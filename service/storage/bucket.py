"""Files in an S3 bucket, with the methods and errors of a `Folder`."""

import errno
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from typing import IO, Any

from obstore.exceptions import BaseError, GenericError
from obstore.store import S3Store

from service.storage.outage import StorageOutageError

# A request waits this long for a store that is away. Workers then try again.
_SECONDS_OF_RETRIES = 8
_SECONDS_WITHOUT_A_REPLY = 60
# An upload goes in parts of 5 MB, a few at once, so this allows for a link of 25 kB/s.
_SECONDS_FOR_A_PART = 900
_PARTS_AT_ONCE = 4


class Bucket:
    """Credentials, region and endpoint come from the usual AWS_ variables."""

    def __init__(self, url: str) -> None:
        silence = timedelta(seconds=_SECONDS_WITHOUT_A_REPLY)
        self._store = _connect(url, timeout="1h", read_timeout=silence)
        # Without a read timeout, which would run while the data is still being sent.
        self._uploads = _connect(url, timeout=timedelta(seconds=_SECONDS_FOR_A_PART))

    @contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            yield file
            file.seek(0)
            with _as_os_errors():
                self._uploads.put(path, file, max_concurrency=_PARTS_AT_ONCE)

    def open(self, path: str) -> IO[bytes]:
        """A local copy, since readers seek."""
        with ExitStack() as on_failure, _as_os_errors():
            file = on_failure.enter_context(tempfile.TemporaryFile())
            file.writelines(self._store.get(path).stream())
            file.seek(0)
            on_failure.pop_all()
        return file

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError), _as_os_errors():
            self._store.delete(path)


def _connect(url: str, **timeouts: Any) -> S3Store:
    # Plain HTTP is used only if the operator's endpoint says so.
    options: Any = timeouts | {"allow_http": True}
    with _as_os_errors():
        return S3Store.from_url(
            url,
            disable_bulk_delete=True,  # which several stores lack
            client_options=options,
            retry_config={
                "max_retries": 100,
                "retry_timeout": timedelta(seconds=_SECONDS_OF_RETRIES),
                "backoff": {"max_backoff": timedelta(seconds=1)},
            },
        )


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        # The other kinds are refusals, such as of the credentials.
        kind = StorageOutageError if isinstance(error, GenericError) else OSError
        raise kind(errno.EIO, str(error).partition("\n")[0][:300]) from error
    except FileNotFoundError as error:  # which obstore raises without a `strerror`
        raise FileNotFoundError(errno.ENOENT, "S3 has no such bucket or object") from error
