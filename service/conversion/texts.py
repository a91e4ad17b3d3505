"""The steps that take text, or the counts of its terms."""

from dataclasses import replace
from typing import Any

from service.conversion.refusal import UnsupportedError
from service.conversion.trace import Cell, Sum, Symbol, Trace, Vocabulary
from service.errors import shown
from service.features.terms import Vectorizer
from service.features.token_patterns import compile_token_pattern


def count_vectorizer(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    return _added(trace, _counts(step, row))


def tfidf_vectorizer(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    return _added(trace, _weighted(_counts(step, row), step))


def tfidf_transformer(trace: Trace, step: Any, row: list[Symbol]) -> list[Sum]:
    features = trace.complete_numbers(row)
    for counts in trace.vocabularies:
        if _are_plain_counts(features, counts):
            return _added(trace, _weighted(counts, step))
    if step.sublinear_tf:
        raise UnsupportedError("can have sublinear_tf only directly after a CountVectorizer")
    rarities = _rarities(step, len(row))
    weighted = [one.standardised(0.0, 1 / by) for one, by in zip(features, rarities, strict=True)]
    return trace.compute(step.norm, weighted) if step.norm else weighted


def _are_plain_counts(features: list[Sum], counts: Vocabulary) -> bool:
    is_weighted = counts.vectorizer.norm or counts.vectorizer.sublinear_tf
    if is_weighted or len(features) != len(counts.slots) or set(counts.rarities) != {1.0}:
        return False
    pairs = zip(features, counts.slots, strict=True)
    return all(isinstance(one.slots, tuple) and one == Sum.of(slot) for one, slot in pairs)


def _counts(step: Any, row: list[Symbol]) -> Vocabulary:
    if len(row) != 1 or not isinstance(cell := row[0], Cell) or cell.imputed:
        raise UnsupportedError("should take one column of text as it comes")
    terms = step.get_feature_names_out().tolist()
    return Vocabulary(cell.column, _vectorizer(step), terms, [1.0] * len(terms), range(0))


def _vectorizer(step: Any) -> Vectorizer:
    by_words = step.analyzer == "word"
    for option in ("analyzer", "preprocessor", "strip_accents", *["tokenizer"] * by_words):
        if callable(getattr(step, option)):
            raise UnsupportedError(f"has a function as its {option}, and the server runs no code")
    if step.input != "content":
        raise UnsupportedError(f"has input={step.input!r}, and the server reads no files")
    try:
        if by_words:
            _check_token_pattern(step.token_pattern)
        return Vectorizer(
            n_terms=len(step.vocabulary_),
            analyzer=step.analyzer,
            ngram_range=(int(step.ngram_range[0]), int(step.ngram_range[1])),
            lowercase=bool(step.lowercase),
            strip_accents=step.strip_accents or None,
            token_pattern=step.token_pattern if by_words else None,
            stop_words=sorted(step.get_stop_words() or ()) if by_words else [],
            binary=bool(step.binary),
        )
    except ValueError as error:
        raise UnsupportedError(f"has ngram_range={step.ngram_range}, but {error}") from None


def _check_token_pattern(pattern: str) -> None:
    try:
        compile_token_pattern(pattern)
    except ValueError:
        raise UnsupportedError(
            f"has the token_pattern {shown(pattern)}. The server runs only patterns that are sure "
            r"to end quickly: one repeated class of characters, as in \S+ or \b[a-z]{2,}\b, or "
            "several such with | between them"
        ) from None


def _weighted(counts: Vocabulary, step: Any) -> Vocabulary:
    vectorizer = replace(counts.vectorizer, sublinear_tf=bool(step.sublinear_tf), norm=step.norm)
    return counts._replace(vectorizer=vectorizer, rarities=_rarities(step, len(counts.terms)))


def _rarities(step: Any, count: int) -> list[float]:
    rarities: list[float] = step.idf_.tolist() if step.use_idf else [1.0] * count
    # Without smooth_idf, a given term that training never had is infinitely rare.
    if not 1 <= min(rarities) <= max(rarities) <= 100:
        raise UnsupportedError("has an idf_ outside the range of 1 to 100")
    return rarities


def _added(trace: Trace, vocabulary: Vocabulary) -> list[Sum]:
    slots = trace.new_slots(len(vocabulary.terms))
    trace.vocabularies.append(vocabulary._replace(slots=slots))
    return list(map(Sum.of, slots))
