"""Steps are counted along the times that each series has, also beyond those that a fit saw."""

import datetime
import zoneinfo

import numpy as np
import pandas as pd
import pytest

import deccal
from deccal.core import inputs
from deccal.data.batch import in_memory
from deccal.data.dating import as_learnt, horizons_of
from deccal.data.numbered import number_of, seconds_of
from deccal.data.path_steps import steps_along_paths
from deccal.data.reading import read_batch
from deccal.data.surveying import calendar_of, with_sound_times

AHEAD = 4


def every(step, start="2024-01-01", count=80, **more):
    return pd.date_range(start, periods=count, freq=step, **more)


def opening_hours(start, days, zone=None):
    hours = every("h", start, 24 * days, tz=zone)
    return hours[(hours.hour >= 9) & (hours.hour < 17) & (hours.day_of_week < 6)]


def without(times, wrong):
    return times[~wrong(times)]


def paths(calendars, begin=0.0, end=1.0):
    """From each time in that part of each calendar, the next few."""
    rows = [
        (f"s{series}", times[start], times[start + step], step)
        for series, times in enumerate(map(list, calendars))
        for start in range(int(begin * (len(times) - AHEAD)), int(end * (len(times) - AHEAD)))
        for step in range(1, AHEAD + 1)
    ]
    return pd.DataFrame(rows, columns=["series", "origin", "time", "step"])


def roles(table):
    return {role: table[role] for role in ("series", "origin", "time")}


def batch_of(table):
    return read_batch(deccal.Point(np.zeros(len(table))), np.zeros(len(table)), **roles(table))


def learnt(table):
    rows, spelling = with_sound_times(in_memory(batch_of(table)))
    return calendar_of(rows, rows.draw(30_000, np.random.default_rng(0)), spelling)


def steps(calendar, table):
    return steps_along_paths(calendar, as_learnt(calendar, batch_of(table))).tolist()


def fiscal(weeks):
    return pd.Timestamp("2020-02-01") + pd.to_timedelta(7 * np.cumsum(weeks), "D")


CALENDARS = {
    "days": [every("D")],
    "working days": [every("B")],
    "working days in London": [every("B", "2024-01-15", tz="Europe/London")],
    "working days in Auckland": [every("B", "2024-02-15", tz="Pacific/Auckland")],
    "some shops closed on Sundays": [every("D"), every("D"), without(every("D"), lambda t: t.day_of_week == 6)],
    "working days with a short history": [every("B", count=16)],
    "other weekends": [every("B"), without(every("D"), lambda t: t.day_of_week.isin([4, 5]))],
    "three days a week": [without(every("D", count=150), lambda t: ~t.day_of_week.isin([0, 2, 4]))],
    "two days a week": [without(every("D", count=150), lambda t: ~t.day_of_week.isin([1, 4]))],
    "opening hours": [opening_hours("2024-01-01", 40)],
    "opening hours with a short history": [opening_hours("2024-01-01", 6)],
    "opening hours that saw one weekend": [opening_hours("2024-01-03", 18)],
    "opening hours into summer time": [opening_hours("2024-03-01", 40, "Europe/Berlin")],
    "opening hours out of summer time": [opening_hours("2024-10-01", 44, "America/New_York")],
    "opening hours that saw a change": [opening_hours("2024-03-20", 50, "Europe/Berlin")],
    "hours in a zone": [every("h", "2024-10-24 12:00", tz="Europe/Berlin")],
    "wall-clock hours": [every("h", "2024-03-28 12:00", tz="Europe/Berlin").tz_localize(None)],
    "wall-clock quarters of an hour": [every("15min", "2024-03-09 12:00", tz="America/New_York").tz_localize(None)],
    "weeks that end on different days": [every("7D", f"2024-01-0{day}") for day in (1, 3, 6)],
    "fortnights in turn": [every("14D", f"2024-01-0{day}") for day in (1, 8)],
    "days beside weeks": [every("D"), every("7D")],
    "numbered weeks in turn": [np.arange(day, 400, 7) for day in (0, 2, 4)],
    "4-4-5": [fiscal([4, 4, 5] * 20)],
    "5-4-4 with a 53rd week": [fiscal([5, 4, 4] * 15 + [5, 4, 5] + [5, 4, 4] * 4)],
    "months": [every("MS")],
    "last working days of months": [every("BME")],
    "months that close on different days": [every("MS"), every("MS") + pd.Timedelta(days=14)],
    "202452": [every("W-MON", "2020-06-01").strftime("%G%V").astype(int)],
    "202401": [every("MS").strftime("%Y%m").astype(int)],
    "20240131": [every("B").strftime("%Y%m%d").astype(int)],
    "1.2024": [every("MS", "2018-01-01").strftime("%m.%Y").astype(float)],
}


@pytest.mark.parametrize("name", CALENDARS)
def test_later_paths_are_counted_along_their_series_times(name):
    later = paths(CALENDARS[name], 0.5)
    assert steps(learnt(paths(CALENDARS[name], 0, 0.5)), later) == later.step.tolist()


@pytest.mark.parametrize("name", CALENDARS)
def test_a_hole_stays_a_hole(name):
    later = paths(CALENDARS[name], 0.5)
    later = later[later.step != 2]
    assert steps(learnt(paths(CALENDARS[name], 0, 0.5)), later) == later.step.tolist()


@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "W", "B"])
def test_cutoffs_may_fall_anywhere_between_times(frequency):
    times = every(frequency, "2015-01-01", 400)
    cutoffs = pd.date_range(times[3], times[300], periods=200)
    rows = [("a", cut, *each[::-1]) for cut in cutoffs.floor("D") for each in enumerate(times[times > cut][:4], 1)]
    table = pd.DataFrame(rows, columns=["series", "origin", "time", "step"]).drop_duplicates()
    calendar = learnt(table[:400])
    assert horizons_of(calendar, batch_of(table)).tolist() == table.step.tolist()
    late = table[table.step > 1]
    assert steps(calendar, late) == late.step.tolist()


def test_a_day_that_is_usually_closed_counts_where_a_path_has_it():
    path = paths([every("D", "2025-01-02", 5)])
    assert steps(learnt(paths([every("B")])), path) == [1, 2, 3, 4]


def test_working_days_are_learnt_from_paths_that_lie_far_apart():
    days = every("B", count=400)
    past = paths([days])
    later = paths([every("B", "2026-01-01")])
    assert steps(learnt(past[past.origin.isin(days[::21])]), later) == later.step.tolist()


def test_days_that_are_missing_by_chance_make_no_pattern(rng):
    past = paths([every("D", count=60)] * 50)
    past = past[(past.step == 1) & (rng.random(len(past)) < 0.8)]
    later = paths([every("D", "2025-01-01", 14)] * 50)
    assert horizons_of(learnt(past), batch_of(later)).tolist() == later.step.tolist()


def test_a_wall_clock_may_show_an_hour_twice():
    hours = every("h", "2024-10-27 00:00", 5, tz="Europe/Berlin").tz_localize(None)
    assert steps(learnt(paths([every("h")])), paths([hours])) == [1, 2, 3, 4]


def test_a_holiday_of_every_year_is_no_hole():
    days = without(every("D", "2021-06-01", 1000), lambda t: t.strftime("%m%d") == "1225")
    path = paths([days[days >= "2023-12-23"][:5]])
    assert steps(learnt(paths([days[days < "2023-06-01"]])), path) == [1, 2, 3, 4]


def test_a_working_day_that_all_paths_pass_over_is_no_hole():
    later = paths([without(every("B", "2025-04-07", 20), lambda t: t.day.isin([18, 21]))])
    calendar = learnt(paths([every("B")]))
    assert steps(calendar, later) == later.step.tolist()
    assert steps(calendar, later[later.origin == "2025-04-16"]) == [1, 4, 5, 6]


@pytest.mark.parametrize("text", ["202401", "20240101", "01.2024", "1.2024", "2024-01", "2024-01-01/2024-01-07"])
def test_text_spells_a_date(text):
    assert inputs.times([text], "time") == inputs.times([datetime.date(2024, 1, 1)], "time")


def test_the_hour_that_repeats_in_a_zone_is_two_times():
    first = datetime.datetime(2024, 10, 27, 2, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
    assert np.diff(inputs.times([first, first.replace(fold=1)], "time")) == 3600


def test_a_count_that_passes_numbers_like_dates_stays_a_count():
    calendar = learnt(paths([np.arange(199_950, 200_000)]))
    assert not calendar.dated
    assert steps(calendar, paths([np.arange(200_001, 200_006)])) == [1, 2, 3, 4]


def test_one_number_that_is_no_date_among_dates_is_refused():
    table = paths(CALENDARS["20240131"])
    table.loc[100, "time"] = 20240231
    with pytest.raises(deccal.InputError, match="20240231, which is no date") as caught:
        learnt(table)
    assert caught.value.row == 100


def test_weeks_as_numbers_are_their_mondays():
    mondays = every("W-MON", "1999-01-04", 1600)
    numbers = mondays.strftime("%G%V").astype(int).to_numpy(np.float64)
    seconds = seconds_of(numbers, "yyyyww")
    assert seconds.tolist() == inputs.times(mondays, "time").tolist()
    assert [number_of(each, "yyyyww") for each in seconds] == numbers.tolist()


@pytest.mark.parametrize("fitted_as", ["numbers", "dates", "no times"])
def test_weeks_as_numbers_give_what_dates_give_at_the_turn_of_the_year(rng, fitted_as):
    dates = every("W-MON", "2023-01-09", 52).repeat(4)
    numbers = dates.strftime("%G%V").astype(int)
    outcomes = rng.normal(100, 5, len(dates)) + np.arange(len(dates)) / 4
    forecast = deccal.Point(np.full(len(dates), 100))

    def means(first, later):
        model = deccal.calibrate(forecast[:-16], outcomes[:-16], time=None if fitted_as == "no times" else first[:-16])
        model = model.update(forecast[-16:-4], outcomes[-16:-4], time=later[-16:-4])
        return model.predict(forecast[-4:], time=later[-4:]).mean().tolist()

    assert numbers[-1] == 202401
    assert means(numbers if fitted_as == "numbers" else dates, numbers) == means(dates, dates)


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([100 * year + period for year in (2022, 2023) for period in range(1, 14)], "202213, which is no date"),
        (every("W-MON", "2023-01-02").strftime("%G%V").astype(int).union([202353]), "202353, which is no date"),
        ([10 * year + quarter for year in range(2015, 2024) for quarter in (1, 2, 3, 4)], "2024-Q1"),
        (every("D", "2023-12-01").strftime("%Y%j").astype(int), "days of the year"),
        (every("h").strftime("%Y%m%d%H").astype(int), "hours"),
        (every("W-MON", "2023-01-02").strftime("%V.%G").astype(float), "2024-W05"),
        (every("MS").strftime("%Y.%m").astype(float), "months or weeks"),
    ],
)
def test_other_numbers_that_jump_with_the_year_are_refused(times, words):
    ones = np.ones(len(times))
    with pytest.raises(deccal.InputError, match=words):
        deccal.calibrate(deccal.Point(ones), ones, time=np.array(times))


@pytest.mark.parametrize("start", [0, 1950, 19_700, 45_000, 1_700_000_000])
@pytest.mark.parametrize("step", [0.25, 0.5, 1, 7, 3600])
def test_a_count_stays_a_count(start, step):
    assert not learnt(paths([start + step * np.arange(60)])).dated


@pytest.mark.slow
def test_a_saved_model_keeps_its_calendar(tmp_path, rng):
    calendars = [each.strftime("%Y%m%d").astype(int) for each in CALENDARS["some shops closed on Sundays"]]
    past = paths(calendars, 0, 0.5)
    later = paths(calendars, 0.6)
    model = deccal.calibrate(deccal.Point(np.full(len(past), 100)), rng.normal(100, 5, len(past)), **roles(past))
    model.save(tmp_path / "m.deccal")
    model = deccal.load(tmp_path / "m.deccal")
    forecast = deccal.Point(np.full(len(later), 100))
    assert model.predict(forecast, **roles(later)).total(AHEAD).mean() == pytest.approx(100 * AHEAD, rel=0.03)
    holed = later[(later.series == "s0") & (later.time != 20240303)]  # a Sunday, on which this shop is open
    with pytest.raises(deccal.InputError, match="'s0' from the origin 2024-02-28 lacks period 4"):
        model.predict(deccal.Point(np.full(len(holed), 100)), **roles(holed)).total(AHEAD)
    assert model.update(forecast, rng.normal(100, 5, len(later)), **roles(later)).last_update.rows == len(later)


@pytest.mark.slow
def test_a_backtest_takes_months_as_numbers(rng):
    table = paths([every("MS", "2020-01-01", 30).strftime("%Y%m").astype(int)] * 2)
    forecast = deccal.Point(np.full(len(table), 100))
    loss = deccal.loss("newsvendor", under=4, over=1)
    found = deccal.backtest(forecast, rng.normal(100, 5, len(table)), loss, start=202111, total=3, **roles(table))
    assert (found.first, found.left_out) == ("202201", 0)
