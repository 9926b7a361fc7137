"""A kind of outcome that the core has never heard of: the example plugin's angles, added to a registry by hand."""

import importlib
import pickle
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve, frozen

import deccal
from deccal.protocols import Atoms, KindDefaults
from deccal.testing import check_loss_family, check_outcome_kind

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(Path(__file__).parents[2] / "plugins" / "deccal-example" / "src")
    example = importlib.import_module("deccal_example")

ANGLES = example.Angles()
WINDS = np.linspace(0, 355, 72)
QUICK = {"rounds": {"max": 4}, "auditor": {"restarts": 1, "steps": 10}}


@pytest.fixture(scope="module")
def registry():
    registry = deccal.Registry()
    example.deccal_register(registry)
    return registry


def winds(count, seed):
    """The wind veers 40° from its forecast, and is written from −180 to 180."""
    rng = np.random.default_rng(seed)
    said = rng.uniform(0, 360, count)
    return deccal.Point(said, kind=ANGLES), (said + 40 + np.degrees(rng.vonmises(0, 6, count)) + 180) % 360 - 180


@pytest.fixture(scope="module")
def model(registry):
    return deccal.calibrate(*winds(400, 0), config=QUICK, registry=registry)


def test_the_kind_chooses_the_components_and_the_score(model):
    assert model.config["feature_map"]["name"] == "periodic"
    assert model.summary.score_name == "harmonic score"
    assert model.summary.rounds >= 1


def test_decisions_gain_and_forecasts_stay_on_the_circle(model, registry):
    raw, wind = winds(500, 1)
    loss = deccal.loss("heading", sharpness=2, registry=registry)
    calibrated = model.predict(raw)
    before, after = (np.mean(1 - np.cos(np.radians(wind - each.decide(loss)) / 2) ** 4) for each in (raw, calibrated))
    assert after < 0.8 * before
    draws = calibrated.sample(20)
    assert draws.shape == (500, 20)
    assert draws.min() >= 0 and draws.max() < 360


def test_an_audit_reports_on_the_kinds_own_panel(model, registry):
    report = model.audit(*winds(300, 2), registry=registry)
    assert report.kind == "angle"
    assert [each.name for each in report.losses] == [f"heading:sharpness={each}" for each in (1, 2, 4)]
    assert report.before.p_value < 0.01
    assert report.score < report.before.score
    assert report.ratios == ()  # nobody orders a stock of angles
    assert "heading:sharpness=1" in str(report)


def test_a_saved_model_names_its_kind(model, registry, tmp_path):
    model.save(tmp_path / "model")
    raw, _ = winds(5, 3)
    loaded = deccal.load(tmp_path / "model", registry=registry)
    np.testing.assert_array_equal(loaded.predict(raw).sample(9), model.predict(raw).sample(9))
    with pytest.raises(deccal.PluginError, match=r"needs the kind of outcome 'angle'.*Install the plugin"):
        deccal.load(tmp_path / "model")


def test_a_pickle_carries_a_kind_that_is_not_installed(model):
    raw, _ = winds(5, 3)
    again = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(again.predict(raw).sample(9), model.predict(raw).sample(9))


def test_a_model_of_angles_refuses_numbers(model):
    with pytest.raises(deccal.InputError, match="is for angles, and this forecast is of numbers"):
        model.predict(deccal.Point([10.0]))


@pytest.mark.slow
@pytest.mark.parametrize("role", ["context", "time", "series", "by", "groups"])
def test_every_role_works_with_it(role, registry, tmp_path):
    raw, wind = winds(400, 4)
    column = np.arange(400) // 10 if role in ("time", "groups") else np.arange(400) % 2
    roles = {role: {"site": column} if role == "context" else column}
    deccal.calibrate(raw, wind, **roles, config=QUICK, registry=registry).save(tmp_path / "model")
    model = deccal.load(tmp_path / "model", registry=registry)
    assert model.config.get("tracker") is None
    with pytest.warns(deccal.DeccalWarning, match="own calibration rows"):
        report = model.audit(raw, wind, **roles, registry=registry)
    assert report.score < report.before.score
    assert "<html" in report.to_html()


def test_a_monitor_watches_it(registry):
    raw, wind = winds(400, 5)
    members = raw.sample(1) + np.degrees(np.random.default_rng(0).vonmises(0, 6, (400, 30)))
    loss = deccal.loss("heading", sharpness=2, registry=registry)
    for veer, is_off in ((0, True), (40, False)):
        forecast = deccal.Samples(members + veer, kind=ANGLES)
        assert deccal.monitor(forecast, wind, loss, time=np.arange(400) // 20).alarm == is_off


def test_forms_read_their_values_as_the_kind_does():
    forecast = deccal.Samples([[370, -10], [5, None]], kind=ANGLES)
    assert repr(forecast) == "<Samples: 2 forecasts of angles>"
    again = pickle.loads(pickle.dumps(forecast))
    assert again.domain.outcome_kind.plural == "angles"
    assert [set(row) for row in again.sample(50).tolist()] == [{10, 350}, {5}]


def test_a_bad_member_is_blamed_on_its_row():
    class Strict(example.Angles):
        def read(self, outcomes, domain, /):
            if np.min(outcomes) < 0:
                raise deccal.InputError(f"Negative in {deccal.protocols.ROW}.", int(np.argmin(outcomes)))
            return super().read(outcomes, domain)

    with pytest.raises(deccal.InputError, match="Negative in row 1"):
        deccal.Samples([[1, 2, 3], [4, 5, -6]], kind=Strict())


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: deccal.Point([1.0], kind="angle"), "a kind of outcome itself"),
        (lambda: deccal.Point([1.0], kind=example.Angles), "a kind of outcome itself"),
        (lambda: deccal.Point([[1.0, 2.0]], kind=ANGLES), "one number for each outcome"),
        (lambda: deccal.Point([1.0], kind=ANGLES).mean(), "has no mean"),
        (lambda: Atoms.plain("angle", np.ones((1, 1, 1)), np.ones((1, 1))).outcome_kind, "Pass on `forecast.kind`"),
        (lambda: deccal.Registry().outcome_kinds.add("bearing", example.Angles), "calls itself 'angle'"),
        (lambda: deccal.Registry().outcome_kinds.add("angle", example.Heading), "lacks 'name'"),
        (lambda: check_outcome_kind(ANGLES), "Give some as `outcomes`"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(deccal.DeccalError, match=message):
        attempt()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"feature_map": "min"}, "it takes numbers.*feature_map.name = 'periodic'"),
        ({"tracker": "adaptive"}, "cannot work with a forecast of angles"),
        ({"outcome": {"lower": 0}}, "outcome.lower is for numbers and vectors"),
    ],
)
def test_parts_for_other_kinds_are_refused(config, message, registry):
    with pytest.raises(deccal.ConfigError, match=message):
        deccal.calibrate(*winds(50, 0), config=config, registry=registry)


def test_every_registry_has_the_standard_kinds_and_they_keep_the_contract():
    table = deccal.Registry(installed=False).outcome_kinds
    assert list(table) == ["class", "number", "vector"]
    for entry in table.entries():
        check_outcome_kind(entry.factory())


def test_the_example_keeps_the_contracts(registry):
    class OnlyAngles(example.Heading):
        def traits(self):
            return frozenset({"angle"})

    check_outcome_kind(ANGLES, outcomes=WINDS, registry=registry)
    check_loss_family(OnlyAngles(), outcomes=WINDS, registry=registry)


class Improper(example.Angles):
    def score(self, forecast, outcomes, unit, /):
        return (forecast.weights * (1 - np.cos(np.radians(forecast.outcomes()[..., 0] - outcomes)))).sum(axis=1)


class Indifferent(example.Angles):
    def score(self, forecast, outcomes, unit, /):
        return np.zeros(len(outcomes))


class Filling(example.Angles):
    def read(self, outcomes, domain, /):
        return np.nan_to_num(super().read(outcomes, domain))


class Turning(example.Angles):
    def possible(self, atoms, support, /):
        return evolve(atoms, centre=atoms.centre + 90)


class Unmapped(example.Angles):
    def defaults(self):
        return KindDefaults({})


class Misnamed(example.Angles):
    def defaults(self):
        return evolve(super().defaults(), panel=["bearing"])


class Silent(example.Angles):
    def events(self, atoms, outcomes, searched, names, /):
        return iter(())

    def conditions(self, atoms, searched, names, strengths, /):
        return iter(())


@frozen
class Optional(example.Angles):
    turn: float = 360


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (Improper, "must be proper"),
        (Indifferent, "must tell a false forecast"),
        (Filling, "NaN for a missing outcome"),
        (Turning, "possible must leave alone"),
        (Unmapped, "must name a feature_map"),
        (Misnamed, "panel names 'bearing'"),
        (Silent, "at least one"),
        (Optional, "can have no options"),
    ],
)
def test_the_check_catches(broken, message, registry):
    with pytest.raises(AssertionError, match=message):
        check_outcome_kind(broken(), outcomes=WINDS, registry=registry)
