"""GET /metrics. Requests are counted by each API process, and jobs by the database."""

import os
import time
from collections.abc import Iterator
from typing import Any

import prometheus_client as prometheus
from fastapi import APIRouter, Request, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from service.database.connection import OUTAGES
from service.jobs import liveness
from service.jobs.problems import find_problems
from service.jobs.records import UNFINISHED
from service.jobs.store import JobStore

router = APIRouter(tags=["health"])


class _Jobs(Collector):
    def __init__(self, store: JobStore) -> None:
        self._store = store

    def collect(self) -> Iterator[Any]:
        try:
            counts, oldest = self._store.counts(), self._store.oldest_queued()
            n_workers = liveness.count_alive(self._store.database)
            problems = find_problems(self._store.files)
        except OUTAGES:
            counts = None
        yield GaugeMetricFamily("svm_database_up", "Whether it answers.", counts is not None)
        if counts is None:
            return
        wrong = GaugeMetricFamily("svm_problem", "What /readyz finds wrong.", labels=["code"])
        for code, is_so in problems.items():
            wrong.add_metric([code], is_so)
        yield wrong
        yield GaugeMetricFamily("svm_workers", "Workers that are alive.", n_workers)
        yield GaugeMetricFamily("svm_jobs_queued", "Jobs that wait.", counts["queued"])
        yield GaugeMetricFamily("svm_jobs_running", "Jobs in training.", counts["running"])
        waited = time.time() - oldest if oldest else 0
        yield GaugeMetricFamily("svm_queue_age_seconds", "Of the oldest waiting job.", waited)
        finished = CounterMetricFamily("svm_jobs_finished", "Jobs that ended.", labels=["status"])
        for status in counts.keys() - set(UNFINISHED):
            finished.add_metric([status], counts[status])
        yield finished


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(request: Request) -> Response:
    """For Prometheus. Requests are those of this host, and jobs those of every host."""
    registry = prometheus.CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(prometheus.REGISTRY)
    registry.register(_Jobs(request.app.state.queue.store))
    return Response(prometheus.generate_latest(registry), media_type=prometheus.CONTENT_TYPE_LATEST)
