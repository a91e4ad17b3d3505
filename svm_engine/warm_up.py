"""Compiling the engine's loops, or loading them from disk, before anyone waits for them."""

import numpy as np
from scipy import sparse

import svm_engine
from svm_engine.arrays import is_finite
from svm_engine.kernels.kernel import Kernel
from svm_engine.maps import FeatureMaps
from svm_engine.model import Model
from svm_engine.multiclass import choose_classes


def warm_up_scoring() -> None:
    """Needs no scikit-learn."""
    vectors = np.eye(500)
    model = Model(
        kernel=Kernel("rbf"),
        support=np.arange(len(vectors)),
        support_vectors=vectors,
        coefficients=sparse.csr_array(vectors[:3] + 1e-3),
        intercepts=np.zeros(3),
        squared_norms=np.ones(3),
        n_features=len(vectors),
        tol=1e-3,
        pairs=np.array([[0, 1], [0, 2], [1, 2]]),
        sigmoids=np.ones((3, 2)),
    )
    model.warm_up()
    is_finite(vectors)
    FeatureMaps(np.arange(1), np.eye(1, 2, 1), np.eye(1, 2)).apply(vectors)
    for n_rows in (1, 2000):  # one row, and enough for float32
        scores = model.scores(np.zeros((n_rows, len(vectors))), n_jobs=1)
    model.kernel_values(vectors[:50])  # many rows in float64
    model.classes_of(scores)
    choose_classes(scores, np.array([[0, 1], [0, 2], [1, 2]]), False)


def warm_up_training() -> None:
    from svm_engine.auto.leave_one_out import l1_distances, l1_slopes

    l1_slopes(cells := np.eye(2, dtype=np.float32), l1_distances(cells))
    X = np.random.default_rng(0).normal(size=(2000, 80))
    X[:, 0] = np.sign(X[:, 0]) * 30
    y = X[:, 0] > 0
    svm_engine.SVC(n_jobs=1).fit(X, y)
    svm_engine.SVC(n_jobs=1, probability=True).fit(X[:20], y[:20])
    for width in (2, 80):  # batches of pairs, in both precisions
        svm_engine.SVC(n_jobs=1).fit(X[:30, :width], np.arange(30) % 3)
    svm_engine.SVC(kernel="poly", gamma=1, n_jobs=1).fit(X[:40, 1:3] + 9, y[:40])  # needs pivots
    svm_engine.SVC(kernel="linear", n_jobs=1).fit(X[:600, :2], y[:600])
    svm_engine.SVC(kernel="linear", n_jobs=1).fit(sparse.eye_array(600, format="csr"), y[:600])
