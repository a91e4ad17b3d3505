"""Going through the new rows batch by batch, and keeping what judging and drift need."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from service.errors import InvalidError, TooLargeError
from service.evaluation.shares import Share, Trait
from service.models.artifact import Artifact
from service.models.sample import sample_matrix
from service.predictions.rows import Batch, Reader
from service.training.judging import answers_of
from service.training.metrics import Answers
from svm_engine.arrays import FloatArray, Matrix, stored_values

_MOST_SAMPLE_ROWS, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_NUMBERS = 5000, 200, 5_000_000
# Ranking needs every row's merit for each class at once.
_MOST_MERITS = 20_000_000
_CHANCE_OF_A_FALSE_MATCH = 1e-4
_ODD = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Scored:
    answers: Answers
    sample: Matrix  # some of the rows at random, encoded
    n_filled: int  # the rows that are not blank throughout
    n_missing: dict[str, int]  # among those, by column
    has_training_rows: bool
    ends_in_totals: bool
    warnings: list[str]

    @property
    def n_rows(self) -> int:
        return len(self.answers.predictions)


def score(artifact: Artifact, reader: Reader, batches: Iterable[Batch]) -> Scored:
    parts, sample, matches = list[Answers](), _Sample(), _Matches(artifact)
    n_rows = n_blank = 0
    for batch in batches:
        _check_size(artifact, n_rows + batch.X.shape[0])
        parts.append(_answers(artifact, batch.X, n_rows))
        blank = np.empty(0, np.int64) if batch.table is None else batch.table.empty_rows()
        X = batch.X[np.delete(np.arange(batch.X.shape[0]), blank)] if len(blank) else batch.X
        sample.add(X)
        matches.add(X)
        n_rows += batch.X.shape[0]
        n_blank += len(blank)
    if n_rows == n_blank:
        raise InvalidError("The data has no rows.", code="unreadable_file")
    counts = reader.counts().items()
    return Scored(
        Answers.join(parts),
        sample.rows,
        n_rows - n_blank,
        {name: count - n_blank for (name, oddity), count in counts if oddity == "missing"},
        matches.are_many(n_rows - n_blank),
        reader.ends_in_totals,
        reader.warnings_about_reading(),  # drift tells whether values out of range matter
    )


def _check_size(artifact: Artifact, n_rows: int) -> None:
    if n_rows > (most := _MOST_MERITS // len(artifact.classes or [None])):
        raise TooLargeError(f"This model is evaluated on at most {most:,} rows. Send a sample.")


def _answers(artifact: Artifact, X: Matrix, first_row: int) -> Answers:
    with np.errstate(over="ignore", invalid="ignore"):
        answers = answers_of(artifact.model, artifact.scaling.apply(X), artifact.target_scaling)
        sizes = np.square(answers.predictions if answers.merits is None else answers.merits.sum(1))
    if not (is_finite := np.isfinite(sizes)).all():
        row = first_row + int(is_finite.argmin())
        raise InvalidError(f"Row {row} has values so large that its score overflows.", {"row": row})
    return answers


class _Sample:
    """Each row draws a lot, and those with the lowest stay."""

    def __init__(self) -> None:
        self._random, self._lots = np.random.default_rng(0), np.empty(0)
        self.rows: Matrix = np.empty((0, 0))

    def add(self, X: Matrix) -> None:
        lots = np.concatenate([self._lots, self._random.random(X.shape[0])])
        if len(self._lots):
            is_dense = isinstance(X, np.ndarray) and isinstance(self.rows, np.ndarray)
            both = [self.rows, X]
            if is_dense:
                X = np.vstack(both)
            else:
                X = sparse.vstack([*map(sparse.csr_array, both)], "csr")
        affordable = _MOST_SAMPLE_NUMBERS * X.shape[0] // max(1, stored_values(X).size)
        kept = np.argsort(lots)[: np.clip(affordable, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS)]
        self.rows, self._lots = X[kept], lots[kept]


class _Matches:
    """Counts the rows that equal a kept training row, since those flatter a model."""

    def __init__(self, artifact: Artifact) -> None:
        # The sample of a published model need not be of its training rows.
        is_known = artifact.notes.sample is not None and artifact.source is None
        self._kept = _fingerprints(sample_matrix(artifact)) if is_known else np.empty(0, np.uint64)
        self._count = 0

    def add(self, X: Matrix) -> None:
        if len(self._kept):
            self._count += int(np.isin(_fingerprints(X), self._kept).sum())

    def are_many(self, n_rows: int) -> bool:
        """By chance, a new row matches as often as a kept row matches another one."""
        if not self._count:
            return False
        counts = np.unique(self._kept, return_counts=True)[1]
        by_chance = Share(float(counts[counts > 1].sum()), len(self._kept))
        trait = Trait("", by_chance, Share(self._count, n_rows))
        return trait.now.value > 2 * by_chance.value and trait.p_value() < _CHANCE_OF_A_FALSE_MATCH


def _fingerprints(X: Matrix) -> np.typing.NDArray[np.uint64]:
    """A sum over each row's values that are not zero, so dense and sparse rows agree."""
    X = sparse.csr_array(X)
    values: FloatArray = X.data + 0.0  # which turns -0.0 into 0.0
    bits = values.view(np.uint64)
    mixed = (bits ^ (bits >> np.uint64(32))) * (2 * X.indices.astype(np.uint64) + 1) * _ODD
    sums = np.cumsum(np.concatenate([np.zeros(1, np.uint64), mixed ^ (mixed >> np.uint64(29))]))
    return np.asarray(np.diff(sums[X.indptr]))
