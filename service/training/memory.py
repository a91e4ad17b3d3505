"""Refusing a job that would need too much memory, before it takes any."""

import math

import numpy as np

from service.errors import TooLargeError
from service.formats.dataset import WIDE_COLUMNS, Dataset
from service.schema.levels import CategoryColumn, TextColumn
from service.schema.parsing import Coded, is_missing
from service.schema.selection import LabelledTable
from service.schema.vectors import VectorColumn
from service.settings import MEGABYTE, limits
from service.training.spec import TrainingSpec
from service.training.targets import Targets
from svm_engine.arrays import stored_values

# Rows as read, scaled, arranged for the kernel in two precisions, and again for a held-out fit.
_BYTES_PER_CELL = 40
# A row takes part in one problem for each other class, and may be a support vector of each.
_BYTES_PER_ROW_AND_PROBLEM = 40
_BYTES_PER_ROW = 400


def count_cells(spec: TrainingSpec, data: Dataset | LabelledTable) -> int:
    """About how many numbers the encoded and scaled rows store."""
    if isinstance(data, LabelledTable):
        return _encoded_cells(data)
    is_filled = spec.scale in ("standard", "minmax")
    return math.prod(data.X.shape) if is_filled else len(stored_values(data.X))


def estimate_megabytes(n_rows: int, cells: int, targets: Targets) -> float:
    """Without the kernel cache, which has its own setting."""
    n_classes = len(targets.classes or ())
    per_row = _BYTES_PER_ROW + _BYTES_PER_ROW_AND_PROBLEM * n_classes
    return (_BYTES_PER_CELL * cells + per_row * n_rows) / MEGABYTE


def check_memory(n_rows: int, cells: int, targets: Targets) -> None:
    needed = estimate_megabytes(n_rows, cells, targets)
    if needed > (most := limits().max_job_memory_mb):
        raise TooLargeError(
            f"The job would need about {needed:,.0f} MB of memory, and the limit is {most:,.0f}. "
            "Train on fewer rows or columns, or raise SVM_MAX_JOB_MEMORY_MB.",
            code="job_too_large",
        )


def _encoded_cells(data: LabelledTable) -> int:
    n_rows, width, filled = len(data.rows), 0, 0
    for column, values in zip(data.schema.columns, data.values, strict=True):
        if isinstance(column, TextColumn) and isinstance(values, Coded):
            words = np.array([str(text).count(" ") + 1 for text in values.values], np.int64)
            width, filled = width + int(words.sum()), filled + int(words[values.codes].sum())
        elif isinstance(column, VectorColumn):
            width, filled = width + column.length, filled + n_rows * column.length
        elif isinstance(column, CategoryColumn):
            width, filled = width + len(column.levels), filled + n_rows
        else:
            n_gaps = int(is_missing(values).sum())
            width, filled = width + 1 + bool(n_gaps), filled + n_rows + n_gaps
    return n_rows * width if width < WIDE_COLUMNS else filled
