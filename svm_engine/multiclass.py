"""Splitting a classification into two-class problems, and combining their scores."""

import numpy as np
from scipy import sparse

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.errors import FitError
from svm_engine.jit import compiled

# The negative "class" of a one-vs-rest function.
REST = -1


def class_pairs(n_classes: int, n_rows: int, strategy: str) -> IndexArray:
    """Each decision function's positive and negative class, with scikit-learn's signs."""
    if n_classes < 2:
        raise FitError(
            f"A classifier needs at least two classes, but y has only {n_classes} class."
        )
    if n_classes > 1000 and (2 * n_classes > n_rows or (strategy == "ovo" and n_classes > 3000)):
        raise FitError(
            f"y has {n_classes:,} distinct labels in {n_rows:,} rows, too many for classes. "
            "If it is a quantity, use regression (SVR)."
        )
    if n_classes == 2:
        return np.array([[1, 0]])
    if strategy == "ovr":
        return np.column_stack([np.arange(n_classes), np.full(n_classes, REST)])
    labels = np.arange(n_classes)
    return np.column_stack((labels[:, None] < labels).nonzero())


def choose_classes(scores: FloatArray, pairs: IndexArray, break_ties: bool) -> IndexArray:
    """The winning class of each row. Without `break_ties`, a tied vote goes to the first."""
    if len(pairs) == 1:
        return (scores[:, 0] >= 0).astype(np.int64)
    if pairs[0, 1] == REST:
        return np.asarray(scores.argmax(axis=1))
    return np.asarray(tally(scores, pairs, break_ties).argmax(axis=1))


@compiled
def tally(scores: FloatArray, pairs: IndexArray, with_confidence: bool) -> FloatArray:
    """One-vs-one votes for each class, plus if asked its summed scores squeezed into +-1/3."""
    n_classes = pairs[-1, 1] + 1
    votes, confidence = np.zeros((len(scores), n_classes)), np.empty(n_classes)
    for row in range(len(scores)):
        confidence[:] = 0.0
        for function in range(len(pairs)):
            positive, negative = np.uint64(pairs[function, 0]), np.uint64(pairs[function, 1])
            score = scores[row, function]
            wins = score > 0 or (with_confidence and score == 0)
            votes[row, positive if wins else negative] += 1
            confidence[positive] += score
            confidence[negative] -= score
        if with_confidence:
            for k in range(n_classes):
                votes[row, k] += confidence[k] / (3 * (abs(confidence[k]) + 1))
    return votes


def libsvm_layout(
    coefficients: sparse.csr_array, pairs: IndexArray, support_classes: IndexArray
) -> FloatArray:
    """One-vs-one coefficients as scikit-learn's (n_classes - 1, n_support) `dual_coef_`.

    A support vector's column lists its coefficient against each other class, in order.
    """
    own = support_classes[coefficients.indices]
    other = (pairs[:, 0] + pairs[:, 1]).repeat(np.diff(coefficients.indptr)) - own
    layout = np.zeros((pairs[-1, 1], coefficients.shape[1]))
    layout[other - (other > own), coefficients.indices] = coefficients.data
    return layout


def from_libsvm_layout(
    layout: FloatArray, pairs: IndexArray, support_classes: IndexArray
) -> sparse.csr_array:
    """The inverse of `libsvm_layout`, for three classes or more."""
    place, vector = layout.nonzero()
    own = support_classes[vector]
    function_of = np.zeros((len(layout) + 1,) * 2, np.int64)
    function_of[pairs[:, 0], pairs[:, 1]] = function_of[pairs[:, 1], pairs[:, 0]] = range(
        len(pairs)
    )
    entries = layout[place, vector], (function_of[own, place + (place >= own)], vector)
    return sparse.csr_array(entries, (len(pairs), layout.shape[1]))
