"""Components with no packaging: objects in the config, and a registry that is passed in."""

import dataclasses

import numpy as np
import pytest
from attrs import frozen

import deccal
from deccal import testing
from deccal.protocols import Witness
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.loss_families.ball import Ball
from deccal_builtins.patchers.zhao import Zhao
from deccal_builtins.starts.as_given import AsGiven

pytestmark = pytest.mark.filterwarnings("ignore:The rounds stopped")


@frozen
class Cauchy(deccal.Kernel):
    width: float = 2.0

    def gram(self, a, b, /):
        return 1 / (1 + ((a[:, None] - b) ** 2).sum(axis=2) / self.width**2)


def soft(expected, heat):
    return Quantal(1 / heat).choose(expected)


@dataclasses.dataclass(frozen=True, slots=True)
class DataRule:
    heat: float = 0.01
    tags: tuple[str, ...] = dataclasses.field(default_factory=tuple)

    def choose(self, expected):
        return soft(expected, self.heat)


class PlainRule:
    def choose(self, expected):
        return soft(expected, 0.01)


class RuleWithArguments:
    __slots__ = ("heat",)

    def __init__(self, heat=0.01):
        self.heat = heat

    def choose(self, expected):
        return soft(expected, self.heat)


@pytest.fixture
def fit(biased, two_rounds):
    return lambda registry=None, **config: deccal.calibrate(*biased, config=two_rounds | config, registry=registry)


def test_an_object_a_class_and_a_name_are_the_same_component(fit, biased):
    registry = deccal.Registry()
    registry.feature_maps.add("cauchy", Cauchy)
    ways = [Cauchy(3.0), {"name": Cauchy, "width": 3}, {"name": Cauchy(), "width": 3}, {"name": "cauchy", "width": 3}]
    first, *others = (fit(registry, feature_map=way).predict(biased[0]).mean() for way in ways)
    assert all(np.array_equal(first, other) for other in others)
    assert not np.allclose(first, fit(feature_map=Cauchy(1.0)).predict(biased[0]).mean())


def test_an_audit_takes_an_object_in_a_config_object(biased):
    assert deccal.audit(*biased, config=deccal.Config(feature_map=Cauchy())).miscalibrated


def test_nothing_is_left_behind(fit):
    registry = deccal.Registry()
    registry.feature_maps.add("cauchy", Cauchy)
    fit(registry, feature_map="cauchy")
    fit(feature_map=Cauchy())
    assert not {"cauchy", "Cauchy"} & set(deccal.Registry().feature_maps)
    with pytest.raises(deccal.ConfigError, match="no feature_map named 'cauchy'"):
        fit(feature_map="cauchy")


def test_running_a_cell_again_replaces_its_class_but_never_an_installed_one():
    registry, newer = deccal.Registry(), type("Cauchy", (Cauchy,), {})
    registry.feature_maps.add("cauchy", Cauchy)
    registry.feature_maps.add("cauchy", newer)
    assert registry.feature_maps.entry("cauchy").factory is newer
    with pytest.raises(deccal.PluginError, match="deccal has a feature_map named 'min' already"):
        registry.feature_maps.add("min", Cauchy)


def test_saving_needs_a_registry_and_so_does_loading(fit, biased, tmp_path):
    path, registry = tmp_path / "model", deccal.Registry()
    with pytest.raises(deccal.ModelFileError, match=r"'Cauchy' was passed as an object.*deccal.Registry"):
        fit(feature_map=Cauchy(3.0)).save(path)
    registry.feature_maps.add("cauchy", Cauchy)
    model = fit(registry, feature_map=Cauchy(3.0))
    model.save(path)
    with pytest.raises(deccal.PluginError, match=r"'cauchy'.*add it again"):
        deccal.load(path)
    loaded = deccal.load(path, registry=registry)
    assert np.array_equal(loaded.predict(biased[0]).mean(), model.predict(biased[0]).mean())


@pytest.mark.parametrize(("factory", "given"), [(DataRule, {"heat": 0.5, "tags": ("a",)}), (PlainRule, {})])
def test_a_dataclass_or_a_plain_class_is_a_component(fit, biased, tmp_path, factory, given):
    testing.check_decision_rule(factory(**given))
    registry = deccal.Registry()
    registry.decision_rules.add("mine", factory)
    model = fit(registry, decision_rule={"name": "mine", **given})
    model.save(tmp_path / "model")
    loaded = deccal.load(tmp_path / "model", registry=registry)
    assert loaded.config["decision_rule"] == {"name": "mine", **given}
    assert np.array_equal(loaded.predict(biased[0]).mean(), model.predict(biased[0]).mean())


def test_the_options_of_a_dataclass_are_checked(fit):
    with pytest.raises(deccal.ConfigError, match=r"decision_rule.heat must be a number"):
        fit(decision_rule={"name": DataRule, "heat": "hot"})
    with pytest.raises(deccal.ConfigError, match="Did you mean 'heat'"):
        fit(decision_rule={"name": DataRule, "heet": 1})


def test_arguments_that_are_not_fields_work_but_are_never_lost_in_saving(fit, tmp_path):
    registry = deccal.Registry()
    registry.decision_rules.add("mine", RuleWithArguments)
    model = fit(registry, decision_rule=RuleWithArguments(0.5))
    assert model.summary.rounds == 2
    with pytest.raises(deccal.ModelFileError, match="constructor takes 'heat'"):
        model.save(tmp_path / "model")


def test_a_kernel_cannot_be_a_dataclass(fit):
    @dataclasses.dataclass(frozen=True)
    class Mixed(Cauchy):
        power: float = 1.0

    with pytest.raises(deccal.PluginError, match=r"Mixed is a dataclass.*@attrs.frozen"):
        deccal.Registry().feature_maps.add("mixed", Mixed)
    with pytest.raises(deccal.PluginError, match=r"Mixed is a dataclass.*@attrs.frozen"):
        fit(feature_map=Mixed())


@pytest.mark.parametrize(
    ("name", "factory", "message"),
    [
        ("mine", PlainRule, "lacks 'fit', 'bind'. Is this the right table"),
        ("mine", deccal.Kernel, "lacks 'gram'"),
        ("mine", Cauchy(), "not an instance"),
        ("my kernel", Cauchy, "cannot name a component"),
    ],
)
def test_a_wrong_registration_is_refused(name, factory, message):
    with pytest.raises(deccal.PluginError, match=message):
        deccal.Registry(installed=False).feature_maps.add(name, factory)


def test_an_unfinished_kernel_in_a_config_is_refused(fit):
    with pytest.raises(deccal.ConfigError, match="lacks 'gram'"):
        fit(feature_map=type("Unfinished", (deccal.Kernel,), {}))


def returning(value):
    return lambda self, *given: value


@pytest.mark.parametrize(
    ("kind", "base", "method", "value", "fault"),
    [
        ("feature_map", Cauchy, "gram", np.ones(3), r"shape \(3,\)"),
        ("feature_map", Min, "fit", {"knots": np.array([np.nan])}, "NaN"),
        ("feature_map", Min, "fit", None, "NoneType"),
        ("feature_map", Min, "bind", None, "NoneType"),
        ("loss_family", Ball, "worst", np.ones(3), r"shape \(3,\)"),
        ("loss_family", object, "members", [np.ones(3)], "Loss"),
        ("decision_rule", Quantal, "choose", np.ones(3), r"shape \(3,\)"),
        ("auditor", Gradient, "search", None, "not a Witness"),
        ("auditor", Gradient, "search", Witness(np.ones(3), np.ones(3), 1.0), r"shape \(3,\)"),
        ("patcher", Zhao, "moments", {"errors": np.array(np.nan)}, "NaN"),
        ("patcher", Zhao, "solve", {"shifts": np.array(np.nan)}, "NaN"),
        ("patcher", Zhao, "apply", np.ones(3), r"shape \(3,\)"),
        ("start", AsGiven, "candidates", [], "its own class"),
        ("start", AsGiven, "apply", np.ones(3), "not Atoms"),
    ],
)
def test_a_wrong_result_is_blamed_on_its_component(fit, kind, base, method, value, fault):
    culprit = type("Culprit", (base,), {method: returning(value)})()
    with pytest.raises(deccal.PluginError, match=f"Culprit.*{fault}"):
        fit(**{kind: culprit})


@pytest.mark.parametrize("spoil", [lambda array: array * np.nan, lambda array: array[..., 0]], ids=["nan", "shape"])
@pytest.mark.parametrize(
    ("kind", "base", "method"),
    [
        ("feature_map", Cauchy, "gram"),
        ("loss_family", Ball, "worst"),
        ("loss_family", Ball, "project"),
        ("decision_rule", Quantal, "choose"),
        ("decision_rule", Quantal, "backward"),
    ],
)
def test_a_search_within_the_family_blames_the_partner_at_fault(fit, kind, base, method, spoil):
    culprit = type("Culprit", (base,), {method: lambda self, *given: spoil(getattr(base, method)(self, *given))})()
    with pytest.raises(deccal.PluginError, match=f"Culprit.*from {method}"):
        fit(**{kind: culprit}, auditor=Gradient(scaled=False))


def test_a_smooth_kernel_repairs_point_forecasts_that_its_patches_push_off_the_ball(biased):
    config = {"feature_map": "gaussian", "loss_family": "newsvendor", "start": "as-given", "rounds": {"max": 2}}
    summary = deccal.calibrate(*biased, config=config | {"patcher": {"step": 1, "ridge": 1e-6}}).summary
    assert summary.score < 0.7 * summary.raw_score
