"""How much a model's scores depend on each column."""

import numpy as np
from scipy import sparse

from service.features.scaling import Scaling
from service.models.artifact import Artifact
from svm_engine.arrays import BoolArray, Matrix

_FEWEST_ROWS, _MOST_ROWS = 24, 300
# Several arrays of rows x functions are held at once, and 100 classes have 4,950 functions.
_MOST_SCORES = 2**18
# The time that more rows may add, and that beyond which a model gets no importance at all.
_USUAL_NANOSECONDS, _MOST_NANOSECONDS = 1e8, 2e10
_NANOSECONDS_PER_CALL = 1e5


def importance(artifact: Artifact, X: Matrix, seed: int) -> dict[str, float] | None:
    """Each column's share of the squared change in scores when columns are shuffled one by one.

    X has training rows, not yet scaled.
    """
    model, encoder, names = artifact.model, artifact.encoder, artifact.column_names
    row_cost = model.nanoseconds_per_row + (artifact.widest if isinstance(X, np.ndarray) else 0)
    least_cost = len(names) * (_FEWEST_ROWS * row_cost + _NANOSECONDS_PER_CALL)
    if least_cost > (_MOST_NANOSECONDS if encoder else _USUAL_NANOSECONDS):
        return None
    affordable = min(
        _USUAL_NANOSECONDS / (len(names) * row_cost), _MOST_SCORES / len(model.intercepts)
    )
    n_rows = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
    random = np.random.default_rng(seed)
    own, others = (X[random.integers(X.shape[0], size=n_rows)] for _ in range(2))
    scaling = artifact.scaling
    if not scaling.steps:  # each column is scaled by itself, so once will do
        own, others = scaling.apply(own), scaling.apply(others)
        scaling = Scaling.identity(X.shape[1])
    scores = model.scores(scaling.apply(own))
    column_of = encoder.column_of_each_feature() if encoder else np.arange(len(names))
    swapped = (scaling.apply(_mixed(own, others, column_of == at)) for at in range(len(names)))
    changes = np.array([np.square(model.scores(rows) - scores).mean() for rows in swapped])
    if not np.isfinite(changes.sum()):
        return None
    shares = changes / (changes.sum() or 1)
    return {names[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable").tolist()}


def _mixed(own: Matrix, others: Matrix, is_swapped: BoolArray) -> Matrix:
    if isinstance(own, np.ndarray):
        return np.where(is_swapped, others, own)
    taken = sparse.csr_array(others).multiply(is_swapped)
    mixed = sparse.csr_array(own.multiply(~is_swapped) + taken)
    mixed.sort_indices()
    return mixed
