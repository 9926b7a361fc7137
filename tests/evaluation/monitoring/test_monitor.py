import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats

import deccal
from deccal.data.reading import read_batch
from deccal.evaluation.monitoring.monitor import Monitor
from deccal.evaluation.monitoring.state import SUSPECTS, cleared
from deccal.evaluation.monitoring.stepping import begin, step

LEVELS = [0.1, 0.5, 0.9]


def normal(count, scale=1.0):
    return deccal.Parametric(scipy.stats.norm(np.full(count, 100.0) * scale, 25 * scale))


def stream(seed, shift=0.0, periods=120, rows=50, change=100):
    time = np.arange(1, periods + 1).repeat(rows)
    return np.random.default_rng(seed).normal(100, 25, len(time)) + shift * (time >= change), time


@pytest.mark.parametrize(
    ("shift", "most", "direction"), [(30, 10, "too low"), (200, 3, "too low"), (-30, 10, "too high")]
)
def test_a_change_of_level_is_noticed_soon(shift, most, direction):
    found = [deccal.monitor(normal(len(y)), y, time=time) for y, time in (stream(seed, shift) for seed in range(3))]
    assert 1 <= np.median([each.time - 99 for each in found]) <= most
    assert {each.direction for each in found} == {direction}
    assert all(each.loss in str(each) and f"Alarm at {each.time}." in str(each) for each in found)


def test_the_sentence_has_the_figures_since_the_change():
    y, time = stream(0, 30, rows=400, periods=40, change=20)
    found = deccal.monitor(normal(len(y)), y, deccal.loss("newsvendor", under=1, over=1), time=time)
    more, above = (float(str(found).split(words)[1].split("%")[0]) for words in (" lost ", "90% quantile in "))
    assert more == pytest.approx(100 * (scipy.stats.foldnorm(1.2).mean() / np.sqrt(2 / np.pi) - 1), abs=9)
    assert above == pytest.approx(100 * scipy.stats.norm.sf(1.2816 - 1.2), abs=5)


def test_shared_shocks_and_delays_raise_no_alarm_but_a_hidden_delay_does():
    told, hidden, time = [], [], np.arange(40, 340).repeat(3)
    for seed in range(6):
        walk = np.random.default_rng(seed).normal(size=340).cumsum()
        y = 100 + 25 * (walk[time] - walk[time - 30]) / np.sqrt(30)
        told.append(deccal.monitor(normal(len(y)), y, time=time, origin=time - 30).alarm)
        hidden.append(deccal.monitor(normal(len(y)), y, time=time).alarm)
    assert not any(told)
    assert sum(hidden) >= 4


def test_periods_forecast_from_one_origin_count_as_one():
    time = np.arange(30).repeat(5)
    assert not deccal.monitor(normal(150), np.full(150, 900.0), time=time, origin=0 * time - 1).alarm
    assert deccal.monitor(normal(150), np.full(150, 900.0), time=time, origin=time // 5 * 5 - 1).alarm


@pytest.mark.parametrize(("stretch", "direction"), [(3, "too narrow"), (0.3, "too wide")])
def test_a_wrong_spread_is_named(stretch, direction):
    y, time = stream(0, periods=40)
    assert deccal.monitor(normal(len(y)), 100 + stretch * (y - 100), time=time).direction == direction


def test_the_tolerance_forgives_a_small_fault():
    y, time = stream(0, periods=150, rows=100)
    y = 100 + 1.2 * (y - 100)
    assert deccal.monitor(normal(len(y)), y, time=time).alarm
    assert not deccal.monitor(normal(len(y)), y, time=time, tolerance=0.6).alarm


def test_one_wild_outcome_raises_no_alarm():
    y, time = stream(0, periods=30)
    y[700] = 1e12
    assert not deccal.monitor(normal(len(y)), y, time=time).alarm


def test_a_fault_in_small_series_counts_and_they_are_named():
    series = np.tile(np.arange(300), 25)
    time, scale = np.arange(25).repeat(300), np.where(series < 280, 1000.0, 1.0)
    y = np.random.default_rng(0).normal(100, 25, len(time)) * scale * np.where((series >= 280) & (time >= 10), 3, 1)
    found = deccal.monitor(normal(len(y), scale), y, time=time, series=series)
    assert 10 <= found.time < 20
    assert found.series
    assert all(int(each) >= 280 and repr(each) in found.sentence for each in found.series)


def forms(rng, n):
    """Each form's true forecast, true outcomes, and outcomes after a change."""
    p, mean = rng.dirichlet(np.ones(4), n), rng.uniform(0.1, 3, n)
    classes = (rng.random((n, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1)
    y, vectors = rng.normal(size=n), rng.normal(size=(n, 2))
    wide = rng.normal(size=(n, 8))
    return {
        "samples": (deccal.Samples(rng.normal(size=(n, 100))), y, y + 1.5),
        "quantiles": (deccal.Quantiles(np.tile(scipy.stats.norm.ppf(LEVELS), (n, 1)), LEVELS), y, y + 1.5),
        "counts": (deccal.Parametric(scipy.stats.poisson(mean)), rng.poisson(mean), rng.poisson(2.5 * mean)),
        "count quantiles": (
            deccal.Quantiles(scipy.stats.poisson(mean[:, None]).ppf(LEVELS), LEVELS),
            rng.poisson(mean),
            rng.poisson(3 * mean),
        ),
        "vectors": (deccal.Samples(rng.normal(size=(n, 100, 2))), vectors, vectors + np.array([1.5, -1.5])),
        "wide": (deccal.Samples(rng.normal(size=(n, 100, 8))), wide, wide + 3 * (np.arange(8) == 7)),
        "classes": (deccal.Probabilities(p), classes, np.where(rng.random(n) < 0.5, 2, classes)),
        "two classes": (deccal.Probabilities(p[:, 0]), (classes == 0) * 1, (classes <= 1) * 1),
    }


TIME = np.arange(70).repeat(30)
FORMS = forms(np.random.default_rng(0), len(TIME))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_quiet_until_it_breaks(form):
    forecast, true, changed = FORMS[form]
    quiet = deccal.monitor(forecast, true, time=TIME)
    assert (quiet.alarm, quiet.time, quiet.periods, quiet.rows) == (False, None, 70, len(TIME))
    assert deccal.monitor(forecast, np.where(TIME >= 35, changed.T, true.T).T, time=TIME).time > 35


def test_quantiles_are_judged_only_on_what_they_said():
    law = scipy.stats.t(1.2)
    y = law.rvs(len(TIME), random_state=0)
    assert not deccal.monitor(deccal.Quantiles(np.tile(law.ppf(LEVELS), (len(y), 1)), LEVELS), y, time=TIME).alarm


def test_a_point_forecast_promises_no_loss():
    y = np.random.default_rng(0).normal(size=len(TIME))
    assert "times what was promised" in deccal.monitor(deccal.Point(0 * y), y, time=TIME).sentence
    assert not deccal.monitor(deccal.Point(y), y, time=TIME).alarm


def test_a_loss_may_be_a_profit_and_differ_by_row():
    y, time = stream(0, -40, periods=60, change=30)
    orders = np.arange(50.0, 160, 10)

    def profit(y, price):
        return orders - price[:, None] * np.minimum(y[:, None], orders)

    loss = deccal.Loss(orders, profit, {"price": np.random.default_rng(1).uniform(2, 5, len(y))}, name="shop")
    found = deccal.monitor(normal(len(y)), y, loss, time=time)
    assert (found.time > 30, found.loss) == (True, "shop")


DAYS = pd.date_range("2024-01-01", periods=6).repeat(10)


@pytest.mark.parametrize(
    "time",
    [
        pd.Series(DAYS),
        pd.Series(DAYS.tz_localize("Asia/Tokyo")),
        DAYS.to_numpy(),
        list(DAYS.date),
        list(DAYS.strftime("%Y-%m-%d")),
        pl.Series(list(DAYS.date)),
        DAYS.to_period("D"),
        list(DAYS.day / 2),
    ],
    ids=lambda time: type(time).__name__,
)
def test_the_alarms_time_is_one_of_the_users_own(time):
    found = deccal.monitor(normal(60), np.full(60, 900.0), time=time)
    assert found.time == time[10]
    assert type(found.time) is type(time[10])
    assert isinstance(found.time, float) or "Alarm at 2024-01-0" in found.sentence


def test_rows_may_come_in_any_order_or_lack_an_outcome():
    y, time = stream(0, 30)
    y[::7], order = np.nan, np.random.default_rng(0).permutation(len(y))
    with pytest.warns(deccal.DeccalWarning, match="Left out"):
        found = [deccal.monitor(normal(len(y)), y[rows], time=time[rows]) for rows in (slice(None), order)]
    assert found[0].alarm
    assert found[0].sentence == found[1].sentence


@pytest.mark.parametrize("tolerance", [5, -0.1, "5%", np.nan])
def test_a_tolerance_is_a_share(tolerance):
    with pytest.raises(deccal.InputError, match=r"Write 5% as 0\.05"):
        deccal.monitor(normal(1), [1], time=[1], tolerance=tolerance)


def stepped(parts, y, time, series):
    state = begin(normal(1).domain)
    for rows in parts:
        state = step(state, read_batch(normal(len(y[rows])), y[rows], time=time[rows], series=series[rows]))
    return state


def test_steps_add_up_to_the_whole_even_if_a_period_comes_in_parts():
    y, time = stream(0, 10, periods=12, rows=20, change=5)
    series = np.arange(len(y)) % 20
    whole, parts = (stepped(np.array_split(np.arange(len(y)), count), y, time, series) for count in (1, 17))
    assert (parts.periods, parts.rows) == (12, 240)
    assert parts.evidence == pytest.approx(whole.evidence)
    np.testing.assert_allclose(parts.wealth, whole.wealth)


def test_the_state_is_bounded_and_an_alarm_stays_until_it_is_cleared():
    y, time = stream(0, periods=12, rows=200)
    y[time == 4] = y[time == 5] = 900
    state = stepped([time == each for each in range(1, 13)], y, time, np.arange(len(y)))
    assert len(state.suspects) == len(state.suspicion) == SUSPECTS
    assert (Monitor.of(state).time, state.periods) == (5, 12)
    again = step(cleared(state), read_batch(normal(200), y[:200], time=np.full(200, 13)))
    assert (Monitor.of(again).alarm, again.periods) == (False, 1)


def test_times_come_back_in_their_style():
    from deccal.evaluation.monitoring.times import restored, style_of

    moment = datetime.datetime(2024, 3, 1, 6)
    aware = moment.replace(tzinfo=datetime.UTC)
    for time in (3, 2.5, moment, aware, moment.date(), np.datetime64(moment), pd.Timestamp(aware), str(moment)):
        held = read_batch(normal(1), [1], time=[time]).time[0]
        back = restored(float(held), style_of([time]))
        assert (back, type(back)) == (time, type(time))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", [1, 1e9])
def test_a_point_forecast_that_errs_raises_an_alarm_and_nothing_else(scale):
    y, time = stream(0, periods=10, rows=150)
    found = deccal.monitor(
        deccal.Point(np.full(len(y), 100.0 * scale)), y * scale, time=time, series=np.arange(1500) % 150
    )
    assert found.alarm and found.time <= 3 and "over 50 times what was promised" in found.sentence
