"""Seeded problems of the kinds that strain a solver, and what is promised for each of them."""

import time
import warnings
from dataclasses import dataclass

import numpy as np
import sklearn.svm
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import svm_engine
from tests.engine import checker

# LIBSVM counts as having solved a problem if it gets below this true gap within a second.
PEERS_GAP = 0.1
# A fit that takes longer counts as not converged.
MOST_SECONDS = 10


def _log_uniform(random, low, high, size=None):
    return np.exp(random.uniform(np.log(low), np.log(high), size))


def _one_hot(random, n_rows):
    levels = random.integers(2, 12, random.integers(1, 6))
    return np.hstack([np.eye(count)[random.integers(count, size=n_rows)] for count in levels])


def _integer_grid(random, n_rows):
    shape = n_rows, random.integers(1, 7)
    return random.integers(0, random.choice([2, 3, 5, 20]), shape) * random.choice([1, 1, 0.1])


def _plain(random, n_rows):
    return random.normal(size=(n_rows, random.choice([1, 2, 3, 5, 10, 40])))


def _unscaled(random, n_rows):
    X = _plain(random, n_rows)
    offsets, units = random.uniform(0, 8, X.shape[1]), _log_uniform(random, 0.01, 300, X.shape[1])
    return (X + offsets) * units


def _tight_clusters(random, n_rows):
    centres = _plain(random, random.integers(2, 12)) * _log_uniform(random, 1e-3, 10)
    X = centres[random.integers(len(centres), size=n_rows)]
    return X + random.choice([0, 1e-9, 1e-6, 1e-3]) * random.normal(size=X.shape)


def _heavy_tails(random, n_rows):
    return np.exp(_plain(random, n_rows) * random.uniform(0.5, 2))


def _collinear(random, n_rows):
    X = random.normal(size=(n_rows, 2)) @ random.normal(size=(2, 12))
    return X + _log_uniform(random, 1e-8, 1e-2) * random.normal(size=X.shape)


def _counts(random, n_rows):
    return random.poisson(random.uniform(0.01, 0.2), (n_rows, random.choice([30, 150]))) * 1.0


def _mixed(random, n_rows):
    return np.hstack([_one_hot(random, n_rows), _unscaled(random, n_rows)[:, :2]])


KINDS = {
    "one-hot": _one_hot,
    "integer grid": _integer_grid,
    "unscaled": _unscaled,
    "tight clusters": _tight_clusters,
    "heavy tails": _heavy_tails,
    "collinear": _collinear,
    "sparse counts": _counts,
    "one-hot and unscaled": _mixed,
    "plain": _plain,
}


@dataclass
class Case:
    kind: str
    machine: str
    settings: dict
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    is_sparse: bool

    def __str__(self):
        return f"{self.machine}({self.settings}) on {self.kind} {self.X.shape}"


def draw(seed, index, most_rows=12_000):
    """Problem number `index` of a seed's sequence. Most are small, as they find as much."""
    random = np.random.default_rng([seed, index])
    kind = list(KINDS)[index % len(KINDS)]
    n_rows = int(_log_uniform(random, 20, most_rows if random.random() < 0.2 else 1000))
    X = KINDS[kind](random, n_rows).astype(float)
    machine = str(random.choice(["SVC", "SVC", "SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]))
    y = _targets(random, X, machine)
    weights = random.choice([0.1, 1, 5], n_rows) if random.random() < 0.15 else None
    settings = _settings(random, machine)
    return Case(kind, machine, settings, X, y, weights, random.random() < 0.15)


def _targets(random, X, machine):
    signal = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-300) @ random.normal(size=X.shape[1])
    signal /= signal.std() or 1.0
    if random.random() < 0.4:
        signal = np.sin(3 * signal)
    signal += random.choice([1e-6, 0.1, 0.5, 10]) * random.normal(size=len(X))
    if "SVC" not in machine:
        return signal * random.choice([1, 1, 100])
    cuts = [[0.5], [0.5], [0.8], [0.33, 0.67]][random.integers(4)]
    return np.searchsorted(np.quantile(signal, cuts), signal)


def _settings(random, machine):
    kernels = ["rbf", "rbf", "rbf", "poly", "poly", "linear", "laplacian", "sigmoid"]
    settings = {"kernel": str(random.choice(kernels))}
    settings["tol"] = [1e-3, 1e-3, 1e-5][random.integers(3)]
    if settings["kernel"] != "linear":
        gammas = ["scale", "auto", 1.0, float(_log_uniform(random, 1e-4, 100))]
        settings["gamma"] = gammas[random.integers(len(gammas))]
    if settings["kernel"] in ("poly", "sigmoid"):
        settings |= {"degree": int(random.integers(2, 5)), "coef0": float(random.integers(2))}
    if machine in ("SVC", "SVR", "NuSVR"):
        settings["C"] = float(_log_uniform(random, 1e-2, 1e4))
    if machine not in ("SVC", "SVR"):
        settings["nu"] = float(_log_uniform(random, 0.01, 0.9))
    return settings


@dataclass
class Finding:
    """`gap` and `score_error` are multiples of tol."""

    converged: bool
    seconds: float
    gap: float = 0.0
    score_error: float = 0.0
    # Float64 cannot hold some score to within tol, so it was held to what float64 can.
    is_beyond_float64: bool = False
    labels_differ: bool = False
    libsvm_solves: bool = False  # asked only if we did not

    @property
    def broken_promises(self):
        promises = {
            "a true gap above 2 x tol": self.gap > 2,
            "a score off by more than tol": self.score_error > 1,
            "a label that depends on the batch": self.labels_differ,
            "no solution where LIBSVM has one": self.libsvm_solves,
        }
        return [promise for promise, is_broken in promises.items() if is_broken]


def _fit_in_time(model, case):
    deadline = time.process_time() + MOST_SECONDS

    def check_time(_):
        if time.process_time() > deadline:
            raise TimeoutError

    X = sparse.csr_array(case.X) if case.is_sparse else case.X
    try:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return model.fit(X, case.y, case.weights, progress=check_time).converged_
    except svm_engine.FitError, TimeoutError:
        return False


def examine(case):
    model = getattr(svm_engine, case.machine)(**case.settings, n_jobs=1)
    started = time.process_time()
    converged, seconds = _fit_in_time(model, case), time.process_time() - started
    if not converged:
        return Finding(False, seconds, libsvm_solves=libsvm_gap(case) < PEERS_GAP)
    # Training rows, and new ones whose columns hold the same values.
    known = case.X[:1000]
    rows = np.vstack([known, np.random.default_rng(0).permuted(known, axis=0)])
    resolution = checker.resolution(model, case.X, rows)
    dtype = np.longdouble if resolution.max() > model.tol / 2 else float
    scores = model.model_.scores(rows, n_jobs=1)
    errors = np.abs(scores - checker.scores(model, case.X, rows, dtype))
    closest = np.abs(scores).min(axis=1).argsort()[:10]
    alone = np.vstack([model.model_.scores(rows[[row]]) for row in closest])
    return Finding(
        True,
        seconds,
        gap=float(checker.judge(model, case.X, case.y, case.weights, dtype=dtype).gap) / model.tol,
        score_error=float((errors / np.maximum(model.tol, resolution)).max()),
        is_beyond_float64=bool(errors.max() > model.tol),
        labels_differ=bool((np.sign(alone) != np.sign(scores[closest])).any()),
    )


def libsvm_gap(case):
    """The true gap that LIBSVM reaches within a second; infinite if it has no model by then."""
    # Only a count of steps can stop it. This many take it more than a second.
    model = getattr(sklearn.svm, case.machine)(**case.settings, max_iter=10**9 // len(case.X) // 2)
    kernel, X = model.kernel, case.X
    if kernel == "laplacian":
        X = checker.kernel_matrix(kernel, X, X, checker.gamma_of(model, X))
        model.set_params(kernel="precomputed")
    started = time.process_time()
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(X, case.y, case.weights).set_params(kernel=kernel)
            if time.process_time() - started > 1:
                return np.inf
            return checker.judge(model, case.X, case.y, case.weights, slack=1e-6).gap
    except ValueError, AssertionError:  # it refused, or its coefficients are not feasible
        return np.inf
