"""Each supported step is converted from three rows, and must then agree on 200 harder ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline as chain
from sklearn.pipeline import make_union
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from tests.service.publishing.pipelines import (
    NEW,
    TARGETS,
    TASKS,
    TRAINING,
    as_records,
    assert_agrees,
    assert_agrees_in_every_form,
    published,
)
from tests.slow import RUNS_SLOW_TESTS, slow_if

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WHOLE, GAPPY = ["age", "visits", "is_member"], ["income", "dose", "age"]
LABELS = ["city", "plan", "size"]


def one_hot(**options):
    return OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def on(columns, *steps):
    return by_column((chain(*steps), columns))


def commonest(**options):
    return SimpleImputer(strategy="most_frequent", **options)


def total(X, y):
    return np.ravel(X.sum(axis=0))


STEPS = {
    "standard": on(WHOLE, StandardScaler()),
    "standard, in part": on(WHOLE, StandardScaler(with_std=False), StandardScaler(with_mean=False)),
    "min-max": on(WHOLE, MinMaxScaler((-2, 5))),
    "min-max, clipped": on(WHOLE, MinMaxScaler((1, 3), clip=True)),
    "max-abs": on(WHOLE, MaxAbsScaler()),
    "max-abs, clipped": on(WHOLE, MaxAbsScaler(clip=True)),
    "robust": on(WHOLE, RobustScaler(unit_variance=True)),
    "robust, uncentred": on(WHOLE, RobustScaler(with_centering=False)),
    **{f"{n} norm": on(WHOLE, StandardScaler(), Normalizer(n)) for n in ("l1", "l2", "max")},
    "pca": on(WHOLE, StandardScaler(), PCA(2)),
    "pca, whitened": on(WHOLE, PCA(whiten=True), Normalizer(), PCA(2)),
    "selectors": on(
        GAPPY, SimpleImputer(), VarianceThreshold(), MinMaxScaler(), SelectKBest(total, k=2)
    ),
    "imputer": on(GAPPY, SimpleImputer(strategy="median"), StandardScaler()),
    "imputer, indicator": on(GAPPY, SimpleImputer(add_indicator=True), StandardScaler()),
    "imputer after scaler": on(
        GAPPY, RobustScaler(), SimpleImputer(strategy="constant", fill_value=-3, add_indicator=True)
    ),
    "imputer of a mark": on(
        ["weight", "age"], SimpleImputer(missing_values=-999, add_indicator=True), StandardScaler()
    ),
    "two imputers": on(
        GAPPY, make_union(SimpleImputer(), SimpleImputer(strategy="constant")), StandardScaler()
    ),
    "one-hot": on(LABELS, one_hot()),
    "one-hot of numbers": on(["visits", "code", "dose", "is_member"], one_hot()),
    "one-hot, first dropped": on(LABELS, one_hot(drop="first")),
    "one-hot, binary dropped": on(LABELS, one_hot(drop="if_binary", sparse_output=False)),
    "one-hot, named dropped": on(LABELS, one_hot(drop=["NA", np.nan, "S"])),
    "one-hot, given": on(["plan"], one_hot(categories=[["team", "Pro", "basic"]])),
    "infrequent": on(LABELS, one_hot(min_frequency=14)),
    "infrequent for unknown": on(
        [*LABELS, "visits"], one_hot(max_categories=3, handle_unknown="infrequent_if_exist")
    ),
    "infrequent, dropped": on(
        LABELS, one_hot(max_categories=2, handle_unknown="warn", drop="if_binary")
    ),
    "imputed categories": on([*LABELS, "visits"], commonest(), one_hot(min_frequency=10)),
    "constant category": on(
        LABELS, SimpleImputer(strategy="constant", fill_value="missing"), one_hot()
    ),
    "categories and indicator": on(LABELS, commonest(add_indicator=True), one_hot()),
    "category of a mark": on(
        ["city"], commonest(missing_values="NA"), one_hot(), StandardScaler(with_mean=False)
    ),
    "number and category": by_column(
        (
            chain(SimpleImputer(strategy="constant", fill_value=2), MinMaxScaler()),
            ["dose", "visits"],
        ),
        (one_hot(max_categories=3, handle_unknown="infrequent_if_exist"), ["dose", "visits"]),
    ),
    "tf-idf": on("note", TfidfVectorizer()),
    "word n-grams": on(
        "note", TfidfVectorizer(ngram_range=(1, 3), stop_words="english", sublinear_tf=True)
    ),
    "cased": on("note", TfidfVectorizer(lowercase=False, norm="l1", strip_accents="unicode")),
    "ascii": on(
        "note", TfidfVectorizer(strip_accents="ascii", binary=True, use_idf=False, norm=None)
    ),
    "characters": on("note", TfidfVectorizer(analyzer="char", ngram_range=(1, 3))),
    "within words": on("note", TfidfVectorizer(analyzer="char_wb", ngram_range=(4, 6))),
    "token pattern": on(
        "note", CountVectorizer(token_pattern=r"(?u)\b[\w'-]+\b|!|\?", ngram_range=(2, 2))
    ),
    "counts": on(
        "note",
        CountVectorizer(stop_words=["of"]),
        TfidfTransformer(sublinear_tf=True, smooth_idf=False),
    ),
    "some counts": on("note", CountVectorizer(), SelectKBest(total, k=8), TfidfTransformer()),
    "words and characters": on(
        "note", make_union(TfidfVectorizer(), TfidfVectorizer(analyzer="char", ngram_range=(2, 5)))
    ),
    "lsa": on(
        "note", TfidfVectorizer(analyzer="char", ngram_range=(1, 5)), TruncatedSVD(5), Normalizer()
    ),
    "wide and clipped": on(
        "note",
        CountVectorizer(analyzer="char", ngram_range=(1, 5)),
        MaxAbsScaler(clip=True),
        Normalizer("max"),
    ),
    "remainder": chain(
        by_column(("passthrough", ["plan", "is_member", "visits", "note"])).set_output(
            transform="pandas"
        ),
        by_column((one_hot(), [0]), ("drop", slice(3, None)), remainder="passthrough"),
    ),
    "selected by type": ColumnTransformer(
        [
            (
                "numbers",
                chain(SimpleImputer(), MinMaxScaler()),
                make_column_selector(dtype_include=float),
            ),
            ("none", StandardScaler(), []),
            ("nested", by_column((one_hot(), [True, False]), remainder=one_hot()), LABELS[:2]),
            ("text", TfidfVectorizer(), "note"),
            ("muted", StandardScaler(), [-7]),
        ],
        transformer_weights={"text": 2.5, "muted": 0},
    ),
    "named twice": chain(
        by_column(
            (SimpleImputer(), ["income", "age"]),
            (commonest(), ["plan"]),
            verbose_feature_names_out=False,
        ),
        by_column((one_hot(sparse_output=False), ["plan"]), remainder=StandardScaler()),
        PCA(3),
    ).set_output(transform="pandas"),
}


def fit(steps, task, kernel="rbf"):
    machine = (svm.SVR if task == "quantity" else svm.SVC)(kernel=kernel)
    return chain(clone(steps), machine).fit(TRAINING, TARGETS[task])


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", STEPS)
def test_a_step(name, task):
    slow_if(task != TASKS[list(STEPS).index(name) % len(TASKS)])
    fitted = fit(STEPS[name], task)
    assert_agrees_in_every_form(fitted, published(fitted, TRAINING[:3]), NEW)


def optional(*steps):
    return st.sampled_from(["passthrough", *steps])


def some_of(names):
    return st.lists(st.sampled_from(names), min_size=1, unique=True)


NUMBER_BRANCHES = st.tuples(
    st.builds(
        chain,
        optional(MaxAbsScaler(), RobustScaler()),
        st.builds(
            SimpleImputer,
            strategy=st.sampled_from(["mean", "median", "most_frequent", "constant"]),
            add_indicator=st.booleans(),
        ),
        st.sampled_from([StandardScaler(), MinMaxScaler(clip=True), MaxAbsScaler()]),
        optional(PCA(1, whiten=True), Normalizer("l1")),
    ),
    some_of(["age", "income", "visits", "weight", "dose"]),
)
CATEGORY_BRANCHES = st.tuples(
    st.builds(
        chain,
        optional(commonest(), commonest(add_indicator=True)),
        st.builds(
            OneHotEncoder,
            handle_unknown=st.sampled_from(["ignore", "infrequent_if_exist", "warn"]),
            drop=st.sampled_from([None, "first", "if_binary"]),
            min_frequency=st.sampled_from([None, 12, 30]),
            max_categories=st.sampled_from([None, 2, 4]),
        ),
    ),
    some_of([*LABELS, "visits", "dose"]),
)
TEXT_BRANCHES = st.tuples(
    st.builds(
        TfidfVectorizer,
        analyzer=st.sampled_from(["word", "char", "char_wb"]),
        ngram_range=st.sampled_from([(1, 1), (1, 2), (2, 4)]),
        strip_accents=st.sampled_from([None, "ascii", "unicode"]),
        norm=st.sampled_from(["l1", "l2"]),
        lowercase=st.booleans(),
        binary=st.booleans(),
        sublinear_tf=st.booleans(),
    ),
    st.just("note"),
)


@settings(max_examples=60 if RUNS_SLOW_TESTS else 8)
@given(
    st.lists(NUMBER_BRANCHES | CATEGORY_BRANCHES | TEXT_BRANCHES, min_size=1, max_size=4),
    optional(MaxAbsScaler(), Normalizer(), TruncatedSVD(2, random_state=0)),
    st.sampled_from(TASKS),
    st.sampled_from(["rbf", "linear"]),
)
def test_random_pipelines(branches, last, task, kernel):
    columns = by_column(*branches, (StandardScaler(), ["age", "is_member"]))
    fitted = fit(chain(columns, last), task, kernel)
    assert_agrees_in_every_form(fitted, published(fitted, TRAINING[:2]), NEW[:80])


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype({"plan": "category", "age": np.float32}),
        lambda frame: (
            frame.astype({"plan": object}).where(frame.notna(), None).astype({"income": float})
        ),
        lambda frame: frame.astype(
            {"income": "Float64", "visits": "Int64", "is_member": "boolean"}
        ),
    ],
    ids=["category and float32", "None", "nullable"],
)
def test_the_types_of_pandas(convert):
    names = ["plan", "age", "income", "visits", "is_member"]
    training, new = convert(TRAINING[names]), convert(NEW[names])
    steps = by_column(
        (chain(commonest(), one_hot()), ["plan"]),
        remainder=chain(SimpleImputer(), StandardScaler()),
    )
    fitted = chain(steps, svm.SVR()).fit(training, TARGETS["quantity"])
    assert_agrees_in_every_form(fitted, published(fitted, training[:3]), new)


def test_a_column_without_values_in_training():
    training, new = TRAINING[GAPPY].assign(dose=np.nan), NEW[GAPPY]
    for keeps in (False, True):
        imputer = SimpleImputer(keep_empty_features=keeps, add_indicator=True)
        fitted = chain(imputer, StandardScaler(), svm.SVR()).fit(training, TARGETS["quantity"])
        assert_agrees_in_every_form(fitted, published(fitted, as_records(training[:30])), new)


def test_a_large_vocabulary_is_never_written_out():
    vocabulary = [*"abcdefg", *map(str, range(20_000))]
    counts = CountVectorizer(analyzer="char", vocabulary=vocabulary)
    numbers = chain(SimpleImputer(add_indicator=True), StandardScaler())
    steps = by_column((counts, "note"), (numbers, ["income"]))
    fitted = chain(steps, svm.LinearSVC()).fit(TRAINING, TARGETS["several"])
    served = published(fitted, TRAINING[:3])
    assert_agrees_in_every_form(fitted, served, NEW)
    assert served.artifact.widest < 1000
    assert served.artifact.encoder.encode_rows([[np.nan, "a bad egg"]] * 30).nnz == 30 * 7


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda t: pd.Series(t, name="note")])
def test_texts_without_a_table(form):
    fitted = chain(TfidfVectorizer(), svm.LinearSVC(fit_intercept=False))
    fitted.fit(TRAINING.note, TARGETS["two"])
    assert (fitted.decision_function(NEW.note) == 0).any()
    served = published(fitted, form(TRAINING.note[:3].tolist()))
    assert_agrees(fitted, served, form(NEW.note.tolist()))


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        (WHOLE[:2], chain(StandardScaler(copy=False), PCA(1))),
        (WHOLE[:2], by_column((StandardScaler(), [1, 0]))),
        (GAPPY, chain(SimpleImputer(), StandardScaler())),
        (GAPPY, on([2], StandardScaler())),
        (["note", "plan", "age"], by_column((one_hot(), [1]), (StandardScaler(), [2]))),
    ],
)
def test_arrays_keep_their_width(names, steps):
    training, new = (frame[names].to_numpy() for frame in (TRAINING, NEW))
    fitted = chain(clone(steps), svm.SVR()).fit(training.copy(), TARGETS["quantity"])
    served = published(fitted, sample := training[:3].copy())
    assert pd.DataFrame(sample).equals(pd.DataFrame(training[:3]))
    assert_agrees(fitted, served, new.copy(), new.tolist())
    assert_agrees(fitted, served, new.copy())
