"""Other kinds of model, to show whether an SVM is the right tool for the data."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.utils.validation import has_fit_parameter
from threadpoolctl import threadpool_limits

from service.training.metrics import Answers
from service.training.pipeline import Pipeline
from service.training.scaling import learn_scaling
from svm_engine.arrays import IndexArray, Matrix, to_dense

# Histogram boosting is much the faster, but needs dense rows.
_MOST_DENSE_CELLS = 2**22


def answers_of_rivals(pipeline: Pipeline, test: IndexArray) -> dict[str, Answers]:
    """Each one's, with scikit-learn's default settings."""
    plan = pipeline.plan
    n_classes = len(plan.targets.classes or ())
    assert plan.targets.values is not None
    X, y = pipeline.encoded(pipeline.rows), plan.targets.values[pipeline.rows]
    weights = pipeline.weights if np.ptp(pipeline.weights) else None
    # The maps that were learnt for our kernel are no part of theirs.
    scaling = learn_scaling(plan, pipeline.encoder, X, weights)
    X, new = scaling.apply(X), scaling.apply(pipeline.encoded(test))
    if X.shape[0] * X.shape[1] <= _MOST_DENSE_CELLS:
        X, new = to_dense(X), to_dense(new)
    rivals = _rivals(X, plan.spec.seed, classifies=bool(n_classes))
    answers = {}
    for name, model in rivals.items():
        options = {"sample_weight": weights} if has_fit_parameter(model, "sample_weight") else {}
        with (
            warnings.catch_warnings(action="ignore"),
            threadpool_limits(1, "openmp"),  # more threads crawl on a busy host
            suppress(ValueError),  # it is then left out
        ):
            answers[name] = _answers(model.fit(X, y, **options), new, n_classes)
    return answers


def _rivals(X: Matrix, seed: int, *, classifies: bool) -> dict[str, Any]:
    suffix = "Classifier" if classifies else "Regressor"
    boosting = "HistGradientBoosting" if isinstance(X, np.ndarray) else "GradientBoosting"
    rivals: dict[str, Any] = {"ridge_regression": linear_model.Ridge()}
    if classifies:
        rivals = {"logistic_regression": linear_model.LogisticRegression(max_iter=1000)}
    rivals["nearest_neighbours"] = getattr(neighbors, f"KNeighbors{suffix}")(min(5, X.shape[0]))
    for name, module, stem in [
        ("decision_tree", tree, "DecisionTree"),
        ("random_forest", ensemble, "RandomForest"),
        ("gradient_boosting", ensemble, boosting),
        ("adaboost", ensemble, "AdaBoost"),
    ]:
        rivals[name] = getattr(module, stem + suffix)(random_state=seed)
    return rivals


def _answers(model: Any, X: Matrix, n_classes: int) -> Answers:
    if not n_classes:
        return Answers(model.predict(X))
    chances = np.zeros((X.shape[0], n_classes))
    chances[:, model.classes_] = model.predict_proba(X)
    return Answers(chances.argmax(axis=1), chances, True)
