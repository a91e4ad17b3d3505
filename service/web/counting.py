"""Counting requests and predicted rows, for Prometheus."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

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
_UNUSUAL = prometheus.Counter(
    "svm_unusual_values",
    "Values that were missing, unseen in training, or outside its range.",
    ["model", "column", "kind"],
)
_MOST_UNUSUAL_SERIES, _LONGEST_LABEL = 3000, 100


@cache  # `labels` takes longer than counting does
def _series(method: str, route: str, status: int) -> tuple[Any, Any]:
    return _REQUESTS.labels(method, route, status), _SECONDS.labels(method, route)


_rows_of = cache(_ROWS.labels)
_unusual_series: dict[tuple[str, str, str], Any] = {}


class Predicted(NamedTuple):
    model: str
    n_rows: int
    unusual: Mapping[Any, int]  # how many values, by their column and kind


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, durations = _series(method, route, status)
    requests.inc()
    durations.observe(seconds)


def count_predicted(predicted: Predicted) -> None:
    _rows_of(predicted.model).inc(predicted.n_rows)
    for (column, kind), count in predicted.unusual.items():
        labels = predicted.model, column[:_LONGEST_LABEL], kind
        if labels not in _unusual_series and len(_unusual_series) >= _MOST_UNUSUAL_SERIES:
            labels = predicted.model, "(other)", kind
        if labels not in _unusual_series:
            _unusual_series[labels] = _UNUSUAL.labels(*labels)
        _unusual_series[labels].inc(count)
