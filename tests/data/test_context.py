"""Context is read alike from each library's frames and columns."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from deccal.data.context import read_context

FRAME = pd.DataFrame(
    {
        "count": pd.array([1, None, 3], "Int64"),
        "shop": ["a", None, "b"],
        "open": pd.array([True, None, False], "boolean"),
        "day": [datetime.datetime(1970, 1, 2), None, datetime.datetime(1970, 1, 3)],
        "zone": pd.Categorical(["7", None, "8"]),
    }
)
WANTED = {
    "count": [1, np.nan, 3],
    "shop": ["a", None, "b"],
    "open": ["1", None, "0"],
    "day": [86400, np.nan, 172800],
    "zone": ["7", None, "8"],
}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table], ids=["pandas", "polars", "arrow"])
def test_frames_and_their_columns_give_numbers_and_keys(convert):
    frame = convert(FRAME)
    np.testing.assert_equal({name: each.tolist() for name, each in read_context(frame, 3).items()}, WANTED)
    for name, wanted in WANTED.items():
        np.testing.assert_equal([each.tolist() for each in read_context(frame[name], 3).values()], [wanted])


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def test_categories_of_large_numbers_keep_every_digit(convert):
    frame = pd.DataFrame({"sku": pd.Categorical.from_codes([0, -1, 1], [2**60, 2**60 + 1])})
    assert read_context(convert(frame), 3)["sku"].tolist() == [str(2**60), None, str(2**60 + 1)]
