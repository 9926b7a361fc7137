"""Calibration against simulations whose truth is known."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import deccal
from truth import QUICK, biased_points, coverage, crps, draw_classes, log_loss, narrow, overconfident

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the calibration range")


def test_a_point_forecast_becomes_the_true_distribution(rng):
    (past, seen), (new, outcomes) = biased_points(rng, 2000), biased_points(rng, 3000)
    model = deccal.calibrate(deccal.Point(past), seen)
    calibrated = model.predict(deccal.Point(new))
    assert crps(calibrated, outcomes) < 1.01 * crps(deccal.Parametric(scipy.stats.norm(new + 5, 10)), outcomes)
    orders, promised = calibrated.decisions(deccal.loss("newsvendor", under=4, over=1))
    assert promised.mean() == pytest.approx(np.maximum(4 * (outcomes - orders), orders - outcomes).mean(), rel=0.06)
    assert model.summary.start in str(model)
    assert model.summary.start_score == min(trial.score for trial in model.summary.trials)


def test_overconfident_classes_get_their_true_probabilities_back(rng):
    (past, _, seen), (new, true, codes) = overconfident(rng, 2000, 5), overconfident(rng, 4000, 5)
    calibrated = deccal.calibrate(deccal.Probabilities(past), seen).predict(deccal.Probabilities(new))
    assert log_loss(calibrated, codes) < 1.01 * log_loss(deccal.Probabilities(true), codes)


def test_matrix_scaling_undoes_swapped_classes(rng):
    _, true, codes = overconfident(rng, 3000, 4)
    swapped = deccal.Probabilities(true[:, [1, 0, 2, 3]])
    model = deccal.calibrate(swapped, codes, config={"rounds": {"max": 0}})
    assert np.abs(model.predict(swapped).probabilities() - true).mean() < 0.03


@pytest.mark.parametrize("patcher", ["zhao", "dimfree"])
@pytest.mark.parametrize("rule", ["quantal", "best-response"])
@pytest.mark.slow
def test_the_rounds_alone_repair_a_narrow_forecast(rng, patcher, rule):
    (past, seen), (new, outcomes) = narrow(rng, 1500), narrow(rng, 2000)
    config = {"start": "as-given", "patcher": patcher, "decision_rule": rule, "rounds": {"max": 12}}
    model = deccal.calibrate(past, seen, config=config)
    assert crps(model.predict(new), outcomes) < 0.98 * crps(new, outcomes)
    kept = [record for record in model.summary.history if record.kept]
    assert len(kept) == model.summary.rounds > 0
    assert kept[-1].score == model.summary.score == min(record.score for record in model.summary.history)


@pytest.mark.slow
def test_vectors_get_their_correlation_and_stay_possible(rng):
    def draw(n):
        means = rng.uniform(0.5, 30, (n, 2))
        return means, rng.poisson(means * rng.lognormal(-0.08, 0.4, (n, 1)))

    (past, seen), (new, outcomes) = draw(1200), draw(1500)
    calibrated = deccal.calibrate(deccal.Point(past), seen, config={"rounds": {"max": 1}}).predict(deccal.Point(new))
    loss = deccal.loss("newsvendor", under=4, over=1)
    (orders, promised), total = calibrated.decisions(loss), outcomes.sum(axis=1)
    assert promised.mean() == pytest.approx(np.maximum(4 * (total - orders), orders - total).mean(), rel=0.1)
    drawn = calibrated.sample(20)
    assert drawn.min() == 0
    assert (drawn == drawn.round()).all()


@pytest.mark.slow
def test_rounds_that_gain_less_than_min_gain_are_not_pursued(rng):
    forecast, outcomes = biased_points(rng, 1000)
    eager, thrifty = (
        deccal.calibrate(deccal.Point(forecast), outcomes, config={"start": "as-given", "rounds": {"min_gain": gain}})
        for gain in (0, 0.1)
    )
    assert 0 < thrifty.summary.rounds < eager.summary.rounds
    assert thrifty.summary.score > eager.summary.score


@pytest.mark.slow
def test_context_on_a_map_leaves_the_forecast_neither_too_sure_nor_too_vague(rng):
    n, past = 23_000, slice(3000)
    places, logits = rng.uniform(size=(n, 2)), rng.normal(size=(n, 4))
    waves = np.cos(places @ rng.normal(0, 10, (2, 60)) + rng.uniform(0, 7, 60)) @ rng.normal(0, 0.3, (60, 4))
    labels = (logits + waves + rng.gumbel(size=(n, 4))).argmax(axis=1)
    model = deccal.calibrate(deccal.Probabilities.from_logits(logits[past]), labels[past], context=places[past])
    assert model.summary.start.startswith("boosted")
    chances = model.predict(deccal.Probabilities.from_logits(logits[3000:]), context=places[3000:]).probabilities()
    assert chances.max(axis=1).mean() == pytest.approx(np.mean(chances.argmax(axis=1) == labels[3000:]), abs=0.02)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.slow
def test_context_with_gaps_and_new_categories(rng, timed):
    def draw(n):
        forecast, outcomes = biased_points(rng, n)
        table = pd.DataFrame({"heat": rng.normal(size=n), "shop": rng.choice(["a", "b", None], n)})
        effect = 15 * (table.shop == "a").to_numpy() + 10 * np.abs(table.heat.to_numpy())
        table.loc[rng.random(n) < 0.05, "heat"] = np.nan
        return forecast, outcomes + effect, table, effect

    (past, seen, context, _), (new, outcomes, table, effect) = draw(2000), draw(2000)
    model = deccal.calibrate(
        deccal.Point(past),
        seen,
        context=context,
        time=np.arange(2000) if timed else None,
        config={"start": {"name": "local", "frame": "shift"}},
    )
    calibrated = model.predict(deccal.Point(new), context=table[["shop", "heat"]])
    assert crps(calibrated, outcomes) < 1.08 * crps(deccal.Parametric(scipy.stats.norm(new + 5 + effect, 10)), outcomes)
    assert coverage(calibrated, outcomes) == pytest.approx(0.9, abs=0.04)
    with pytest.warns(deccal.DeccalWarning, match="never saw in 1 row.*'new'"):
        stranger = model.predict(deccal.Point([100.0]), context={"heat": [None], "shop": ["new"]})
    assert 105 < stranger.mean()[0] < 130
    with pytest.raises(deccal.InputError, match="'shop' is not among"):
        model.predict(deccal.Point(new), context=table[["heat"]])


@pytest.mark.parametrize("start", ["local", "scaling", "as-given"])
@pytest.mark.slow
def test_weights_decide_whose_outcomes_count(rng, start):
    heavy = rng.random(1500) < 0.5
    forecast = deccal.Parametric(scipy.stats.norm(np.zeros(1500), 1))
    outcomes, config = rng.normal(np.where(heavy, 1, -1)), {"start": start, "rounds": {"max": 8}}
    model = deccal.calibrate(forecast, outcomes, weights=np.where(heavy, 1e6, 1e3), config=config)
    assert model.predict(forecast[0]).mean()[0] == pytest.approx(1, abs=0.15)


def test_a_weight_of_zero_leaves_a_row_out(rng):
    forecast, outcomes = biased_points(rng, 300)
    weighted = deccal.calibrate(deccal.Point(forecast), outcomes, weights=np.arange(300) < 200, config=QUICK)
    assert weighted.summary == deccal.calibrate(deccal.Point(forecast[:200]), outcomes[:200], config=QUICK).summary


@pytest.mark.parametrize("family", ["classes", "normal", "poisson"])
@pytest.mark.slow
def test_a_calibrated_forecast_comes_back_untouched_unless_its_rows_speak_against_it(family):
    # About one sample in eight does so by chance. Seed 0 of the normal has odds of 86 on a thin lower tail.
    untouched = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        if family == "classes":
            true = rng.dirichlet(np.ones(4), 300)
            forecast, outcomes = deccal.Probabilities(true), draw_classes(rng, true)
        else:
            means = rng.uniform(2, 9, 300)
            law = scipy.stats.norm(means - 5, 2) if family == "normal" else scipy.stats.poisson(means)
            forecast, outcomes = deccal.Parametric(law), law.rvs(random_state=rng)
        model = deccal.calibrate(forecast, outcomes)
        means = model.predict(forecast).mean()
        untouched += model.summary.stop == "no-gain" and np.array_equal(means, forecast.mean())
        assert np.abs(means - forecast.mean()).mean() < 0.1 * np.std(forecast.mean())
    assert untouched >= 8


def test_a_mass_at_zero_stays_a_mass(rng):
    forecast = rng.gamma(3, 2, 3000)
    outcomes = np.where(rng.random(3000) < 0.6, 0, forecast * rng.lognormal(size=3000))
    calibrated = deccal.calibrate(deccal.Point(forecast), outcomes).predict(deccal.Point([0.001, 3, 9, 100]))
    quantiles = calibrated.quantiles(np.linspace(0, 1, 101))
    np.testing.assert_allclose(calibrated.cdf(0), 0.6, atol=0.06)
    assert quantiles.min() == 0
    assert (np.diff(quantiles) >= 0).all()


@pytest.mark.parametrize("start", ["scaling", "as-given"])
def test_no_class_gets_probability_zero(rng, start):
    given, _, codes = overconfident(rng, 800)
    forecast = deccal.Probabilities(np.c_[given, np.zeros(800)])
    model = deccal.calibrate(forecast, codes, config={"start": start})
    assert model.summary.changed
    assert model.predict(forecast).probabilities().min() > 0


@pytest.mark.parametrize("start", [None, "as-given", "scaling", {"name": "local", "frame": "absolute"}])
@pytest.mark.slow
def test_the_median_follows_a_forecast_out_of_range(rng, start):
    means = rng.normal(100, 2, 1000)
    model = deccal.calibrate(
        deccal.Parametric(scipy.stats.norm(means, 3)), rng.normal(means, 8), config={"start": start}
    )
    assert model.summary.changed
    with pytest.warns(deccal.DeccalWarning, match="1 forecast of 2 fell outside"):
        calibrated = model.predict(deccal.Parametric(scipy.stats.norm([100, 150], 3)))
    np.testing.assert_allclose(calibrated.quantiles([0.5])[:, 0], [100, 150], atol=5)


@pytest.mark.parametrize(("said", "seen"), [(100, 1e9), (1e9, 100)])
def test_one_wild_row_is_named_and_moves_nothing(rng, said, seen):
    forecast, outcomes = biased_points(rng, 1000)
    clean = deccal.calibrate(deccal.Point(forecast), outcomes, config=QUICK)
    with pytest.warns(deccal.DeccalWarning, match="row 1000 "):
        spoilt = deccal.calibrate(deccal.Point([*forecast, said]), [*outcomes, seen], config=QUICK)
    levels, new = [0.01, 0.5, 0.99, 1], deccal.Point(forecast)
    np.testing.assert_array_equal(spoilt.predict(new).quantiles(levels), clean.predict(new).quantiles(levels))


def test_a_few_huge_gains_do_not_hide_the_rest(rng):
    given, _, codes = overconfident(rng, 150)
    given[0] = np.roll([0, 0.5, 0.5], codes[0])
    assert deccal.calibrate(deccal.Probabilities(given), codes).summary.changed
    forecast, outcomes = biased_points(rng, 300)
    config = {"outcome": {"keep_wild": True}, "rounds": {"max": 0}, "start": {"name": "local", "frame": "absolute"}}
    assert deccal.calibrate(deccal.Point([*forecast, 1e9]), [*outcomes, 100], config=config).summary.changed


def test_a_heavy_tail_is_not_wild(rng):
    with warnings.catch_warnings(action="error"):
        model = deccal.calibrate(deccal.Point(np.ones(2000)), rng.lognormal(0, 2, 2000), config=QUICK)
    assert model.summary.rows == 2000


@pytest.mark.parametrize("unit", [1e-6, 1e9])
@pytest.mark.slow
def test_units_do_not_matter(rng, unit):
    def draw(n):
        means = rng.gamma(3, 10, n)
        return means[:, None] + rng.normal(size=(n, 8)), rng.poisson(1.2 * means).astype(float)

    (past, seen), (new, outcomes) = draw(800), draw(800)
    scores = [
        crps(deccal.calibrate(deccal.Samples(past * k), seen * k).predict(deccal.Samples(new * k)), outcomes * k) / k
        for k in (1, unit)
    ]
    assert scores[1] == pytest.approx(scores[0], rel=0.005)


def test_stated_bounds_and_steps_hold(rng):
    forecast, outcomes = biased_points(rng, 300)
    outcomes = (outcomes / 5).round().clip(10, 30) * 5
    config = {**QUICK, "outcome": {"lower": 50, "upper": 150, "step": 5}}
    drawn = deccal.calibrate(deccal.Point(forecast), outcomes, config=config).predict(deccal.Point([0, 99, 300]))
    assert set(drawn.sample(100).ravel()) <= set(range(50, 151, 5))
    with pytest.raises(deccal.InputError, match=r"breaks the config's outcome\.lower"):
        deccal.calibrate(deccal.Point(forecast), outcomes, config={"outcome": {"lower": 100}})


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file_and_inputs_are_left_alone(rng, tmp_path):
    forecast, outcomes = biased_points(rng, 400)
    members, weights = forecast[:, None] + rng.normal(size=(400, 5)), rng.random(400)
    for array in (members, outcomes, weights):
        array.flags.writeable = False
    files = []
    for seed in (1, 1, 2):
        config = {"seed": seed, "start": "as-given", "rounds": {"max": 3}}
        deccal.calibrate(deccal.Samples(members), outcomes, weights=weights, config=config).save(tmp_path / "m")
        files.append((tmp_path / "m").read_bytes())
    assert files[0] == files[1] != files[2]


@pytest.mark.slow
def test_rows_beyond_the_sample_are_used_and_nothing_is_n_by_n(rng):
    n = 100_000
    given, true, codes = overconfident(rng, n)
    tracemalloc.start()
    model = deccal.calibrate(deccal.Probabilities(given), codes, config={"start": "as-given", "rounds": {"max": 3}})
    calibrated = model.predict(deccal.Probabilities(given)).probabilities()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < n * n / 20  # an n × n array of bytes would be twenty times this
    assert (model.summary.rows, model.summary.rounds, model.summary.stop) == (n, 3, "max")
    assert np.abs(calibrated - true).mean() < 0.8 * np.abs(given - true).mean()


def test_two_distinct_times_are_enough_to_learn_from(rng):
    forecast, outcomes = biased_points(rng, 400)
    model = deccal.calibrate(deccal.Point(forecast), outcomes, time=np.repeat([2023, 2024], [350, 50]), config=QUICK)
    assert model.summary.changed


@pytest.mark.filterwarnings("ignore:The rounds stopped")
def test_a_preset_keeps_another_auditor_inside_the_papers_class(rng):
    config = {"preset": "paper", "auditor": "exact", "rounds": {"max": 0}}
    forecast, outcomes = biased_points(rng, 40)
    assert deccal.calibrate(deccal.Point(forecast), outcomes, config=config).config["auditor"]["scaled"] is False


def test_the_smallest_of_mixed_series_follow_their_forecast(rng):
    forecast = np.exp(rng.uniform(0, 10, 2000))
    config = {"start": {"name": "local", "frame": "ratio"}, "rounds": {"max": 0}}
    model = deccal.calibrate(deccal.Point(forecast), forecast * rng.lognormal(0, 0.1, 2000), config=config)
    np.testing.assert_allclose(model.predict(deccal.Point([1, 1e4])).quantiles([0.5])[:, 0], [1, 1e4], rtol=0.05)


def test_a_few_outcomes_that_were_ruled_out_open_the_gate():
    said = np.arange(300) % 2
    model = deccal.calibrate(deccal.Probabilities(said), np.r_[1 - said[:4], said[4:]])
    assert model.predict(deccal.Probabilities([0])).probabilities()[0, 1] == pytest.approx(4 / 300, abs=0.006)


def test_ratings_stay_on_their_scale(rng):
    forecast = rng.uniform(1, 5, 600)
    ratings = rng.normal(forecast, 0.7).round().clip(1, 5)
    model = deccal.calibrate(deccal.Point(forecast), ratings, config={"start": {"name": "local", "frame": "shift"}})
    assert set(model.predict(deccal.Point([1, 3, 5])).sample(500).ravel()) == {1, 2, 3, 4, 5}


def test_huge_logits_keep_their_order(rng):
    logits = rng.normal(0, 2, 2000)
    model = deccal.calibrate(deccal.Probabilities.from_logits(40 * logits), rng.logistic(size=2000) < logits)
    calibrated = model.predict(deccal.Probabilities.from_logits([40, 80, 160])).probabilities()[:, 1]
    np.testing.assert_allclose(calibrated, scipy.stats.logistic.cdf([1, 2, 4]), atol=0.04)


def test_assumed_tails_stay_possible_when_the_forecast_is_left_alone(rng):
    law, levels = scipy.stats.gamma(2, scale=rng.uniform(1, 2, (20, 1))), [0.1, 0.5, 0.9]
    forecast = deccal.Quantiles(law.ppf(levels), levels)
    with pytest.warns(deccal.DeccalWarning, match="too few rows"):
        calibrated = deccal.calibrate(forecast, law.rvs(random_state=rng)).predict(forecast)
    assert forecast.quantiles([0.01]).max() < 0 == calibrated.quantiles([0.01]).min()
    np.testing.assert_array_equal(calibrated.quantiles(levels), forecast.quantiles(levels))


@pytest.mark.parametrize("weights", [np.full(600, 1e-170), 0.5 ** np.arange(600)[::-1]])
@pytest.mark.slow
def test_weights_of_any_size(rng, weights):
    forecast, outcomes = biased_points(rng, 600)
    with warnings.catch_warnings(action="error"):
        model = deccal.calibrate(deccal.Point(forecast), outcomes, weights=weights, time=np.arange(600), config=QUICK)
    assert np.isfinite(model.summary.score)


@pytest.mark.slow
def test_context_is_learnt_from_more_rows_than_the_sample_holds(rng):
    forecast, shop = rng.normal(size=31_000), rng.choice(["a", "b"], 31_000)
    outcomes = rng.normal(forecast + np.where(shop == "a", 2, -2))
    config = {
        "rounds": {"max": 4},
        "start": {"name": "local", "frame": "shift", "knots": 1},
        "feature_map": {"knots": 24},
    }
    model = deccal.calibrate(deccal.Point(forecast), outcomes, context={"shop": shop}, config=config)
    assert model.summary.rows == 31_000
    means = model.predict(deccal.Point([0.0, 0.0]), context={"shop": ["a", "b"]}).mean()
    assert means == pytest.approx([2, -2], abs=0.15)
