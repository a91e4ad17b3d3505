"""The client's calls that predict."""

import json
import warnings
from collections.abc import Sequence
from typing import Any

from service.client import bodies
from service.client.connection import Connection, Json, route, with_header


class Predicting(Connection):
    def predict(self, model: str, data: Any, **options: Any) -> list[Any]:
        """One prediction for each row. The server's warnings become Python's."""
        is_numbers = getattr(getattr(data, "dtype", None), "kind", "O") in "fiu"
        if is_numbers and hasattr(data, "tobytes") and data.ndim == 2 and not options:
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
        with bodies.request_body(options | {"model": model, "outputs": outputs}, data) as body:
            reply = self._send("POST", "/predict", **with_header(body, "Accept", "text/csv"))
        return reply.content, json.loads(reply.headers.get("X-Warnings", "[]"))
