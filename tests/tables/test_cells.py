import datetime

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from deccal.tables.cells import read_keys, read_numbers
from deccal.tables.source import open_table, read_table
from deccal.tables.times import read_times


def column(*cells, separator=","):
    return f"f{separator}other\n" + "".join(f'"{cell}"{separator}x\n' for cell in cells)


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1e3", " +2 ", ".5", "-inf"], ",", [1000, 2, 0.5, -np.inf]),
        (["1,234.5", "1,234", "12,34,567.5"], ",", [1234.5, 1234, 1234567.5]),
        (["1.234,5", "1.234", "1,234"], ";", [1234.5, 1234, 1.234]),
        (["1\u00a0234,5", "1 000"], ";", [1234.5, 1000]),
        (["1'234.5"], ";", [1234.5]),
        (["0,123", "1,5E-3"], ",", [0.123, 0.0015]),
        (["1.234"], ",", [1.234]),
        (["\u22121.5", "(2)", "3-", "０．５"], ",", [-1.5, -2, -3, 0.5]),
        (["", "NA", "n/a", "NaN", "NULL", "None", "#N/A", ".", "1"], ",", [np.nan] * 8 + [1]),
    ],
)
def test_numbers(table, cells, separator, expected):
    assert_array_equal(read_numbers(table(column(*cells, separator=separator)), [0])[:, 0], expected)


@pytest.mark.parametrize("cell", ["about 3", "12%", "$5", "-", "#DIV/0!", "1,23,4", "1.2.3", "1 2", "2²"])
def test_a_cell_that_is_no_number_is_named(table, refusal, cell):
    message = refusal(read_numbers, table(column("1.5", cell)), [0])
    assert f"table.csv, line 3, column 'f': {cell!r} is not a number" in message


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", ","), ("1.234", "\t")])
def test_an_ambiguous_number_needs_the_decimal_mark(table, refusal, cell, separator):
    content = column(cell, "7", separator=separator)
    assert "--decimal" in refusal(read_numbers, table(content), [0])
    values = {mark: read_numbers(table(content, decimal=mark), [0])[0, 0] for mark in ".,"}
    assert values.pop(cell[1]) == 1.234
    assert list(values.values()) == [1234]


def test_other_columns_settle_the_mark_only_when_that_is_plausible(table, refusal):
    assert read_numbers(table("f;g\n1.234;0,5\n"), [0]).item() == 1234
    assert read_numbers(table('f,ids\n1.234,"3,4"\n'), [0]).item() == 1.234
    assert "--decimal" in refusal(read_numbers, table("f\tids\n1.234\t3,4\n"), [0])


def test_a_later_batch_settles_the_mark_of_the_first(saved):
    with open_table(saved(column("1.234", "2", "0,5", separator=";"))) as source:
        assert [read_numbers(batch, [0]).item() for batch in source.batches(1)] == [1234, 2, 0.5]


def test_a_later_batch_may_not_change_the_mark(saved, refusal):
    with open_table(saved(column("0,5", "2.5", separator=";"))) as source:
        early, late = source.batches(1)
        assert read_numbers(early, [0]).item() == 0.5
        assert "line 3, column 'f': '2.5' does not fit ','" in refusal(read_numbers, late, [0])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((day, "2024-01-31") for day in ("2024-01-31", "2024/1/31", "31/01/2024", "1/31/2024", "31.01.2024")),
        *((day, "2024-01-31") for day in ("31 Jan 2024", "31-JAN-2024", "Wed, January 31st, 2024")),
        *((month, "2024-04-01") for month in ("2024-04", "Apr 2024", "04/2024", "2024-Q2")),
        *((day, "2024-01-31") for day in ("31-Jan-24", "31jan2024", "Jan 31, 24", "2024-W05-3", "2024-01-30 24:00")),
        *((month, "2024-04-01") for month in ("Apr-24", "April 2024", "2024M04", "Q2 2024", "2024-W14", "2024W14")),
        *((start, "2024-04-01") for start in ("04.2024", "4.2024", "2024-04-01/2024-04-07")),
        ("2020-W53", "2020-12-28"),
        ("1 Sept 1999", "1999-09-01"),
        ("20240131T9:05:00,5 UTC", "2024-01-31T09:05:00.5"),
        ("2024-01-31 23:30-00:30", "2024-02-01T00:00"),
        ("2024-01-31T14:30:05.25", "2024-01-31T14:30:05.25"),
        ("1/31/2024 2:30 PM", "2024-01-31T14:30"),
        ("1/31/2024 12:30 am", "2024-01-31T00:30"),
        ("2024-01-31 14:30:00Z", "2024-01-31T14:30"),
        ("2024-01-31T14:30:00+05:30", "2024-01-31T09:00"),
        ("2024-01-31 23:30-0100", "2024-02-01T00:30"),
    ],
)
def test_dates(table, cell, expected):
    assert_array_equal(read_times(table(column(cell, "NA")), 0), np.array([expected, "NaT"], "datetime64[us]"))


def test_a_decimal_like_a_month_is_a_number_in_context_and_a_wrong_month_is_refused(table, refusal):
    assert read_times(table(column("1.2024", "1.2031")), 0, is_context=True).tolist() == [1.2024, 1.2031]
    assert "line 4" in refusal(read_times, table(column("11.2024", "12.2024", "13.2024")), 0)


@pytest.mark.parametrize("cell", ["01/02/2024", "01.02.2024", "1/2/24"])
def test_day_and_month_are_never_guessed(table, refusal, cell):
    assert "--day-first or --month-first" in refusal(read_times, table(column(cell)), 0)
    assert read_times(table(column(cell), day_first=True), 0)[0] == np.datetime64("2024-02-01")
    assert read_times(table(column(cell), day_first=False), 0)[0] == np.datetime64("2024-01-02")


def test_one_order_of_day_and_month_holds_for_all_batches(saved, refusal):
    with open_table(saved(column("01/02/2024", "13/02/2024", "02/14/2024"))) as source:
        early, _, late = source.batches(1)
        assert read_times(early, 0)[0] == np.datetime64("2024-02-01")
        assert "line 4" in refusal(read_times, late, 0)


@pytest.mark.parametrize(
    "cell", ["2024-02-30", "2024-01-01 25:00", "2024-01-01 13:00 pm", "soon", "5", "2021-W53", "24-Jan", "2024"]
)
def test_impossible_dates_are_named(table, refusal, cell):
    assert f"line 3, column 'f': {cell!r}" in refusal(read_times, table(column("2024-01-01", cell)), 0)


def test_times_with_and_without_a_zone_do_not_mix(table, refusal):
    assert "no time zone" in refusal(read_times, table(column("2024-01-01 10:00Z", "2024-01-01 11:00")), 0)


def test_steps_are_times_too(table):
    assert read_times(table(column("10", "9")), 0).tolist() == [10, 9]


def test_only_an_empty_key_is_missing(table):
    keys = read_keys(table(column("NA", "None", "", "007", "7", "7.0", " TRUE ", "1.000")), 0)
    assert keys.tolist() == ["NA", "None", None, "007", "7", "7", "true", "1.000"]


def test_parquet_and_text_give_the_same_keys_and_times(table, tmp_path):
    day = datetime.datetime(2024, 1, 2)
    frame = pl.DataFrame({"a": [1.0, np.nan], "b": [True, None], "c": [day.date(), None], "d": [day, None]})
    frame.write_parquet(tmp_path / "t.parquet")
    typed, text = read_table(tmp_path / "t.parquet"), table("a,b,c,d\n1,True,2024-01-02,2024-01-02\n,,,\n")
    for position in range(4):
        assert read_keys(typed, position).tolist() == read_keys(text, position).tolist()
    for position in (2, 3):
        assert_array_equal(read_times(typed, position), read_times(text, position))
