"""The perceptron: a small linear baseline."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state

from svm_engine import multiclass
from svm_engine.arrays import FloatArray, IndexArray, RealArray, to_dense
from svm_engine.estimators import validation
from svm_engine.estimators.base import FittedFunctions, read_only
from svm_engine.jit import compiled
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.linear import LinearGram, add_row, row_dot
from svm_engine.kernels.tiles import Rows
from svm_engine.model import Model, flat_if_single
from svm_engine.solvers.context import Context, ProgressCallback


class Perceptron(ClassifierMixin, FittedFunctions):  # type: ignore[misc]
    """One-vs-rest perceptrons, each a weighted sum of the rows that it got wrong.

    A perceptron that separates its rows is returned as it is. Otherwise it stops after
    `n_iter_no_change` passes without fewer mistakes, or `max_iter` passes, and its weights
    are averaged over every step, since the last ones depend on the last few rows.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        shuffle: bool = True,
        eta0: float = 1.0,
        random_state: Any = 0,
        n_iter_no_change: int = 10,
        class_weight: dict[Any, float] | str | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, progress: ProgressCallback | None = None
    ) -> Self:
        self.__dict__.pop("model_", None)
        validation.check_parameters(self)
        if self.max_iter < 1:
            raise ValueError(f"Perceptron needs a max_iter of at least 1, not {self.max_iter}.")
        X = validation.check_features(self, X, reset=True)
        weights = validation.check_weights(sample_weight, X.shape[0])
        self.classes_, classes = validation.check_labels(self, y, len(weights))
        pairs = multiclass.class_pairs(len(self.classes_), len(weights), "ovr")
        by_class = validation.check_class_weights(
            self.class_weight, self.classes_, classes, weights
        )
        rates = self.eta0 * weights * by_class[classes]

        rows, context = (
            LinearGram(X, Kernel("linear")).features(),
            Context(tol=0, callback=progress),
        )
        context.divide(len(pairs), len(weights))
        random = check_random_state(self.random_state or 0)
        # The bias steps by a typical squared norm, so that the features' units do not matter.
        bias_rate = (float(rows.norms.mean()) or 1.0) * bool(self.fit_intercept)
        fits = [
            self._train(
                rows, bias_rate, np.where(classes == positive, rates, -rates), random, context
            )
            for positive in pairs[:, 0]
        ]
        context.finish()
        self.n_iter_ = max(passes for _, passes in fits)
        coefficients = sparse.csr_array(np.array([coefficients for coefficients, _ in fits]))
        support = np.unique(coefficients.indices).astype(np.int64)
        self.coef_ = read_only(to_dense(coefficients @ X))
        intercepts = coefficients.sum(axis=1) * bias_rate
        self.intercept_ = read_only(intercepts)
        self.model_ = Model(
            kernel=Kernel("linear"),
            support=support,
            support_vectors=X[support],
            coefficients=coefficients[:, support],
            intercepts=intercepts,
            squared_norms=np.square(self.coef_).sum(axis=1),
            n_features=X.shape[1],
            tol=1e-9,
            pairs=pairs,
        )
        return self

    def _train(
        self,
        rows: Rows,
        bias_rate: float,
        updates: FloatArray,
        random: np.random.RandomState,
        context: Context,
    ) -> tuple[FloatArray, int]:
        """Each row's coefficient and the passes made. A mistake on a row adds its update."""
        order, w = np.flatnonzero(updates), np.zeros(rows.width + 1)
        last, timed = np.zeros((2, len(updates)))
        fewest, best_pass = np.inf, 0
        for n_passes in range(1, self.max_iter + 1):
            context.team.checkpoint()
            if self.shuffle:
                random.shuffle(order)
            mistakes = _one_pass(rows, order, updates, bias_rate, n_passes - 1, w, last, timed)
            if mistakes < fewest:
                fewest, best_pass = mistakes, n_passes
            if mistakes == 0 or n_passes - best_pass >= self.n_iter_no_change:
                break
        context.note(1.0, 0.0, float(mistakes))
        return (last - timed / n_passes if mistakes else last), n_passes

    def decision_function(self, X: Any) -> FloatArray:
        X = self._check_rows(X)
        return flat_if_single(self.model_.scores(X))

    def predict(self, X: Any) -> RealArray:
        X = self._check_rows(X)
        return np.asarray(self.classes_[self.model_.classify(X)])


@compiled
def _one_pass(
    rows: Rows,
    order: IndexArray,
    updates: FloatArray,
    bias_rate: float,
    passes_done: int,
    w: FloatArray,
    coefficients: FloatArray,
    timed: FloatArray,
) -> float:
    """Weigh the mistakes. `w` ends with the bias; `timed` sums each update times when it came."""
    mistakes = 0.0
    for step, row in enumerate(order):
        if updates[row] * (row_dot(rows, row, w) + w[-1]) <= 0:
            mistakes += abs(updates[row])
            add_row(rows, row, updates[row], w)
            w[-1] += updates[row] * bias_rate
            coefficients[row] += updates[row]
            timed[row] += updates[row] * (passes_done + step / len(order))
    return float(mistakes)
