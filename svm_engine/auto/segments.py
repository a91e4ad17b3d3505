"""Each feature's range cut into segments, whose lengths after mapping are what is learnt."""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray, RealArray

N_SEGMENTS = 20
# Quantiles, with the outer hundredths apart, so that outliers do not flatten their neighbours.
_INNER_KNOTS = np.r_[0.01, np.arange(1, N_SEGMENTS - 2) / (N_SEGMENTS - 2), 0.99]


class Segments:
    def __init__(self, X: FloatArray) -> None:
        self.knots = np.empty((X.shape[1], N_SEGMENTS + 1))
        self.first_lengths = np.zeros((X.shape[1], N_SEGMENTS))
        # (features, rows): each cell's segment among all features' segments, and its place in it.
        self._segment = np.empty(X.shape[::-1], np.int32)
        self._share = np.empty(X.shape[::-1], np.float32)
        for feature, values in enumerate(np.ascontiguousarray(X.T)):
            knots, lengths = _first_map(values)
            self.knots[feature], self.knots[feature, : len(knots)] = knots[-1], knots
            self.first_lengths[feature, : len(lengths)] = lengths
            segment = np.searchsorted(knots[1:-1], values)
            widths = np.diff(knots)[segment] if len(knots) > 1 else 1.0
            self._segment[feature] = feature * N_SEGMENTS + segment
            self._share[feature] = (values - knots[segment]) / widths

    def mapped(self, lengths: FloatArray, rows: IndexArray) -> RealArray:
        """(features, rows) in float32."""
        starts = (np.cumsum(lengths, axis=1) - lengths).astype(np.float32).ravel()
        segment, share = self._segment.take(rows, axis=1), self._share.take(rows, axis=1)
        return np.asarray(
            starts.take(segment) + share * lengths.astype(np.float32).ravel().take(segment)
        )

    def slopes_by_length(self, by_cell: RealArray, rows: IndexArray) -> FloatArray:
        """A segment's length moves the rows that lie in it in part, and those beyond it in full."""
        segment, shape = self._segment.take(rows, axis=1).ravel(), self.first_lengths.shape
        inside, in_part = (
            np.bincount(segment, values.ravel(), shape[0] * shape[1]).reshape(shape)
            for values in (by_cell, by_cell * self._share.take(rows, axis=1))
        )
        return np.asarray(inside[:, ::-1].cumsum(axis=1)[:, ::-1] - inside + in_part)


def _first_map(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Knots, and the lengths between them under the mean of rank and a softly clipped z-score."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return distinct, np.ones(len(distinct) - 1)
    below, shares = np.cumsum(counts) / len(values), counts / len(values)
    places = np.arange(len(distinct))
    if len(distinct) > N_SEGMENTS + 1:
        places = np.union1d(np.searchsorted(below, _INNER_KNOTS), [0, len(distinct) - 1])
    ranks = below - shares / 2 - 0.5
    ranks /= max(float(np.sqrt(shares @ np.square(ranks))), 0.15)
    centred = (distinct - shares @ distinct) / np.ptp(distinct)
    z = centred / np.sqrt(shares @ np.square(centred))
    return distinct[places], np.diff((ranks + z / np.hypot(1, z / 3))[places] / 2)
