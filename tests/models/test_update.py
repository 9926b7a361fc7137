import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from attrs import frozen
from scipy import stats
from scipy.special import softmax

import deccal
from deccal.protocols import Review
from deccal.testing import check_tracker
from truth import crps, draw_classes

QUICK = {"rounds": {"max": 0}, "start": {"name": "local", "frame": "shift", "knots": 1}}
SERIES = np.arange(40)
FLAT = deccal.Point(np.full(40, 100.0))


def fitted(rng, periods=110, config=QUICK, series=SERIES):
    """On more rows than are kept for a refit. Outcomes are N(100, 10²)."""
    time, count = np.arange(periods).repeat(len(series)), periods * len(series)
    forecast, roles = deccal.Point(np.full(count, 100.0)), {"time": time, "series": np.tile(series, periods)}
    return deccal.calibrate(forecast, rng.normal(100, 10, count), **roles, config=config)


def week(time, series=SERIES):
    return {"time": np.full(len(series), time), "series": series}


def content(model, tmp_path):
    model.save(tmp_path / "m")
    return (tmp_path / "m").read_bytes()


@pytest.fixture(scope="module")
def model():
    return fitted(np.random.default_rng(1))


@pytest.mark.slow
def test_a_level_that_moves_is_followed_and_the_promise_is_kept(model, rng):
    loss, means, figures = deccal.loss("newsvendor", under=4, over=1), 100 + 40 * (SERIES % 2), []
    fixed = model.predict(FLAT, **week(110)).mean()
    later = model
    for time in range(110, 170):
        outcomes = rng.normal(means, 15)
        orders, promised = later.predict(FLAT, **week(time)).decisions(loss)
        figures.append([promised.mean(), np.maximum(4 * (outcomes - orders), orders - outcomes).mean()])
        later = later.update(FLAT, outcomes, **week(time))
    promised, realised = np.mean(figures[30:], axis=0)
    assert realised < 1.2 * 5 * 15 * stats.norm.pdf(stats.norm.ppf(0.8))  # the least possible, and a fifth
    assert promised == pytest.approx(realised, rel=0.15)
    assert later.predict(FLAT, series=SERIES).mean() == pytest.approx(means, abs=15)
    assert (model.predict(FLAT, **week(110)).mean() == fixed).all()  # the old one is as it was
    untracked = later.predict(FLAT, **week(0)).mean()
    assert later.predict(FLAT, **week(9000)).mean() == pytest.approx(untracked, abs=0.5)  # a stale state hardly counts


def test_where_nothing_drifts_updates_cost_next_to_nothing(model, rng):
    later, scores = model, []
    for time in range(110, 150):
        outcomes = rng.normal(100, 10, 40)
        scores.append([crps(each.predict(FLAT, **week(time)), outcomes) for each in (later, model)])
        later = later.update(FLAT, outcomes, **week(time))
    tracked, fixed = np.mean(scores, axis=0)
    assert tracked < 1.005 * fixed


def test_a_job_that_runs_twice_changes_nothing_and_late_rows_are_told_apart(model, rng):
    outcomes = rng.normal(120, 10, 40)
    once = model.update(FLAT[:30], outcomes[:30], **week(110, SERIES[:30]))
    with pytest.warns(deccal.DeccalWarning, match="Skipped 30 rows of 30"):
        twice = once.update(FLAT[:30], outcomes[:30], **week(110, SERIES[:30]))
    assert (
        twice.predict(FLAT, **week(111)).quantiles([0.1, 0.9]) == once.predict(FLAT, **week(111)).quantiles([0.1, 0.9])
    ).all()
    time = np.r_[np.full(38, 110), 109, 3]  # the last two: a row of the fit, and one from before the ledger's window
    with pytest.warns(deccal.DeccalWarning, match="Skipped 32 rows of 40"):
        told = pickle.loads(pickle.dumps(once)).update(FLAT, outcomes, time=time, series=SERIES).last_update
    assert (told.rows, told.repeated, told.late) == (8, 31, 1)  # since a pickle has no history
    same = {"time": np.full(40, 110), "series": np.zeros(40)}
    assert model.update(FLAT, outcomes, **same, id=SERIES).last_update.rows == 40


@pytest.mark.slow
def test_saving_between_updates_changes_nothing_even_through_a_refit(rng, tmp_path):
    kept = reloaded = fitted(rng, 2)
    refits = 0
    for time in range(2, 6):
        outcomes = rng.normal(110, 10, 40)
        reloaded.save(tmp_path / "between")
        kept, reloaded = (
            each.update(FLAT, outcomes, **week(time)) for each in (kept, deccal.load(tmp_path / "between"))
        )
        refits += kept.last_update.refitted
    assert content(kept, tmp_path) == content(reloaded, tmp_path)
    assert refits == 2 and kept.summary.rows == 200


def test_one_call_for_many_periods_is_like_a_call_for_each(model, rng):
    outcomes, time = rng.normal(130, 10, (5, 40)), np.arange(110, 115)
    stepped = model
    for each, seen in zip(time, outcomes, strict=True):
        stepped = stepped.update(FLAT, seen, **week(each), origin=np.full(40, each - 1))
    roles = {"time": time.repeat(40), "origin": time.repeat(40) - 1, "series": np.tile(SERIES, 5)}
    whole = model.update(deccal.Point(np.full(200, 100.0)), outcomes.ravel(), **roles)
    assert whole.predict(FLAT, **week(115)).mean() == pytest.approx(stepped.predict(FLAT, **week(115)).mean())


def test_a_row_is_judged_as_it_was_issued(model, rng):
    issued, later = {}, model
    for time in range(110, 120):
        later = later.update(
            FLAT, rng.normal(100 + 5 * (time - 109), 10, 40), **week(time), origin=np.full(40, time - 3)
        )
        issued[time + 3] = later.predict(FLAT, **week(time + 3))
    outcomes, when = rng.normal(150, 10, 40), {**week(120), "origin": np.full(40, 117)}
    assert (later.predict(FLAT, **when).mean() == issued[120].mean()).all()
    assert later.update(FLAT, outcomes, **when).last_update.score == pytest.approx(
        crps(issued[120], outcomes), rel=0.005
    )


@pytest.mark.slow
def test_the_file_stops_growing_though_series_come_and_go(rng, tmp_path):
    model = fitted(rng, config=QUICK | {"history": {"rows": 0}})  # a refit would know each series of the history
    sizes = {}
    for time in range(110, 270):
        model = model.update(FLAT[:10], rng.normal(100, 10, 10), **week(time, 5 * time + np.arange(10)))
        if time in (189, 269):
            sizes[time] = len(content(model, tmp_path))
    assert sizes[269] < 1.02 * sizes[189]


def test_one_wild_outcome_does_not_wreck_the_next_forecasts(model, rng):
    outcomes = rng.normal(100, 10, 40)
    pair = (model.update(FLAT, each, **week(110)) for each in (outcomes, np.r_[1e9, outcomes[1:]]))
    tame, wild = (each.predict(FLAT, **week(111)).quantiles([0.05, 0.5, 0.95]) for each in pair)
    assert np.abs(wild - tame).max() < 5


def test_mistyped_times_are_refused(rng):
    days = pd.date_range("2024-01-01", periods=60)
    model = deccal.calibrate(deccal.Point(np.zeros(60)), rng.normal(size=60), time=days, config=QUICK)
    for times, row in ((["2024-03-01", "2025-03-02", "2024-03-03"], 1), (["2042-03-01"] * 3, 0)):
        with pytest.raises(deccal.InputError, match="mistyped") as caught:
            model.update(deccal.Point([0, 0, 0]), [1, 2, 3], time=times)
        assert caught.value.row == row
    with pytest.raises(deccal.InputError, match="given as numbers"):
        model.update(deccal.Point([0]), [1], time=[61])
    assert model.update(deccal.Point([0]), [1], time=["2024-11-01"]).last_update.rows == 1


@pytest.mark.parametrize("name", ["number-shift", "vector-local", "class-scaling"])
@pytest.mark.slow
def test_a_model_with_no_clock_starts_one(name, rng):
    model = deccal.load(Path(__file__).parent / "saved" / "format-1" / f"{name}.deccal")
    forecast, outcomes, wanted = {
        "number-shift": (deccal.Samples(30 + rng.normal(size=(50, 6))), lambda: rng.poisson(70, 50), 70),
        "vector-local": (deccal.Point(np.full((50, 2), 30.0)), lambda: rng.poisson([45, 20], (50, 2)), [45, 20]),
        "class-scaling": (
            deccal.Probabilities(np.full((50, 3), 1 / 3)[:, ::-1], classes=[2, 1, 0]),
            lambda: draw_classes(rng, np.tile([0.7, 0.2, 0.1], (50, 1))),
            [0.1, 0.2, 0.7],
        ),
    }[name]
    for day in pd.date_range("2024-01-01", periods=30, freq="W"):
        model = model.update(forecast, outcomes(), time=[day] * 50)
    assert model.predict(forecast).mean().mean(axis=0) == pytest.approx(wanted, rel=0.1, abs=0.05)


def test_classes_of_one_series_drift_apart_from_the_rest(rng):
    flat, series = deccal.Probabilities(np.full((60, 4), 0.25)), np.arange(60) % 3
    model = deccal.calibrate(
        flat,
        rng.integers(4, size=60),
        time=np.arange(60) // 30,
        series=series,
        config={"rounds": {"max": 0}, "start": "as-given"},
    )
    true = softmax(2.0 * (np.arange(4) == series[:, None]), axis=1)
    for time in range(2, 30):
        model = model.update(flat, draw_classes(rng, true), time=np.full(60, time), series=series)
    assert np.abs(model.predict(flat, series=series).probabilities() - true).max() < 0.12


def test_adaptive_conformal_inference_follows_its_formula(rng):
    config = {"rounds": {"max": 0}, "start": "as-given", "tracker": {"name": "aci", "rate": 0.05}}
    normal = deccal.Parametric(stats.norm([0.0], 1))
    with warnings.catch_warnings(action="ignore"):
        model = deccal.calibrate(normal, [-0.3], config=config | {"outcome": {"infer": False}})
    level = 0.5
    for time, outcome in enumerate(rng.normal(0.7, 1, 40)):
        level += 0.05 * (0.5 - (outcome <= model.predict(normal).quantiles(0.5)[0, 0]))
        model = model.update(normal, [outcome], time=[time])
    assert model.predict(normal).quantiles(0.5)[0, 0] == pytest.approx(stats.norm.ppf(level), abs=0.04)


@frozen
class Hoarder:
    def begin(self, fitted, outcomes):
        return {"seen": np.zeros(0)}, 0

    def apply(self, state, rows):
        return rows.fitted

    def review(self, state, rows, resolved):
        return Review(rows.fitted, {"sum": resolved.outcomes.sum(axis=0)}, np.zeros((len(rows.ahead), 0)))

    def learn(self, state, own, sums, terms, elapsed):
        return {"seen": np.r_[state["seen"], sums["sum"]]}, own


def test_the_check_catches_a_state_that_grows():
    with pytest.raises(AssertionError, match="must not grow"):
        check_tracker(Hoarder())


@pytest.mark.filterwarnings("ignore:Skipped")
@pytest.mark.slow
def test_a_row_is_had_whether_or_not_its_origin_is_given(rng):
    time, forecast, y = np.arange(120) // 2, deccal.Point(np.zeros(120)), rng.normal(size=120)
    config, rows = {"start": "cautious"}, {"forecast": forecast, "outcomes": y, "time": time}
    with_origin, without = (deccal.calibrate(**rows, origin=each, config=config) for each in (time - 1, None))
    assert with_origin.update(**rows).last_update.repeated == 120
    assert without.update(**rows, origin=time - 1).last_update.repeated == 120
    assert with_origin.update(**rows, origin=time - 2).last_update.rows == 120
