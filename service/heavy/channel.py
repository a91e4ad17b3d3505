"""Messages between two processes, which may hold open files."""

import io
import os
import pickle
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle, send_handle
from typing import IO, Any


class Channel:
    """Files cross as descriptors, so they need no name, and go with the last process to hold them.

    Methods raise EOFError or OSError once the other process has ended.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.poll, self.close = connection.poll, connection.close

    def send(self, message: Any) -> None:
        pickler = _Pickler(content := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.files = []
        pickler.dump(message)
        self._connection.send_bytes(content.getbuffer())
        for file in pickler.files:
            file.flush()
            send_handle(self._connection, file.fileno(), 0)

    def receive(self) -> Any:
        unpickler = _Unpickler(io.BytesIO(self._connection.recv_bytes()))
        unpickler.connection = self._connection
        return unpickler.load()


class _Pickler(pickle.Pickler):
    files: list[IO[bytes]]

    def persistent_id(self, value: Any) -> str | None:
        if not isinstance(value, io.BufferedRandom):
            return None
        self.files.append(value)
        return "file"


class _Unpickler(pickle.Unpickler):
    connection: Connection

    def persistent_load(self, _: Any) -> IO[bytes]:
        return os.fdopen(recv_handle(self.connection), "r+b")
