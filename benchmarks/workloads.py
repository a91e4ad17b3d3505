"""The workloads of workloads.toml, and their data."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests import outside_data

_NOT_PARAMETERS = {"data", "estimator", "standardize", "rows", "sparse", "odd_even", "cv"}


@dataclass(frozen=True)
class Workload:
    entry: dict

    @property
    def estimator(self):
        return self.entry["estimator"]

    @property
    def label(self):
        return f"{self.entry['data']} {self.estimator}"

    @property
    def long_label(self):
        """For lists in which a data set comes up more than once."""
        entry = self.entry
        notes = [entry.get("kernel"), "two classes" * entry.get("odd_even", False)]
        notes += [f"{entry['rows']:,} rows"] if "rows" in entry else []
        return ", ".join([self.label, *filter(None, notes)])

    @property
    def parameters(self):
        settings = self.entry.items()
        return {k: v for k, v in settings if k not in _NOT_PARAMETERS and not isinstance(v, list)}

    @property
    def grid(self):
        return {name: value for name, value in self.entry.items() if isinstance(value, list)}

    def load(self):
        entry = self.entry
        if entry.get("sparse"):
            X, y = outside_data.read(entry["data"])
            order = np.random.default_rng(0).permutation(len(y))[: entry.get("rows")]
            X, y = X[order], y[order]
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
            return X, y
        X, y = outside_data.numeric(entry["data"], entry.get("rows"), entry.get("standardize"))
        if entry.get("standardize") and "SVR" in self.estimator:
            y = (y - y.mean()) / y.std()
        return X, y % 2 if entry.get("odd_even") else y


def workloads(kind, only=None):
    """Those of one kind, or of them the ones whose data set is named in `only`."""
    file = Path(__file__).with_suffix(".toml")
    entries = tomllib.loads(file.read_text())[kind]
    return [Workload(entry) for entry in entries if not only or entry["data"] in only]
