"""A mistyped date is refused or left out, and a real pause is not."""

import numpy as np
import pandas as pd
import pytest

import deccal
from deccal.data.batch import in_memory
from deccal.data.calendar import Calendar
from deccal.data.reading import read_batch
from deccal.data.rows import count
from deccal.data.surveying import with_sound_times

DAY = 86_400.0


def after(step, rows_by_day):
    """Days are counted from the last one learnt."""
    calendar = Calendar.of(np.arange(-50, 1) * step * DAY, None, True, 0.0)
    return calendar.after(np.array(list(rows_by_day)) * DAY, np.array(list(rows_by_day.values())), None)


@pytest.mark.parametrize(
    ("step", "rows_by_day"),
    [
        (1, {366: 20}),
        (1, dict.fromkeys(range(366, 373), 20)),
        (7, {372: 20}),
        (30, {395: 20}),
        (91, {456: 20}),
        (1, {1: 19, 32: 1}),
        (1, {1: 1, 2: 1, 64: 1}),
        (7, {7: 19, 68: 1}),
        (30, {30: 19, 122: 1}),
    ],
)
def test_an_update_refuses_a_wrong_year_or_month(step, rows_by_day):
    with pytest.raises(deccal.InputError, match="If the pause is real"):
        after(step, rows_by_day)


@pytest.mark.parametrize(
    ("step", "rows_by_day"),
    [
        (7, {42: 20}),
        (1, {90: 20}),
        (1, {1: 20, 2: 20, 3: 20, 45: 20}),
        (1, {1: 1, 2: 1, 3: 1, 45: 1}),
        (1, {-4000: 100, -3: 100, 45: 3}),
        (30, {120: 20}),
        (365, {730: 20}),
    ],
)
def test_an_update_takes_a_real_pause_and_late_rows(step, rows_by_day):
    assert after(step, rows_by_day).last == max(rows_by_day) * DAY


def kept(days):
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    batch = read_batch(deccal.Point(np.zeros(len(days))), np.zeros(len(days)), time=time)
    return count(with_sound_times(in_memory(batch))[0])


@pytest.mark.parametrize("wrong", [[140], [465], [465] * 5, [300, 7000], [-36_000], list(range(465, 470))])
def test_a_fit_leaves_out_far_off_times(wrong):
    with pytest.warns(deccal.DeccalWarning, match="mistyped") as caught:
        assert kept(np.r_[np.arange(100).repeat(5), wrong]) == 500
    assert caught[0].message.row == 500


@pytest.mark.parametrize("later", [[140] * 5, list(range(200, 210)) * 5, list(range(500, 530)) * 5])
def test_a_fit_keeps_the_rows_after_a_real_pause(later):
    assert kept(np.r_[np.arange(100).repeat(5), later]) == 500 + len(later)


@pytest.mark.slow
def test_a_backtest_goes_on_after_a_long_pause(rng):
    time = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.r_[0:40, 500:504].repeat(3), "D")
    loss = deccal.loss("newsvendor", under=4, over=1)
    found = deccal.backtest(deccal.Point(np.full(132, 100)), rng.normal(100, 5, 132), loss, time=time, start=time[114])
    assert found.rows == 18
