"""Rounds that are aimed at the promises made to named decision makers."""

import pickle
import warnings

import numpy as np
import pytest
from attrs import frozen
from scipy import optimize, stats

import deccal
from deccal.core.atoms import Atoms
from deccal.forecasts.inner import atoms_of
from deccal.models.model import contents_of
from deccal.protocols import Panel, Witness
from deccal_builtins.auditors.gradient import Gradient
from deccal_builtins.patchers.zhao import Zhao

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")

# With no better start and none of the kernel's rounds, whatever changes is the work of these rounds.
ALONE = {"start": "as-given", "stages": ["start", "promises", "support", "coding", "by", "tracking"]}
BAKER = deccal.loss("newsvendor", under=19, over=1)
LEVELS = np.linspace(-4, 8, 25)
SQUARED = deccal.Loss(LEVELS, lambda y: 4 * np.maximum(y[:, None] - LEVELS, 0) ** 2 + LEVELS + 4, name="squared")
TOTAL = deccal.Loss(LEVELS, lambda y: np.abs(y.sum(axis=1)[:, None] - LEVELS), name="total")


def narrow(rng, n, spread=1.4, centre=0):
    """A forecast of numbers whose outcomes are so many times as spread out as it says."""
    means = rng.normal(size=n)
    return deccal.Parametric(stats.norm(means + centre, 1)), rng.normal(means + centre, spread)


def independent(rng, n):
    """A forecast of vectors that has each margin right, and takes them for independent."""
    means = rng.normal(0, 0.5, (n, 3))
    errors = np.sqrt(0.4) * rng.normal(size=(n, 1)) + np.sqrt(0.6) * rng.normal(size=(n, 3))
    return deccal.Samples(means[:, None] + rng.normal(size=(n, 100, 3))), means + errors


def ratio(forecast, outcomes, loss):
    """Promised over realised loss, worked out apart from deccal's audit."""
    actions, promised = forecast.decisions(loss)
    if loss is BAKER:
        return promised.mean() / np.maximum(19 * (outcomes - actions), actions - outcomes).mean()
    places = [loss.actions.index(each) for each in actions.tolist()]
    return promised.mean() / loss.function(outcomes)[np.arange(len(places)), places].mean()


@pytest.mark.slow
@pytest.mark.parametrize(("world", "loss"), [(narrow, BAKER), (narrow, SQUARED), (independent, TOTAL)])
def test_a_broken_promise_is_mended_and_the_model_holds_no_code(rng, tmp_path, world, loss):
    model = deccal.calibrate(*world(rng, 2500), losses=[loss], config=ALONE)
    raw, outcomes = world(rng, 6000)
    forecast = model.predict(raw)
    assert ratio(raw, outcomes, loss) < 0.9
    assert ratio(forecast, outcomes, loss) == pytest.approx(1, abs=0.08)
    assert model.summary.rounds == len(model.summary.mended) > 0
    assert (atoms_of(forecast).weights > 0).all()

    model.save(tmp_path / "model.deccal")
    for again in (deccal.load(tmp_path / "model.deccal"), pickle.loads(pickle.dumps(model))):
        assert again.summary == model.summary
        np.testing.assert_array_equal(again.predict(raw[:50]).mean(), model.predict(raw[:50]).mean())


def test_a_cost_matrix_is_mended_for_classes(rng):
    def world(n):
        said = rng.dirichlet([2, 2, 2], n)
        true = said * [1, 1, 2]
        outcomes = (rng.random((n, 1)) * true.sum(axis=1, keepdims=True) > true.cumsum(axis=1)).sum(axis=1)
        return deccal.Probabilities(said), outcomes

    triage = deccal.Loss.from_matrix([[0, 1, 6], [2, 1, 0]], ["wait", "treat"], [0, 1, 2])
    model = deccal.calibrate(*world(3000), losses=triage, config=ALONE)
    raw, outcomes = world(10_000)
    assert ratio(model.predict(raw), outcomes, triage) == pytest.approx(1, abs=0.05)
    assert abs(ratio(raw, outcomes, triage) - 1) > 0.1


@pytest.mark.slow
def test_a_true_forecast_is_seldom_changed_however_many_are_named(rng):
    losses = [deccal.loss("newsvendor", under=under, over=1) for under in np.geomspace(0.02, 200, 12)]
    fits = [deccal.calibrate(*narrow(rng, 200, 1.0), losses=losses, config=ALONE) for _ in range(30)]
    assert sum(bool(each.summary.mended) for each in fits) <= 3


@pytest.mark.slow
def test_rows_that_share_a_shock_are_no_more_evidence_than_their_groups(rng):
    mended = 0
    group = np.arange(40).repeat(30)
    for _ in range(15):
        forecast, outcomes = narrow(rng, len(group), 0.2)
        outcomes += np.sqrt(1 - 0.2**2) * rng.normal(size=40)[group]
        mended += bool(deccal.calibrate(forecast, outcomes, groups=group, losses=BAKER, config=ALONE).summary.mended)
    assert mended <= 2


def test_the_summary_leads_with_each_promise(rng):
    forecast, outcomes = narrow(rng, 1000)
    summary = deccal.calibrate(forecast, outcomes, losses=[BAKER], config=ALONE).summary
    (record,) = summary.promises
    assert record.before.promised / record.before.realised == pytest.approx(ratio(forecast, outcomes, BAKER), rel=0.01)
    assert record.before.is_broken and not record.after.is_broken
    assert record.after.interval[0] < record.after.realised < record.after.interval[1]
    assert str(summary).splitlines()[1:3] == [f"  {record.name}", f"    before: {record.before}"]


def test_without_losses_an_audit_s_decision_makers_stand_in(rng):
    forecast, outcomes = narrow(rng, 600)
    summary = deccal.calibrate(forecast, outcomes, config=ALONE).summary
    assert [each.name for each in summary.promises] == [each.name for each in deccal.audit(forecast, outcomes).losses]
    assert summary.mended


def test_costs_that_differ_by_row_are_reported_as_they_are_and_mended_for_a_spread(rng):
    forecast, outcomes = narrow(rng, 900)
    under = rng.choice([1.0, 4.0, 19.0], 900)
    loss = deccal.loss("newsvendor", under=under, over=1)
    outcomes[:5] = np.nan  # rows that are left out must not shift the others' costs
    model = deccal.calibrate(forecast, outcomes, losses=[loss], config=ALONE)
    orders = forecast.decide(loss)
    (record,) = model.summary.promises
    assert record.before.realised == pytest.approx(
        np.nanmean(np.maximum(under * (outcomes - orders), orders - outcomes)), rel=0.001
    )
    assert [each.level for each in contents_of(model).decision_makers] == [0.5, 0.8, 0.95]
    with pytest.raises(deccal.InputError, match="under"):
        deccal.calibrate(forecast[:800], outcomes[:800], losses=[loss])


@pytest.mark.parametrize("limits", [{"service": 0.99}, {"fill_rate": 0.9}, {"budget": 50}, {"risk": "cvar:0.9"}])
def test_a_loss_may_have_limits(rng, limits):
    summary = deccal.calibrate(*narrow(rng, 300, centre=10), losses=BAKER.subject_to(**limits), config=ALONE).summary
    (record,) = summary.promises
    assert 0 < record.before.promised < record.before.realised


def test_a_loss_need_not_be_defined_where_only_the_raw_forecast_goes(rng):
    means = rng.uniform(1, 3, 400)
    root = deccal.Loss([1.0, 2.0], lambda y: np.abs(np.sqrt(y)[:, None] - [1.0, 2.0]))
    with np.errstate(invalid="ignore"):
        model = deccal.calibrate(deccal.Parametric(stats.norm(means, 3)), rng.gamma(9, means / 9), losses=root)
    (record,) = model.summary.promises
    assert record.before is None and record.after.promised > 0
    assert "before: not defined" in str(model.summary)


def test_what_is_no_loss_is_refused(rng):
    with pytest.raises(deccal.InputError, match="not a loss"):
        deccal.calibrate(*narrow(rng, 50), losses=["newsvendor"])


@pytest.mark.slow
@pytest.mark.parametrize("swap", [{"auditor": name} for name in ("exact", "milp", "tree")] + [{"patcher": "dimfree"}])
def test_other_auditors_and_patchers_mend_it_too(rng, swap):
    model = deccal.calibrate(*narrow(rng, 2000), losses=BAKER, config=ALONE | swap)
    raw, outcomes = narrow(rng, 6000)
    again = pickle.loads(pickle.dumps(model))
    assert abs(ratio(again.predict(raw), outcomes, BAKER) - 1) < abs(ratio(raw, outcomes, BAKER) - 1) / 2


@pytest.mark.slow
def test_an_auditor_may_find_the_rows_where_a_promise_is_broken(rng):
    def world(n):
        is_north = rng.random(n) < 0.5
        return *narrow(rng, n, np.where(is_north, 1.5, 0.6)), {"shop": np.where(is_north, "north", "south")}

    forecast, outcomes, context = world(3000)
    model = deccal.calibrate(forecast, outcomes, context=context, losses=BAKER, config=ALONE | {"auditor": "tree"})
    raw, outcomes, context = world(8000)
    for shop in ("north", "south"):
        rows = context["shop"] == shop
        forecast = model.predict(raw[rows], context={"shop": context["shop"][rows]})
        assert ratio(forecast, outcomes[rows], BAKER) == pytest.approx(1, abs=0.2)


@frozen
class Idle:
    """A patcher with only the required methods, which changes nothing."""

    def moments(self, block, choices, /):
        return {"rows": np.array(len(block))}

    def solve(self, sums, witness, epsilon, /):
        return {}

    def apply(self, patch, predicted, choices, /):
        return predicted


@frozen
class OnlyConvex:
    """An auditor that was written for the default family, and says nothing of that."""

    def search(self, sample, space, family, rule, rng, /):
        return Panel(family, space, []).witness(sample, Gradient().policies(sample, space, family, rule, rng)[0], rule)


@pytest.mark.slow
def test_an_auditor_that_knows_only_convex_families_mends_it_too(rng):
    model = deccal.calibrate(*narrow(rng, 2000), losses=BAKER, config=ALONE | {"auditor": OnlyConvex()})
    raw, outcomes = narrow(rng, 6000)
    assert abs(ratio(model.predict(raw), outcomes, BAKER) - 1) < abs(ratio(raw, outcomes, BAKER) - 1) / 2


@frozen
class Broken(Gradient):
    def search(self, sample, space, family, rule, rng, /):
        return Witness(np.zeros((1, 1)), np.zeros((1, 1)), 0.0)


def test_the_rounds_go_through_the_config_s_own_patcher_and_auditor(rng):
    forecast, outcomes = narrow(rng, 800)
    assert not deccal.calibrate(forecast, outcomes, losses=BAKER, config=ALONE | {"patcher": Idle()}).summary.mended
    with pytest.raises(deccal.PluginError, match="auditor 'Broken'"):
        deccal.calibrate(forecast, outcomes, losses=BAKER, config=ALONE | {"auditor": Broken()})


def test_the_presets_do_not_change(rng):
    forecast, outcomes = narrow(rng, 200)
    config = {"preset": "zhao", "rounds": {"max": 2}}
    with warnings.catch_warnings(record=True, action="always") as caught:
        told = deccal.calibrate(forecast, outcomes, losses=BAKER, config=config)
    assert any("losses are not used" in str(each.message) for each in caught)
    plain = deccal.calibrate(forecast, outcomes, config=config)
    np.testing.assert_array_equal(told.predict(forecast).mean(), plain.predict(forecast).mean())


@pytest.mark.slow
def test_a_refit_keeps_to_the_losses_after_the_model_was_stored(rng, tmp_path):
    first = deccal.calibrate(*narrow(rng, 60), time=np.arange(60) // 10, losses=SQUARED, config=ALONE)
    first.save(tmp_path / "model.deccal")
    later = deccal.load(tmp_path / "model.deccal").update(*narrow(rng, 1500), time=6 + np.arange(1500) // 50)
    assert later.summary.rows > 60
    assert [each.name for each in later.summary.promises] == ["squared"] and set(later.summary.mended) == {"squared"}


@pytest.mark.slow
def test_a_backtest_fits_for_its_loss(rng):
    forecast, outcomes = narrow(rng, 1200)
    week = np.arange(1200) // 100
    found = deccal.backtest(forecast, outcomes, SQUARED, time=week, start=11, config=ALONE)
    model = deccal.calibrate(forecast[:1100], outcomes[:1100], time=week[:1100], losses=SQUARED, config=ALONE)
    assert model.summary.mended
    _, promised = model.predict(forecast[1100:], time=week[1100:]).decisions(SQUARED)
    assert found.promised == pytest.approx(promised.mean())


def test_the_tilt_is_the_one_of_greatest_penalised_likelihood(rng):
    values = rng.normal(size=(3000, 40, 2))
    values -= values.mean(axis=1, keepdims=True)
    outcomes = rng.normal([0.2, -0.1], 1, (3000, 2))
    forecast = Atoms.plain("vector", values, np.full((3000, 40), 1 / 40))

    def deviance(tilt):
        return np.log(np.exp(values @ tilt).mean(axis=1)).sum() - (outcomes @ tilt).sum()

    found = Zhao().fit_weights(forecast, outcomes, np.ones(3000), np.ones((3000, 1)))["tilts"][0]
    assert found == pytest.approx(optimize.minimize(deviance, np.zeros(2)).x, rel=0.02)


@pytest.mark.slow
def test_a_drift_that_the_whole_fit_has_learnt_is_not_mended_again(rng):
    week = np.arange(3000) // 30
    points = np.where(week < 40, rng.uniform(0, 10, 3000), rng.uniform(10, 20, 3000))
    outcomes = points + np.where(points < 10, 0, -0.7) + rng.normal(size=3000)
    config = ALONE | {"start": {"name": "local", "frame": "shift", "knots": 12}}
    model = deccal.calibrate(deccal.Point(points), outcomes, time=week, losses=BAKER, config=config)
    fit = deccal.Model(contents_of(model).with_state("tracking", None))
    assert fit.predict(deccal.Point(np.linspace(12, 20, 50))).mean().mean() == pytest.approx(15.3, abs=0.08)
