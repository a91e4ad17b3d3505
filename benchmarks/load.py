"""Loading a server that has the first core from the last. Needs wrk and Linux."""

import json
import os
import subprocess
from contextlib import contextmanager

KEY = "benchmark-key"
ON_LAST_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
_WRK_SCRIPT = """
wrk.method = "POST"
wrk.body = io.open("body", "rb"):read("*a")
done = function(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def load(url, body, folder, headers=None):
    """Requests a second and the p99, from 8 connections. Bytes need their `headers`."""
    (folder / "body").write_bytes(body if headers else json.dumps(body).encode())
    (folder / "post.lua").write_text(_WRK_SCRIPT)
    command = [*ON_LAST_CORE, "wrk", "-t1", "-c8", "--timeout", "9s", "-s", "post.lua"]
    headers = (headers or {"Content-Type": "application/json"}) | {"Authorization": f"Bearer {KEY}"}
    command += [f"-H{name}: {value}" for name, value in headers.items()]
    for duration in ("1s", "4s"):  # the first warms up
        output = subprocess.check_output([*command, "-d", duration, url], cwd=folder, text=True)
    rate, p99, errors = map(float, output.splitlines()[-1].split())
    assert errors == 0, output
    return rate, p99


@contextmanager
def on_one_core():
    """Processes started inside inherit it."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
