"""Other kinds of model, to show whether an SVM is the right tool for the data."""

import warnings
from contextlib import suppress
from typing import Any

from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.utils.validation import has_fit_parameter

from svm_engine.arrays import FloatArray, Matrix, RealArray, to_dense

# Histogram boosting is much the faster, but needs dense rows.
_MOST_DENSE_CELLS = 2**22


def predict_with_rivals(
    task: str, X: Matrix, y: RealArray, weights: FloatArray | None, new: Matrix, seed: int
) -> dict[str, RealArray]:
    """Each one's predictions for `new`, with scikit-learn's default settings."""
    suffix = "Classifier" if task == "classification" else "Regressor"
    if X.shape[0] * X.shape[1] <= _MOST_DENSE_CELLS:
        X, new = to_dense(X), to_dense(new)
    boosting = "GradientBoosting" if hasattr(X, "indices") else "HistGradientBoosting"
    rivals: dict[str, Any] = {"ridge_regression": linear_model.Ridge()}
    if task == "classification":
        rivals = {"logistic_regression": linear_model.LogisticRegression(max_iter=1000)}
    rivals["nearest_neighbours"] = getattr(neighbors, f"KNeighbors{suffix}")(min(5, len(y)))
    for name, module, stem in [
        ("decision_tree", tree, "DecisionTree"),
        ("random_forest", ensemble, "RandomForest"),
        ("gradient_boosting", ensemble, boosting),
        ("adaboost", ensemble, "AdaBoost"),
    ]:
        rivals[name] = getattr(module, stem + suffix)(random_state=seed)

    predictions = {}
    for name, model in rivals.items():
        options = {"sample_weight": weights} if has_fit_parameter(model, "sample_weight") else {}
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):  # it is then left out
            predictions[name] = model.fit(X, y, **options).predict(new)
    return predictions
