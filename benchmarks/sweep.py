"""A search for cliffs: synthetic data, with one property varied at a time."""

from sklearn.datasets import make_classification

import svm_engine
from benchmarks.contenders import best_time
from benchmarks.report import Table, seconds

_USUAL = {"rows": 5000, "features": 20, "classes": 2, "C": 1, "gamma x features": 1}
_VALUES = {
    "rows": [100, 500, 600, 2000, 7500, 8500, 30_000, 200_000],
    "features": [2, 8, 50, 70, 500, 5000],
    "classes": [3, 10, 30, 100],
    "C": [0.001, 0.1, 10, 1000, 100_000],
    "gamma x features": [0.001, 0.1, 10, 1000],
}


def sweep(only):
    table = Table("Sweep", ["Varied", "Value", "rbf", "Support vectors", "linear"])
    for name, values in _VALUES.items():
        for value in values:
            rows, features, classes, C, gamma = (_USUAL | {name: value}).values()
            shape = {"n_informative": min(features, 10), "n_redundant": 0, "n_classes": classes}
            X, y = make_classification(rows, features, **shape, class_sep=1.5, random_state=0)
            X /= X.std(axis=0)
            models = (
                svm_engine.SVC(C=C, gamma=gamma / features),
                svm_engine.SVC(C=C, kernel="linear"),
            )
            rbf, linear = (
                seconds(best_time(lambda m=m, X=X, y=y: m.fit(X, y), 0.4))
                + ("" if m.converged_ else ", not converged")
                for m in models
            )
            table.add(name, f"{value:,}", rbf, f"{len(models[0].support_):,}", linear)
    return [table]
