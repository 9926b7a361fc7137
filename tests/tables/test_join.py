"""Each forecast gets its own outcome from a second table, or the join is refused."""

import numpy as np
import pandas as pd
import pytest

from deccal.tables.columns import Columns
from deccal.tables.dataset import extract

DAYS = pd.date_range("2024-01-10", periods=5)
PANEL = pd.DataFrame({"date": DAYS.repeat(2), "shop": ["north", "south"] * 5, "f": 1.0, "y": np.arange(10.0)})
FORECASTS = PANEL.drop(columns="y")
NORTH = PANEL[PANEL.shop == "north"].drop(columns="f").rename(columns={"shop": "store"})
SAVED = {
    "csv": pd.DataFrame.to_csv,
    "parquet": pd.DataFrame.to_parquet,
    "saved again": lambda frame: frame.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "named": lambda frame: frame.rename_axis("ds").to_csv(),
    "day first": lambda frame: frame.to_csv(date_format="%d/%m/%Y"),
}


@pytest.fixture
def joined(table):
    def outcomes(forecasts, truth, on=None, **roles):
        tables = [
            table(each.to_csv(index=False) if isinstance(each, pd.DataFrame) else each) for each in (forecasts, truth)
        ]
        columns = Columns(form="point", forecast=("f",), outcome=("y",), roles=roles)
        return extract(tables[0], columns, tables[1], on).outcomes.tolist()

    return outcomes


@pytest.mark.parametrize("roles", [{"series": "shop"}, {"by": "shop"}, {}])
def test_a_key_under_another_name_must_be_paired(joined, refusal, roles):
    assert "--on shop=store" in refusal(joined, FORECASTS, NORTH, **roles)


def test_a_paired_key_gives_each_series_its_own(joined):
    truth = PANEL[::-1].drop(columns="f").rename(columns={"shop": "store"})
    assert joined(FORECASTS, truth, {"shop": "store"}, series="shop") == PANEL.y.tolist()


def test_series_that_follow_each_other_do_not_get_one_series_outcomes(joined, refusal):
    assert "--on shop=store" in refusal(joined, FORECASTS.iloc[[0, 2, 5, 7]], NORTH, series="shop")


def test_outcomes_that_lack_any_column_of_the_series_are_refused(joined, refusal):
    assert "differ in 'shop'" in refusal(joined, FORECASTS, NORTH[["date", "y"]], series="shop")
    items = pd.concat([FORECASTS.assign(item=1), FORECASTS.assign(item=2)])
    assert "differ in 'item'" in refusal(joined, items, PANEL.drop(columns="f"), series=("shop", "item"))


def test_one_days_outcomes_do_not_serve_all_days(joined, refusal):
    latest = PANEL.tail(2).drop(columns="f").rename(columns={"date": "day"})
    assert "differ in 'date'" in refusal(joined, FORECASTS, latest, series="shop", time="date")


def test_rival_forecasts_share_an_outcome(joined):
    rivals = FORECASTS.drop(columns="shop").assign(model=["ets", "arima"] * 5, promoted=["yes", "no"] * 5)
    truth = NORTH.assign(sold_out="no")
    assert joined(rivals, truth, by="model") == NORTH.y.repeat(2).tolist()


def test_an_id_is_enough(joined):
    rows = PANEL.assign(id=range(10))
    assert joined(rows.drop(columns="y"), rows[["id", "y"]][::-1], series="shop", time="date") == PANEL.y.tolist()


@pytest.mark.parametrize("first", SAVED)
@pytest.mark.parametrize("second", SAVED)
def test_an_index_of_dates_is_matched_however_it_was_saved(joined, first, second):
    rows = pd.DataFrame({"f": 1.0, "y": np.arange(5.0)}, DAYS)
    assert joined(SAVED[first](rows[["f"]][2:]), SAVED[second](rows[["y"]][::-1])) == [2, 3, 4]


@pytest.mark.parametrize("form", ["csv", "parquet"])
@pytest.mark.parametrize("shops", [["north", "south"], [7, 8]])
@pytest.mark.parametrize("names", [[None, None], ["shop", None]])
def test_an_index_of_series_and_periods(joined, form, shops, names):
    index = pd.MultiIndex.from_product([shops, pd.period_range("2024-01-01", periods=3, freq="W")], names=names)
    rows = pd.DataFrame({"f": 1.0, "y": np.arange(6.0)}, index)
    roles = {"series": "shop", "time": "index"} if names[0] else {"series": "level_0", "time": "level_1"}
    assert joined(SAVED[form](rows[["f"]]), rows[["y"]][::-1].to_csv(), **roles) == rows.y.tolist()


@pytest.mark.parametrize("forecasts", [",f,\n2024-01-11,1,\n", "f,price,\n1,2,2024-01-11\n"])
def test_an_index_may_stand_anywhere_and_a_trailing_separator_makes_none(joined, forecasts):
    assert joined(forecasts, ",y\n2024-01-10,5\n2024-01-11,6\n", time="index") == [6]


def test_row_numbers_are_no_key(joined, refusal):
    assert "share no column" in refusal(joined, PANEL[["f"]].to_csv(), PANEL[["y"]].to_csv())
    assert "share no column" in refusal(joined, PANEL[["f"]].to_csv(), PANEL[["y"]].reset_index())


def test_the_time_says_which_dates_meet_the_index(joined, refusal):
    forecasts = pd.DataFrame({"made": DAYS[:3], "due": DAYS[2:], "f": 1.0})
    truth = pd.DataFrame({"y": np.arange(5.0)}, DAYS).to_csv()
    assert "'index'" in refusal(joined, forecasts, truth)
    assert joined(forecasts, truth, time="due") == joined(forecasts, truth, {"due": "index"}) == [2, 3, 4]


def test_a_month_meets_its_first_day_only_in_a_table_of_months(joined, refusal):
    forecasts = pd.DataFrame({"f": 1.0}, pd.period_range("2024-01", periods=3, freq="M")).to_csv()
    monthly, daily = (
        pd.DataFrame({"y": range(90)}, pd.date_range("2024", periods=90, freq=each)) for each in ("MS", "D")
    )
    assert joined(forecasts, monthly.to_csv()) == [0, 1, 2]
    assert "no outcome for 3 of 3" in refusal(joined, forecasts, daily.to_csv())


def test_times_with_a_zone_meet_only_their_like(joined, refusal):
    rows = pd.DataFrame({"f": 1.0, "y": np.arange(5.0)}, pd.date_range("2024", periods=5, freq="h", tz="Europe/Oslo"))
    assert joined(rows[["f"]].to_csv(), rows[["y"]].tz_convert("UTC").to_parquet()) == rows.y.tolist()
    assert "no outcome for 5 of 5" in refusal(joined, rows[["f"]].to_csv(), rows[["y"]].tz_localize(None).to_csv())


def test_a_long_table_keeps_its_index_of_dates(table):
    long = pd.DataFrame({"quantile_level": [0.1, 0.9] * 5, "predicted": range(10)}, DAYS.repeat(2))
    truth = pd.DataFrame({"observed": np.arange(5.0)}, DAYS)[::-1]
    data = extract(table(long.to_csv()), Columns(), table(truth.to_csv()))
    assert data.values[:, 0].tolist() == [0, 2, 4, 6, 8]
    assert data.outcomes.tolist() == [0, 1, 2, 3, 4]
