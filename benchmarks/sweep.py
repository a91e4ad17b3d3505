"""A search for cliffs: made-up problems of random shapes, against the fastest peer."""

import os

import numpy as np
from scipy import sparse

from benchmarks.contenders import OURS, measure, race
from benchmarks.report import Table, geometric_mean, ratio, seconds
from benchmarks.workloads import Workload
from tests.engine import checker

N_PROBLEMS = 24
# Of rows x stored values, so that the peers end in time.
_MOST_VALUES = 4e6
# A peer is stopped once it has taken this many times as long as we did, and a few seconds.
_CLEAR_WIN = 20


def _between(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def problem(random):
    """The rows, their classes, the settings, and a description."""
    while True:
        n_rows, width = round(_between(random, 50, 50_000)), round(_between(random, 2, 3000))
        density = 1 if width < 50 or random.random() < 0.5 else _between(random, 5 / width, 0.3)
        n_classes = 2 if random.random() < 0.5 else round(_between(random, 3, 150))
        if n_rows * width * density <= _MOST_VALUES and n_rows >= 5 * n_classes:
            break
    noise, y = random.choice([0, 0.02, 0.2]), np.arange(n_rows) % n_classes
    # Two clusters for each class, which lie about four deviations apart.
    centres = random.normal(0, 3 / np.sqrt(width * density), (2 * n_classes, width))
    stored = sparse.coo_array(np.ones((n_rows, width)))
    if density < 1:
        stored = sparse.random_array((n_rows, width), density=density, rng=random)
    clusters = y + n_classes * random.integers(2, size=n_rows)
    values = centres[clusters[stored.row], stored.col] + random.normal(size=stored.nnz)
    X = sparse.csr_matrix((values / np.sqrt(width * density), stored.coords), stored.shape)
    y = np.where(random.random(n_rows) < noise, random.permutation(y), y)
    kernel, C = (
        random.choice(["rbf", "rbf", "linear", "poly"]),
        float(f"{_between(random, 0.1, 100):.1g}"),
    )
    shape = f"{n_rows:,} x {width:,}" + f", {density:.1%} filled" * (density < 1)
    cells = [shape, str(n_classes), f"{noise:.0%}", f"{kernel}, C={C:g}"]
    return X if density < 1 else X.toarray(), y, {"kernel": str(kernel), "C": C}, cells


def sweep(only):
    """SVM_SEED gives other problems."""
    columns = ["Rows", "Classes", "Noise", "Model", "Ours", "Fastest peer", "Speed-up"]
    table, results = Table("Sweep", columns), []
    random = np.random.default_rng(int(os.environ.get("SVM_SEED", "2")))
    for X, y, settings, cells in (problem(random) for _ in range(N_PROBLEMS)):
        workload = Workload({"estimator": "SVC", **settings})
        ours = measure(OURS, workload, X, y)
        assert len(y) > 10_000 or checker.judge(ours["model"], X, y).gap <= 2 * ours["model"].tol
        peers = race(workload, X, y, limit=2 + _CLEAR_WIN * ours["fit"])
        peer = min(peers.values(), key=lambda figures: figures["fit"])
        results.append(speed_up := peer["fit"] / ours["fit"])
        table.add(*cells, seconds(ours["fit"]), seconds(peer["fit"], peer), ratio(speed_up, peer))
    table.add("Geometric mean", "", "", "", "", "", ratio(geometric_mean(results)))
    return [table]
