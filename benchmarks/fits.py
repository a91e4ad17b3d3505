"""Fits, searches and predictions in Python."""

from unittest import mock

import numpy as np

import svm_engine
from benchmarks.contenders import OURS, best_time, measure, race
from benchmarks.report import Table, geometric_mean, ratio, seconds
from benchmarks.workloads import workloads
from svm_engine.kernels.computed import ComputedGram
from tests.engine import checker

_EXACTNESS = ["True gap", "Peer's gap", "Objective against peer's"]


def _fastest(peers, figure="fit"):
    finished = [name for name in peers if figure in peers[name]]
    return min(finished, key=lambda name: (peers[name][figure], "stopped" in peers[name]))


def _exactness(ours, peer, X, y):
    """Judged in float64 from the fitted attributes. A lower objective is better."""
    verdict = checker.judge(ours["model"], X, y)
    assert verdict.gap <= 2 * ours["model"].tol, f"the true gap is {verdict.gap}"
    if "model" not in peer:
        return [f"{verdict.gap:.1e}", "", ""]
    try:
        theirs = checker.judge(peer["model"], X, y, slack=1e-4)
    except AssertionError:
        return [f"{verdict.gap:.1e}", "breaks a constraint", ""]
    difference = (verdict.objective - theirs.objective) / abs(theirs.objective)
    return [f"{verdict.gap:.1e}", f"{theirs.gap:.1e}", f"{difference:+.0e}"]


def _times_the_floor(workload, X, y):
    """Kernel values computed, over the rows x support vectors that checking the answer needs."""
    counts = []

    def counting(method):
        def counted(gram, first, second, *rest):
            counts.append(len(first) * len(second))
            return method(gram, first, second, *rest)

        return counted

    spies = {name: counting(getattr(ComputedGram, name)) for name in ("fill", "product")}
    with mock.patch.multiple(ComputedGram, **spies):
        model = getattr(svm_engine, workload.estimator)(**workload.parameters).fit(X, y)
    floor = sum(
        np.count_nonzero(coefficients)
        * (len(y) if first is None else np.isin(y, [first, second]).sum())
        for first, second, coefficients in checker.functions(model)
    )
    return sum(counts) / floor


def kernel(only):
    fits = Table(
        "Kernel fits",
        ["Workload", "Ours", "scikit-learn", "intelex", "Speed-up", "x floor", *_EXACTNESS],
    )
    predictions = Table(
        "Predictions",
        [
            "Workload",
            "10,000 rows",
            "Fastest peer",
            "Speed-up",
            "One row",
            "scikit-learn",
            "Speed-up",
        ],
    )
    speed_ups = {"fit": {}, "batch": {}, "row": {}}
    for workload in workloads("kernel", only):
        X, y = workload.load()
        label, ours, peers = (
            workload.label,
            measure(OURS, workload, X, y, True),
            race(workload, X, y, True),
        )
        peer, libsvm = peers[_fastest(peers)], peers["scikit-learn"]
        intelex = min((peers[name]["fit"] for name in peers if "intelex" in name), default=None)
        quickest = peers[_fastest(peers, "batch")]
        for figure, rival in [("fit", peer), ("batch", quickest), ("row", libsvm)]:
            if figure in rival:
                speed_ups[figure][label] = rival[figure] / ours[figure]
        times = seconds(ours["fit"]), seconds(libsvm["fit"], libsvm), seconds(intelex)
        floors = f"{_times_the_floor(workload, X, y):.1f}"
        fits.add(
            label, *times, ratio(speed_ups["fit"][label]), floors, *_exactness(ours, peer, X, y)
        )
        batch = seconds(ours["batch"]), seconds(quickest["batch"]), ratio(speed_ups["batch"][label])
        row = seconds(ours["row"]), seconds(libsvm.get("row")), ratio(speed_ups["row"].get(label))
        predictions.add(label, *batch, *row)
    fit, batch, row = (ratio(geometric_mean(values.values())) for values in speed_ups.values())
    fits.add("Geometric mean", "", "", "", fit, "", "", "", "")
    predictions.add("Geometric mean", "", "", batch, "", "", row)
    fits.chart = speed_ups["fit"]
    return [fits, predictions]


def _against_peer(workload, X, y):
    """Our figures, the fastest peer's, and the cells that compare their times."""
    ours, peers = measure(OURS, workload, X, y), race(workload, X, y)
    name = _fastest(peers)
    peer = peers[name]
    theirs = seconds(peer["fit"], peer) + ("" if "stopped" in peer else f" ({name})")
    return (
        ours,
        peer,
        [workload.long_label, seconds(ours["fit"]), theirs, ratio(peer["fit"] / ours["fit"], peer)],
    )


_TIMES = ["Workload", "Ours", "Fastest peer", "Speed-up"]


def linear(only):
    table, speed_ups = Table("Linear fits", [*_TIMES, "LIBLINEAR", "Speed-up", *_EXACTNESS]), []
    for workload in workloads("linear", only):
        X, y = workload.load()
        ours, peer, cells = _against_peer(workload, X, y)
        inexact = measure("liblinear", workload, X, y)["fit"]
        speed_ups.append(inexact / ours["fit"])
        table.add(*cells, seconds(inexact), ratio(speed_ups[-1]), *_exactness(ours, peer, X, y))
    table.add("Geometric mean", "", "", "", "", ratio(geometric_mean(speed_ups)), "", "", "")
    return [table]


def wide(only):
    table, speed_ups = Table("Hard shapes", [*_TIMES, *_EXACTNESS]), []
    for workload in workloads("wide", only):
        X, y = workload.load()
        ours, peer, cells = _against_peer(workload, X, y)
        speed_ups.append(peer["fit"] / ours["fit"])
        table.add(*cells, *_exactness(ours, peer, X, y))
    table.add("Geometric mean", "", "", ratio(geometric_mean(speed_ups)), "", "", "")
    return [table]


def search(only):
    table = Table("Grid searches", [*_TIMES, "Largest difference in a mean score"])
    for workload in workloads("search", only):
        ours, peer, cells = _against_peer(workload, *workload.load())
        table.add(
            *cells,
            f"{np.abs(ours['scores'] - peer['scores']).max():.0e}" if "scores" in peer else "",
        )
    return [table]


def scale(only):
    table = Table("Large fits", [*_TIMES, "Memory above the data", *_EXACTNESS])
    for workload in workloads("scale", only):
        X, y = workload.load()
        ours, peer, cells = _against_peer(workload, X, y)
        table.add(*cells, f"{ours['megabytes']:.0f} MB", *_exactness(ours, peer, X, y))
    return [table]


def probability(only):
    table, costs = (
        Table("Probabilities", ["Workload", "Plain fit", "With probabilities", "Cost"]),
        [],
    )
    for workload in workloads("kernel", only):
        if "SVC" in workload.estimator:
            X, y = workload.load()
            machine = getattr(svm_engine, workload.estimator)
            models = [machine(**workload.parameters, probability=flag) for flag in (False, True)]
            plain, calibrated = (best_time(lambda m=m, X=X, y=y: m.fit(X, y), 1.5) for m in models)
            costs.append(calibrated / plain)
            table.add(workload.label, seconds(plain), seconds(calibrated), ratio(costs[-1]))
    table.add("Geometric mean", "", "", ratio(geometric_mean(costs)))
    return [table]
