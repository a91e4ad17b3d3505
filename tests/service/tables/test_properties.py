"""Over generated tables with every type of column, a row's answer depends on that row alone."""

import csv
import io
import json
import random
from datetime import datetime, time, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from service.cells.marks import USUAL_MARKS
from service.formats.arrow import ArrowColumn
from service.formats.column import Column
from service.schema.conventions import NumberSpelling, both_separators
from service.schema.parsing import parse_column
from service.schema.quantities import DateColumn, NumberColumn
from tests.service.learning import workbook
from tests.slow import slow_case

GERMAN = str.maketrans(",.", ".,")
LABELS = [
    ["007", "07", "7"],
    ["yes", "no"],
    ["EU", "NA", "US"],
    ["09:30", "0x1A"],
    [-1, 1],
    [False, True],
    ['a, "b"', "é;c"],
]
LEVELS = [
    ["01067", "60311", "04109"],
    ["AA", "Aa", "aa"],
    ["New York", "Doe, Jane", "Köln"],
    ["EU", "NA"],
    [True, False],
]
WORDS = [
    "late",
    "broken,",
    "fine;",
    '"great"',
    "Note:",
    "again",
    "never",
    "parcel",
    "two\nlines",
    "1,5",
]


class Generated:
    """Typed rows, and the ways in which one country's programs would write them."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.is_german, self.is_grouped = chance.random() < 0.5, chance.random() < 0.5
        self.delimiter = chance.choice("\t;|,")
        self.date_form = chance.choice(
            ["%Y-%m-%d %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M"]
        )
        self.mark, labels, levels = (
            chance.choice(["", "", "NA", "?"]),
            chance.choice(LABELS),
            chance.choice(LEVELS),
        )
        makers = {
            "amount": lambda: chance.choice(
                [chance.randrange(10**6) / 1000, chance.randrange(10**5) / 10]
            ),
            "count": lambda: chance.randrange(-3000, 30_000),
            "level": lambda: chance.choice(levels),
            "when": lambda: datetime(2023, 1, 1) + timedelta(minutes=chance.randrange(10**6)),
            "hour": lambda: time(chance.randrange(24), chance.randrange(60)),
            "note": lambda: " ".join(chance.choices(WORDS, k=chance.randint(3, 7))),
        }
        self.names = chance.sample(list(makers), chance.choice([1, 2, 6, 6]))
        self.rows = [
            {name: None if chance.random() < 0.15 else makers[name]() for name in self.names}
            for _ in range(60)
        ]
        self.rows[7] = dict.fromkeys(self.names)
        self.labels = [labels[at % len(labels)] for at in range(60)]
        # Whole numbers alone need not show which mark groups them.
        is_settled = "amount" in self.names or not self.is_grouped
        self.options = {} if is_settled else {"decimal": "," if self.is_german else "."}

    def spelt(self, name, value):
        if value is None:
            return "" if name == "level" else self.mark
        if type(value) in (int, float) and name != "label":
            text = f"{value:,}" if self.is_grouped else str(value)
            return text.translate(GERMAN) if self.is_german else text
        return value.strftime(self.date_form) if isinstance(value, datetime) else str(value)

    def csv(self, rows):
        writer = csv.writer(text := io.StringIO(), delimiter=self.delimiter)
        writer.writerows(
            [list(rows[0]), *([self.spelt(*cell) for cell in row.items()] for row in rows)]
        )
        return text.getvalue().encode()

    def forms(self, rows):
        """The fields of a request to /predict, for each way to send these rows."""
        typed = json.loads(json.dumps(rows, default=str))
        pyarrow.parquet.write_table(pa.Table.from_pylist(rows), parquet := io.BytesIO())
        # A sheet ends with its last value, so each row has a number.
        sheet = [[*self.names, "n"], *([*row.values(), n] for n, row in enumerate(rows))]
        return [
            {"file": self.csv(rows)},
            {"file": workbook(data=sheet)},
            {"file": parquet.getvalue()},
            {"file": json.dumps(typed).encode()},
            {"records": typed},
            {"records": [{name: self.spelt(name, row[name]) for name in row} for row in rows]},
        ]

    def tensors(self, rows):
        def tensor(name):
            is_number = name in ("amount", "count")
            data = [row[name] if is_number else self.spelt(name, row[name]) for row in rows]
            return {
                "name": name,
                "shape": [len(rows)],
                "datatype": "FP64" if is_number else "BYTES",
                "data": data,
            }

        return {"inputs": list(map(tensor, self.names)), "outputs": [{"name": "scores"}]}


@pytest.mark.parametrize("seed", [*range(6), *map(slow_case, range(6, 80))])
def test_a_row_has_one_answer_in_any_batch_and_format(server, seed):
    table, name = Generated(seed), f"generated-{seed}"
    rows = table.rows
    file = table.csv(
        [row | {"label": label} for row, label in zip(rows, table.labels, strict=True)]
    )
    job = server.train(name=name, file=file, target="label", evaluate=False, **table.options)
    assert (job["n_rows"], job["left_out"]) == (60, {})
    whole = server.predict(name, file=file, outputs=["scores"])
    assert repr(whole["classes"]) == repr(sorted(set(table.labels)))
    assert len(whole["predictions"]) == 60
    scores = np.array(whole["scores"])

    batches = [range(60), table.chance.sample(range(60), 4), [7], [table.chance.randrange(60)]]
    for batch in batches:
        some, expected = [rows[at] for at in batch], scores[list(batch)]
        for form in table.forms(some):
            assert_allclose(
                server.predict(name, outputs=["scores"], **form)["scores"],
                expected,
                atol=1e-6,
                err_msg=str(form),
            )
        reply = server.http.post(f"/v2/models/{name}/infer", json=table.tensors(some)).json()
        assert_allclose(reply["outputs"][0]["data"], expected.ravel(), atol=1e-6)


def assert_shortcut_agrees(schema, cells):
    quick, slow = (
        parse_column(schema, column, USUAL_MARKS)
        for column in (ArrowColumn(pa.chunked_array([cells], pa.string())), Column(cells))
    )
    assert_allclose(quick.values, slow.values, rtol=1e-15)
    assert [list(doubt.rows) for doubt in quick.doubts] == [
        list(doubt.rows) for doubt in slow.doubts
    ]


NUMBERS = st.from_regex(r"[-+]?[0-9]{0,4}([.,][0-9]{0,4})?([eE][-+]?[0-9]{1,3})?", fullmatch=True)
SEPARATORS = [
    {},
    {".": "decimal"},
    {",": "thousands"},
    {",": "decimal"},
    *map(both_separators, ".,"),
]


@settings(max_examples=300)
@given(
    st.sampled_from([[], ["1"] * 40]),
    st.lists(
        NUMBERS.filter(bool) | st.sampled_from([None, "NA", "inf", "nan", "0x1A", " 1"]),
        min_size=1,
        max_size=4,
    ),
    st.sampled_from(SEPARATORS),
)
def test_whole_columns_of_numbers_are_read_as_their_cells_are(head, cells, separators):
    assert_shortcut_agrees(NumberColumn(name="x", separators=separators), cells := head + cells)
    quick = NumberSpelling(ArrowColumn(pa.chunked_array([cells], pa.string())))
    assert quick.shown == NumberSpelling(Column(cells)).shown


DATES = st.from_regex(
    r"[12][0-9]{3}-[01][0-2]-[0-3][01]"
    r"([T ][0-2][0-4](:[0-6]0(:[0-6]9(\.[0-9]{1,9})?)?)?(Z|[-+]0[0-9]:?[03]0)?)?",
    fullmatch=True,
)


@settings(max_examples=300)
@given(
    st.sampled_from([[], ["2024-01-01"] * 40]), st.lists(DATES | st.none(), min_size=1, max_size=3)
)
def test_whole_columns_of_dates_are_read_as_their_cells_are(head, cells):
    assert_shortcut_agrees(DateColumn(name="x", first_year=1950), head + cells)
