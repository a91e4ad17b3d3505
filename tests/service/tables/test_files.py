"""However a table was saved, its rows and columns are found, or an error says why not."""

import io
import json
import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.errors import ServiceError
from tests.service.learning import Learnt, lines, preview, workbook
from tests.service.saved_table import CLEAN, ROWS, VARIANTS

BODY = "1.5,4,a\n2.5,3,b\n3.5,9,a\n4.5,1,b\n5.5,7,a\n6.5,2,b\n"
SMALL = "x,y,label\n" + BODY
SMALL_X = [[1.5, 4], [2.5, 3], [3.5, 9], [4.5, 1], [5.5, 7], [6.5, 2]]


@pytest.fixture(scope="module")
def shop():
    return Learnt(CLEAN)


@pytest.fixture(scope="module")
def small():
    return Learnt(SMALL)


def parquet(table):
    pyarrow.parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


def test_each_column_gets_its_kind(shop):
    kinds = {"price": "number", "town": "category", "member": "category", "joined": "date"}
    assert shop.kinds == kinds | {"note": "text"}
    assert shop.report["left_out"] == {"id": "identifier", "same": "constant"}
    assert shop.X[4, 0] == np.median([row[1] for row in ROWS if row[1]])
    assert_allclose(shop.X[1, 1:8], [0, 1, 0, 0, 1, 0, 19_728])
    assert_allclose(np.hypot(*shop.X[:, 8:10].T), 1, atol=1e-6)  # the weekday
    assert_allclose(np.linalg.norm(shop.X[:, 10:-1], axis=1), 1)
    assert shop.X[:, -1].tolist() == [row[1] is None for row in ROWS]


@pytest.mark.parametrize("variant", VARIANTS)
def test_another_way_of_saving_gives_the_same_features(shop, variant):
    other = Learnt(VARIANTS[variant])
    assert_allclose(other.X, shop.X)
    assert other.y == shop.y
    assert_allclose(other.read(CLEAN)[0], shop.X)
    if variant != "empty rows":
        assert_allclose(shop.read(VARIANTS[variant])[0], shop.X)


@pytest.mark.parametrize(
    ("content", "skipped"),
    [
        ("label\n" + SMALL, "line 1, 'label'"),
        ("Report,as of: 01.03.2024,\n" + SMALL, "line 1"),
        ("Sales,by month,2024\n\n" + SMALL, "line 1"),
        ("Year,2024\n\n" + SMALL, "line 1"),
        ("# made by a tool, version 2\n" * 300 + SMALL, "299 comment lines"),
        ("x,y,label\n(cm),kg,\n" + BODY, "line 2, '(cm) kg'"),
        (SMALL + "Source: the office\n", "line 8, 'Source: the office'"),
        (SMALL + "Source: the office, 2024, page 3\n", "line 8"),
        (SMALL + ",,\nFigures are provisional,,\nAsk us,,\n", "line 10, 'Ask us'"),
        (SMALL.replace("3.5", "\nSecond region\nx,y,label\n3.5"), "line 5, 'Second region'"),
        (SMALL.replace("3.5", "Second region,,\nx,y,label\n3.5"), "line 5, 'x y label'"),
        (SMALL + "Some,,\n,people write,\n,,here\n", "line 8, 'Some'; line 9"),
        (SMALL.replace("3.5", "# checked until here\n3.5"), "line 4"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_stands_around_a_table_is_skipped_and_named(small, content, skipped):
    learnt = Learnt(content)
    assert (learnt.X.tolist(), learnt.y) == (SMALL_X, small.y)
    assert skipped in learnt.warnings
    assert [column["name"] for column in preview(content)["columns"]] == ["x", "y", "label"]
    X, warnings = small.read(content)
    assert X.tolist() == SMALL_X
    assert skipped in warnings


@pytest.mark.parametrize(
    "content",
    [
        "x,y,label,\n" + BODY,
        "x,y,label\n" + BODY.replace("\n", ",\n"),
        SMALL.replace("9,a", "9,a,,"),
        SMALL.replace(",", "\t").replace("3.5\t", "3.5\t\t"),
        "x\ty\tlabel\n" + BODY.replace(",", "\t\t"),
        '"x" "y" "label"\n'
        + "".join(
            f'"{n}" {line}\n' for n, line in enumerate(BODY.replace(",", " ").split("\n")[:-1], 1)
        ),
        "# x y label\n" + BODY.replace(",", "  "),
        SMALL.replace("3.5,9", "3.5 9"),
        SMALL.replace("\n", "\r\r\n"),
        SMALL + "\x1a",
        "% a comment\n@RELATION r\n@attribute x real\n@attribute 'y' numeric\n"
        "@attribute label {a, b}\n@data\n" + BODY,
        json.dumps({"count": 6, "data": pd.read_csv(io.StringIO(SMALL)).to_dict("records")}),
    ],
    ids=lambda value: value[:30],
)
def test_rows_are_aligned_with_their_header(small, content):
    assert Learnt(content, features=["x", "y"]).X.tolist() == SMALL_X
    assert small.read(content)[0].tolist() == SMALL_X


@pytest.mark.parametrize(
    "content",
    ["x,y,label,\n1.5,4,a\n", '"x"\t"y"\n"7"\t1.5\t4\n', "x,y,label\n1.5,4\n", "Title\nx;y\n1,5;4"],
)
def test_one_row_is_read_as_it_is_among_many(small, content):
    assert small.read(content)[0].tolist() == [[1.5, 4]]


def test_cells_that_are_lined_up_may_be_empty_or_hold_spaces():
    rows = [
        "  x town       n label",
        "1.5 St Ives   10 a",
        "    Rome       7 b",
        "2.5 Rome      20 a",
        "3.5 Rome       5 b",
        "4.5 Rome       1 b",
    ]
    learnt = Learnt("\n".join(rows))
    assert learnt.X[:2].tolist() == [[1.5, 0, 1, 10, 0], [3, 1, 0, 7, 1]]
    assert learnt.read("\n".join(rows[:2]))[0].tolist() == learnt.X[:1].tolist()


def test_a_row_that_ends_early_lacks_its_last_values(small):
    X, warnings = small.read("x,y\n1,2\n3\n5,6\n")
    assert X.tolist() == [[1, 2], [3, 3.5], [5, 6]]
    assert "line 3" in warnings


def test_every_row_gets_a_prediction_and_blank_lines_hold_none(small):
    one = Learnt("x,label\n1,a\n2,b\n9,b\n")
    assert one.first_feature("x\n1\nNA\n39\n\n2\n\n") == [1, 2, 39, 2]
    assert one.first_feature('x\n1\n""\n39\n""\n') == [1, 2, 39, 2]
    assert small.first_feature("x,y,label\n1,1,\n,,\n\n  \n2,2,\n,,\n") == [1, 4, 2, 4]
    assert small.first_feature(workbook(s=[["x", "y"], [1, 1], [None, None], [2, 2]])) == [1, 4, 2]
    messages = pd.DataFrame({"message": ["win a prize, now", "", "Note: see you at noon"]})
    text = Learnt(lines("message,label", ["win a prize now", "see you at noon"], "ab"))
    assert len(text.predict(messages.to_csv(index=False))) == 3
    assert len(text.predict(messages.assign(label="").to_csv(index=False))) == 3


def test_a_second_line_of_names_tells_repeated_ones_apart():
    content = "date,heat,heat\n,,quality\n" + lines(
        "2024-01-01,1.5,8", ["2024-01-02"] * 3, [2.5, 3.5, 1.25], [8, 5, 8]
    )
    assert list(Learnt(content, "heat").kinds) == ["date", "heat quality"]


@pytest.mark.parametrize("target", ["2021", 2021, -1])
def test_years_are_a_header(target):
    content = lines("land,2019,2020,2021", "abcd", [1.5, 2, 3, 4], [5, 3, 2, 1], [7.5, 1, 2, 3])
    assert Learnt(content, target).y == [7.5, 1, 2, 3]
    assert preview(content)["n_rows"] == 4


def test_a_file_without_a_header_keeps_its_first_row(shop):
    assert Learnt(CLEAN.partition("\n")[2], target=-1).y == shop.y
    assert Learnt("Measured in May\n" + BODY.replace("\n", ",\n"), -1).X.tolist() == SMALL_X


def test_a_first_row_that_counts_is_a_header_only_above_other_kinds_of_number():
    assert Learnt("0,1,2\n1,0,1\n2,2,2\n", target=2).y == [2, 1, 2]
    assert Learnt("0,1,2\n1.5,0,1\n2,2,2\n", target=2).y == [1, 2]


@pytest.mark.parametrize(
    ("content", "target", "options"),
    [
        ("10,20,30\n1,2,3\n4,5,6\n", "30", {"header": True}),
        ("red,big,a\nblue,small,b\nblue,small,b\n", -1, {"header": False}),
        ("密,label\n1,是\n2,否\n".encode("gbk"), "label", {"encoding": "gbk"}),
        ("é,label\n1,a\n2,b\n".encode("cp850"), "label", {"encoding": "cp850"}),
        ("x,label\n1,a\n2,b\n".encode("utf-16-le"), "label", {"encoding": "utf-16-le"}),
        ("1;2,3\n4;5,6\n", -1, {"delimiter": ","}),
        ("x\tlabel\n1.250\ta\n2.500\tb\n", "label", {"decimal": ","}),
        (
            workbook(["b"], a=[["x", "label"], [1, 1]], b=[["x", "label"], [5, 1], [6, 2]]),
            "label",
            {"sheet": "b"},
        ),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_model_remembers_how_its_file_was_read(content, target, options):
    learnt = Learnt(content, target, **options)
    assert learnt.read(content)[0].tolist() == learnt.X.tolist()


def test_a_lone_column_without_a_header_is_not_split():
    assert Learnt("1,5;a\n2,5;b\n3,5;a\n", -1).first_feature("4,5\n2,5\n7,25\n") == [4.5, 2.5, 7.25]


@pytest.mark.parametrize(
    ("encoding", "name", "level"),
    [
        ("gbk", "密度", "北京"),
        ("cp1251", "площадь", "Казань"),
        ("cp932", "平均気温", "東京"),
        ("cp1250", "město", "Plzeň"),
        ("cp1252", "Größe", "Köln"),
        ("cp1252", "heat in °C", "café"),
    ],
)
def test_names_survive_a_national_encoding(encoding, name, level):
    text = lines(f"{name},town,label", np.arange(300) / 2, [level, "x", "y"] * 100, "ab" * 150)
    learnt = Learnt(text.encode(encoding))
    assert (next(iter(learnt.kinds)), level in learnt.columns["town"]["levels"]) == (name, True)
    assert "set `encoding`" in learnt.warnings
    for form in (encoding, "utf-8", "utf-16"):
        X, warnings = learnt.read(f"{name},town\n0,{level}\n".encode(form))
        assert (X[0].tolist(), warnings) == (learnt.X[0].tolist(), "")


def test_stray_quotes_swallow_no_rows():
    messages = ['"see you at noon', "win a prize now", 'he said "no" to it', "call us"]
    assert Learnt(lines("label\ttext", "abab", messages, delimiter="\t")).y == list("abab")
    messages[2] = 'that is 5"'
    assert Learnt(lines("label\ttext", "abab", messages, delimiter="\t")).y == list("abab")


def test_sheets():
    table, log = [["x", "label"], [1, "a"], [2, "b"]], [["time", "level"]] + [[1, 2]] * 9
    book = workbook(["old"], log=log, data=table, old=[*table, [3, "c"]] * 9, more=table[:2])
    learnt = Learnt(book)
    assert learnt.y == ["a", "b"]
    assert "'data' was read, and not 'log' and 'more'" in learnt.warnings
    assert preview(book)["n_rows"] == 9
    assert preview(book, sheet="Data")["n_rows"] == 2
    assert learnt.first_feature(book) == [1, 2]
    assert learnt.first_feature(book, sheet="more") == [1]
    with pytest.raises(ServiceError, match=r"no 'nope'. Its sheets are 'log', 'data' and 'more'"):
        Learnt(book, sheet="nope")


@pytest.mark.parametrize(("cell", "phrase"), [("#REF!", "2 unusable values"), ("=1+1", "")])
def test_a_column_without_a_usable_value_is_never_silent(small, cell, phrase):
    _, warnings = small.read(workbook(s=[["x", "y"], [1, cell], [2, cell]]))
    assert "no usable value in any row: 'y'" in warnings
    assert phrase in warnings


def test_columns_that_are_not_used_may_hold_anything(small):
    frame = pd.read_csv(io.StringIO(SMALL))
    table = pa.Table.from_pandas(frame.set_index([[5, 3, 1, 0, 2, 9], list("aabbcc")]))
    for name, cells in [
        ("tags", pa.array([[1, 2], [], None, [3], [4], [5]])),
        ("blob", pa.array([bytes([255, n]) for n in range(6)])),
        ("place", pa.array([{"x": n} for n in range(6)])),
        ("same", pa.array([1] * 6)),
        ("same", pa.array([2] * 6)),
    ]:
        table = table.append_column(name, cells)
    learnt = Learnt(parquet(table))
    assert learnt.X.tolist() == SMALL_X
    assert learnt.report["left_out"]["tags"] == learnt.report["left_out"]["blob"] == "unsupported"
    keys = pa.array([uuid.UUID(int=n).bytes for n in range(6)], pa.uuid())
    assert small.read(parquet(table.append_column("key", keys)))[0].tolist() == SMALL_X
    nested = json.dumps([record | {"tags": [1]} for record in frame.to_dict("records")])
    assert Learnt(nested).X.tolist() == small.read(nested)[0].tolist() == SMALL_X
    with pytest.raises(ServiceError, match=r"Row 0, column 'tags': \[1, 2\] is not a single value"):
        Learnt(parquet(table), features=["x", "tags"])


def test_a_named_index_is_a_column_only_when_asked_for():
    content = pd.read_csv(io.StringIO(SMALL)).set_index("x").to_parquet()
    assert "index was left out: 'x'" in Learnt(content, -1).warnings
    learnt = Learnt(content, features=["x", "y"])
    assert learnt.read(content)[0].tolist() == learnt.X.tolist() == SMALL_X


def test_repeated_names_go_by_order_if_they_did_in_training(small):
    content = lines("x,n,n,label", [1, 2], [3, 4], [5, 7], "ab")
    assert Learnt(content, ignore=["n"]).X.tolist() == [[1], [2]]
    assert "by their order, as 'n' and 'n (2)'" in Learnt(content).warnings
    learnt = Learnt(content, ignore=[1])
    assert learnt.read(content)[0].tolist() == [[1, 5], [2, 7]]
    with pytest.raises(ServiceError, match="2 columns named 'x'"):
        small.read("x,y,x\n1,2,3\n")


def test_arff():
    content = (
        "@relation 'a test'\n@attribute 'the size' numeric\n@attribute grade {1,2,3}\n"
        "@attribute note string\n@attribute label {no,'yes, sir'}\n@data\n"
        "1.5, 2, 'it\\'s, well', 'yes, sir' % a comment\n\n?,3,\"x\",no\n{0 4, 2 x}\n"
    )
    learnt = Learnt(content)
    assert learnt.y == ["yes, sir", "no", "no"]
    assert learnt.X[:, 0].tolist() == [1.5, 2.75, 4]
    assert learnt.columns["grade"]["levels"] == ["1", "2", "3"]
    assert learnt.columns["note"]["levels"] == ["it's, well", "x"]
    with pytest.raises(ServiceError, match="Line 11 has 2 values"):
        Learnt(content + "1,2\n")


def test_a_column_may_be_named_as_parquet_starts():
    assert Learnt("PAR1,label\n1,a\n2,b\n").kinds == {"PAR1": "number"}


LONG = lines("x,note,label", range(2, 62, 2), ['"two\nlines"', "one", "one"] * 10, "ab" * 15)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("Title\n\n" + LONG.replace("\n8,", "\n\nabout 8,"), "Row 3, column 'x'.*See line 9"),
        (
            workbook(s=[[], ["x", "label"], *([n, n % 2] for n in range(20)), ["?!", 1]]),
            "sheet row 23",
        ),
        ("x,label\n1,a\n2,b\n3,a,9\n4,b\n", "Line 4 has 3 values"),
        (SMALL.replace("3.5,9,", "3.5,"), "Line 4 has 2 values"),
        ("x,label\n1,a,\n2,b,\n3,5,a\n4,b,\n", "Line 4 has more values"),
        ("x,n,label\n1,a,a\n2,b,\n3,Doe, Jane,\n4,b,\n5,a,b\n", "Line 4 has 4 values"),
        ("x,label\n4,5,a\n7,25,b\n9,75,a\n", "Line 2 has 3 values"),
        ('x,y,label\n1,2,a\n"2,3",4,b\n3,"4,a\n5,6,b\n', "Line 4 has a quote"),
        ("x,label,label\n1,2,a\n2,3,b\n", "2 columns named 'label'"),
        ("x,y\n1,a\n2,b\n", "no column 'label'"),
        ("x,label\n", "a header but no rows"),
        ("x,label\n\n,\n", "a header but no rows"),
        (workbook(s=[["x", "label"]]), "a header but no rows"),
        ("x,label\n1,a\n2,b\n".encode("utf-16-le"), "needs `encoding`"),
        ("1,3 1:0.5 2:1\n2 1:1\n", "Line 1 has several labels"),
        ("2 1:1\n1,3 1:0.5 2:1\n", "Line 2 has several labels"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a picture"),
        (b"%PDF-1.7\n1 0 obj\n", "is a PDF"),
        ("<!DOCTYPE html>\n<html>", "is a web page"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(content, phrase):
    with pytest.raises(ServiceError, match=phrase):
        Learnt(content)


PIECES = [*',;\t \n\n\n\r"1aé#-', "2.5", "3,5", "1,234", "label", "1/2/2024", "NA", "9:30"]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.sampled_from([0, "label"]))
def test_any_text_is_refused_with_a_message_or_scores_itself(text, target):
    try:
        preview(text)
        learnt = Learnt(text, target)
    except ServiceError:
        return
    X = learnt.read(text)[0].tolist()
    assert all(row in X for row in learnt.X.tolist())


def test_a_row_of_units_may_have_a_dash_for_a_column_without_one():
    rows = "1.5,2,3,a\n2.5,4,1,b\n3.5,6,2,a\n4.5,8,5,b\n"
    learnt = Learnt(f"price,count,rank,label\n{rows}")
    X, warnings = learnt.read(f"price,count,rank,label\n$,-,-,\n{rows}")
    assert X.tolist() == learnt.X.tolist()
    assert "skipped, as not part of the table: line 2" in warnings


@pytest.mark.parametrize("first_line", ["```json", "// exported today", "# exported today"])
def test_json_under_another_line_is_not_taken_for_delimited_text(first_line):
    with pytest.raises(ServiceError, match=r"not valid JSON.* line 1"):
        preview(first_line + '\n{"x": 1, "label": "a"}\n{"x": 2, "label": "b"}\n' * 3)
