"""Timing one library on one workload, in a process of its own that can be stopped."""

import importlib
import multiprocessing
import time
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
from scipy import sparse

OURS = "svm_engine"
# Usually fastest first, so that the slower ones can be stopped once they have lost.
PEERS = ["intelex float32", "intelex float64", "scikit-learn"]
SECONDS_ALLOWED = 120
BATCH_ROWS = 10_000


def best_time(action, seconds=1.0, most_runs=200):
    """The shortest of as many runs as start within about `seconds`."""
    times = []
    while sum(times) < seconds and len(times) < most_runs:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


class _Precomputing:
    """The way to the Laplacian kernel in scikit-learn. Making the matrix is part of the fit."""

    def __init__(self, estimator, kernel, gamma, **parameters):
        machine = getattr(importlib.import_module("sklearn.svm"), estimator)
        self._machine, self._gamma = machine(kernel="precomputed", **parameters), gamma

    def _values(self, X):
        from sklearn.metrics import pairwise_kernels

        return pairwise_kernels(X, self._X, metric="laplacian", gamma=self._gamma, n_jobs=-1)

    def fit(self, X, y):
        self._X = X
        self._machine.fit(self._values(X), y)
        return self

    def predict(self, X):
        return self._machine.predict(self._values(X))


def _build(contender, workload):
    name, parameters = workload.estimator, workload.parameters
    if contender == "liblinear":
        module = importlib.import_module("sklearn.svm")
        if name == "SVC":
            return module.LinearSVC(loss="hinge")
        return module.LinearSVR(loss="epsilon_insensitive", epsilon=0.1)
    if parameters.get("kernel") == "laplacian" and contender != OURS:
        return _Precomputing(name, **parameters) if contender == "scikit-learn" else None
    library = {OURS: OURS, "scikit-learn": "sklearn.svm"}.get(contender, "sklearnex.svm")
    machine = getattr(importlib.import_module(library), name, None)
    if machine is None:
        return None
    model = machine(**parameters) if contender == OURS else machine(**parameters, cache_size=4000)
    if not workload.grid:
        return model
    if contender == OURS:
        return importlib.import_module(OURS).SVMSearchCV(
            model, workload.grid, cv=workload.entry["cv"]
        )
    from sklearn.model_selection import GridSearchCV

    # Each peer uses all cores in its own way: intelex within a fit, LIBSVM across fits.
    n_jobs = -1 if contender == "scikit-learn" else None
    return GridSearchCV(model, workload.grid, cv=workload.entry["cv"], n_jobs=n_jobs)


def _warm_up(contender, model, X, y):
    """Load code and start threads, on rows made easy enough for every library."""
    if contender == OURS:
        importlib.import_module("svm_engine.warm_up").warm_up_training()
    easy = X[:600] / max(1.0, abs(X[:600]).max())
    model.fit(easy.astype(X.dtype), np.arange(easy.shape[0]) % 2).predict(easy.astype(X.dtype))


def _peak_megabytes():
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def _measure(contender, workload, X, y, wants_predictions, pipe):
    warnings.simplefilter("ignore")
    model = _build(contender, workload)
    if model is None:
        pipe.send("absent")
        return
    X = X.astype(np.float32) if contender.endswith("float32") else X
    _warm_up(contender, model, X, y)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = _peak_megabytes()
    pipe.send("fitting")
    first = best_time(lambda: model.fit(X, y), most_runs=1)
    result = {"megabytes": _peak_megabytes() - before}
    pipe.send("fitted")
    result["fit"] = min(first, best_time(lambda: model.fit(X, y))) if first < 1.5 else first
    if workload.grid:
        result["scores"] = model.cv_results_["mean_test_score"]
    elif contender != "liblinear" and not isinstance(model, _Precomputing):
        result["model"] = _public_attributes(model)
    if wants_predictions:
        batch = X[np.arange(BATCH_ROWS) % X.shape[0]]
        result["batch"] = best_time(lambda: model.predict(batch))
        row = X[:1]
        result["row"] = best_time(lambda: model.predict(row), 0.2)
    pipe.send(result)


def _public_attributes(model):
    names = ["dual_coef_", "support_", "n_support_", "intercept_", "classes_", "class_weight_"]
    fitted = {name: getattr(model, name) for name in names if hasattr(model, name)}
    if "classes_" in fitted and fitted.get("class_weight_") is None:
        fitted["class_weight_"] = np.ones(len(fitted["classes_"]))
    if sparse.issparse(fitted["dual_coef_"]):
        fitted["dual_coef_"] = fitted["dual_coef_"].toarray()
    return SimpleNamespace(kind=type(model).__name__, **model.get_params(), **fitted)


def measure(contender, workload, X, y, wants_predictions=False, limit=SECONDS_ALLOWED):
    """The figures; {"fit": limit, "stopped": True} if too slow; None if the library lacks it."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(
        target=_measure, args=(contender, workload, X, y, wants_predictions, sender)
    )
    process.start()
    sender.close()
    family = psutil.Process(process.pid)
    try:
        if receiver.recv() == "absent":
            return None
        if not receiver.poll(limit):
            return {"fit": limit, "stopped": True}
        receiver.recv()
        return receiver.recv()
    finally:
        for member in [*family.children(recursive=True), family]:
            member.kill()
        process.join()


def race(workload, X, y, wants_predictions=False, limit=SECONDS_ALLOWED):
    """Each peer's figures. Unless predictions are wanted, a peer is stopped once it has lost."""
    results = {}
    for peer in PEERS:
        if result := measure(peer, workload, X, y, wants_predictions, limit):
            results[peer] = result
            if not wants_predictions:
                limit = min(limit, 1.2 * result["fit"] + 1)
    return results
