"""A job keeps within SVM_MAX_JOB_MEMORY_MB, however far its file expands."""

import gzip

import numpy as np
import pyarrow as pa
import pytest
from sklearn.datasets import make_blobs

from tests.server import Server, has_ended, wait_until
from tests.service.examples import XOR, assert_error, query
from tests.service.test_limits import parquet

pytestmark = pytest.mark.slow
LIMIT_MB = 200


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"max_job_memory_mb": LIMIT_MB, "cache_size_mb": 20}
    with Server(tmp_path_factory.mktemp("server"), **settings) as running:
        yield running
        running.check_log()


def outcome(server, **request):
    return server.get(server.submit(name="large", **request), wait=600)


def zeros(n_rows):
    column = np.zeros(n_rows)
    return parquet(pa.table({f"x{at}": column for at in range(10)}))


def test_the_worker_refuses_a_small_parquet_file_by_its_footer(server):
    workers = server.workers()
    job = outcome(server, file=zeros(5_000_000))
    assert (job["error_code"], "unpacks to 381 MB" in job["error"]) == ("job_too_large", True)
    assert server.workers() == workers


def test_the_largest_parquet_file_that_passes_is_read_within_the_limit(server):
    job = outcome(server, file=zeros(LIMIT_MB * 2**20 // 400), target="x0")
    assert job["error_code"] == "invalid_field", job["error"]  # there is nothing to learn


def test_a_job_of_100_classes_keeps_within_its_estimate(server):
    def request(n_rows):
        X, y = make_blobs(n_rows, 10, centers=100, cluster_std=4, random_state=0)
        return {"name": "classes", "X": X.round(3), "y": y, "task": "classification"}

    assert_error(server.post("/train", **request(44_000)), 413, code="job_too_large")
    server.train(**request(43_000))


def test_a_file_that_fills_the_memory_before_any_estimate_fails_its_job_once(server):
    (worker,) = server.workers()
    job = outcome(server, file=gzip.compress(b"1 1:1 2:1\n0 3:1 4:1\n" * 50_000) * 300)
    assert (job["error_code"], "took over 220 MB" in job["error"]) == ("job_too_large", True)
    wait_until(lambda: has_ended(worker))
    assert server.train(**XOR)["model"] == "xor@1"
    assert query(server, "SELECT max(attempt) FROM jobs") == [(1,)]
