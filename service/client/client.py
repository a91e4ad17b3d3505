"""The client's calls. Replies are the API's JSON, as dicts and lists."""

import json
import os
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any, Self
from urllib.parse import quote

import httpx
import orjson

from service.client import bodies
from service.errors import (
    STATUSES,
    JobError,
    MalformedError,
    ServiceError,
    UnauthorizedError,
    UnavailableError,
)

DEFAULT_URL = "http://127.0.0.1:8000"
_KINDS = {status: kind for kind, status in STATUSES.items()}
_SECONDS_BEFORE_RETRIES = (0.2, 1.0)
# How long a wait outlasts a server that is away, as it is during a restart.
_SECONDS_OF_PATIENCE = 60
_KEY_ADVICE = "The server needs a valid key, in SVM_API_KEY or given to the Client."

Json = dict[str, Any]


class Client:
    """`url` and `key` default to SVM_URL and SVM_API_KEY. Refusals raise `ServiceError`.

    `data` is a path, a binary file, a DataFrame, a list of dicts, or an array or list of rows.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, timeout: float = 600
    ) -> None:
        url, key = (
            url or os.environ.get("SVM_URL") or DEFAULT_URL,
            key or os.environ.get("SVM_API_KEY"),
        )
        if key and not (key.isascii() and key.strip().isprintable()):
            raise MalformedError("The key holds characters that no key has.")
        try:
            self._http = httpx.Client(
                base_url=url if "://" in url else f"http://{url}",
                headers={"Authorization": f"Bearer {key.strip()}"} if key else {},
                timeout=httpx.Timeout(timeout, connect=10),
            )
        except httpx.InvalidURL as error:
            raise MalformedError(f"The server's URL is not valid: {error}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def train(self, name: str, data: Any = None, y: Any = None, **settings: Any) -> Json:
        """Train, wait, and return the job.

        `settings` are the fields of POST /train, such as target="churn", group="customer",
        time=False, positive="left", threshold={"recall": 0.8} or max_rows=100_000.
        """
        job = self.wait(self.submit(name, data, y, **settings)["id"])
        if job["status"] != "succeeded":
            message = job["error"] or f"The job was {job['status']}."
            raise JobError(message, *job["error_details"], code=job["error_code"] or job["status"])
        return job

    def submit(self, name: str, data: Any = None, y: Any = None, **settings: Any) -> Json:
        """Queue a job, and return it at once."""
        with bodies.request_body(settings | {"name": name}, data, y) as body:
            return self._post_once("/train", body)

    def wait(self, id: str, on_progress: Callable[[Json], None] | None = None) -> Json:
        """The job once it has ended, well or not."""
        job, last_heard = self.job(id, wait=0 if on_progress else 10), time.monotonic()
        while job["status"] in ("queued", "running"):
            if on_progress:
                on_progress(job)
            try:
                job, last_heard = self.job(id, wait=0.2 if on_progress else 10), time.monotonic()
            except UnavailableError:
                if time.monotonic() - last_heard > _SECONDS_OF_PATIENCE:
                    raise
                time.sleep(0.5)
        return job

    def job(self, id: str, wait: float = 0) -> Json:
        return self._json("GET", _path("jobs", id), params={"wait": wait})

    def jobs(self, status: str | None = None, limit: int = 100) -> list[Json]:
        """Newest first."""
        filters = {"status": status} if status else {}
        return list(self._json("GET", "/jobs", params=filters | {"limit": limit})["jobs"])

    def cancel(self, id: str) -> Json:
        return self._json("POST", _path("jobs", id, "cancel"))

    def predict(self, model: str, data: Any, **options: Any) -> list[Any]:
        """One prediction for each row. The server's warnings become Python's."""
        is_numbers = getattr(getattr(data, "dtype", None), "kind", "O") in "fiu"
        if is_numbers and hasattr(data, "tobytes") and data.ndim == 2 and not options:
            path = _path("v2", "models", model, "infer")
            reply = self._json("POST", path, **bodies.tensor_body(data))
            predictions, notes = reply["outputs"][0]["data"], reply.get("parameters", {}).values()
        else:
            reply = self.predict_details(model, data, **options)
            predictions, notes = reply["predictions"], reply.get("warnings", [])
        for note in notes:
            warnings.warn(note, stacklevel=2)
        return list(predictions)

    def predict_details(
        self, model: str, data: Any, outputs: Sequence[str] = (), **options: Any
    ) -> Json:
        """The whole reply of POST /predict, with the version that answered."""
        with bodies.request_body(options | {"model": model, "outputs": outputs}, data) as body:
            return self._json("POST", "/predict", **body)

    def predict_csv(
        self, model: str, data: Any, outputs: Sequence[str] = (), **options: Any
    ) -> tuple[bytes, list[str]]:
        """CSV that is safe to open in a spreadsheet, and the warnings."""
        with bodies.request_body(options | {"model": model, "outputs": outputs}, data) as body:
            reply = self._send("POST", "/predict", **_with_header(body, "Accept", "text/csv"))
        return reply.content, json.loads(reply.headers.get("X-Warnings", "[]"))

    def models(self) -> list[Json]:
        """Each model's newest version."""
        return list(self._every("/models", "models"))

    def versions(self, name: str) -> list[Json]:
        return list(self._every(_path("models", name, "versions"), "versions"))

    def model(self, model: str) -> Json:
        return self._json("GET", _path("models", model))

    def promote(self, name: str, version: int, alias: str = "production") -> Json:
        return self._json("PUT", _path("models", name, "aliases", alias), json={"version": version})

    def delete(self, model: str, *, all_versions: bool = False) -> None:
        self._send("DELETE", _path("models", model), params={"all": all_versions})

    def plot(self, model: str, kind: str = "decision", format: str = "png") -> bytes:
        parameters = {"kind": kind, "format": format}
        return self._send("GET", _path("models", model, "plot"), params=parameters).content

    def export_model(self, model: str, format: str = "bundle") -> tuple[str, bytes]:
        """A name for the file, and its content. The server's warnings become Python's."""
        reply = self._send("GET", _path("models", model, "export"), params={"format": format})
        for note in json.loads(reply.headers.get("X-Warnings", "[]")):
            warnings.warn(note, stacklevel=2)
        return reply.headers["Content-Disposition"].split('"')[1], reply.content

    def import_model(
        self, name: str, file: Any, range: Any = None, n_features: int | None = None
    ) -> str:
        """Takes paths or binary files, and returns such as "name@1"."""
        given = {"file": file} | ({"range": range} if range else {})
        fields = {"name": name} | ({} if n_features is None else {"n_features": str(n_features)})
        with ExitStack() as stack:
            files = {key: stack.enter_context(bodies.open_file(at)) for key, at in given.items()}
            return str(self._post_once("/models/import", bodies.form(fields, **files))["model"])

    def _every(self, path: str, key: str) -> Iterator[Json]:
        offset, total = 0, 1
        while offset < total:
            page = self._json("GET", path, params={"offset": offset, "limit": 1000})
            offset, total = offset + 1000, page["total"]
            yield from page[key]

    def _post_once(self, path: str, body: Json) -> Json:
        """The key makes it safe to send again when the reply is lost."""
        body = _with_header(body, "Idempotency-Key", uuid.uuid4().hex)
        for seconds in _SECONDS_BEFORE_RETRIES:
            with suppress(UnavailableError):
                return self._json("POST", path, **body)
            time.sleep(seconds)
        return self._json("POST", path, **body)

    def _json(self, method: str, path: str, **options: Any) -> Json:
        try:
            return dict(orjson.loads(self._send(method, path, **options).content))
        except orjson.JSONDecodeError as error:
            raise UnavailableError(f"{self._address} does not answer as svm-service.") from error

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            reply = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            message = f"No answer from {self._address} ({error}). Is `svm-service serve` running?"
            raise UnavailableError(message, code="no_answer") from error
        if reply.is_success:
            return reply
        kind = _KINDS.get(
            reply.status_code, UnavailableError if reply.is_server_error else ServiceError
        )
        try:
            body = reply.json()
            message = _KEY_ADVICE if kind is UnauthorizedError else body["error"]
            refusal = kind(message, *body["details"], code=body["code"])
        except (ValueError, KeyError, TypeError):  # from a proxy, or from another program
            refusal = kind(f"{self._address} answered {reply.status_code} {reply.reason_phrase}.")
        raise refusal

    @property
    def _address(self) -> str:
        return str(self._http.base_url.copy_with(userinfo=b""))


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='@')}" for part in parts)


def _with_header(body: Json, name: str, value: str) -> Json:
    return body | {"headers": body.get("headers", {}) | {name: value}}
