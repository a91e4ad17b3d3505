"""Platt scaling of one decision function, on scores of rows that it was fitted without."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.calibration import fit_sigmoid
from svm_engine.errors import InfeasibleNuError, NoMarginError
from svm_engine.kernels.gram import Gram
from svm_engine.solvers.context import Context
from svm_engine.solvers.formulations import Fit, Formulation, Task
from svm_engine.solvers.workspace import Workspace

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
    formulation: Formulation,
    task: Task,
    fit: Fit,
    folds: IndexArray,
    row_weights: FloatArray,
    gram: Gram,
    context: Context,
    workspace: Workspace,
) -> tuple[float, float]:
    """The sigmoid for `fit`. `row_weights` are without class weights, which would skew it."""
    assert fit.scores is not None
    scores, weights = fit.scores.copy(), row_weights * (task.weights > 0)
    # With fewer rows, holding one out shifts the boundary so far that the scores mislead.
    has_enough = min(np.count_nonzero(task.weights[task.y == sign]) for sign in (1, -1)) >= N_FOLDS
    for fold in range(N_FOLDS if has_enough else 0):
        # A held-out row is a variable with no room, so its score comes with the solution.
        held_out = folds == fold
        without = replace(task, weights=task.weights * ~held_out)
        try:
            fold_scores = formulation.fit(without, gram, context, workspace, fit).scores
        except (InfeasibleNuError, NoMarginError):
            continue  # nu suits the whole but not this part, whose rows keep their own scores
        assert fold_scores is not None
        scores[held_out] = fold_scores[held_out]
        scored = weights * (folds <= fold)
        if np.count_nonzero(scored[task.y * scores < 1]) >= _ENOUGH_ROWS_IN_MARGIN:
            weights = scored
            break
    return fit_sigmoid(scores, task.y, weights)
