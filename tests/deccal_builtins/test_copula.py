"""The start for vectors, on worlds whose truth is known."""

import numpy as np
import pytest
from scipy import stats

import deccal
from deccal.forecasts.inner import atoms_of
from deccal_builtins.starts.cautious import Cautious
from deccal_builtins.starts.copula import Copula, dependence
from deccal_builtins.starts.copula.regression import Sums
from deccal_builtins.starts.local import Local
from deccal_builtins.starts.synthetic import synthetic

pytestmark = pytest.mark.filterwarnings("ignore::deccal.DeccalWarning")


def correlated(rng, rows, dimensions, correlation):
    common = np.sqrt(correlation) * rng.normal(size=(rows, 1))
    return common + np.sqrt(1 - correlation) * rng.normal(size=(rows, dimensions))


def started(forecast, outcomes, start=None, weights=None, new=None):
    """The start's forecasts, by default of the first hundred rows."""
    start = start or Copula(members=False)
    state = start.fit(atoms_of(forecast), outcomes, np.ones(len(outcomes)) if weights is None else weights)
    return start.apply(state, atoms_of(forecast[:100] if new is None else new))


def correlations(atoms, one=0, other=1):
    return np.array([np.corrcoef(row[:, one], row[:, other])[0, 1] for row in atoms.outcomes()])


def test_the_regression_is_one_ridge_over_shared_and_own_coefficients(rng):
    features = rng.normal(size=(3, 40, 2))
    targets = rng.normal(size=(3, 40))
    weights = rng.uniform(0.5, 2, (3, 40))
    penalties = np.array([[1.0, 20], [5, 0.5]])
    design = np.vstack([np.hstack([own, np.kron(np.eye(3)[at], own)]) for at, own in enumerate(features)])
    weighted = design.T * weights.ravel()
    ridge = np.diag(np.r_[penalties[0], np.tile(penalties[1], 3)])
    shared, *own = np.linalg.solve(weighted @ design + ridge, weighted @ targets.ravel()).reshape(4, 2)
    assert Sums.of(features, targets, weights).whole(penalties) == pytest.approx(shared + own)


def test_each_dimension_follows_its_own_spread_in_its_own_unit(rng):
    units = np.array([1e-4, 1, 1e6])
    means = rng.normal(size=(1500, 3)) * units
    spreads = rng.lognormal(0, 0.7, means.shape) * units
    stretches = np.array([2, 1, 0.5])
    outcomes = means + spreads * stretches * correlated(rng, *means.shape, 0.6)
    atoms = started(deccal.Parametric(stats.norm(means, spreads)), outcomes)
    ratios = atoms.outcomes().std(axis=1) / (spreads[:100] * stretches)
    assert np.abs(np.log(ratios)).mean(axis=0).max() < 0.1
    assert correlations(atoms, 0, 2).mean() == pytest.approx(0.6, abs=0.05)


def test_dimensions_that_fall_together_and_rise_apart(rng):
    levels = (1 + rng.exponential(size=(3000, 2)) / rng.gamma(0.5, size=(3000, 1))) ** -0.5  # Clayton's copula
    (scenarios,) = started(deccal.Point(np.zeros((3000, 2))), stats.norm.ppf(levels)).outcomes()[:1]
    low, high = stats.norm.ppf([0.1, 0.9])
    assert (scenarios < low).all(axis=1).mean() == pytest.approx(199**-0.5, abs=0.012)
    assert (scenarios > high).all(axis=1).mean() == pytest.approx((2 / 0.81 - 1) ** -0.5 - 0.8, abs=0.012)


def test_the_dependence_may_differ_between_unlike_forecasts(rng):
    side = np.where(np.arange(1000) % 2, 1, -1)
    means = 5 * side[:, None] + rng.normal(size=(1000, 2))
    errors = correlated(rng, 1000, 2, 0.8) * np.c_[np.ones(1000), side]
    assert correlations(started(deccal.Point(means), means + errors)) == pytest.approx(0.8 * side[:100], abs=0.15)


def rain_and_warmth(rng, rows=2000):
    """Rain has a pile at zero. Warmth has many zeros too, as if rounded, but they are no bound."""
    means = np.c_[rng.gamma(2, 1, rows), rng.normal(0, 10, rows)]
    scores = correlated(rng, rows, 2, 0.7)
    dry = 1 / (1 + means[:, 0])
    rain = np.where(stats.norm.cdf(scores[:, 0]) < dry, 0, means[:, 0] * np.exp(scores[:, 0] / 2))
    warmth = means[:, 1] + scores[:, 1]
    return means, np.c_[rain, np.where(np.abs(warmth) < 0.4, 0, warmth)], dry


def test_a_pile_at_zero_has_its_chance_and_keeps_its_dependence(rng):
    means, outcomes, dry = rain_and_warmth(rng)
    scenarios = started(deccal.Point(means), outcomes).outcomes()
    is_dry = scenarios[..., 0] == 0
    assert scenarios[..., 0].min() == 0
    assert np.abs(is_dry.mean(axis=1) - dry[:100]).mean() < 0.04
    when_dry = (outcomes - means)[outcomes[:, 0] == 0, 1].mean()
    assert (scenarios[..., 1] - means[:100, 1:])[is_dry].mean() == pytest.approx(when_dry, abs=0.1)


@pytest.mark.parametrize("frame", ["shift", "fitted"])
def test_local_shifts_the_dimensions_that_have_no_pile(rng, frame):
    means, outcomes, dry = rain_and_warmth(rng, 600)
    scenarios = started(deccal.Point(means), outcomes, Local(frame=frame, neighbours=100)).outcomes()
    assert (scenarios[..., 0] == 0).mean() == pytest.approx(dry[:100].mean(), abs=0.06)
    assert (scenarios[..., 1] - means[:100, 1:]).std() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("members", [False, True])
def test_a_total_beside_its_parts_stays_their_sum(rng, members):
    with_total = np.c_[np.eye(3), np.ones(3)]
    means = rng.normal(size=(300, 3))
    forecast = deccal.Parametric(stats.norm(means @ with_total + rng.normal(0, 0.3, (300, 4))))
    scenarios = started(forecast, (means + rng.standard_t(4, means.shape)) @ with_total, Copula(members)).outcomes()
    assert scenarios[..., :3].sum(axis=2) == pytest.approx(scenarios[..., 3], abs=1e-6)


def test_members_keep_what_they_know_of_each_row(rng):
    signs = np.c_[np.ones(800), np.where(np.arange(800) % 2, 1, -1)][:, None]
    draws = correlated(rng, 800 * 61, 2, 0.9).reshape(800, 61, 2) * signs
    atoms = started(deccal.Samples(draws[:, 1:]), 3 + 2 * draws[:, 0], Copula(members=True))
    assert (correlations(atoms) * signs[:100, 0, 1]).min() > 0.7
    assert atoms.outcomes().mean() == pytest.approx(3, abs=0.2)
    assert atoms.outcomes().std() == pytest.approx(2, rel=0.1)


def test_weights_count_as_rows_do(rng):
    is_heavy = np.arange(1200) % 2 == 0
    errors = np.where(is_heavy[:, None], 2 + correlated(rng, 1200, 2, 0.8), rng.normal(size=(1200, 2)))
    atoms = started(deccal.Point(np.zeros((1200, 2))), errors, weights=np.where(is_heavy, 1.999, 0.001))
    assert atoms.mean()[0] == pytest.approx(2, abs=0.15)
    assert correlations(atoms)[0] == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize("members", [False, True])
@pytest.mark.parametrize(("rows", "dimensions"), [(1, 2), (3, 2), (12, 30), (40, 150), (200, 6)])
def test_awkward_columns_and_few_rows_give_a_sound_forecast(rng, rows, dimensions, members):
    means = rng.normal(size=(rows, dimensions))
    outcomes = means + rng.standard_cauchy(means.shape)
    outcomes[:, 0] = 0
    if dimensions > 2:
        means[:, 1] = outcomes[:, 1] = 7
        outcomes[:, 2] = means[:, 2]
        outcomes[:, 3] = np.arange(rows) == 0
        outcomes[0, 4] = 1e12
    forecast = deccal.Samples(means[:, None] + rng.normal(size=(rows, 5, dimensions)) * (np.arange(dimensions) % 2))
    with np.errstate(all="raise", under="ignore"):
        atoms = started(forecast, outcomes, Copula(members))
    assert np.isfinite(atoms.outcomes()).all() and (atoms.scale > 0).all()
    if rows == 200:  # one wild outcome spoils neither its own dimension nor the rest
        assert np.median(np.abs(atoms.outcomes() - outcomes[:100, None]), axis=(0, 1)).max() < 5
        assert np.abs(atoms.outcomes()).max() < 1e6


def test_no_scenario_is_a_past_row(rng):
    outcomes = rng.normal(size=(200, 20))
    (scenarios,) = started(deccal.Point(0 * outcomes), outcomes).outcomes()[:1]
    nearest = np.linalg.norm(scenarios[:, None] - outcomes, axis=2).min(axis=0)
    to_strangers = np.linalg.norm(scenarios[:, None] - rng.normal(size=outcomes.shape), axis=2).min(axis=0)
    assert nearest.min() > 0.4 * np.median(to_strangers)
    assert np.median(nearest) > 0.8 * np.median(to_strangers)


def test_a_cells_draws_hang_on_its_mean_and_covariance_alone(rng):
    cell = rng.normal(size=(10, 20))
    centred = np.linalg.svd(np.ones((1, 10)))[2][1:]
    turned = cell.mean(axis=0) + centred.T @ stats.ortho_group.rvs(9, random_state=0) @ centred @ cell
    one, other = (dependence._drawn(each, 50, np.random.default_rng(0)) for each in (cell, turned))
    assert one == pytest.approx(other)


@pytest.mark.slow
@pytest.mark.parametrize("law", [stats.norm(np.zeros((150, 8))), stats.poisson(np.full((150, 8), 2))])
def test_the_cautious_start_mends_clear_correlations_and_nothing_else(rng, law):
    raw = atoms_of(deccal.Parametric(law))

    def fitted(correlation):
        return Cautious().fit(raw, law.ppf(stats.norm.cdf(correlated(rng, 150, 8, correlation))), np.ones(150))

    assert sum(bool(fitted(0)) for _ in range(10)) <= 1
    mended = Cautious().apply(fitted(0.4), raw.take(slice(2)))
    assert np.array_equal(np.sort(mended.outcomes(), axis=1), np.sort(raw.outcomes()[:2], axis=1))
    assert np.corrcoef(mended.outcomes()[0].T)[0, 1:].mean() == pytest.approx(0.35, abs=0.12)


@pytest.mark.slow
@pytest.mark.parametrize("rows", [60, 600])
@pytest.mark.parametrize("form", ["normal", "quantiles"])
def test_true_margins_get_their_dependence_at_the_defaults(rng, form, rows):
    law = stats.norm(rng.normal(size=(rows, 12)), rng.lognormal(0, 0.3, (rows, 12)))
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    quantiles = law.ppf(levels[:, None, None]).swapaxes(0, 1)
    forecast = deccal.Parametric(law) if form == "normal" else deccal.Quantiles(quantiles, levels)
    model = deccal.calibrate(forecast, law.mean() + law.std() * correlated(rng, rows, 12, 0.3))
    outcomes, weights = model.predict(forecast[:50]).scenarios()
    totals = ((outcomes - law.mean()[:50, None]) / law.std()[:50, None]).sum(axis=2)
    assert np.vecdot(weights, totals**2).mean() == pytest.approx(12 + 0.3 * 12 * 11, rel=0.15 if rows > 100 else 0.35)


@pytest.mark.slow
def test_an_audit_of_quantiles_tests_each_dimension_and_assumes_no_dependence(rng):
    levels = np.array([0.1, 0.5, 0.9])
    forecast = deccal.Quantiles(np.broadcast_to(stats.norm.ppf(levels)[:, None], (1500, 3, 4)), levels)
    outcomes = correlated(rng, 1500, 4, 0.8)
    assert not deccal.audit(forecast, outcomes).miscalibrated
    report = deccal.audit(forecast, outcomes + np.array([0, 0, 0, 0.5]))
    assert report.miscalibrated
    assert report.witness.event.startswith("outcome 4")


@pytest.mark.slow
def test_an_audit_tells_of_dependence_that_true_margins_lack(rng):
    report = deccal.audit(deccal.Parametric(stats.norm(np.zeros((1000, 3)))), correlated(rng, 1000, 3, 0.7))
    assert report.miscalibrated
    assert "the total" in report.witness.event or "same side" in report.witness.event


@pytest.mark.parametrize("rows", [6, 25, 400])
def test_synthetic_errors_keep_the_margins_and_the_dependence_but_no_row(rng, rows):
    errors = np.exp(correlated(rng, rows, 12, 0.6))
    made_up = synthetic(errors)
    assert np.array_equal(np.sort(made_up, axis=0), np.sort(errors, axis=0))
    assert (made_up[:, None] == errors).all(axis=2).sum() == 0
    before, after = (stats.spearmanr(each).statistic.mean() for each in (errors, made_up))
    assert after == pytest.approx(before, abs=0.5 / np.sqrt(rows))


def test_the_largest_and_the_least_forecasts_get_scales_to_match(rng):
    means = rng.lognormal(0, 1.5, (2000, 3))
    outcomes = means * np.exp(0.2 * correlated(rng, 2000, 3, 0.5))
    ends = means[np.argsort(means[:, 0])[[30, -15, -8]]]
    atoms = started(deccal.Point(means), outcomes, new=deccal.Point(ends))
    assert atoms.outcomes()[..., 0].std(axis=1) / ends[:, 0] == pytest.approx(0.2, rel=0.35)
