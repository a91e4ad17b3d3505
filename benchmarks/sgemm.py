"""Predictions on wide dense rows, beside the rate at which the machine multiplies matrices."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import numpy as np

from benchmarks.contenders import BATCH_ROWS, best_time
from benchmarks.report import Table, seconds
from svm_engine import SVC
from svm_engine.simd import HAS_MANY_REGISTERS

_WIDTHS = (128, 384, 784, 2048)
_TRAINING_ROWS = 4000
# OpenBLAS takes a processor that it does not know for a Haswell, and then leaves AVX-512 unused.
_KERNELS = {"OPENBLAS_CORETYPE": "SkylakeX"} if HAS_MANY_REGISTERS else {}


def _multiplying_time(n_vectors, width):
    rows, vectors = (np.ones((n, width), np.float32) for n in (BATCH_ROWS, n_vectors))
    out = np.zeros((BATCH_ROWS, n_vectors), np.float32)
    return best_time(lambda: np.matmul(rows, vectors.T, out=out))


def _sgemm_time(n_vectors, width):
    """In a new process, since OpenBLAS chooses its kernels when it is loaded."""
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, _KERNELS), ProcessPoolExecutor(1, context) as pool:
        return pool.submit(_multiplying_time, n_vectors, width).result()


def sgemm(only):
    """Ours is all of `predict`, from float64 rows. sgemm's is the dot products alone."""
    columns = ["Columns", "Support vectors", "10,000 rows", "GFLOP/s", "sgemm's", "Share"]
    table, random = Table("Wide predictions", columns), np.random.default_rng(0)
    for width in _WIDTHS:
        X = random.normal(size=(BATCH_ROWS, width))
        model = SVC().fit(X[:_TRAINING_ROWS], X[:_TRAINING_ROWS, 0] > 0)
        n_vectors = len(model.support_)
        ours, theirs = best_time(lambda X=X, m=model: m.predict(X)), _sgemm_time(n_vectors, width)
        rates = (f"{2e-9 * X.size * n_vectors / time:.0f}" for time in (ours, theirs))
        table.add(f"{width:,}", f"{n_vectors:,}", seconds(ours), *rates, f"{theirs / ours:.0%}")
    return [table]
