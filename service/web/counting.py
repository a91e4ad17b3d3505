"""Counting requests and predicted rows, for Prometheus."""

from functools import cache
from typing import Any

import prometheus_client as prometheus

prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
_REQUESTS = prometheus.Counter("svm_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = prometheus.Histogram(
    "svm_request_seconds",
    "Time from a request's headers to the end of its reply.",
    ["method", "route"],
    buckets=[0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60],
)
_ROWS = prometheus.Counter("svm_predicted_rows", "Rows predicted.", ["model"])


@cache  # `labels` takes longer than counting does
def _series(method: str, route: str, status: int) -> tuple[Any, Any]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)


_rows_of = cache(_ROWS.labels)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, durations = _series(method, route, status)
    requests.inc()
    durations.observe(seconds)


def count_rows(model_name: str, n_rows: int) -> None:
    _rows_of(model_name).inc(n_rows)
