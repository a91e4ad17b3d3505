"""A grid search that shares work among its fits."""

import copy
import time
import warnings
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable

from svm_engine.arrays import IndexArray
from svm_engine.estimators.base import KernelMachine
from svm_engine.estimators.shared_fit import Variant, fit_variants
from svm_engine.estimators.training_set import TrainingSet
from svm_engine.kernels.precomputed import count_rows, take
from svm_engine.solvers.context import Context, ProgressCallback

# Candidates that differ only in these have the same kernel matrix and the same solver settings.
_BOUND_PARAMETERS = ("epsilon", "class_weight", "nu", "C")


@dataclass
class _Trial:
    """One candidate on one fold."""

    parameters: dict[str, Any]
    train: IndexArray
    test: IndexArray
    fold: int
    scores: dict[str, Any] = field(default_factory=dict)
    fit_time: float = 0.0
    score_time: float = 0.0
    error: Exception | None = None


class SVMSearchCV(GridSearchCV):  # type: ignore[misc]
    """`GridSearchCV` for the machines of this package, with the same attributes and methods.

    Fits with the same kernel share its values, a held-out row is one of weight zero, and each
    fit starts from a neighbour's solution. `n_jobs` counts threads and defaults to all cores.
    """

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        progress: ProgressCallback | None = None,
    ) -> Self:
        if not isinstance(self.estimator, KernelMachine):
            raise TypeError(
                f"SVMSearchCV searches svm_engine's machines, not {type(self.estimator).__name__}. "
                "Make it the last step of a Pipeline, or use GridSearchCV."
            )
        X, y, groups, sample_weight = indexable(X, y, groups, sample_weight)
        candidates = list(ParameterGrid(self.param_grid))
        # Refuses a misspelt name.
        clone(self.estimator).set_params(**{k: v for c in candidates for k, v in c.items()})
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        splits = list(splitter.split(X, y, groups))
        trials = [
            [_Trial(c, train, test, fold) for fold, (train, test) in enumerate(splits)]
            for c in candidates
        ]
        self.n_splits_, self.scorer_ = len(splits), check_scoring(self.estimator, self.scoring)
        self._weighs_scores = (
            sample_weight is not None and self._check_scorers_accept_sample_weight()
        )
        self._run([trial for row in trials for trial in row], X, y, sample_weight, progress)

        metrics = self._metrics([trial for row in trials for trial in row])
        self.cv_results_ = self._tabulate(candidates, trials, metrics)
        if isinstance(self.scoring, dict | list | tuple | set):
            self.scorer_ = self.scorer_._scorers
        self._choose(metrics)
        if self.refit:
            started = time.perf_counter()
            self.best_estimator_ = clone(self.estimator).set_params(**self.best_params_)
            self.best_estimator_.fit(X, y, sample_weight)
            self.refit_time_ = time.perf_counter() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _run(
        self, trials: list[_Trial], X: Any, y: Any, weights: Any, progress: ProgressCallback | None
    ) -> None:
        base = clone(self.estimator).set_params(n_jobs=self.n_jobs or self.estimator.n_jobs)
        families: dict[str, list[_Trial]] = defaultdict(list)
        for trial in trials:
            settings = _shared_settings(trial)
            merged = vars(base) | settings
            # gamma="scale" depends on the fold's rows, and so then does the kernel.
            uses_rows = merged["gamma"] == "scale" and merged["kernel"] not in (
                "linear",
                "precomputed",
            )
            families[repr((settings, uses_rows and trial.fold))].append(trial)
        shared = base._context(progress)
        shared.team.map(
            lambda family: self._run_family(base, family, X, y, weights, shared),
            list(families.values()),
            shared.divide(len(families), count_rows(X)),
        )
        shared.finish()

    def _run_family(
        self,
        base: KernelMachine,
        trials: list[_Trial],
        X: Any,
        y: Any,
        weights: Any,
        shared: Context,
    ) -> None:
        started = time.perf_counter()
        trials = sorted(
            trials, key=lambda t: (t.fold, t.parameters.get("C", 0), t.parameters.get("nu", 0))
        )
        first = clone(base).set_params(**_shared_settings(trials[0]))
        try:
            data = first._prepare(X, y, weights, gamma_rows=trials[0].train)
        except ValueError as error:
            for trial in trials:
                trial.error = error
            return
        variants = [_variant(first, data, trial) for trial in trials]
        latest: dict[int, int] = {}
        for index, trial in enumerate(trials):
            # The same candidate on another fold is closer than another C on the same fold.
            variants[index].warm_from = latest.get(id(trial.parameters), index - 1)
            latest[id(trial.parameters)] = index
        fit_variants(variants, first._context(within=shared))
        for trial, variant in zip(trials, variants, strict=True):
            trial.fit_time, trial.error = (
                (time.perf_counter() - started) / len(trials),
                variant.error,
            )
        for trial, variant in zip(trials, variants, strict=True):
            shared.team.checkpoint()
            if trial.error is None:
                self._score(trial, variant.estimator, X, y, weights)

    def _score(self, trial: _Trial, estimator: Any, X: Any, y: Any, weights: Any) -> None:
        started = time.perf_counter()
        estimator.n_jobs = 1  # the other threads have fits to do
        parts = {"test": trial.test} | ({"train": trial.train} if self.return_train_score else {})
        for part, rows in parts.items():
            options = {"sample_weight": take(weights, rows)} if self._weighs_scores else {}
            scores = self.scorer_(
                estimator, take(X, rows), None if y is None else take(y, rows), **options
            )
            by_name = scores if isinstance(scores, dict) else {"score": scores}
            trial.scores |= {f"{part}_{name}": score for name, score in by_name.items()}
        trial.score_time = time.perf_counter() - started

    def _metrics(self, trials: list[_Trial]) -> list[str]:
        """The names of the scores, after dealing with failed fits as `error_score` says."""
        errors = [trial.error for trial in trials if trial.error]
        if errors and (self.error_score == "raise" or len(errors) == len(trials)):
            raise errors[0]
        if errors:
            message = f"{len(errors)} of {len(trials)} fits failed. The first: {errors[0]}"
            warnings.warn(message, FitFailedWarning, stacklevel=3)
        return list(next(trial.scores for trial in trials if not trial.error))

    def _tabulate(
        self, candidates: list[dict[str, Any]], trials: list[list[_Trial]], metrics: list[str]
    ) -> dict[str, Any]:
        results: dict[str, Any] = {"params": candidates}
        for name in sorted({name for candidate in candidates for name in candidate}):
            values = np.fromiter((candidate.get(name) for candidate in candidates), object)
            results[f"param_{name}"] = np.ma.masked_array(
                values, [name not in c for c in candidates]
            )
        for name in ["fit_time", "score_time", *metrics]:
            table = np.array(
                [
                    [vars(t).get(name, t.scores.get(name, self.error_score)) for t in row]
                    for row in trials
                ]
            )
            if name in metrics:
                results |= {f"split{fold}_{name}": column for fold, column in enumerate(table.T)}
            results[f"mean_{name}"], results[f"std_{name}"] = table.mean(axis=1), table.std(axis=1)
            if name.startswith("test_"):
                losses = np.nan_to_num(-results[f"mean_{name}"], nan=np.inf)
                results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
        return results

    def _choose(self, metrics: list[str]) -> None:
        self.multimetric_ = "test_score" not in metrics
        metric = self.refit if self.multimetric_ else "score"
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
        elif f"test_{metric}" in metrics:
            self.best_index_ = int(self.cv_results_[f"rank_test_{metric}"].argmin())
            self.best_score_ = self.cv_results_[f"mean_test_{metric}"][self.best_index_]
        elif self.refit:
            raise ValueError(
                f"With several metrics, refit must name one or be False, not {self.refit!r}."
            )
        else:
            return
        self.best_params_ = self.cv_results_["params"][self.best_index_]


def _shared_settings(trial: _Trial) -> dict[str, Any]:
    return {k: v for k, v in trial.parameters.items() if k not in _BOUND_PARAMETERS}


def _variant(prepared: KernelMachine, data: TrainingSet, trial: _Trial) -> Variant:
    estimator = copy.copy(prepared)
    estimator.__dict__.update(trial.parameters)
    counts = np.bincount(trial.train, minlength=len(data.weights))
    return Variant(estimator, replace(data, weights=data.weights * counts, counts=counts))
