import os

import pytest
from hypothesis import HealthCheck, settings

from tests.slow import RUNS_SLOW_TESTS, SKIP_REASON

# Idle BLAS threads spin by default, on cores that other tests need. This is the shortest spin.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")

# Seeded, and without deadlines, since the first example may wait for the compiler.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with SLOW=1 or CI=true")


def pytest_collection_modifyitems(items):
    if not RUNS_SLOW_TESTS:
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason=SKIP_REASON))
