"""Awkward rows, and comparing a published pipeline with its original on them."""

import io
import warnings

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from service import offline
from service.conversion import to_bundle
from svm_engine.multiclass import REST, tally

TOL = 1e-3  # the estimators' default
TASKS = ["two", "several", "quantity"]
# Each is a category of its own to scikit-learn, and most are not to a model trained here.
CITIES = ["Paris", "paris", " Paris", "NA", "null", "007", "7", "7.0", "True", "", "Zürich"]
NEW_CITIES = ["PARIS", "Paris ", "na", "N/A", "None", "07", "true", " ", "Zu\u0308rich", "Rome"]
WORDS = [
    "The",
    "the",
    "and",
    "of",
    "Café",
    "cafe",
    "CAFÉ",
    "naïve",
    "ﬁne",
    "Straße",
    "İstanbul",
    "x",
    "42",
    "it's",
    "e-mail",
    "a_b",
    "good",
    "bad",
    "!",
    "?",
    "快递",
    "太慢",
    "NA",
    "null",
]


def table(n_rows, seed, is_new=False):
    """New rows reach further, and have values and gaps that the others lack."""
    random = np.random.default_rng(seed)

    def drawn(values, others=()):
        values = np.array([*values, *(others if is_new else ())], object)
        chances = np.linspace(4, 1, len(values)) ** 2
        return random.choice(values, n_rows, p=chances / chances.sum()).tolist()

    def with_gaps(values, gap=np.nan):
        return [gap if random.random() < 0.15 else value for value in values]

    def sentence():
        words = drawn(WORDS, ["unseen", "Caf"])[: random.integers(0, 9)]
        return "".join(word + random.choice([" ", " ", ", ", "  ", "\n", "\t "]) for word in words)

    spread = 3 if is_new else 1
    return pd.DataFrame(
        {
            "age": 40 + 10 * spread * random.normal(size=n_rows),
            "income": with_gaps(1e4 * np.exp(spread * random.normal(size=n_rows) / 2)),
            "visits": random.integers(0, 4 * spread, n_rows),
            "weight": with_gaps(random.normal(70, 5, n_rows), -999.0),
            "is_member": random.random(n_rows) < 0.4,
            "city": drawn(CITIES, NEW_CITIES),
            "plan": with_gaps(drawn(["basic", "pro", "team"], ["Pro", "missing", ""])),
            "size": drawn(["S", "L"]),
            "code": drawn([2**60 + 1, 2**60 + 2, -1], [2**60]),
            "dose": with_gaps(drawn([0.1, 0.1 + 0.2, 0.3, 2.0], [0.7])),
            "note": [sentence() for _ in range(n_rows)],
        }
    )


TRAINING, NEW = table(150, 0), table(200, 1, is_new=True)
_SIGNAL = (TRAINING.age - 40) / 10 + (TRAINING.plan == "pro") + TRAINING.note.str.contains("good")
TARGETS = {
    "two": np.where(_SIGNAL > 0.5, "yes", "no"),
    "several": np.digitize(_SIGNAL, [-0.3, 0.4, 1.1]) * 10,
    "quantity": _SIGNAL.to_numpy(),
    "novelty": None,
}


def published(fitted, sample):
    return offline.load(io.BytesIO(to_bundle(fitted, sample)))


def as_records(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def assert_agrees(fitted, served, rows, sent=None):
    """On every row. `sent` is those rows in the form that the service gets."""
    has_probabilities = hasattr(fitted, "predict_proba")
    reply = served.predict_details(
        rows if sent is None else sent, ["scores"] + ["probabilities"] * has_probabilities
    )
    with warnings.catch_warnings(action="ignore"):
        if served.artifact.task == "regression":
            assert_allclose(reply["predictions"], fitted.predict(rows), rtol=0, atol=TOL)
            return
        assert reply["predictions"] == fitted.predict(rows).tolist()
        if has_probabilities:
            assert_allclose(reply["probabilities"], fitted.predict_proba(rows), rtol=0, atol=TOL)
        if hasattr(fitted, "decision_function"):
            scores, pairs = np.array(reply["scores"]), served.artifact.model.pairs
            expected = fitted.decision_function(rows)
            if scores.shape != expected.shape or (scores.shape[1:] == (3,) and pairs[0, 1] != REST):
                scores = tally(scores, pairs, True)
            assert_allclose(scores, expected, rtol=0, atol=TOL)


def assert_agrees_in_every_form(fitted, served, rows):
    """As a DataFrame, as many records, and as one record at a time."""
    assert_agrees(fitted, served, rows)
    assert_agrees(fitted, served, rows, as_records(rows))
    for few in (rows[:1], rows[1:30]):
        assert_agrees(fitted, served, few, as_records(few))
