"""Predictions while the model is retrained, promoted, rolled back and deleted."""

import http.client
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil

from benchmarks.report import Table, seconds
from tests.server import Server

N_PREDICTIONS, N_CLIENTS = 100_000, 4


def soak(only):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(folder, "--api-workers", "2", model_cache_mb=20) as server,
        ThreadPoolExecutor(N_CLIENTS) as pool,
    ):
        _train(server, 1)
        _promote(server, 1)
        apis = [child for child in server.children() if "spawn_main" in " ".join(child.cmdline())]
        started, memory, version = time.monotonic(), [], 1
        clients = [pool.submit(_predict, server.port) for _ in range(N_CLIENTS)]
        while not all(client.done() for client in clients):
            _train(server, version := version + 1)
            for target in (version, version - 1, version):
                _promote(server, target)
                time.sleep(0.05)
            if version > 2:
                assert server.http.delete(f"/models/live@{version - 2}").status_code == 204
            memory.append(sum(psutil.Process.memory_info(api).rss for api in apis) / 2**20)
        answers = [model for client in clients for model in client.result()]
    quarters = [f"{statistics.median(part):.0f}" for part in np.array_split(memory, 4)]
    table = Table(
        "Soak",
        [
            "Right answers",
            "Versions that answered",
            "Alias swaps",
            "API memory by quarter, MB",
            "Time",
        ],
    )
    counts = f"{len(answers):,} of {N_PREDICTIONS:,}", str(len(set(answers))), str(3 * version - 2)
    table.add(*counts, ", ".join(quarters), seconds(time.monotonic() - started))
    return [table]


def _train(server, version):
    """Each version's labels hold its number, so an answer shows which one gave it."""
    X = np.random.default_rng(version).normal(size=(600, 40))
    y = [f"{'up' if x > 0 else 'down'} live@{version}" for x in X[:, 0]]
    assert server.train(name="live", X=X, y=y, evaluate=False)["model"] == f"live@{version}"


def _promote(server, version):
    reply = server.http.put("/models/live/aliases/production", json={"version": version})
    assert reply.status_code == 200, reply.text


def _predict(port):
    body, models = json.dumps({"model": "live", "X": [[3] + [0] * 39]}).encode(), []
    for count in range(N_PREDICTIONS // N_CLIENTS):
        if count % 500 == 0:  # a new connection may reach the other process
            connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("POST", "/predict", body)
        answer = json.load(connection.getresponse())
        assert answer.get("predictions") == [f"up {answer.get('model')}"], answer
        models.append(answer["model"])
    return models
