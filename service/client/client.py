"""The client's calls. Replies are the API's JSON, as dicts and lists."""

import io
import json
import time
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from service.client import bodies
from service.client.connection import Json, route
from service.client.predicting import Predicting
from service.client.releasing import Releasing
from service.errors import JobError, UnavailableError

# How long a wait outlasts a server that is away, as it is during a restart.
_SECONDS_OF_PATIENCE = 60


class Client(Predicting, Releasing):
    """`url` and `key` default to SVM_URL and SVM_API_KEY. Refusals raise `ServiceError`.

    `data` is a path, a binary file, a DataFrame, a list of dicts, or an array or list of rows.
    """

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
        return self._json("GET", route("jobs", id), params={"wait": wait})

    def jobs(self, status: str | None = None, limit: int = 100) -> list[Json]:
        """Newest first."""
        filters = {"status": status} if status else {}
        return list(self._json("GET", "/jobs", params=filters | {"limit": limit})["jobs"])

    def cancel(self, id: str) -> Json:
        return self._json("POST", route("jobs", id, "cancel"))

    def models(self, search: str = "", sort: str = "name") -> list[Json]:
        """The newest version of each model whose name holds `search`. `sort` may be "newest"."""
        return list(self._every("/models", "models", search=search, sort=sort))

    def versions(self, name: str) -> list[Json]:
        return list(self._every(route("models", name, "versions"), "versions"))

    def model(self, model: str, functions: bool = False) -> Json:
        """`functions` lists b, w and the margins however many classes there are."""
        return self._json("GET", route("models", model), params={"functions": functions})

    def delete(self, model: str, *, all_versions: bool = False) -> None:
        self._send("DELETE", route("models", model), params={"all": all_versions})

    def plot(self, model: str, kind: str = "decision", format: str = "png") -> bytes:
        parameters = {"kind": kind, "format": format}
        return self._send("GET", route("models", model, "plot"), params=parameters).content

    def export_model(self, model: str, format: str = "bundle") -> tuple[str, bytes]:
        """A name for the file, and its content. The server's warnings become Python's."""
        reply = self._send("GET", route("models", model, "export"), params={"format": format})
        for note in json.loads(reply.headers.get("X-Warnings", "[]")):
            warnings.warn(note, stacklevel=2)
        return reply.headers["Content-Disposition"].split('"')[1], reply.content

    def import_model(
        self,
        name: str,
        file: Any,
        range: Any = None,
        n_features: int | None = None,
        tags: dict[str, str] | None = None,
    ) -> str:
        """Takes paths or binary files, and returns such as "name@1"."""
        given = {"file": file} | ({"range": range} if range else {})
        named = {"name": name, "n_features": n_features, "tags": tags}
        fields = {field: value for field, value in named.items() if value is not None}
        with ExitStack() as stack:
            files = {key: stack.enter_context(bodies.open_file(at)) for key, at in given.items()}
            return str(self._post_once("/models/import", bodies.form(fields, **files))["model"])

    def publish(
        self, name: str, fitted: Any, sample: Any, tags: dict[str, str] | None = None
    ) -> str:
        """Make a version from a fitted SVM or Pipeline, and return such as "name@1".

        `sample` is some input rows, on which both must agree. The model keeps up to 2,000 of them.
        """
        from service.conversion import to_bundle  # which loads the engine

        return self.import_model(name, io.BytesIO(to_bundle(fitted, sample)), tags=tags)
