"""Whether this run includes the tests marked `slow`."""

import os

import pytest

RUNS_SLOW_TESTS = bool(os.environ.get("CI")) or os.environ.get("SLOW", "") not in ("", "0")
SKIP_REASON = "slow; `make test SLOW=1` runs it"


def slow_case(*values):
    """For a parameter list in which only some cases are slow."""
    return pytest.param(*values, marks=pytest.mark.slow)


def slow_if(condition):
    """For one combination of stacked parameter lists, which no marker can name."""
    if condition and not RUNS_SLOW_TESTS:
        pytest.skip(SKIP_REASON)
