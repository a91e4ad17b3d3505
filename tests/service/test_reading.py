"""However a table was saved or typed, it gives the same features, or an error that says why not."""

import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.datasets.header import ReadOptions
from service.datasets.reading import read_file
from service.datasets.selection import Selection, select
from service.datasets.table import Table
from service.errors import ServiceError
from svm_engine.arrays import to_dense
from tests.service.saved_table import CLEAN, ROWS, VARIANTS


def features(content, target="label", **options):
    content = content.encode() if isinstance(content, str) else content
    table = read_file(io.BytesIO(content), ReadOptions(**options), [str(target)])
    data = select(table, Selection(target=target), "auto")
    encoder = data.learn_encoder(np.arange(len(data.table)))
    return to_dense(encoder.encode_table(data.table)[0]), data, encoder


def test_each_column_gets_its_kind():
    X, data, encoder = features(CLEAN)
    assert dict(zip(encoder.names, data.kinds, strict=True)) == {
        "price": "number",
        "town": "category",
        "member": "category",
        "joined": "date",
        "note": "text",
    }
    assert data.left_out == {"id": "identifier", "same": "constant"}
    assert X[4, 0] == np.median([row[1] for row in ROWS if row[1]])
    assert_allclose(X[1, 1:8], [0, 1, 0, 0, 1, 0, 19_728])
    assert_allclose(np.linalg.norm(X[:, 8:], axis=1), 1)


@pytest.mark.parametrize("variant", VARIANTS)
def test_another_way_of_saving_gives_the_same_features(variant):
    (X, data, _), (expected, clean, _) = features(VARIANTS[variant]), features(CLEAN)
    assert_allclose(X, expected)
    assert data.y == clean.y


def test_records_are_encoded_as_the_table_is():
    X, _, encoder = features(CLEAN)
    assert_allclose(encoder.encode_records(json.loads(VARIANTS["json"]))[0], X)


def test_a_file_without_a_header_keeps_its_first_row():
    assert features(CLEAN.partition("\n")[2], target=-1)[1].y == features(CLEAN)[1].y


def test_a_first_row_that_counts_is_a_header_only_above_other_kinds_of_number():
    assert features("0,1,2\n1,0,1\n2,2,2\n", target=2)[1].y == [2, 1, 2]
    assert features("0,1,2\n1.5,0,1\n2,2,2\n", target=2)[1].y == [1, 2]


def test_stray_quotes_swallow_no_rows():
    lines = [
        'ham\t"see you at noon',
        "spam\twin a prize now",
        'ham\the said "no" to it',
        "spam\tcall us",
    ]
    assert features("\n".join(lines), target=0)[1].y == ["ham", "spam", "ham", "spam"]


def test_labels_that_differ_in_case_are_merged_and_rows_without_one_are_dropped():
    _, data, _ = features("x,label\n1,Yes\n2,yes \n3,Yes\n4,\n5,none\n6,NA\n")
    assert data.y == ["Yes", "Yes", "Yes", "none"]
    assert [warning[:13] for warning in data.table.warnings] == ["Labels that d", "2 rows withou"]


@pytest.mark.parametrize(
    ("content", "phrase", "remedy"),
    [
        ("x;label\n1,234;a\n2,345;b\n", "'1,234' on line 2 could be", {"decimal": ","}),
        ("x,label\n01/02/2024,a\n03/04/2024,b\n", "Row 0, column 'x'.*day-first", None),
        (CLEAN.replace("977.25", "about 977"), "Row 2, column 'price': 'about 977'", None),
        ("x,label\n1,a\n2,b\n3,a,9\n4,b\n", "Line 4 has 3 values", None),
        ('x,y,label\n1,2,a\n"2,3",4,b\n3,"4,a\n5,6,b\n', "Line 4 has a quote", None),
        ('[{"x": "1,234", "label": 1}, {"x": "2,345", "label": 2}]', "'1,234' is ambiguous", None),
        ("x,x,label\n1,2,a\n2,3,b\n", "2 columns named 'x'", None),
        ("x,y\n1,a\n2,b\n", "no column 'label'", None),
        ("x,label\n1,a\n2,b\n".encode("utf-16-le"), "needs `encoding`", {"encoding": "utf-16-le"}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(content, phrase, remedy):
    with pytest.raises(ServiceError, match=phrase):
        features(content)
    if remedy:
        assert features(content, **remedy)[1].y == ["a", "b"]


PIECES = [
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\n",
    "\r",
    '"',
    "1",
    "2.5",
    "3,5",
    "a",
    "label",
    "é",
    "1/2/2024",
    "#",
    "-",
]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([0, "label"]))
def test_any_text_is_read_or_refused_with_a_message(text, target):
    try:
        assert isinstance(read_file(io.BytesIO(text.encode()), ReadOptions()), Table)
        X, data, _ = features(text, target)
    except ServiceError:
        return
    assert np.isfinite(X).all()
    assert len(X) == len(data.y)
