"""Splitting rows into those to learn from and those to judge by."""

import numpy as np

from service.training.targets import Targets
from svm_engine.arrays import FloatArray, IndexArray

N_FOLDS = 5
FEWEST_ROWS = 10

Split = tuple[IndexArray, IndexArray]


def deal_folds(
    targets: Targets, rows: IndexArray, weights: FloatArray | None, seed: int
) -> list[Split]:
    """Positions within `rows`, with each class spread evenly. Empty if there are too few."""
    order = np.random.default_rng(seed).permutation(len(rows))
    if weights is not None:
        order = order[weights[rows][order] > 0]
    if targets.classes and targets.values is not None:
        classes = targets.values[rows][order]
        if np.count_nonzero(np.bincount(classes) > 1) < 2:
            return []
        order = order[np.argsort(classes, kind="stable")]
    if len(order) < FEWEST_ROWS:
        return []
    fold_of = np.arange(len(order)) % N_FOLDS
    return [(np.sort(order[fold_of != k]), np.sort(order[fold_of == k])) for k in range(N_FOLDS)]
