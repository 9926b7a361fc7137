"""The list of stages, as a config changes it."""

import pickle

import numpy as np
import pytest
from attrs import evolve, frozen

import deccal
from deccal.testing import check_stage
from shops import QUICK, chain, fit, known, update

TABLE = chain(31, 6)
PAST = TABLE[TABLE.day < 30]
TODAY = TABLE[TABLE.day == 30]


@frozen
class Raise:
    by: float = 5.0

    def traits(self):
        return frozenset({"number"})

    def fit(self, task, inner, /):
        return inner(task), {"by": np.array(self.by)}

    def apply(self, state, raw, batch, inner, /):
        forecast = inner.predict(raw, batch)
        return evolve(forecast, centre=forecast.centre + state["by"])


@pytest.fixture(scope="module")
def plain():
    return fit(PAST)


@pytest.fixture(scope="module")
def registry():
    registry = deccal.Registry()
    registry.stages.add("raise", Raise)
    return registry


def means(model):
    return model.predict(**known(TODAY)).mean()


def test_a_stage_is_named_in_the_config_and_saved_with_its_options(plain, registry, tmp_path):
    config = QUICK | {"stages": ["default", {"name": "raise", "by": 7}]}
    model = deccal.calibrate(outcomes=PAST.demand, **known(PAST), config=config, registry=registry)
    np.testing.assert_allclose(means(model), means(plain) + 7)
    model.save(tmp_path / "m")
    again = deccal.load(tmp_path / "m", registry=registry)
    assert (means(again) == means(model)).all()
    assert again.config["stages"] == [*plain.config["stages"], {"name": "raise", "by": 7}]
    with pytest.raises(deccal.PluginError, match="needs the stage 'raise'"):
        deccal.load(tmp_path / "m")


def test_an_update_scores_the_forecast_of_all_stages(plain):
    model = pickle.loads(pickle.dumps(fit(PAST, QUICK | {"stages": ["default", Raise(100)]})))
    assert update(model, TODAY).last_update.score > 80 > 20 > update(plain, TODAY).last_update.score


@pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")
@pytest.mark.parametrize("by", [None, np.arange(20) % 2])
def test_a_stage_changes_even_a_forecast_that_the_others_return_as_given(rng, by):
    forecast = deccal.Samples(rng.normal(size=(20, 50)))
    model = deccal.calibrate(forecast, rng.normal(size=20), by=by, config={"stages": ["default", Raise()]})
    assert not model.summary.changed
    np.testing.assert_allclose(model.predict(forecast, by=by).mean(), forecast.mean() + 5)


@pytest.mark.parametrize(
    "name", ["series", "rounds", "paths", "horizons", "extrapolation", "gate", "support", "screen"]
)
@pytest.mark.slow
def test_a_standard_stage_can_be_left_out(plain, name):
    model = fit(PAST, QUICK | {"stages": [each for each in plain.config["stages"] if each != name]})
    later = pickle.loads(pickle.dumps(update(model, TODAY)))
    np.testing.assert_allclose(means(later), TODAY.forecast, rtol=0.25)
    orders = later.predict(**known(TODAY)).decide(deccal.loss("newsvendor", under=4, over=1))
    assert (orders % 1 == 0).all() == (name != "support")


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        ("default", "must be a list"),
        (["start"], "lacks 'coding'"),
        (["start", "coding", "gate"], "in this order"),
        (["default", "gate"], "at most once"),
        ([Raise(), "default"], "must begin with"),
        (["default", Raise(), Raise(2)], "only once"),
        (["default", "rise"], "no stage named 'rise'"),
    ],
)
def test_a_bad_list_is_refused(stages, words):
    with pytest.raises(deccal.ConfigError, match=words):
        fit(PAST, {"stages": stages})


def test_a_role_is_not_ignored_for_want_of_its_stage():
    config = QUICK | {"stages": ["start", "coding"]}
    for role in ("by", "censored"):
        with pytest.raises(deccal.ConfigError, match=f"`{role}` needs the stage"):
            deccal.calibrate(outcomes=PAST.demand, **known(PAST), **{role: PAST.shop == 0}, config=config)
    with pytest.raises(deccal.ConfigError, match="without the stage 'tracking'"):
        update(fit(PAST, config), TODAY)


def test_a_stage_for_numbers_is_refused_for_classes():
    with pytest.raises(deccal.ConfigError, match="it takes numbers"):
        deccal.calibrate(deccal.Probabilities([0.2, 0.7]), [0, 1], config={"stages": ["default", Raise()]})


@frozen
class ByBlocks(Raise):
    def fit(self, task, inner, /):
        return inner(task), task.rows.total(lambda batch: {"by": batch.outcomes.mean()})


@frozen
class ByCompany(Raise):
    def apply(self, state, raw, batch, inner, /):
        return super().apply({"by": len(batch)}, raw, batch, inner)


@frozen
class Forgetful(Raise):
    def fit(self, task, inner, /):
        return {"by": np.array(1.0)}


@pytest.mark.slow
def test_the_check_passes_a_sound_stage_and_names_what_others_break():
    check_stage(Raise())
    for stage, words in ((ByBlocks(), "cut into blocks"), (ByCompany(), "row"), (Forgetful(), "what `inner` gave")):
        with pytest.raises(AssertionError, match=words):
            check_stage(stage)
