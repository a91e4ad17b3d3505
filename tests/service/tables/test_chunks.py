"""A file that is read in chunks gives what it gives when read whole, wherever the cuts fall."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from service.errors import InvalidError
from service.formats import reading
from service.formats.options import ReadOptions
from service.predictions import rows
from tests import outside_data
from tests.service.learning import Learnt, as_file, lines
from tests.service.saved_table import CLEAN, VARIANTS
from tests.service.tables.test_properties import Generated


@pytest.fixture
def read_both_ways(monkeypatch):
    def read(learnt, content, size=150, **options):
        whole = learnt.read(content, **options)
        with monkeypatch.context() as patch:
            patch.setattr(reading, "CHUNK_BYTES", size)
            patch.setattr(rows, "_NUMBERS_IN_A_BATCH", 7 * learnt.X.shape[1])
            X, warnings = learnt.read(content, **options)
        assert_array_equal(X, whole[0])
        assert sorted(warnings.split()) == sorted(whole[1].split())
        return X, warnings

    return read


@pytest.fixture(scope="module")
def customers():
    return Learnt(CLEAN)


@pytest.fixture(scope="module")
def prices():
    return Learnt(lines("price,size,label", np.arange(40) / 8, np.arange(40) % 7, "ab" * 20))


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_way_to_save_a_table(customers, read_both_ways, variant):
    assert len(read_both_ways(customers, VARIANTS[variant])[0]) >= 30


@pytest.mark.parametrize("seed", range(12))
def test_generated_tables(read_both_ways, seed):
    table = Generated(seed)
    labelled = [row | {"label": label} for row, label in zip(table.rows, table.labels, strict=True)]
    learnt = Learnt(table.csv(labelled), **table.options)
    X, _ = read_both_ways(learnt, table.csv(table.rows * 4), size=40 + 61 * seed)
    assert len(X) == 240


@pytest.mark.parametrize(
    ("name", "target"),
    [("algerian.csv", "Classes"), ("jma.csv", 1), ("laucnty16.csv", -1), ("mpg_2017.txt", "hwy")],
)
def test_published_files(read_both_ways, name, target):
    content = outside_data.path(f"published/{name}").read_bytes()
    learnt = Learnt(content, target, kernel="linear", C=0.01)
    assert len(read_both_ways(learnt, content, size=3001)[0]) >= len(learnt.X)


def test_chunks_are_many_and_number_their_rows(monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 500)
    with reading.read_in_chunks(as_file(lines("a", range(2000))), ReadOptions()) as chunks:
        tables = list(chunks)
    assert max(map(len, tables)) < 300
    assert all(table.row(0) == [str(table.first_row)] for table in tables)


def test_the_last_cell_settles_the_decimal_mark_of_the_first(prices, read_both_ways):
    content = lines("price;size", ["2,125", *[1] * 500, "2,5"], range(502), delimiter=";")
    assert read_both_ways(prices, content.replace(";", "\t"))[0][0, 0] == 2.125


@pytest.mark.parametrize("n_rows", range(200, 230, 3))
def test_notes_headers_and_totals_are_found_at_any_cut(prices, read_both_ways, n_rows):
    part = lines("price,size", [1.5] * n_rows, [2] * n_rows)
    content = (
        f"{part}\nSecond region,\n{part}{3 * n_rows},{4 * n_rows}\n\nSource: survey,\nNote: none,\n"
    )
    X, warnings = read_both_ways(prices, content)
    assert len(X) == 2 * n_rows + 1
    assert "4 rows skipped" in warnings
    assert "holds totals" in warnings


def test_a_key_that_a_whole_chunk_lacks_is_missing_there(prices, read_both_ways):
    records = [{"price": 1}] * 100 + [{"price": 2, "size": 3}]
    assert len(read_both_ways(prices, "\n".join(map(json.dumps, records)))[0]) == 101


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        (b"1,x", "Row 900, column 'size'.*line 902"),
        (b"1,2,3", "Line 902 has 3 values"),
        (b"1,\0", "Line 902 has a NUL"),
        (b"1,\xff", "line 902 is not valid utf-8"),
    ],
)
def test_a_late_fault_names_its_place_in_the_file(prices, monkeypatch, line, phrase):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 200)
    with pytest.raises(InvalidError, match=phrase):
        prices.read(b"price,size\n" + b"1,2\n" * 900 + line + b"\n1,2\n", encoding="utf-8")
