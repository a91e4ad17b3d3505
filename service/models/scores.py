"""Which of a model's metrics say most about it."""

from typing import Any

# With a smaller share of positives, accuracy is high even for a model that finds none.
RARE_SHARE = 0.2
LOWER_IS_BETTER = ("rmse", "mae", "log_loss")
# As sentences call them.
METRIC_NAMES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "f1_macro": "macro F1",
    "auc": "AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "mean absolute error",
    "novel_share": "novel share",
    "precision": "precision",
    "recall": "recall",
}


def headline_scores(metrics: dict[str, Any] | None) -> dict[str, float]:
    """The main metric first. It is also the one that two versions are compared by."""
    metrics = metrics or {}
    if "r2" in metrics:
        names = ["r2", "rmse", "mae"]
    elif "novel_share" in metrics:
        names = ["average_precision", "auc", "novel_share"]
    elif "positive" not in metrics and len(metrics.get("per_class") or ()) != 2:
        names = ["accuracy", "balanced_accuracy", "f1_macro"]
    elif 0 < positive_share(metrics) < RARE_SHARE:
        names = ["average_precision", "auc", "accuracy"]
    else:
        names = ["auc", "accuracy", "average_precision"]
    return {name: metrics[name] for name in names if isinstance(metrics.get(name), float)}


def positive_figures(metrics: dict[str, Any]) -> dict[str, Any] | None:
    """The entry of `per_class` for the class of interest."""
    entries = metrics.get("per_class", ()) if "positive" in metrics else ()
    return next((entry for entry in entries if entry["class"] == metrics["positive"]), None)


def positive_share(metrics: dict[str, Any]) -> float:
    if (figures := positive_figures(metrics)) is None:
        return 0.0
    return float(figures["n_rows"] / max(1, sum(entry["n_rows"] for entry in metrics["per_class"])))
