import json
import subprocess
import sys

import lightgbm
import numpy as np
import pytest
from attrs import frozen
from scipy.special import softmax

import deccal
from deccal.protocols import Atoms
from deccal.testing import check_start
from deccal_builtins.starts.boosted import growing, trees

START_ALONE = {"rounds": {"max": 0}}


@pytest.mark.parametrize("leaves", [2, 48])
def test_saved_trees_predict_as_lightgbm_does(rng, leaves):
    """With gaps that it saw and that it did not, a split on gaps alone, values on a cut, and trees of one leaf."""
    x = rng.normal(size=(900, 4)).astype(np.float32).round(1)
    y = np.c_[x[:, 0] * x[:, 1], np.sin(3 * x[:, 2]) + x[:, 3], np.zeros(900)]
    x[:, 1:][rng.random((900, 3)) < 0.1] = np.nan
    y[:, 0] += 2 * np.isnan(x[:, 1])
    options = {"objective": "none", "num_class": 3, "max_depth": 8, "num_leaves": leaves, "min_data_in_leaf": 3}
    booster = lightgbm.Booster({**options, "num_threads": 1}, lightgbm.Dataset(x[:600]))
    for _ in range(12):
        booster.update(fobj=lambda sums, _: (sums - y[:600], np.ones((600, 3))))
    saved = growing.as_arrays(booster, 30)
    cuts = np.array([cut for cut in saved["cut"] if 1e-30 < abs(cut) < 10])  # LightGBM takes 1e-35 for 0
    x[600:650, 0] = np.nan
    x = np.r_[x, np.tile(np.r_[cuts, np.nextafter(cuts, -np.inf)][:, None], 4)]
    assert trees.predict(saved, x, 3) == pytest.approx(booster.predict(x, num_iteration=10), abs=1e-6)
    assert not trees.predict(growing.as_arrays(booster, 0), x, 3).any()


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 1], ids=["constant", "varied"])
def test_a_fit_is_silent_and_leaves_lightgbm_free_to_speak(rng, capfd, spread):
    heat = spread * rng.normal(size=300)
    config = {"start": "boosted", **START_ALONE}
    deccal.calibrate(deccal.Point(np.zeros(300)), rng.normal(3 * heat), context={"heat": heat}, config=config)
    assert capfd.readouterr() == ("", "")
    lightgbm.train({"num_threads": 1}, lightgbm.Dataset(rng.normal(size=(300, 1)), heat), 1)
    assert "[Info]" in capfd.readouterr().out


def test_without_lightgbm_a_fit_names_the_remedy(rng, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(deccal.PluginError, match="libgomp1"):
        deccal.calibrate(deccal.Point(np.zeros(300)), rng.normal(size=300), config={"start": "boosted"})


@pytest.mark.slow
def test_context_gives_each_row_its_centre_and_spread_and_the_file_needs_no_library(rng, tmp_path):
    forecast, horizon, heat = rng.uniform(100, 200, 3000), rng.integers(1, 13, 3000), rng.normal(size=3000)
    outcomes = rng.normal(forecast + 30 * (heat > 0), 5 * np.sqrt(horizon))
    context = {"horizon": horizon, "heat": np.where(heat < -1, np.nan, heat)}
    model = deccal.calibrate(deccal.Point(forecast), outcomes, context=context, config=START_ALONE)
    new = {"horizon": [1, 12, 12], "heat": [1, 1, np.nan]}
    low, middle, high = model.predict(deccal.Point([150.0] * 3), context=new).quantiles([0.05, 0.5, 0.95]).T
    assert middle == pytest.approx([180, 180, 150], abs=4)
    assert high - low == pytest.approx(2 * 1.645 * 5 * np.sqrt([1, 12, 12]), rel=0.25)
    model.save(tmp_path / "m")
    script = (
        "import sys, json, deccal; sys.modules['lightgbm'] = None; model = deccal.load(sys.argv[1]);"
        "print(model.predict(deccal.Point([150.0] * 3), context=json.loads(sys.argv[2])).quantiles(0.5)[:, 0].tolist())"
    )
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "m", json.dumps(new)], capture_output=True)
    assert json.loads(done.stdout) == middle.tolist()


@pytest.mark.slow
def test_ten_thousand_categories_are_shrunk_as_the_truth_asks(rng):
    codes, effects = rng.permutation(30_000) % 10_000, rng.normal(size=10_000)
    forecast = rng.normal(size=30_000)
    outcomes = rng.normal(forecast + effects[codes])
    config = {**START_ALONE, "start": "boosted"}
    model = deccal.calibrate(deccal.Point(forecast), outcomes, context={"sku": [f"s{k}" for k in codes]}, config=config)
    means = model.predict(deccal.Point(np.zeros(2000)), context={"sku": [f"s{k}" for k in range(2000)]}).mean()
    assert np.mean((means - effects[:2000]) ** 2) < 0.3  # Bayes' rule has 0.25, each one's own mean 0.33, the pool 1


@pytest.mark.parametrize("count", [2, 4, 15])
@pytest.mark.slow
def test_classes_follow_an_interaction(rng, count):
    x = rng.normal(size=(3000, 2))
    true = softmax(3.0 * (np.arange(count) == (x[:, :1] * x[:, 1:] > 0)), axis=1)
    outcomes = (rng.random((3000, 1)) > true.cumsum(axis=1)[:, :-1]).sum(axis=1)
    flat = deccal.Probabilities(np.full((3000, count), 1 / count))
    model = deccal.calibrate(flat[:2000], outcomes[:2000], context=x[:2000], config=START_ALONE)
    found = model.predict(flat[2000:], context=x[2000:]).probabilities()
    assert np.mean((found - true[2000:]) ** 2) < 0.2 * np.mean((true.mean(axis=0) - true) ** 2)


@pytest.mark.slow
def test_vectors_keep_their_correlation_about_a_boosted_centre(rng):
    forecast, shop = rng.normal(size=(1200, 2)), rng.choice(["a", "b"], 1200)
    outcomes = forecast + np.outer(shop == "a", [5, -5]) + rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 1200)
    model = deccal.calibrate(deccal.Point(forecast), outcomes, context={"shop": shop}, config=START_ALONE)
    calibrated = model.predict(deccal.Point([[0.0, 0.0]]), context={"shop": ["a"]})
    draws = calibrated.sample(4000)[0]
    assert calibrated.mean()[0] == pytest.approx([5, -5], abs=0.4)
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.8, abs=0.1)


def test_a_pile_at_zero_stays_there_and_follows_the_context(rng):
    forecast, risky = rng.uniform(1, 2, 3000), rng.random(3000) < 0.5
    outcomes = rng.gamma(2, forecast) * (rng.random(3000) < np.where(risky, 0.7, 0.1))
    model = deccal.calibrate(deccal.Point(forecast), outcomes, context={"risky": risky}, config=START_ALONE)
    found = model.predict(deccal.Point([1.5, 1.5]), context={"risky": [True, False]}).cdf(0)
    assert found == pytest.approx([0.3, 0.9], abs=0.06)


@frozen
class MeanOfCategory:
    """A third party's start, which sees the rows."""

    peeks: bool = False

    def candidates(self):
        return [self]

    def fit(self, forecast, outcomes, weights):
        return {}

    def apply(self, state, forecast):
        return forecast

    def traits(self):
        return frozenset({"number"})

    def fit_rows(self, forecast, outcomes, weights, rows):
        codes = rows.categorical["id"]
        sums = np.zeros((2, rows.folds.max() + 2, codes.max() + 2))
        np.add.at(sums, (slice(None), rows.folds, codes), [outcomes[:, 0] - forecast.mean()[:, 0], np.ones(len(codes))])
        return {"sums": sums}

    def apply_rows(self, state, forecast, rows):
        sums, codes = state["sums"], rows.categorical["id"].clip(max=state["sums"].shape[2] - 1)
        total, count = sums.sum(axis=1)[:, codes] - (not self.peeks) * sums[:, rows.folds, codes]
        weights = np.full((len(forecast), 2), 0.5)
        centre = forecast.mean() + (total / (count + 1))[:, None]
        return Atoms("number", np.array([[[-1.0], [1.0]]]), weights, centre, np.ones_like(centre))


def test_a_third_partys_start_sees_the_context_and_is_caught_if_it_peeks(rng):
    check_start(MeanOfCategory())
    with pytest.raises(AssertionError, match="without that fold"):
        check_start(MeanOfCategory(peeks=True))
    shop = rng.choice(["a", "b"], 400)
    config = {**START_ALONE, "start": MeanOfCategory()}
    model = deccal.calibrate(
        deccal.Point(np.zeros(400)), rng.normal(10 * (shop == "b")), context={"id": shop}, config=config
    )
    assert model.predict(deccal.Point([0.0, 0.0]), context={"id": ["b", "a"]}).mean() == pytest.approx([10, 0], abs=0.3)


def test_a_column_with_too_many_categories_for_effects_is_left_to_the_trees(rng, monkeypatch):
    monkeypatch.setattr("deccal_builtins.starts.boosted.additive._MOST_EFFECTS", 2)
    shop = rng.integers(3, size=600)
    config = {"start": "boosted", "rounds": {"max": 0}}
    names = np.array(["a", "b", "c"])
    outcomes = 5.0 * shop + rng.normal(size=600)
    model = deccal.calibrate(deccal.Point(np.zeros(600)), outcomes, context={"shop": names[shop]}, config=config)
    means = model.predict(deccal.Point(np.zeros(3)), context={"shop": names}).mean()
    assert means == pytest.approx([0, 5, 10], abs=0.6)
