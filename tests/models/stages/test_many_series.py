import numpy as np
import pytest
import scipy.stats
from scipy.special import softmax

import deccal
from truth import coverage

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the calibration range")
SHIFT = {"start": {"name": "local", "frame": "shift", "knots": 1}, "rounds": {"max": 1}}


def horizons(rng, each):
    horizon = np.repeat(np.arange(1, 13), each)
    forecast = rng.normal(100, 10, len(horizon))
    return deccal.Point(forecast), rng.normal(forecast, horizon), horizon


@pytest.mark.slow
def test_each_horizon_gets_its_own_width(rng, tmp_path):
    (past, seen, known), (new, outcomes, horizon) = horizons(rng, 500), horizons(rng, 1000)
    deccal.calibrate(past, seen, by=known, config=SHIFT).save(tmp_path / "m")
    own = deccal.load(tmp_path / "m").predict(new, by=horizon.astype(float))
    pooled = deccal.calibrate(past, seen, config=SHIFT).predict(new)
    assert coverage(pooled[horizon == 12], outcomes[horizon == 12]) < 0.75
    for each in range(1, 13):
        assert coverage(own[horizon == each], outcomes[horizon == each]) == pytest.approx(0.9, abs=0.05)


def test_small_and_new_groups_get_the_pooled_fit_and_are_named(rng):
    past, seen, _ = horizons(rng, 20)
    with pytest.warns(deccal.DeccalWarning, match="pooled fit: 'tiny'"):
        model = deccal.calibrate(past, seen, by=["tiny"] * 5 + ["big"] * 235, config=SHIFT)
    with pytest.warns(deccal.DeccalWarning, match="2 rows.*'tiny', 'new'"):
        calibrated = model.predict(deccal.Point([100, 100]), by=["tiny", "new"])
    pooled = deccal.calibrate(past, seen, config=SHIFT).predict(deccal.Point([100, 100]))
    np.testing.assert_array_equal(calibrated.quantiles([0.1, 0.9]), pooled.quantiles([0.1, 0.9]))
    assert list(model.summaries) == ["big"]
    with pytest.raises(deccal.InputError, match="with `by`"):
        model.predict(past)


@pytest.mark.slow
def test_groups_keep_repeats_from_passing_for_skill(rng):
    means, groups = rng.normal(size=40), np.repeat(np.arange(40), 20)
    forecast, outcomes = deccal.Parametric(scipy.stats.norm(means[groups], 1)), rng.normal(means)[groups]
    config = {"rounds": {"max": 0}}
    assert deccal.calibrate(forecast, outcomes, config=config).summary.changed
    assert not deccal.calibrate(forecast, outcomes, groups=groups, config=config).summary.changed


def patients(rng, n, mix):
    """Scores that are overconfident under the mix 80/15/5, the outcomes, and the true probabilities."""
    codes = rng.choice(3, n, p=mix)
    evidence = 1.5 * (1.5 * np.eye(3)[codes] + rng.normal(size=(n, 3)))
    forecast = deccal.Probabilities.from_logits(2 * (evidence + np.log([0.8, 0.15, 0.05])), list("abc"))
    return forecast, np.array(list("abc"))[codes], softmax(evidence + np.log(mix), axis=1)


@pytest.mark.parametrize("prevalence", [{"c": 0.25, "a": 0.5, "b": 0.25}, "estimate"])
@pytest.mark.slow
def test_a_changed_class_mix_is_allowed_for(rng, prevalence):
    (past, seen, _), (new, _, true) = patients(rng, 6000, [0.8, 0.15, 0.05]), patients(rng, 4000, [0.5, 0.25, 0.25])
    model = deccal.calibrate(past, seen)
    assert model.prevalence["b"] == pytest.approx(np.mean(seen == "b"), abs=1e-3)
    assert np.abs(model.predict(new).probabilities() - true).mean() > 0.09
    assert np.abs(model.predict(new, prevalence=prevalence).probabilities() - true).mean() < 0.02


@pytest.mark.parametrize(
    ("prevalence", "message"),
    [
        ({"a": 1}, "leaves out"),
        ({"a": 50, "b": 25, "c": 25}, "sum to 1"),
        ({"d": 1}, "no class"),
        ("guess", "estimate"),
    ],
)
@pytest.mark.slow
def test_a_wrong_mix_is_refused(rng, prevalence, message):
    forecast, seen, _ = patients(rng, 100, [0.8, 0.15, 0.05])
    with pytest.raises(deccal.InputError, match=message):
        deccal.calibrate(forecast, seen, config={"rounds": {"max": 0}}).predict(forecast, prevalence=prevalence)


def test_a_few_rows_barely_move_the_estimated_mix(rng):
    true = rng.random(200)
    model = deccal.calibrate(deccal.Probabilities(true), rng.random(200) < true, config={"rounds": {"max": 0}})
    adjusted = model.predict(deccal.Probabilities([0.6, 0.55, 0.7]), prevalence="estimate")
    np.testing.assert_allclose(adjusted.probabilities()[:, 1], [0.6, 0.55, 0.7], atol=0.06)
