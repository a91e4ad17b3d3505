"""What cells mean: settled by whole columns in training, and the same in every prediction."""

import json
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from service.errors import ServiceError
from tests.service.learning import Learnt, lines, preview, workbook


def column(cells, delimiter="\t", name="x", **fields):
    """A model of one column."""
    labels = ("ab" * len(cells))[: len(cells)]
    return Learnt(lines(f"{name}{delimiter}label", cells, labels, delimiter=delimiter), **fields)


def labelled(labels, **fields):
    return Learnt(lines("x\tlabel", np.arange(len(labels)) / 4, labels, delimiter="\t"), **fields)


def days(*parts):
    return (datetime(*parts) - datetime(1970, 1, 1)) / timedelta(days=1)


@pytest.mark.parametrize(
    ("cells", "delimiter", "kind", "values"),
    [
        (["8.500", "4,5"], "\t", "number", [8500, 4.5]),
        (['"8,520"', "4.5"], ",", "number", [8520, 4.5]),
        (['"54,534"', '"12,182"'], ",", "number", [54_534, 12_182]),
        (["4,632", "7,102"], ";", "number", [4.632, 7.102]),
        (["$1,000", "$2,500"], ";", "number", [1000, 2500]),
        (["€1.000", "€2.500"], "\t", "number", [1000, 2500]),
        (["1.000 €", "2.500 €"], ",", "number", [1000, 2500]),
        ([7] * 210 + ["2,125", "2,5"], ";", "number", [7] * 210 + [2.125, 2.5]),
        (["120 km", "80km", "0"], ",", "number", [120, 80, 0]),
        (["₹500", "₹1,20,000"], "\t", "number", [500, 120_000]),
        (["15,65-", "1.200,50-", "3,00"], ";", "number", [-15.65, -1200.5, 3]),
        (["(120)", "$(1,200.50)", "\u22123", "12%"], "\t", "number", [-120, -1200.5, -3, 0.12]),
        (["1 234,5", "1'000", "1e3"], ";", "number", [1234.5, 1000, 1000]),
        (["13:08", "1:30 PM", "12 am", "09:00:36"], ",", "time", [13 + 8 / 60, 13.5, 0, 9.01]),
        (["18.00.00", "10.11.24"], ";", "time", [18, 10.19]),
        (["0 days 01:30:00", "36:15:00"], ",", "time", [1.5, 36.25]),
        (["2024-03", "Apr 2024", "2024-Q3"], ",", "date", [days(2024, m, 1) for m in (3, 4, 7)]),
        (
            ["1/2/2024 3:30 PM", "1/13/24"],
            ",",
            "date_mdy",
            [days(2024, 1, 2, 15, 30), days(2024, 1, 13)],
        ),
        (["01.02.2024", "2024年3月1日"], ",", "date", [days(2024, 2, 1), days(2024, 3, 1)]),
        (["01-Feb-65", "3rd March 1999"], ",", "date", [days(1965, 2, 1), days(1999, 3, 3)]),
        (
            ["2024-01-01T12:00:00+02:00", "2024-01-02"],
            ",",
            "date",
            [days(2024, 1, 1, 10), days(2024, 1, 2)],
        ),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_cell_means_what_its_whole_column_shows_also_alone(cells, delimiter, kind, values):
    learnt = column(cells, delimiter)
    assert (learnt.kinds["x"], learnt.X[:, 0].tolist()) == (kind, pytest.approx(values))
    for cell, value in dict(zip(cells, values, strict=True)).items():
        for alone in (f"x\n{cell}\n", [{"x": str(cell).strip('"')}]):
            assert learnt.first_feature(alone) == [pytest.approx(value)]


def test_another_column_can_settle_the_convention():
    content = lines(
        "x\ty\td\te\tlabel",
        ["8.500", "1.250"],
        ["4,5", "1"],
        ["1/2/2024"] * 2,
        ["13/2/2024", "1/1/2024"],
        "ab",
        delimiter="\t",
    )
    learnt = Learnt(content, features=["x", "d"])
    assert learnt.X.tolist() == [[8500, days(2024, 2, 1)], [1250, days(2024, 2, 1)]]


def test_typed_numbers_stay_numbers():
    german = column(["8.500", "4,5"])
    assert german.first_feature([{"x": 8.125}, {"x": "8.125"}]) == [8.125, 8125]
    assert german.first_feature(workbook(s=[["x"], [8.125]])) == [8.125]
    assert german.first_feature([{"x": "8.125"}], decimal=".") == [8.125]


def test_a_file_that_plainly_has_another_convention_is_read_by_its_own():
    english, german = column(["4.632", "4.5"], ","), column(["8.500", "4,5"])
    assert english.first_feature("x;z\n4,632;a\n4,5;a\n") == [4.632, 4.5]
    assert english.first_feature("x;z\n4,632;a\n") == [4.632]
    assert german.first_feature("x\n8.125\n4.5\n") == [8.125, 4.5]
    assert column(['"54,534"', '"12,182"'], ",").first_feature("x;z\n54,534;a\n") == [54_534]
    day_first = column(["13/01/2024", "01/02/2024"])
    assert day_first.first_feature("x\n01/02/2024\n") == [days(2024, 2, 1)]
    assert day_first.first_feature("x\n01/02/2024\n01/13/2024\n")[0] == days(2024, 1, 2)


@pytest.mark.parametrize(
    ("trained", "delimiter", "rows"),
    [
        (["4.632", "4.5"], ",", [{"x": "4,632"}]),
        (["4,25", "4,5"], ";", [{"x": "4.632"}]),
        (['"54,534"', '"12,182"'], ",", "x;z\n54.534;a\n"),
        (["2024-01-13", "2024-02-01"], ",", "x\n01/02/2024\n"),
    ],
)
def test_a_spelling_that_nothing_settles_is_refused(trained, delimiter, rows):
    with pytest.raises(ServiceError, match=r"Row 0, column 'x'.*(ambiguous|day-first)"):
        column(trained, delimiter).read(rows)


@pytest.mark.parametrize(
    ("cells", "delimiter", "phrase", "remedy"),
    [
        (["1,234", "2,345"], "\t", "'1,234' is ambiguous.*`decimal`.*line 2", {"decimal": ","}),
        (["1.234", "2.345"], ";", "'1.234' is ambiguous", {"decimal": "."}),
        (["4.5", "4,5", "1,234"], "\t", "'1,234' is ambiguous.*line 4", {"decimal": ","}),
        (
            ["01/02/2024", "03/04/2024"],
            ",",
            "day-first.*date_dmy",
            {"column_types": {"x": "date_dmy"}},
        ),
        ([*range(20), "lots"], ",", "Row 20.*'lots' is not a number.*line 22", {"missing": "lots"}),
        ([f"{n} kg" for n in range(20)] + ["5 g"], ",", "not a number of kg", {"missing": ["5 g"]}),
    ],
)
def test_training_names_the_line_and_a_remedy_that_works(cells, delimiter, phrase, remedy):
    with pytest.raises(ServiceError, match=phrase):
        column(cells, delimiter)
    learnt = column(cells, delimiter, **remedy)
    again = lines(f"x{delimiter}label", cells, ["a"] * len(cells), delimiter=delimiter)
    assert learnt.read(again)[0].tolist() == learnt.X.tolist()


@pytest.mark.parametrize("cells", [["5k", "10k", "900"], ["5 kg", "300 g"], ["1", "2", "3+"]])
def test_numbers_of_several_units_are_not_taken_for_one(cells):
    assert column(cells * 3).kinds == {"x": "category"}


@pytest.mark.parametrize("mark", ["inf", "-Infinity", "..", "#DIV/0!"])
def test_a_failed_value_is_missing_and_counted(mark):
    learnt = column([1, 2, 3, 4, 5, mark] * 5)
    assert learnt.X[5].tolist() == [3, 1]
    assert (
        f"5 unusable values, taken as missing: '{mark}'. The first is in line 7" in learnt.warnings
    )
    X, warnings = learnt.read([{"x": mark}])
    assert (X.tolist(), mark in warnings) == ([[3, 1]], True)


def test_numbers_that_cannot_be_used_as_such_are_named():
    cells = [*range(2, 30), *["tbd"] * 40]
    assert "not used as a number because of 'tbd'" in column(cells).warnings
    assert column(cells, missing="tbd").kinds == {"x": "number"}


def test_being_missing_is_information():
    learnt = column(["1", ""] * 5, ",")
    assert learnt.predict([{"x": 1}, {"x": None}]) == ["a", "b"]


def test_the_marks_for_missing_can_be_given():
    content = lines(
        "x,land,label",
        [1, -999, "-999.0", 3, 5],
        ["NA", "?", "Chad", "Chad", "?"],
        ["NA", "?", "b", "NA", "b"],
    )
    learnt = Learnt(content, missing=[-999, "?"])
    assert (learnt.y, learnt.X[:, 0].tolist()) == (["NA", "b", "NA", "b"], [1, 3, 3, 5])
    assert learnt.columns["land"]["levels"] == ["", "Chad", "NA"]
    records = [{"x": -999, "land": None}, {"x": "none", "land": None}]
    for rows in (records, records * 20):
        assert learnt.first_feature(rows, missing="none")[:2] == [3, 3]


def test_durations_do_not_depend_on_their_unit():
    def saved(unit):
        waits = pd.to_timedelta([1, 2, 30, 40], "min").astype(f"timedelta64[{unit}]")
        return pd.DataFrame({"wait": waits, "label": list("aabb")})

    for fields in ({}, {"column_types": {"wait": "number"}}):
        learnt = Learnt(saved("us").to_parquet(), **fields)
        assert learnt.predict(saved("s").to_parquet()) == list("aabb")
    learnt = Learnt(saved("us").to_parquet())
    assert learnt.predict(saved("s").to_csv()) == list("aabb")
    assert learnt.first_feature(workbook(s=[["wait"], [timedelta(hours=30)]])) == [30]


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "07", "7"],
        ["1234567890123456789", "1234567890123456790"],
        ["0x1A", "0x1B"],
        ["1E3", "1000"],
        ["09:30", "10:00"],
        ["2024-01-01", "2024-1-2"],
        ["$5", "$10"],
        ["AA", "Aa", "aa"],
        ["EU", "NA", "US"],
        ["none", "-", "1"],
    ],
    ids=str,
)
def test_labels_come_back_as_written(labels):
    assert labelled(labels * 4).classes == sorted(labels)


def test_labels_that_are_plain_numbers_or_booleans_have_that_type():
    assert repr(labelled(["1.000000", "-1.000000", "+1"]).y) == "[1, -1, 1]"
    assert repr(labelled(["1.000000000000000000e+00", "0"]).y) == "[1, 0]"
    assert labelled(["TRUE", "false"]).classes == [False, True]
    assert labelled(["4.1", "4.2"], task="classification").classes == [4.1, 4.2]
    assert labelled(["4.1", "4.10"], task="classification").classes == ["4.1", "4.10"]
    for labels in (["NA", "1", "EMEA"], [2**62, 2**62 + 1]):
        records = [{"x": at, "label": label} for at, label in enumerate(labels)]
        assert Learnt(json.dumps(records)).y == labels


def test_rows_without_a_target_are_left_out_and_their_mark_is_named():
    learnt = labelled(["Yes", "yes ", "Yes", "", "none", "NA"])
    assert learnt.y == ["Yes", "Yes", "Yes", "none"]
    assert "merged: 'yes' into 'Yes'" in learnt.warnings
    assert "2 rows without a target left out, from line 5. The marks 'NA'" in learnt.warnings
    assert "'#DIV/0!'" in labelled([1, 2, "#DIV/0!"]).warnings


@pytest.mark.parametrize(
    "labels", [["Y", "y", "N", "n"], ["no", "NO", "Yes", "YES"], ["US"] * 20 + ["us", "DE"]]
)
def test_another_case_is_a_slip_in_words_answers_and_rare_codes(labels):
    assert len(labelled(labels).classes) == 2


def test_a_likely_slip_in_a_label_is_named():
    warnings = labelled(["stay", "leave"] * 20 + ["stay.", "other"]).warnings
    assert "'stay.' in line 42" in warnings
    assert "a slip for 'stay'" in warnings
    assert "other" not in warnings


@pytest.mark.parametrize(
    "levels",
    [
        ["01067", "60311"],
        ["New York", "Rome"],
        ["4000000000000001", "4000000000000002"],
        ["AA", "Aa", "aa"],
        ["EU", "NA"],
    ],
    ids=str,
)
def test_categories_are_distinct_and_shown_as_written(levels):
    learnt = column(levels * 10)
    assert learnt.columns["x"]["levels"] == levels
    assert (
        learnt.read([{"x": level} for level in levels])[0].tolist() == np.eye(len(levels)).tolist()
    )


@pytest.mark.parametrize(
    ("level", "cell"),
    [
        ("01067", 1067),
        ("New York", " NEW  YORK"),
        ("09:30", time(9, 30)),
        ("1.2.2024", date(2024, 2, 1)),
        ("True", 1),
        ("1.50", 1.5),
    ],
)
def test_a_category_is_found_after_a_spreadsheet_has_retyped_it(level, cell):
    learnt = column([level, "other"], column_types={"x": "category"})
    X, warnings = learnt.read(workbook(s=[["x"], [cell]]))
    assert (X[0].tolist(), warnings) == (learnt.X[0].tolist(), "")


def test_a_long_code_is_not_taken_for_its_neighbour():
    learnt = column(["4000000000000001", "5000000000000001"] * 10)
    assert "no category for" in learnt.read([{"x": 4000000000000002}])[1]


def test_the_preview_and_training_agree_on_identifiers():
    prices = np.random.default_rng(0).permutation(90)[:30]
    content = lines(
        "Nr,price index,user_id,label", range(1, 31), prices, prices + 500, ["", *"ab" * 14, "a"]
    )
    types = [column["type"] for column in preview(content)["columns"]]
    assert types == ["identifier", "number", "identifier", "category"]
    assert Learnt(content).kinds == {"price index": "number"}


@pytest.mark.parametrize("first", ["Summe", ""])
def test_totals_are_left_out_of_training_and_do_not_stop_a_prediction(first):
    dates = [f"2024-01-{day:02}" for day in range(1, 7)]
    content = lines(
        "day,x,label", [*dates, first], [1, 2, 3, 4, 5, 7, 22], [1.5, 2, 3, 4, 5, 6, 21.5]
    )
    learnt = Learnt(content)
    assert (learnt.kinds, len(learnt.y)) == ({"day": "date", "x": "number"}, 6)
    assert "line 8, holds totals" in learnt.warnings
    assert len(learnt.predict(content)) == 7
    assert preview(content)["n_rows"] == 6


def test_a_row_that_happens_to_be_a_sum_is_kept():
    assert len(column([1, 2, 3, 6]).y) == 4
    cells = np.random.default_rng(0).random((40, 12)).round(2)
    cells[0, -1] = cells[0, :-1].sum()
    assert len(Learnt(lines(",".join(f"x{n}" for n in range(40)), *cells), -1).y) == 12


@pytest.mark.parametrize("labels", [[0.5, 1.5, 2.5], list(range(40))])
def test_a_target_that_is_typed_as_a_category_has_classes(labels):
    content = lines("x,label", range(2 * len(labels)), sorted(2 * labels))
    assert Learnt(content, features=["x"]).classes is None
    assert Learnt(content, features=["x"], column_types={"label": "category"}).classes == labels
