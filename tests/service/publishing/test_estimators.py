"""Every kind of SVM, alone or wrapped, and what is refused."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection, svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline as chain
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)

import svm_engine
from service import ServiceError
from service.conversion import to_bundle
from tests.service.publishing.pipelines import TARGETS, TRAINING, assert_agrees, published

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # about probability=True

RANDOM = np.random.default_rng(0)
X = np.column_stack([(TRAINING.age - 40) / 10, RANDOM.normal(size=(len(TRAINING), 3))])
NEW = 2 * RANDOM.normal(size=(2000, 4))
GRID = {"C": [0.5, 5]}


def in_both_libraries(name, **parameters):
    return [getattr(library, name)(**parameters) for library in (svm, svm_engine)]


CLASSIFIERS = [
    *in_both_libraries("SVC"),
    *in_both_libraries("SVC", kernel="linear", break_ties=True),
    *in_both_libraries("SVC", kernel="sigmoid", gamma=0.1, decision_function_shape="ovo"),
    *in_both_libraries("SVC", probability=True, class_weight="balanced", random_state=0),
    *in_both_libraries("NuSVC", nu=0.3, kernel="poly", coef0=1, probability=True, random_state=0),
    svm.SVC(probability=True, break_ties=True, random_state=0),
    svm_engine.SVC(kernel="laplacian", multiclass="ovr", probability=True, random_state=0),
    svm.LinearSVC(intercept_scaling=3),
    svm.LinearSVC(multi_class="crammer_singer", C=0.1, fit_intercept=False, max_iter=10**5),
    *(CalibratedClassifierCV(one, ensemble=False, cv=2) for one in in_both_libraries("SVC")),
    CalibratedClassifierCV(chain(StandardScaler(), svm.LinearSVC()), ensemble=False, cv=2),
    model_selection.GridSearchCV(chain(MinMaxScaler(), svm.SVC()), {"svc__C": [1, 9]}, cv=2),
    model_selection.RandomizedSearchCV(svm.LinearSVC(), GRID, n_iter=2, cv=2),
    model_selection.HalvingGridSearchCV(svm.SVC(), GRID, cv=2, random_state=0),
    chain("passthrough", chain(PCA(3), svm_engine.SVMSearchCV(svm_engine.SVC(), GRID, cv=2))),
]
REGRESSORS = [
    *in_both_libraries("SVR"),
    *in_both_libraries("SVR", epsilon=100),
    *in_both_libraries("NuSVR", kernel="poly", degree=2),
    svm.LinearSVR(max_iter=10**5),
    TransformedTargetRegressor(svm.SVR(), transformer=MinMaxScaler((3, 4))),
    TransformedTargetRegressor(chain(PCA(), svm_engine.SVR()), transformer=StandardScaler()),
]
CASES = [
    *((one, task) for one in CLASSIFIERS for task in ("two", "several")),
    *((one, "quantity") for one in REGRESSORS),
    *((one, "novelty") for one in in_both_libraries("OneClassSVM", nu=0.2)),
]


@pytest.mark.parametrize(("estimator", "task"), CASES, ids=lambda case: str(case)[:60])
def test_an_estimator(estimator, task):
    fitted = clone(estimator).fit(X, TARGETS[task])
    served = published(fitted, X[:3])
    assert_agrees(fitted, served, NEW)
    assert_agrees(fitted, served, NEW[:1])


def test_the_rows_above_have_tied_votes_and_votes_that_probabilities_contradict():
    plain = svm.SVC(kernel="linear", probability=True, random_state=0).fit(X, TARGETS["several"])
    for merits in (plain.decision_function(NEW), plain.predict_proba(NEW)):
        assert (plain.classes_[merits.argmax(axis=1)] != plain.predict(NEW)).any()


@pytest.mark.parametrize(
    "estimator",
    [*in_both_libraries("SVC"), svm.LinearSVC(), chain(StandardScaler(with_mean=False), svm.SVC())],
)
def test_sparse_rows(estimator):
    rows = sparse.random_array((300, 700), density=0.02, format="csr", rng=0)
    fitted = clone(estimator).fit(rows[:150], TARGETS["several"])
    served = published(fitted, rows[:40].tocoo())
    assert_agrees(fitted, served, rows[150:])
    assert sparse.issparse(served.artifact.model.support_vectors) != isinstance(
        fitted, svm.LinearSVC
    )


@pytest.mark.parametrize("estimator", in_both_libraries("SVC", kernel="precomputed"))
def test_a_precomputed_kernel(estimator):
    fitted = clone(estimator).fit(X @ X.T, TARGETS["several"])
    assert_agrees(fitted, published(fitted, X[:3] @ X.T), NEW[:100] @ X.T)


def test_a_frozen_estimator_that_was_calibrated_later():
    frozen = FrozenEstimator(chain(StandardScaler(), svm.SVC()).fit(X, TARGETS["two"]))
    fitted = CalibratedClassifierCV(frozen).fit(X, TARGETS["two"])
    assert_agrees(fitted, published(fitted, X[:3]), NEW)


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.array([False, True]), [False, True]),
        (np.array([1.0, 2.0], np.float32), [1.0, 2.0]),
        (np.array([3, 200], np.uint8), [3, 200]),
        (np.array(["007", "NA"], object), ["007", "NA"]),
        (np.array([1, 2**63], np.uint64), ["1", str(2**63)]),
        (np.array(["2024-01-01", "2025-01-01"], "datetime64[D]"), ["2024-01-01", "2025-01-01"]),
    ],
)
def test_labels_keep_their_type_where_json_has_it(labels, expected):
    fitted = svm.SVC().fit(X, labels[(X[:, 0] > 0).astype(int)])
    predictions = published(fitted, X).predict([[-2, 0, 0, 0], [2, 0, 0, 0]])
    assert [(type(p), p) for p in predictions] == [(type(e), e) for e in expected]


class Shifted(StandardScaler):
    def transform(self, X):
        return super().transform(X) + 1


def refusal(fitted, sample):
    with pytest.raises(ServiceError) as caught:
        to_bundle(fitted, sample)
    assert caught.value.code == "cannot_publish"
    return caught.value.message


@pytest.mark.parametrize(
    ("step", "columns", "phrase"),
    [
        (PolynomialFeatures(), ["age"], "'columntransformer__polynomialfeatures' (Polyn"),
        (Shifted(), ["age"], "(Shifted) is none of the steps"),
        (FunctionTransformer(np.log1p), ["age"], "calls a function"),
        (TfidfVectorizer(tokenizer=str.split, token_pattern=None), "note", "as its tokenizer"),
        (TfidfVectorizer(preprocessor=str.upper), "note", "as its preprocessor"),
        (CountVectorizer(analyzer=list), "note", "as its analyzer"),
        (CountVectorizer(token_pattern=r"(?:\w+)+,"), "note", "token_pattern"),
        (CountVectorizer(analyzer="char", ngram_range=(1, 21)), "note", "ngram_range"),
        (chain(MinMaxScaler(clip=True), SimpleImputer()), ["income"], "put it first"),
        (chain(StandardScaler(), OneHotEncoder()), ["visits"], "before the scaler"),
        (OneHotEncoder(), ["both"], "None from NaN"),
        (OneHotEncoder(), ["day"], "neither text nor a number"),
    ],
)
def test_a_step_is_refused_by_name(step, columns, phrase):
    both = pd.Series(["a", None, np.nan] * 50, dtype=object)
    rows = TRAINING.assign(both=both, day=pd.to_datetime(TRAINING.visits, unit="D"))
    fitted = chain(make_column_transformer((step, columns)), svm.SVC()).fit(rows, TARGETS["two"])
    assert phrase in refusal(fitted, rows[:3])


@pytest.mark.parametrize(
    ("estimator", "phrase"),
    [
        (chain(PCA(), LogisticRegression()), "'logisticregression' (LogisticRegression) is none"),
        (svm.SVC(kernel=lambda a, b: a @ b.T), "SVC has a function as its kernel"),
        (model_selection.GridSearchCV(svm.SVC(), GRID, refit=False, cv=2), "refit=True"),
        (CalibratedClassifierCV(svm.SVC(), cv=2), "ensemble=False"),
        (TransformedTargetRegressor(svm.SVR(), func=np.log1p, inverse_func=np.expm1), "function"),
        (TransformedTargetRegressor(svm.SVR(), transformer=PCA()), "transforms the target"),
    ],
)
def test_an_estimator_is_refused_by_name(estimator, phrase):
    assert phrase in refusal(estimator.fit(X, TARGETS["several"]), X[:3])


def test_an_unfitted_estimator_or_an_unfit_sample_is_refused():
    assert "'svc' (SVC) is not fitted" in refusal(chain(PCA(), svm.SVC()), X)
    fitted = svm.SVC().fit(X, TARGETS["two"])
    assert "at least one row" in refusal(fitted, X[:0])
    assert "should be a DataFrame" in refusal(fitted, "rows.csv")
    assert "expecting 4 features" in refusal(fitted, X[:, :3])
    assert "Row 150, column 0" in refusal(fitted, np.vstack([X, [np.nan] * 4]))


@pytest.mark.parametrize(
    ("estimator", "task", "method", "output"),
    [
        (svm.SVR(), "quantity", "predict", "predictions"),
        (svm.SVC(), "several", "predict", "predictions"),
        (svm.SVC(), "several", "decision_function", "scores"),
        (
            CalibratedClassifierCV(svm.SVC(), ensemble=False),
            "two",
            "predict_proba",
            "probabilities",
        ),
    ],
)
def test_the_check_notices_one_row_that_differs(estimator, task, method, output):
    honest = getattr(fitted := clone(estimator).fit(X, TARGETS[task]), method)

    def altered(rows):
        answers = honest(rows) + 0.0
        answers[7:8] += 0.01
        return answers

    setattr(fitted, method, altered)
    message = refusal(fitted, X)
    assert f"its {output} and the bundle's differ in 1 of the rows" in message
    assert "row 7" in message
