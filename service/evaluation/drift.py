"""Comparing each column of new rows, and the predictions for them, with those of training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from service.errors import shown
from service.evaluation.scored import Scored
from service.evaluation.shares import Drift, Share, Trait, drift_of
from service.features.encoder import Encoder
from service.features.labels import OneHot, Words
from service.features.quantities import Quantity, spell_quantity
from service.features.steps import take_columns
from service.models.artifact import Artifact
from service.models.sample import most_filled, sample_matrix
from service.training.judging import answers_of
from svm_engine.arrays import FloatArray, IndexArray, Matrix, RealArray, to_dense

MOST_COLUMNS = 2000
_LOW_CUTS, _HIGH_CUTS = (0.5, 0.25, 0.1, 0.03, 0.0), (0.5, 0.75, 0.9, 0.97, 1.0)
_MOST_LEVELS = 200  # or words


@dataclass(frozen=True)
class _Side:
    """The training rows, or the new ones."""

    X: Any  # encoded, and dense or by columns
    rows_per_group: float

    def share(self, count: Any, total: float | None = None) -> Share:
        return Share(float(count), total or self.X.shape[0], self.rows_per_group)

    def feature(self, at: int) -> FloatArray:
        return to_dense(self.X[:, at : at + 1])[:, 0]


def _sides(
    artifact: Artifact, scored: Scored, rows_per_group: float, features: IndexArray
) -> list[_Side]:
    notes = artifact.notes
    sides = []
    for X, n_rows, size in [
        (sample_matrix(artifact), notes.n_rows, notes.rows_per_group),
        (scored.sample, scored.n_rows, rows_per_group),
    ]:
        own: Matrix = take_columns(X, features)
        # A sample holds only some of each group's rows.
        size = 1 + (size - 1) * min(1, X.shape[0] / (n_rows or 1))
        sides.append(_Side(own if isinstance(own, np.ndarray) else sparse.csc_array(own), size))
    return sides


def column_drift(artifact: Artifact, scored: Scored, rows_per_group: float) -> dict[str, Drift]:
    """Of very wide plain rows, only the `MOST_COLUMNS` that are most often filled."""
    names = artifact.column_names
    if (encoder := artifact.encoder) is not None:
        before, now = _sides(artifact, scored, rows_per_group, np.arange(encoder.width))
        table = _Table(artifact, encoder, scored, before, now)
        return {name: drift_of(table.traits(at), len(names)) for at, name in enumerate(names)}
    features = np.arange(min(len(names), MOST_COLUMNS))
    if len(names) > MOST_COLUMNS:
        both = [sparse.csr_array(X) for X in (sample_matrix(artifact), scored.sample)]
        features = most_filled(sparse.vstack(both, "csr"), MOST_COLUMNS)
    before, now = _sides(artifact, scored, rows_per_group, features)
    return {
        names[feature]: drift_of(_of_feature(before, now, at, "are"), len(features))
        for at, feature in enumerate(features.tolist())
    }


def _of_feature(before: _Side, now: _Side, at: int, verb: str) -> Iterator[Trait]:
    spell = partial(spell_quantity, kind="number")
    return _of_numbers(before, before.feature(at), now, now.feature(at), verb, spell)


def _of_numbers(
    before: _Side,
    old: RealArray,
    now: _Side,
    new: RealArray,
    verb: str,
    spell: Callable[[float], str],
) -> Iterator[Trait]:
    """Being beyond each of some values of training, out to its lowest and its highest."""
    for word, beyond, cuts in [("above", np.greater, _HIGH_CUTS), ("below", np.less, _LOW_CUTS)]:
        for cut in dict.fromkeys(np.quantile(old, cuts, method="nearest").tolist()):
            yield Trait(
                f"{verb} {word} {spell(cut)}",
                before.share(np.count_nonzero(beyond(old, cut)), len(old)),
                now.share(np.count_nonzero(beyond(new, cut)), len(new)),
            )


@dataclass(frozen=True)
class _Table:
    artifact: Artifact
    encoder: Encoder
    scored: Scored
    before: _Side
    now: _Side

    def traits(self, column: int) -> Iterator[Trait]:
        feature, start = self.encoder.features[column], self.encoder.starts[column]
        if not feature.width:
            return
        if isinstance(feature, OneHot):
            texts = [f"are {shown(level)}" if level else "are missing" for level in feature.levels]
            if "" not in feature.levels:
                yield self._missing(column, 0)
            yield from self._of_levels(start, texts, "have a value that training did not", 1)
        elif isinstance(feature, Words):
            texts = [f"have the word {shown(word)}" for word in feature.words]
            yield from self._of_levels(start, texts, "have no word that the model knows", 2)
        elif isinstance(feature, Quantity):
            yield from self._of_quantity(column, feature)
        else:
            yield self._missing(column, 0)
            for at in range(feature.width):
                yield from _of_feature(self.before, self.now, start + at, f"have entry {at}")

    def _missing(self, column: int, most_before: int) -> Trait:
        """`most_before` is for a column whose gaps the training rows do not mark."""
        encoder, name = self.encoder, self.encoder.schema.names[column]
        now = self.now.share(self.scored.n_missing.get(name, 0), self.scored.n_filled)
        if column not in encoder.gaps:
            return Trait("are missing", self.before.share(most_before), now, is_ceiling=True)
        flags = self.before.feature(encoder.starts[-1] + encoder.gaps.index(column))
        return Trait("are missing", self.before.share(flags.sum()), now)

    def _of_quantity(self, column: int, feature: Quantity) -> Iterator[Trait]:
        schema, start = self.encoder.schema.columns[column], self.encoder.starts[column]
        old, new = self.before.feature(start), self.now.feature(start)
        # Earlier formats filled gaps without a trace, and they kept no range either.
        yield self._missing(column, int((old == feature.fill).sum()) * (feature.low is None))
        spell = partial(spell_quantity, kind=schema.kind)
        is_time = schema.name == (self.artifact.notes.metrics or {}).get("time")
        if not (is_time or schema.kind.startswith("date")):
            yield from _of_numbers(self.before, old, self.now, new, "are", spell)
            return
        # Time moves on, so only a step back is news.
        earlier = self.now.share(np.count_nonzero(new < old.min()))
        yield Trait(f"are before {spell(old.min())}", self.before.share(0), earlier)

    def _of_levels(self, start: int, texts: list[str], unknown: str, rare: int) -> Iterator[Trait]:
        """Or of words. One that training had on only `rare` rows could as well have been new."""
        old, new = (side.X[:, start : start + len(texts)] != 0 for side in (self.before, self.now))
        n_old, n_new = old.sum(axis=0), new.sum(axis=0)
        for at in np.argsort(-(n_old + n_new), kind="stable")[:_MOST_LEVELS].tolist():
            yield Trait(texts[at], self.before.share(n_old[at]), self.now.share(n_new[at]))
        is_common = n_old > rare * self.before.rows_per_group
        could_be_new = self.before.share(np.count_nonzero(old @ is_common.astype(np.int64) == 0))
        are_new = self.now.share(np.count_nonzero(new.sum(axis=1) == 0))
        yield Trait(unknown, could_be_new, are_new, is_ceiling=True)


def prediction_drift(artifact: Artifact, scored: Scored, rows_per_group: float) -> Drift:
    """The predictions must differ from those for both the training rows and the held-out rows.

    The former get surer answers than new rows do, and the latter were answered by a slightly
    different model.
    """
    notes, new = artifact.notes, scored.answers.predictions
    scaled = artifact.scaling.apply(sample_matrix(artifact))
    references = [answers_of(artifact.model, scaled, artifact.target_scaling).predictions]
    if len(held_out := _held_out_predictions(artifact)):
        references.append(held_out)
    before, now = _Side(None, notes.rows_per_group), _Side(None, rows_per_group)
    found = [drift_of(_of_predictions(artifact, before, old, now, new), 1) for old in references]
    return min(found, key=lambda drift: (drift.shifted, -drift.p_value))


def _held_out_predictions(artifact: Artifact) -> RealArray:
    """In any order."""
    notes = artifact.notes
    metrics: dict[str, Any] = notes.metrics or {}
    if notes.held_out:
        return np.array(notes.held_out.predictions)
    if artifact.classes and (confusion := metrics.get("confusion_matrix")):
        return np.repeat(np.arange(len(confusion)), np.sum(confusion, axis=0))
    if "novel_share" in metrics:
        n_novel = round(metrics["novel_share"] * metrics["n_held_out"])
        return np.repeat([-1, 1], [n_novel, metrics["n_held_out"] - n_novel])
    return np.empty(0)


def _of_predictions(
    artifact: Artifact, before: _Side, old: RealArray, now: _Side, new: RealArray
) -> Iterator[Trait]:
    if artifact.task == "regression":
        yield from _of_numbers(before, old, now, new, "get a prediction", "{:.6g}".format)
        return
    labels = dict(enumerate(map(shown, artifact.classes))) if artifact.classes else {-1: "novel"}
    if len(labels) == 2:  # one says it all
        del labels[0 if artifact.notes.positive != 0 else 1]
    for answer, label in labels.items():
        yield Trait(
            f"are predicted to be {label}",
            before.share(np.count_nonzero(old == answer), len(old)),
            now.share(np.count_nonzero(new == answer), len(new)),
        )
