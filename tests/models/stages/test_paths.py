"""Totals and joint paths, against simulations with known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal
from path_worlds import QUICK, backtest_table, deviation_of_total, fitted, predicted, roles

pytestmark = pytest.mark.filterwarnings("ignore:The forecast fell outside")
RHO = np.full(40, 0.7)
SELLER = deccal.loss("newsvendor", under=4, over=1)


@pytest.fixture(scope="module")
def model():
    return fitted(backtest_table(np.random.default_rng(0), range(50), RHO))


@pytest.fixture(scope="module")
def new():
    return backtest_table(np.random.default_rng(1), range(50, 150), RHO)


@pytest.mark.parametrize("periods", [1, 3, 5])
@pytest.mark.slow
def test_totals_cover_and_keep_their_promise(model, new, periods):
    totals = predicted(model, new).total(periods)
    sums = new[new.ds - new.cutoff <= periods].groupby(["sku", "cutoff"], sort=False).y.sum().to_numpy()
    np.testing.assert_allclose(totals.gather(new.y), sums)
    (low, high), (orders, promised) = totals.quantiles([0.05, 0.95]).T, totals.decisions(SELLER)
    assert 0.88 <= np.mean((low <= sums) & (sums <= high)) <= 0.92
    assert promised.mean() == pytest.approx(np.maximum(4 * (sums - orders), orders - sums).mean(), rel=0.05)
    assert np.mean(high - low) == pytest.approx(2 * stats.norm.ppf(0.95) * deviation_of_total(0.7, periods), rel=0.05)


@pytest.mark.slow
def test_each_series_gets_its_own_dependence_and_a_new_one_the_pools():
    rho = np.tile([0.0, 0.9], 10)
    model, new = (
        fitted(backtest_table(np.random.default_rng(0), range(80), rho)),
        backtest_table(np.random.default_rng(1), [80], rho),
    )
    own = predicted(model, new).total(5).values.std(axis=1)
    assert own[::2].mean() == pytest.approx(deviation_of_total(0, 5), rel=0.12)
    assert own[1::2].mean() == pytest.approx(deviation_of_total(0.9, 5), rel=0.12)
    with pytest.warns(deccal.DeccalWarning, match="never saw"):
        stranger = predicted(model, new[:5].assign(sku="other")).total(5).values.std()
    assert 1.2 * own[::2].mean() < stranger < own[1::2].mean() / 1.1


@pytest.mark.slow
def test_rare_sales_keep_their_dependence_and_whole_totals():
    rng = np.random.default_rng(0)
    past, new = (backtest_table(rng, origins, np.full(30, 0.8)) for origins in (range(60), range(60, 160)))
    past, new = (rows.assign(y=np.ceil((rows.y - rows.f - 12).clip(0) / 5), f=rows.f / 200) for rows in (past, new))
    totals = predicted(fitted(past), new).total(5)
    assert not (totals.values % 1).any() and totals.values.min() == 0
    assert totals.cdf(0).mean() == pytest.approx(np.mean(totals.gather(new.y) == 0), abs=0.05)


@pytest.mark.slow
def test_joint_paths_have_the_correlation_and_take_a_loss_on_the_peak(model, new):
    forecast = predicted(model, new)
    paths, sizes = forecast.paths(200), np.arange(100.0, 170, 2)
    assert paths.values.shape == np.shape(paths) == (4000, 200, 5)
    errors = (paths.values - paths.values.mean(axis=1, keepdims=True)).reshape(-1, 5)
    np.testing.assert_allclose(np.corrcoef(errors.T)[0], 0.7 ** np.arange(5), atol=0.07)
    assert abs(np.corrcoef(paths.values[:-1, :, 0].ravel()[:200], paths.values[1, :, 0])[0, 1]) < 0.25
    np.testing.assert_allclose(paths.by_row().mean(axis=1), forecast.mean(), atol=4)

    def peak(y):
        return sizes - 100 + 6 * np.maximum(y.max(axis=1)[:, None] - sizes, 0)

    chosen, promised = paths.decisions(deccal.Loss(sizes, peak))
    realised = peak(paths.gather(new.y))[np.arange(4000), np.searchsorted(sizes, chosen)]
    assert promised.mean() == pytest.approx(realised.mean(), rel=0.05)


@pytest.mark.slow
def test_a_paths_result_hangs_on_no_other_row_and_survives_saving(model, new, tmp_path):
    rows = new[new.cutoff < 270].sample(frac=1, random_state=0)
    lead = 1 + rows.sku.str[1:].astype(int) % 5
    model.save(tmp_path / "m.deccal")
    totals, paths = predicted(model, rows).total(lead), predicted(model, rows).paths(7)
    for place, again in ((3, deccal.load(tmp_path / "m.deccal")), (90, pickle.loads(pickle.dumps(model)))):
        head = rows.iloc[totals.rows[place]]
        own = new[(new.sku == head.sku) & (new.cutoff == head.cutoff)]
        assert head.ds == head.cutoff + 1
        np.testing.assert_allclose(predicted(again, own).total(lead[head.name]).values[0], totals.values[place])
        np.testing.assert_allclose(predicted(again, own).paths(7, 3).values[0], paths.values[place, :, :3])


def test_without_an_origin_paths_start_at_the_last_time_learnt(model, new):
    rows = new[new.cutoff == 250]
    bare = model.predict(deccal.Point(rows.f), series=rows.sku, time=rows.ds)
    np.testing.assert_array_equal(bare.total(4).values, predicted(model, rows).total(4).values)


@pytest.mark.slow
def test_totals_follow_an_update(model, new):
    new = new[new.cutoff < 400].assign(y=new.y + 20)
    seen, later = new[new.cutoff < 300], new[new.cutoff == 300]
    updated = model.update(deccal.Point(seen.f), seen.y, **roles(seen))
    totals = (forecast := predicted(updated, later)).total(5)
    np.testing.assert_allclose(totals.mean(), totals.gather(forecast.mean()), rtol=0.01)
    assert np.mean(totals.mean() - predicted(model, later).total(5).mean()) > 5 * 20 / 2
    assert totals.values.std(axis=1).mean() == pytest.approx(deviation_of_total(0.7, 5), rel=0.2)


@pytest.mark.slow
def test_values_of_by_stand_in_for_series():
    rng = np.random.default_rng(0)
    past, new = (backtest_table(rng, origins, np.array([0.0, 0.9])) for origins in (range(200), [200]))
    model = deccal.calibrate(deccal.Point(past.f), past.y, by=past.sku, time=past.ds, origin=past.cutoff, config=QUICK)
    totals = model.predict(deccal.Point(new.f), by=new.sku, time=new.ds, origin=new.cutoff).total(5)
    np.testing.assert_allclose(totals.values.std(axis=1), [deviation_of_total(each, 5) for each in (0, 0.9)], rtol=0.2)


@pytest.mark.parametrize(
    ("rows", "periods", "code", "words"),
    [
        ([0, 1, 2, 3, 4, 5, 6, 8], 3, "missing-period", "row 5, the path of 's0' from the origin 255 lacks period 3"),
        ([0, 1, 2, 3, 4], 6, "beyond-horizon", "6 periods, beyond the horizon of 5"),
        ([0, 1, 1], 2, "repeated-period", "period 2 twice"),
        ([0, 1], [1, 2], "unlike-periods", "both 1 and 2"),
        ([0, 1], 1.5, "bad-option", "whole number from 1"),
        ([0, 1], [1, 0], "bad-option", "not 0 in row 1"),
    ],
)
def test_a_fault_of_a_path_is_named(model, new, rows, periods, code, words):
    with pytest.raises(deccal.InputError, match=words) as caught:
        predicted(model, new.iloc[rows].reset_index()).total(periods)
    assert caught.value.code == code


def test_a_path_with_a_missing_forecast_or_lead_time_is_left_empty(model, new):
    rows = new[:15].assign(f=new.f[:15].mask(new.index[:15] == 1))
    with pytest.warns(deccal.DeccalWarning, match="'s0' from the origin 250 has no forecast for period 2"):
        totals = predicted(model, rows).total(pd.Series([2] * 5 + [np.nan] * 9 + [3]))
    assert np.isnan(totals.decide(SELLER)).tolist() == [True, True, False]


@pytest.mark.slow
def test_what_has_no_paths_says_how_to_get_them(model, new):
    rows = new[:100]
    timeless = deccal.calibrate(deccal.Point(rows.f), rows.y, config=QUICK)
    for forecast in (
        deccal.Point(rows.f),
        timeless.predict(deccal.Point(rows.f), time=rows.ds),
        model.predict(deccal.Point(rows.f), series=roles(rows)["series"]),
    ):
        with pytest.raises(deccal.InputError, match="time") as caught:
            forecast.total(2)
        assert caught.value.code == "no-paths"


@pytest.mark.slow
def test_errors_that_cancel_out_give_a_narrow_total():
    rho = np.tile([-0.6, 0.5], 10)
    past, new = (backtest_table(np.random.default_rng(0), origins, rho) for origins in (range(80), [80]))
    own = predicted(fitted(past), new).total(5).values.std(axis=1)
    assert own[::2].mean() == pytest.approx(deviation_of_total(-0.6, 5), rel=0.2)  # independent errors give 22, not 13


@pytest.mark.slow
def test_each_series_gets_its_own_season():
    rng = np.random.default_rng(0)
    season = rng.normal(0, 10, 300)  # for each of 60 series and 5 periods

    def table(origins):
        rows = backtest_table(rng, origins, np.zeros(60))
        own = season[5 * rows.sku.str[1:].astype(int) + rows.ds - rows.cutoff - 1]
        return rows.assign(y=rows.y + own, truth=rows.f + 5 + own)

    past, new = table(range(25)), table([25])
    assert np.std(predicted(fitted(past), new).mean() - new.truth) < 3  # 2 is the most that 25 rows can tell


@pytest.mark.slow
def test_the_period_is_right_when_the_times_far_outnumber_the_sample(rng):
    hour = np.arange(150_000)
    forecast, origin = rng.uniform(20, 30, len(hour)), hour // 3 * 3 - 1
    config = {"start": {"name": "local", "frame": "shift", "knots": 1}, "rounds": {"max": 0}}
    config["stages"] = ["start", "paths", "coding"]  # a tracker would add the noise of the latest rows
    demand = forecast + rng.normal(size=len(hour))
    model = deccal.calibrate(deccal.Point(forecast), demand, time=hour, origin=origin, config=config)
    coming = model.predict(deccal.Point([21, 22, 23]), time=len(hour) + np.arange(3), origin=[hour[-1]] * 3)
    assert coming.total(3).quantiles([0.5, 0.8413])[0] == pytest.approx([66, 66 + 3**0.5], abs=0.15)
