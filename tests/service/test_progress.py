"""When a job that was told to stop is ended with its process."""

from types import SimpleNamespace

import pytest

from service.jobs import progress
from service.jobs.store import Claim
from tests.server import wait_until


@pytest.fixture
def cancelled(monkeypatch):
    """A watched job that does not stop. The test sets its clocks."""
    job = SimpleNamespace(seconds=0, cpu_seconds=0, exits=[], looks=0)

    def process_time():
        seconds = job.cpu_seconds
        job.looks += 1
        return seconds

    clocks = SimpleNamespace(monotonic=lambda: job.seconds, process_time=process_time)
    monkeypatch.setattr(progress, "time", clocks)
    monkeypatch.setattr(progress, "os", SimpleNamespace(_exit=job.exits.append))
    store = SimpleNamespace(report_progress=lambda *_: False)
    with progress.ProgressMonitor(store, Claim("job", 1, {}), time_limit=3600).watching():
        wait_until(lambda: job.looks)
        yield job


def test_work_is_ended_only_once_it_has_had_the_cpu_to_notice(cancelled):
    cancelled.seconds = 5
    wait_until(lambda: cancelled.looks > 2 or cancelled.exits)
    assert not cancelled.exits
    cancelled.cpu_seconds = 1
    wait_until(lambda: cancelled.exits)


def test_work_that_hangs_without_using_the_cpu_is_ended_too(cancelled):
    cancelled.seconds = 11
    wait_until(lambda: cancelled.exits)
