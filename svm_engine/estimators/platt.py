"""Platt scaling of one decision function, on scores of rows that it was fitted without."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.calibration import fit_sigmoid
from svm_engine.solvers.formulations import Task

N_FOLDS = 5
# The sigmoid's two numbers are learnt from rows inside the margin. With this many of them
# held out, further folds would lower the log loss by well under a percent.
_ENOUGH_ROWS_IN_MARGIN = 1000


def assign_folds(classes: IndexArray, weights: FloatArray, random_state: Any) -> IndexArray:
    """Deal each class's rows out to the folds. No seed means seed 0, never the global state."""
    shuffle = check_random_state(random_state or 0).permutation(len(classes))
    order = np.lexsort((shuffle, classes, weights == 0))
    folds = np.empty(len(classes), np.int64)
    folds[order] = np.arange(len(classes)) % N_FOLDS
    return folds


def calibrate(
    task: Task,
    own_scores: FloatArray,
    folds: IndexArray,
    row_weights: FloatArray,
    scores_without: Callable[[int], FloatArray | None],
) -> tuple[float, float]:
    """The sigmoid for a function. `row_weights` are without class weights, which would skew it."""
    scores, is_used = own_scores.copy(), task.weights > 0
    weights, n_positive = row_weights * is_used, np.count_nonzero(task.y[is_used] > 0)
    # With fewer rows, holding one out shifts the boundary so far that the scores mislead.
    has_enough = min(n_positive, np.count_nonzero(is_used) - n_positive) >= N_FOLDS
    for fold in range(N_FOLDS if has_enough else 0):
        if (fold_scores := scores_without(fold)) is None:
            continue
        np.copyto(scores, fold_scores, where=folds == fold)
        if len(scores) >= _ENOUGH_ROWS_IN_MARGIN:
            scored = weights * (folds <= fold)
            if np.count_nonzero(scored[task.y * scores < 1]) >= _ENOUGH_ROWS_IN_MARGIN:
                weights = scored
                break
    return fit_sigmoid(scores, task.y, weights)
