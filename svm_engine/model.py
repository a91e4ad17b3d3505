"""A fitted model: plain arrays, and what can be computed from them. Needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_engine import calibration, costs
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray, to_dense
from svm_engine.kernels.kernel import Kernel
from svm_engine.kernels.precomputed import KernelFunction, count_rows
from svm_engine.multiclass import choose_classes
from svm_engine.scoring import CallableScorer, LinearScorer, Scorer, TileScorer
from svm_engine.threads import Team

# Linear weights up to this many cells are kept dense, even if the support vectors are sparse.
_MOST_DENSE_WEIGHTS = 2**20
# A thread holds between this many scores and twice as many at a time.
_MOST_SCORES = 2**20


@dataclass(frozen=True, eq=False)
class Model:
    """Decision functions f(x) = coefficients @ k(support_vectors, x) + intercepts.

    Methods take rows that the caller has validated: finite, C-ordered float64 or CSR.
    """

    kernel: Kernel | KernelFunction
    support: IndexArray  # (n_support,) rows of the training data
    support_vectors: Any  # (n_support, n_features); no columns with a precomputed kernel
    coefficients: sparse.csr_array  # (n_functions, n_support)
    intercepts: FloatArray  # (n_functions,)
    squared_norms: FloatArray  # (n_functions,) |w|**2 in the kernel's feature space
    n_features: int
    tol: float  # scores are within this of the formula in float64
    pairs: IndexArray | None = None  # (n_functions, 2) positive and negative class
    sigmoids: FloatArray | None = None  # (n_functions, 2) Platt's slope and offset
    # (n_classes,) what each class's probability is multiplied by before the likeliest is chosen
    preferences: FloatArray | None = None

    def scores(self, X: Any, n_jobs: int | None = None) -> FloatArray:
        """(rows, functions)."""
        return self.map_scores(X, lambda scores: scores, n_jobs)

    def classify(self, X: Any, n_jobs: int | None = None, break_ties: bool = False) -> IndexArray:
        """The index of each row's class."""
        by_size = self.sigmoids is not None or break_ties or self._is_one_vs_rest
        tolerance = self.tol if by_size else np.inf  # votes need only the signs
        return self.map_scores(X, lambda s: self.classes_of(s, break_ties), n_jobs, tolerance)

    def classes_of(self, scores: FloatArray, break_ties: bool = False) -> IndexArray:
        """The preferred class if there are probabilities, and otherwise the vote's winner."""
        if self.sigmoids is not None:
            preferences = 1.0 if self.preferences is None else self.preferences
            return np.asarray((self.probabilities_of(scores) * preferences).argmax(axis=1))
        assert self.pairs is not None
        return choose_classes(scores, self.pairs, break_ties)

    def probabilities_of(self, scores: FloatArray) -> FloatArray:
        assert self.sigmoids is not None
        assert self.pairs is not None
        return calibration.probabilities(scores, self.sigmoids, self.pairs)

    def distances_of(self, scores: FloatArray) -> FloatArray:
        """Signed distances from each hyperplane, in the kernel's feature space."""
        if not (self.squared_norms > 0).all():
            raise ValueError(
                "Distances are undefined, because a decision function has no hyperplane: "
                "it is constant, or its kernel is not positive definite."
            )
        return scores / np.sqrt(self.squared_norms)

    def map_scores(
        self,
        X: Any,
        finish: Callable[[FloatArray], RealArray],
        n_jobs: int | None = None,
        tolerance: float | None = None,
    ) -> RealArray:
        """finish(scores), slice by slice, so that many functions' scores never pile up."""
        scorer, n_rows = self._scorer, count_rows(X)
        tolerance = self.tol if tolerance is None else tolerance
        cost = n_rows * scorer.nanoseconds
        if cost < costs.WORK_WORTH_SHARING:
            return finish(scorer.scores(X, tolerance, n_rows))
        parts: dict[int, RealArray] = {}
        most_rows = 2 ** (_MOST_SCORES // len(self.intercepts)).bit_length()  # whole vectors

        def score_part(start: int, stop: int) -> None:
            for first in range(start, stop, most_rows):
                rows = X[first : min(first + most_rows, stop)]
                parts[first] = finish(scorer.scores(rows, tolerance, n_rows))

        Team(1 if callable(self.kernel) else n_jobs).split(score_part, n_rows, cost)
        return np.concatenate([parts[start] for start in sorted(parts)])

    def kernel_values(self, X: Any) -> FloatArray:
        """(rows, support vectors), in float64."""
        return self._one_function_per_vector.scores(X)

    @cached_property
    def _one_function_per_vector(self) -> Model:
        n = len(self.support)
        identity = sparse.eye_array(n, format="csr")
        return replace(self, coefficients=identity, intercepts=np.zeros(n), tol=0.0, pairs=None)

    def warm_up(self) -> None:
        """Arrange the support vectors now, so that the first prediction need not."""
        self.scores(sparse.csr_array((1, self.n_features)))

    @property
    def nanoseconds_per_row(self) -> float:
        """A rough cost of scoring."""
        return self._scorer.nanoseconds

    @cached_property
    def weights(self) -> Matrix | None:
        """w, as (n_functions, n_features), if the kernel is linear."""
        if callable(self.kernel) or self.kernel.type != "linear":
            return None
        weights = self.coefficients @ self.support_vectors
        is_small = weights.shape[0] * weights.shape[1] <= _MOST_DENSE_WEIGHTS
        return to_dense(weights) if is_small else weights

    @cached_property
    def is_bounded(self) -> bool:
        """Whether scores are finite however large a row's values are."""
        return not callable(self.kernel) and self.kernel.is_radial

    @cached_property
    def _is_one_vs_rest(self) -> bool:
        return self.pairs is not None and bool(self.pairs[0, 1] < 0)

    @cached_property
    def _scorer(self) -> Scorer:
        if len(self.support) == 0:
            return _ConstantScorer(self.intercepts)
        if callable(self.kernel):
            return CallableScorer(
                self.kernel, self.support_vectors, self.coefficients, self.intercepts
            )
        if self.weights is not None:
            return LinearScorer(self.weights, self.intercepts)
        if self.kernel.type == "precomputed":
            by_support = self.coefficients
            parts = by_support.data, self.support[by_support.indices], by_support.indptr
            by_row = sparse.csr_array(parts, (len(self.intercepts), self.n_features))
            return LinearScorer(by_row, self.intercepts)
        return TileScorer(self.kernel, self.support_vectors, self.coefficients, self.intercepts)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the caches, which can be larger than the model."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def to_plain(self) -> dict[str, Any]:
        """Only dicts, scalars and arrays, so that storing it needs no class of any library."""
        if callable(self.kernel):
            raise TypeError("A model with a callable kernel cannot be reduced to plain data.")
        plain = {name: matrix_to_plain(value) for name, value in self.__getstate__().items()}
        return plain | {"kernel": asdict(self.kernel)}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Model:
        values = {name: matrix_from_plain(plain[name]) for name in plain if name != "kernel"}
        return cls(kernel=Kernel(**plain["kernel"]), **values)


class _ConstantScorer:
    nanoseconds = 1.0

    def __init__(self, intercepts: FloatArray) -> None:
        self._intercepts = intercepts

    def scores(self, X: Any, tolerance: float, batch_rows: int) -> FloatArray:
        return np.tile(self._intercepts, (count_rows(X), 1))


def flat_if_single(scores: FloatArray) -> FloatArray:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def inlier_signs(scores: FloatArray) -> IndexArray:
    """A novelty detector's verdicts: +1 inside its region and -1 outside."""
    return np.where(scores[:, 0] >= 0, 1, -1)


def matrix_to_plain(value: Any) -> Any:
    """A CSR matrix as a dict of its arrays; anything else as it is."""
    if not sparse.issparse(value):
        return value
    shape = [int(size) for size in value.shape]
    return {"data": value.data, "indices": value.indices, "indptr": value.indptr, "shape": shape}


def matrix_from_plain(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    parts = value["data"], value["indices"], value["indptr"]
    return sparse.csr_array(parts, shape=tuple(value["shape"]))
