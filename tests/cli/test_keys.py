"""A key or a context column means the same through every door."""

import datetime
import decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import deccal

QUICK = {"rounds": {"max": 0}}
SAVED = Path(__file__).parent / "saved"
KEYS = {
    "sku": ["1/2 loaf", "a / b"],
    "sale": [True, False],
    "at": [datetime.datetime(2024, 1, 2, 10, 30), datetime.datetime(2024, 1, 3)],
}
NEW = pl.DataFrame({**KEYS, "f": 100.0})


def history():
    """The first key's outcomes are 20 above the forecast, and the second's 20 below."""
    rng = np.random.default_rng(0)
    f = rng.normal(100, 10, 400)
    return pl.concat([NEW] * 200).with_columns(f=f, y=rng.normal(f + np.tile([20, -20], 200)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("maker", ["command", "python", "release-command", "release-python"])
@pytest.mark.slow
def test_keys_with_slashes_booleans_and_times_match_across_doors(cli, maker):
    path, rows = SAVED / f"{maker}.deccal" if "release" in maker else "m", history()
    if maker == "command":
        rows.write_csv("t.csv")
        assert cli("fit t.csv --point f --outcome y --by sku,sale,at --set rounds.max=0 -o m").status == 0
    elif maker == "python":
        deccal.calibrate(deccal.Point(rows["f"]), rows["y"], by=rows[list(KEYS)], config=QUICK).save("m")
    means = deccal.load(path).predict(deccal.Point(NEW["f"]), by=NEW[list(KEYS)]).mean()
    assert means == pytest.approx([120, 80], abs=1)
    NEW.write_csv("n.csv")
    NEW.write_parquet("n.parquet")
    for table in ("n.csv", "n.parquet"):
        ended = cli(f"predict '{path}' {table} --point f --by sku,sale,at --mean")
        assert (ended.table["calibrated_mean"].to_numpy(), ended.err) == (pytest.approx(means), "")


@pytest.mark.slow
def test_a_slash_in_one_column_is_not_the_mark_between_two(cli):
    history().with_columns(a=np.tile(["x / y", "x"], 200), b=np.tile(["z", "y / z"], 200)).write_csv("t.csv")
    assert cli("fit t.csv --point f --outcome y --by a,b --set rounds.max=0 -o m").status == 0
    assert len(deccal.load("m").summaries) == 2


def dated_history():
    """Dates and decimals in object columns, which the first release took for categories."""
    rng = np.random.default_rng(0)
    day, price, f = rng.integers(2, size=600), rng.integers(2, size=600), rng.normal(size=600)
    days = [datetime.date(2024, 1, 1 + each) for each in day]
    context = pd.DataFrame({"day": days, "price": [decimal.Decimal(f"{each}.50") for each in price]})
    return deccal.Point(f), rng.normal(f + 4 * day + 4 * price), context


@pytest.mark.slow
def test_a_model_keeps_the_categories_that_it_was_fitted_with():
    (raw, y, context), model = dated_history(), deccal.load(SAVED / "release-dates.deccal")
    means = model.predict(raw, context=context).mean()
    assert means == pytest.approx(model.predict(raw, context=context.astype(str)).mean())
    assert np.std(means - y) < 1.5
    scores = [model.audit(raw, y + 0.01, context=each).score for each in (context, context.astype(str))]
    assert scores[0] == pytest.approx(scores[1])
