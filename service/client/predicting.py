"""The client's calls that predict."""

import io
import json
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import httpx

from service.client import bodies
from service.client.connection import Connection, Json, route, with_header
from service.client.saving import written_whole


class Predicting(Connection):
    def predict(self, model: str, data: Any, **options: Any) -> list[Any]:
        """One prediction for each row. The server's warnings become Python's."""
        if bodies.is_array_of_numbers(data) and not options:
            path = route("v2", "models", model, "infer")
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
        notes = self.predict_file(model, data, file := io.BytesIO(), outputs, **options)
        return file.getvalue(), notes

    def predict_file(
        self,
        model: str,
        data: Any,
        out: Any,
        outputs: Sequence[str] = (),
        format: Literal["csv", "json"] = "csv",
        **options: Any,
    ) -> list[str]:
        """Write any number of predictions to a path or a binary file, and return the warnings."""
        accepted = "text/csv" if format == "csv" else "application/json"
        # The server scores the whole file before it answers.
        timeout = httpx.Timeout(**self._http.timeout.as_dict() | {"read": None})
        with (
            written_whole(out) as file,
            bodies.request_body(options | {"model": model, "outputs": outputs}, data) as body,
            self._streamed(
                "POST", "/predict", timeout=timeout, **with_header(body, "Accept", accepted)
            ) as reply,
        ):
            file.writelines(reply.iter_bytes())
        return list(json.loads(reply.headers.get("X-Warnings", "[]")))
