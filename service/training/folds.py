"""Splitting rows into those to learn from and those to judge by."""

import numpy as np

from service.training.plan import Plan
from svm_engine.arrays import IndexArray, RealArray
from svm_engine.auto.held_out import Split

N_FOLDS = 5
FEWEST_ROWS = 10


def deal_folds(plan: Plan, rows: IndexArray, *, at_random: bool = False) -> list[Split]:
    """Positions within `rows`, by the plan's time and groups. Empty if there are too few."""
    random = np.random.default_rng(plan.spec.seed)
    order = random.permutation(len(rows))
    if plan.weights is not None:
        order = order[plan.weights[rows][order] > 0]
    if (y := plan.targets.values) is not None and plan.targets.classes:
        classes = y[rows][order]
        if np.count_nonzero(np.bincount(classes) > 1) < 2:
            return []
        order = order[np.argsort(classes, kind="stable")]  # which spreads each class evenly
    if len(order) < FEWEST_ROWS:
        return []
    groups = None
    if plan.group is not None:
        groups = np.unique(plan.group.values[rows][order], return_inverse=True)[1]
    if plan.time is not None and not at_random:
        return _by_time(order, plan.time.values[rows][order], groups)
    fold_of = np.arange(len(order)) % N_FOLDS
    if groups is not None:
        fold_of = _deal_groups(groups, None if y is None else y[rows][order], random)[groups]
    folds = [(np.sort(order[fold_of != k]), np.sort(order[fold_of == k])) for k in range(N_FOLDS)]
    return [(train, test) for train, test in folds if len(train) and len(test)]


def _deal_groups(
    groups: IndexArray, y: RealArray | None, random: np.random.Generator
) -> IndexArray:
    """Each group's fold.

    Folds get like targets. Otherwise one with high targets leaves low ones to learn from, and every
    model looks worse than it is.
    """
    sizes = np.bincount(groups)
    means = np.zeros(len(sizes)) if y is None else np.bincount(groups, y) / sizes
    ranks = np.argsort(np.lexsort([random.random(len(sizes)), means]))
    hands = np.tile(np.arange(N_FOLDS), (len(sizes) // N_FOLDS + 1, 1))
    return random.permuted(hands, axis=1).ravel()[ranks]


def _by_time(order: IndexArray, times: RealArray, groups: IndexArray | None) -> list[Split]:
    """The latest fifth against all before it, then likewise the two fifths before that."""
    if groups is not None:  # a group stays whole, at the time of its last row
        latest = np.full(groups.max() + 1, -np.inf)
        np.maximum.at(latest, groups, times)
        times = np.argsort(np.argsort(latest, kind="stable"))[groups]  # ranks, without ties
    cuts = np.sort(times)[[len(times) * k // N_FOLDS for k in (4, 3, 2)]]
    ends = zip(cuts.tolist(), [np.inf, *cuts[:-1].tolist()], strict=True)
    folds = [
        (np.sort(order[times < cut]), np.sort(order[(cut <= times) & (times < end)]))
        for cut, end in ends
    ]
    return [(train, test) for train, test in folds if len(train) and len(test)]
