"""A folder's files are one table, whichever program wrote each."""

import datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import deccal
from deccal.dask.folders import read_folder
from deccal.dask.partitions import table_of
from deccal.tables.cells import read_keys
from deccal.tables.times import read_times

DAY = datetime.datetime(2024, 1, 31)
CODES = pa.array(["7", "8"])


def rows_of(folder):
    return table_of(read_folder(str(folder)).compute(scheduler="sync"), "folder", 0)


def stored(folder, *columns):
    for number, column in enumerate(columns):
        pq.write_table(pa.table({"key": column}), folder / f"{number}.parquet")
    return rows_of(folder)


@pytest.mark.parametrize(
    "other",
    [
        CODES,
        CODES.cast(pa.large_string()),
        CODES.cast(pa.binary()),
        CODES.cast(pa.int16()),
        CODES.cast(pa.float64()),
        pa.array(pd.Categorical(["7", "8"], ordered=True)),
    ],
    ids=lambda each: str(each.type),
)
def test_a_key_may_have_another_type_in_each_file(tmp_path, other):
    table = stored(tmp_path, CODES.dictionary_encode(), other, pa.nulls(1))
    assert read_keys(table, 0).tolist() == ["7", "8", "7", "8", None]


@pytest.mark.parametrize("other", [pa.array([DAY], pa.timestamp("ns")), pa.array(["2024-01-31"])])
def test_so_may_a_time(tmp_path, other):
    assert read_times(stored(tmp_path, pa.array([DAY.date()]), other), 0).tolist() == [DAY, DAY]


def test_zones_may_differ_but_not_be_absent_from_some(tmp_path):
    zoned = [pa.array([DAY], pa.timestamp("us", zone)) for zone in ("UTC", "Asia/Tokyo")]
    assert read_times(stored(tmp_path, *zoned), 0).tolist() == [DAY, DAY]
    with pytest.raises(deccal.InputError, match=r"'key' is stored as .*0\.parquet, and as .*1\.parquet"):
        stored(tmp_path, zoned[0], pa.array([DAY]))


def test_a_named_index_is_a_column_however_it_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("deccal.dask.folders._PARTITION_BYTES", 1)
    pd.DataFrame({"f": 1.0}, pd.RangeIndex(10, 20, 2, name="step")).to_parquet(tmp_path / "a.parquet", row_group_size=2)
    pd.DataFrame({"f": 1.0}, pd.Index([21, 25, 26], name="step")).to_parquet(tmp_path / "b.parquet")
    table = rows_of(tmp_path)
    assert table.header == ("f", "step")
    assert table.cells(1).to_list() == [10, 12, 14, 16, 18, 21, 25, 26]


@pytest.mark.parametrize("index", [pd.DatetimeIndex([DAY]), pd.PeriodIndex([DAY], freq="D")])
def test_an_unnamed_index_is_kept_if_it_has_dates(tmp_path, index):
    pd.DataFrame({"f": 1.0}, index).to_parquet(tmp_path / "a.parquet")
    assert read_times(rows_of(tmp_path), 1).tolist() == [DAY]


def test_a_file_whose_rows_are_damaged_is_named(tmp_path):
    whole = pd.DataFrame({"f": range(100)}).to_parquet()
    (tmp_path / "a.parquet").write_bytes(whole[:4] + b"\x07" * 50 + whole[54:])
    with pytest.raises(deccal.InputError, match=r"a\.parquet is a damaged"):
        rows_of(tmp_path)
