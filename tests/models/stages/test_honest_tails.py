"""A model's far quantiles and its promises in the tail, on simulations with a known truth."""

import numpy as np
import pytest
from attrs import evolve
from scipy import stats

import deccal
from deccal.models.stages.series.corrections import FoldSums
from deccal.models.stages.series.stage import Corrections
from deccal.protocols import Atoms, Covariates

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
NO_ROUNDS = {"rounds": {"max": 0}}
SHIFTED = {"start": {"name": "local", "frame": "shift", "knots": 1}, **NO_ROUNDS}
AS_GIVEN = {"start": "as-given", **NO_ROUNDS}


def normal(means, sd=1.0):
    return deccal.Parametric(stats.norm(means, sd))


@pytest.mark.parametrize("rows", [12, 100])
@pytest.mark.parametrize("has_time", [False, True])
def test_a_service_level_beyond_the_rows_is_ordered_beyond_them(rng, rows, has_time):
    said = rng.uniform(80, 120, rows)
    errors = rng.normal(0, 10, rows)
    config = SHIFTED if rows > 30 else None
    model = deccal.calibrate(
        deccal.Point(said), said + errors, time=np.arange(rows) if has_time else None, config=config
    )
    forecast = model.predict(deccal.Point([100.0]), time=[rows] if has_time else None)
    low, high = forecast.quantiles([0.001, 0.999])[0] - 100
    assert -120 < low < errors.min() and errors.max() < high < 120


@pytest.mark.parametrize("sign", [1, -1])
def test_a_thin_tail_is_repaired_and_the_centre_is_kept(rng, sign, tmp_path):
    def draw(rows):
        means = rng.uniform(-5, 5, rows)
        errors = rng.normal(size=rows)
        return means, means + sign * np.where(errors > 1.5, 1.5 + 5 * (errors - 1.5), errors)

    means, outcomes = draw(1500)
    model = deccal.calibrate(normal(means), outcomes, config=AS_GIVEN)
    assert model.summary.tails == (("upper",) if sign > 0 else ("lower",))
    assert model.summary.changed and "Too thin a tail" in str(model.summary)
    means, outcomes = draw(5000)
    model.save(tmp_path / "m.deccal")
    forecast = deccal.load(tmp_path / "m.deccal").predict(normal(means))
    under, over = (99, 1)[::sign]
    orders, promised = forecast.decisions(deccal.loss("newsvendor", under=under, over=over))
    assert promised.mean() == pytest.approx(
        np.maximum(under * (outcomes - orders), over * (orders - outcomes)).mean(), 0.25
    )
    assert (sign * (orders - means)).mean() == pytest.approx(1.5 + 5 * (2.326 - 1.5), rel=0.25)
    assert forecast.quantiles(0.5)[:, 0] == pytest.approx(means, abs=0.08)
    assert forecast.coefficients()[1].min() >= 0


@pytest.mark.parametrize(
    "law",
    [lambda m: stats.norm(m, 2), stats.poisson, lambda m: stats.binom(4, m / 11), lambda m: stats.uniform(m, 3)],
    ids=["normal", "Poisson", "binomial", "uniform"],
)
def test_a_true_tail_is_left_alone(rng, law):
    frozen = law(rng.uniform(1, 10, 300))
    fits = (
        deccal.calibrate(deccal.Parametric(frozen), frozen.rvs(random_state=rng), config=AS_GIVEN) for _ in range(4)
    )
    assert sum(len(each.summary.tails) for each in fits) <= 1  # of eight, each of which has a chance of about 1%


@pytest.mark.parametrize("is_run", [True, False])
def test_far_outcomes_in_a_run_are_a_shift_and_no_tail(rng, is_run):
    time, series = np.divmod(np.arange(800), 4)
    is_far = (series == 0) & ((time >= 150) & (time < 170) if is_run else time % 6 == 0)
    outcomes = rng.normal(8 * is_far)
    config = {**AS_GIVEN, "stages": ["start", "gate", "tails", "coding"]}
    model = deccal.calibrate(normal(np.zeros(800)), outcomes, time=time, series=series, config=config)
    assert ("upper" in model.summary.tails) != is_run


def test_an_ensemble_goes_on_beyond_its_last_member(rng):
    means = rng.uniform(0, 9, 2400)[:, None]
    members = rng.normal(means, 1, (2400, 10))
    outcomes = rng.normal(means[:, 0])
    model = deccal.calibrate(deccal.Samples(members[:400]), outcomes[:400], config=AS_GIVEN)
    low, high = model.predict(deccal.Samples(members[400:])).quantiles([0.01, 0.99]).T
    assert 0.005 < np.mean((outcomes[400:] < low) | (outcomes[400:] > high)) < 0.05  # 18% are outside the members


def test_members_that_all_say_none_are_not_certain(rng):
    is_wet = rng.random(600) < 0.5
    members = is_wet[:, None] * rng.gamma(2, 2, (600, 20))
    outcomes = (is_wet | (rng.random(600) < 0.04)) * rng.gamma(2, 2, 600)
    model = deccal.calibrate(deccal.Samples(members), outcomes, config=AS_GIVEN)
    forecast = model.predict(deccal.Samples(np.zeros((1, 20))))
    assert 0.92 < forecast.cdf(0)[0] < 0.985
    assert forecast.quantiles(0.001)[0, 0] == 0


@pytest.mark.slow
def test_an_item_that_has_sold_is_never_certain_to_sell_nothing():
    week, item = np.divmod(np.arange(240), 6)
    sold = np.zeros(240)
    sold[[20, 99, 150]] = 3
    model = deccal.calibrate(deccal.Point(np.full(240, 0.2)), sold, time=week, series=item, config=NO_ROUNDS)
    forecast = deccal.Point(np.full(6, 0.2))
    assert model.predict(forecast, series=range(6)).cdf(0) == pytest.approx(0.985, abs=0.012)
    for week in range(40, 46):
        model = model.update(forecast, np.zeros(6), time=[week] * 6, series=range(6))
    assert model.predict(forecast, series=range(6)).cdf(0).max() < 0.999


@pytest.mark.slow
def test_a_wider_centre_does_not_blow_up_a_heavy_tail(rng):
    def errors(periods, sd):
        return rng.normal(0, sd, 30 * periods) + 150 * (rng.random(30 * periods) < 0.02)

    def rows(first, periods):
        time, series = np.divmod(np.arange(30 * periods), 30)
        return {"forecast": deccal.Point(np.full(len(time), 500.0)), "time": first + time, "series": series}

    past = np.concatenate([errors(10, sd) for sd in (4, 6) * 5])
    model = deccal.calibrate(**rows(0, 100), outcomes=500 + past, config=SHIFTED)
    model = model.update(**rows(100, 8), outcomes=500 + errors(8, 9))
    high = model.predict(**rows(108, 1)).quantiles([0.75, 0.95]).mean(axis=0) - 500
    assert high[0] > 4 and high[1] < 30  # the truth is 6 and 17, and the spikes lie at 150


@pytest.mark.slow
def test_a_calibration_row_is_corrected_without_its_own_fold(rng):
    series = np.arange(1200) % 6
    errors = np.where(series % 2, rng.exponential(size=1200) - 1, 1 - rng.exponential(size=1200))
    fit = deccal.calibrate(deccal.Point(np.zeros(1200)), errors, series=series, config=SHIFTED)._contents.fit
    corrections = fit.find(Corrections)
    (sums,) = fit.find(FoldSums).each
    assert sums[:-1].sum(axis=0) == pytest.approx(3 * corrections.each[0].sums)
    even = Atoms.plain("number", np.linspace(-3, 3, 50)[None, :, None], np.full((2, 50), 1 / 50))
    rows = evolve(Covariates(np.array([-1, 2])), series=np.zeros(2, np.intp))
    new, own = corrections.apply(even, rows, fit.find(FoldSums)).weights
    assert new == pytest.approx(corrections.apply(even, rows).weights[0])
    assert own == pytest.approx(evolve(corrections.each[0], sums=sums[2]).apply(even, rows.series).weights[0])
    assert own != pytest.approx(new)
