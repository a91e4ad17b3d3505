"""The features of a text as scikit-learn's vectorizers make them, for a published pipeline."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, islice
from typing import Any, Literal

from service.features.labels import Words
from service.features.quantities import Entries
from service.features.token_patterns import compile_token_pattern

LONGEST_NGRAM = 20
# Each one reads the whole text again.
MOST_VECTORIZERS = 16
_NANOSECONDS_PER_TERM = 300
_SPACES = re.compile(r"\s\s+")


@dataclass(frozen=True)
class Vectorizer:
    """How a text is cut into terms and how those are weighted, under scikit-learn's names."""

    n_terms: int
    analyzer: Literal["word", "char", "char_wb"]
    ngram_range: tuple[int, int]
    lowercase: bool
    strip_accents: Literal["ascii", "unicode"] | None
    token_pattern: str | None
    stop_words: list[str]
    binary: bool
    sublinear_tf: bool = False
    norm: Literal["l1", "l2"] | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.ngram_range[0] <= self.ngram_range[1] <= LONGEST_NGRAM:
            raise ValueError(f"n-grams should have a length from 1 to {LONGEST_NGRAM}")
        if self.analyzer == "word":
            compile_token_pattern(self.token_pattern or "")

    def terms(self, text: str) -> Iterator[str]:
        text = self._cleaned(text)
        if self.analyzer == "word":
            return self._word_ngrams(text)
        if self.analyzer == "char":
            return self._char_ngrams(_SPACES.sub(" ", text))
        return self._ngrams_within_words(text)

    @property
    def nanoseconds_per_character(self) -> float:
        """Roughly. A word has about six characters."""
        return len(self._lengths) * _NANOSECONDS_PER_TERM / (6 if self.analyzer == "word" else 1)

    def _cleaned(self, text: str) -> str:
        text = text.lower() if self.lowercase else text
        if self.strip_accents is None or text.isascii():
            return text
        parted = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return parted.encode("ascii", "ignore").decode()
        return "".join(part for part in parted if not unicodedata.combining(part))

    @cached_property
    def _lengths(self) -> range:
        return range(self.ngram_range[0], self.ngram_range[1] + 1)

    @cached_property
    def _tokens(self) -> re.Pattern[str]:
        return compile_token_pattern(self.token_pattern or "")

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def _word_ngrams(self, text: str) -> Iterator[str]:
        words = self._tokens.findall(text)
        if stop_words := self._stop_words:
            words = [word for word in words if word not in stop_words]
        return chain.from_iterable([_runs(words, n) for n in self._lengths])

    def _char_ngrams(self, text: str) -> Iterator[str]:
        return (text[at : at + n] for n in self._lengths for at in range(len(text) - n + 1))

    def _ngrams_within_words(self, text: str) -> Iterator[str]:
        for word in text.split():
            padded = f" {word} "
            if len(padded) < self._lengths[0]:  # a word too short for any n-gram is one itself
                yield padded
            yield from self._char_ngrams(padded)

    def weighted(self, counts: Counter[int], rarities: list[float]) -> Entries:
        positions = sorted(counts)
        if self.binary:
            weights = [rarities[at] for at in positions]
        elif self.sublinear_tf:
            weights = [(1 + math.log(counts[at])) * rarities[at] for at in positions]
        else:
            weights = [counts[at] * rarities[at] for at in positions]
        if self.norm is not None:
            length = sum(weights) if self.norm == "l1" else math.hypot(*weights)
            weights = [weight / length for weight in weights]
        return list(zip(positions, weights, strict=True))


def _runs(words: list[str], n: int) -> Iterable[str]:
    if n == 1:
        return words
    return map(" ".join, zip(*[islice(words, at, None) for at in range(n)], strict=False))


@dataclass(frozen=True, kw_only=True)
class Terms(Words):
    """`words` and `rarities` hold those of each vectorizer in turn."""

    vectorizers: list[Vectorizer]
    encoding: Literal["terms"] = "terms"  # type: ignore[assignment]

    def __post_init__(self) -> None:
        super().__post_init__()
        sizes = [vectorizer.n_terms for vectorizer in self.vectorizers]
        if not 0 < len(sizes) <= MOST_VECTORIZERS or min(sizes) < 1 or sum(sizes) != self.width:
            raise ValueError(f"the terms should be those of 1 to {MOST_VECTORIZERS} vectorizers")

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Terms:
        parts: dict[str, Any] = {"vectorizers": [Vectorizer(**v) for v in plain["vectorizers"]]}
        return cls(**plain | parts)

    @property
    def nanoseconds_per_character(self) -> float:
        return sum(vectorizer.nanoseconds_per_character for vectorizer in self.vectorizers)

    @cached_property
    def _vocabularies(self) -> list[dict[str, int]]:
        starts = [0, *accumulate(vectorizer.n_terms for vectorizer in self.vectorizers)]
        spans = map(range, starts, starts[1:], strict=False)
        return [{self.words[position]: position for position in span} for span in spans]

    def entries(self, value: str | None) -> Entries:
        entries = []
        for vectorizer, vocabulary in zip(self.vectorizers, self._vocabularies, strict=True):
            counts: Counter[Any] = Counter(map(vocabulary.get, vectorizer.terms(value or "")))
            counts.pop(None, 0)
            entries += vectorizer.weighted(counts, self.rarities)
        return entries
