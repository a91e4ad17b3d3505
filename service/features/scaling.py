"""Scaling features, by one implementation for training and serving."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy import sparse

from service.errors import InvalidError, TooLargeError
from service.features.steps import Step, apply_steps, standardised
from svm_engine.arrays import FloatArray, IndexArray, Matrix, to_dense
from svm_engine.maps import FeatureMaps

Method = Literal["auto", "standard", "minmax", "none"]
# Centring stores a column's zeros too. This many of them take 4 GB.
_MOST_FILLED_CELLS = 2**29


@dataclass(frozen=True)
class Scaling:
    """From an encoded row to the model's features: the maps, (value - offset) / scale, the steps.

    Without steps, each of the model's features is the encoded one at the same position.
    """

    offset: FloatArray
    scale: FloatArray
    maps: FeatureMaps | None = None
    steps: tuple[Step, ...] = ()

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Scaling:
        maps, steps = plain.get("maps"), tuple(map(Step.from_plain, plain.get("steps", ())))
        if (width := plain.get("width")) is not None:
            plain = vars(cls.identity(width))
        return cls(plain["offset"], plain["scale"], maps and FeatureMaps(**maps), steps)

    def to_plain(self) -> dict[str, Any]:
        """`width` stands for offsets of 0 and scales of 1."""
        plain: dict[str, Any] = {"offset": self.offset, "scale": self.scale}
        if self.is_identity:
            plain = {"width": len(self.offset)}
        steps = [step.to_plain() for step in self.steps]
        return plain | {"maps": self.maps and asdict(self.maps), "steps": steps}

    @classmethod
    def identity(cls, width: int) -> Scaling:
        """Its arrays take no memory, and cannot be written to."""
        return cls(np.broadcast_to(0.0, width), np.broadcast_to(1.0, width))

    @classmethod
    def learn(cls, X: Matrix, method: Method, weights: FloatArray | None = None) -> Scaling:
        """X is stored by its values, so sparse X is wide. Rows count as often as their weights."""
        n_rows, width = X.shape
        if method == "none" or (method == "auto" and sparse.issparse(X)):
            return cls.identity(width)
        if n_rows * width > _MOST_FILLED_CELLS and sparse.issparse(X):
            raise TooLargeError(
                f"Scaling by {method!r} would fill in all {n_rows:,} x {width:,} cells of this "
                "sparse data. Use scale 'auto' or 'none'."
            )
        X = to_dense(X)
        if weights is not None:
            X, weights = X[weights > 0], weights[weights > 0]
        low, high = X.min(axis=0), X.max(axis=0)
        if (size := np.maximum(-low, high)).max() > 1e150:
            column = int(size.argmax())
            message = f"Column {column} reaches {size[column]:.1e}, which is too large to scale."
            raise InvalidError(message, {"column": column})
        if method == "minmax":
            offset, scale = (low + high) / 2, (high - low) / 2
        else:
            offset = np.average(X, axis=0, weights=weights)
            scale = np.sqrt(np.average(np.square(X - offset), axis=0, weights=weights))
        is_constant = (low == high) | (scale == 0)
        offset, scale = np.where(is_constant, low, offset), np.where(is_constant, 1.0, scale)
        if method == "auto":
            is_flag = ((X == 0) | (X == 1)).all(axis=0)
            offset[is_flag], scale[is_flag] = 0.0, 1.0
        return cls(offset, scale)

    @classmethod
    def learn_some(cls, X: Matrix, columns: IndexArray, weights: FloatArray | None) -> Scaling:
        """`auto` for these columns, with the others left as they are."""
        whole = cls(np.zeros(X.shape[1]), np.ones(X.shape[1]))
        if len(columns):
            part = cls.learn(to_dense(X[:, columns]), "auto", weights)
            whole.offset[columns], whole.scale[columns] = part.offset, part.scale
        return whole

    @cached_property
    def is_identity(self) -> bool:
        """Apart from the maps and the steps."""
        return bool(not self.offset.any() and self.scale.min() == self.scale.max() == 1)

    def apply(self, X: Matrix) -> Matrix:
        if self.maps is not None:
            X = self.maps.apply(X)
        if not self.is_identity:
            X = standardised(X, self.offset, self.scale)
        return apply_steps(self.steps, X) if self.steps else X

    def undo(self, scaled: FloatArray) -> FloatArray:
        return scaled * self.scale + self.offset
