"""The memory in which one decision function is fitted, once or several times."""

from typing import Any

import numpy as np

from svm_engine.arrays import IndexArray, RealArray
from svm_engine.kernels.cache import RowCache
from svm_engine.kernels.gram import Gram
from svm_engine.simd import aligned_empty, block_stride, padded
from svm_engine.threads import Team


class Workspace:
    """Its buffers serve one function after another, since fresh pages are slow to touch."""

    def __init__(self, team: Team) -> None:
        self._team = team
        self._buffers: dict[str, RealArray] = {}
        self.reset(is_repeated=False)

    def reset(self, *, is_repeated: bool) -> None:
        """Turn to another function. A repeated one keeps its kernel values between fits."""
        self.is_repeated = is_repeated
        self.cache: RowCache | None = None
        self._whole: tuple[RealArray, int] | None = None

    def block_matrix(self, gram: Gram, rows: IndexArray) -> tuple[RealArray, int]:
        """K[rows][:, rows], flat and with room for whole vectors, and its stride."""
        width = padded(len(rows))
        stride = block_stride(width, gram.dtype)
        matrix, self._whole = self._buffer("block", width * stride, gram.dtype), None
        self.reader(gram).fill(rows, rows, matrix, np.arange(len(rows)) * stride, self._team)
        return matrix, stride

    def whole_matrix(self, gram: Gram, rows: IndexArray) -> tuple[RealArray, int]:
        """As `block_matrix`, for all of the function's variables."""
        self._whole = self._whole or self.block_matrix(gram, rows)
        return self._whole

    def reader(self, gram: Gram) -> Gram | RowCache:
        return self.cache if self.cache and self.cache.gram is gram else gram

    def open_cache(self, gram: Gram, columns: IndexArray, n_rows: int, n_bytes: int) -> None:
        memory = self._buffer("cache", n_bytes // gram.dtype.itemsize, gram.dtype)
        self.cache = RowCache(gram, columns, n_rows, memory)

    def _buffer(self, name: str, size: int, dtype: np.dtype[Any]) -> RealArray:
        words = -(-size * dtype.itemsize // 8)
        if len(self._buffers.get(name, ())) < words:
            self._buffers.pop(name, None)
            self._buffers[name] = aligned_empty(words, np.float64)
        return self._buffers[name].view(dtype)[:size]
