"""The rows that an SVM is chosen for."""

from dataclasses import dataclass, replace

import numpy as np

from svm_engine.arrays import BoolArray, FloatArray, IndexArray, Matrix, RealArray


@dataclass(frozen=True)
class Rows:
    X: Matrix
    y: RealArray  # class indices, or quantities with a variance of about 1
    weights: FloatArray  # all positive
    groups: IndexArray | None  # rows of one group are too alike to judge each other
    n_classes: int  # 0 for regression
    # For each feature: its column in the user's table, and its role. One that has neither role
    # is a flag, which is 0 or 1.
    columns: IndexArray
    is_quantity: BoolArray  # it gets a map of its own
    is_in_block: BoolArray  # its column, such as words or an embedding, has one weight as a whole

    def take(self, rows: IndexArray) -> Rows:
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], groups=groups
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def blocks(self) -> list[IndexArray]:
        """The features of each."""
        columns = np.unique(self.columns[self.is_in_block]).tolist()
        return [np.flatnonzero(self.is_in_block & (self.columns == column)) for column in columns]
