"""Public data sets, which live outside the project in the folder named by SVM_TEST_DATA."""

import lzma
import os
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from tests.programs import unavailable


def path(name):
    folder = os.environ.get("SVM_TEST_DATA")
    if not folder:
        unavailable("set SVM_TEST_DATA to the folder of public data sets")
    return Path(folder) / name


def numeric_path(name):
    return path(f"numeric/{name}.libsvm.xz")


@cache
def read(name):
    if name == "banking77":
        stored = np.load(path("embeddings/banking77-minilm.npz"))
        return sparse.csr_matrix(stored["X"].astype(np.float64)), stored["y"]
    with lzma.open(numeric_path(name)) as file:
        return load_svmlight_file(file, zero_based=False)


def numeric(name, rows=None, standardize=False):
    """Shuffled dense X, and y."""
    X, y = read(name)
    order = np.random.default_rng(0).permutation(len(y))[:rows]
    X, y = X[order].toarray(), y[order]
    if standardize:
        X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    return X, y
