"""SciPy's distributions at their edges."""

import numpy as np
import pytest
from scipy import stats

import deccal

ITSELF = deccal.Loss([0], lambda y: y[:, None])
MEANS = np.linspace(1, 5, 6)
LISTED = stats.rv_discrete(values=([0.1, 0.25, 7.5], [0.2, 0.5, 0.3]))


@pytest.mark.parametrize(
    "given",
    [
        stats.truncnorm(-MEANS, np.inf, MEANS, 1),
        stats.truncnorm(a=-np.inf, b=MEANS, scale=2),
        stats.t(np.inf, MEANS),
        stats.poisson(MEANS, loc=0.1),
        stats.poisson(MEANS, MEANS / 7),
        stats.binom(n=9, p=MEANS / 6, loc=-0.3),
        stats.hypergeom(20, 7, np.arange(3, 9), loc=0.7),
        LISTED(loc=MEANS / 7),
    ],
)
def test_the_mean_and_the_distribution_function_are_kept(given):
    forecast, levels = deccal.Parametric(given), [0.11, 0.52, 0.93]
    np.testing.assert_allclose(forecast.expected_loss(ITSELF)[:, 0], given.mean(), atol=1e-3)
    np.testing.assert_allclose(forecast.mean(), given.mean(), atol=1e-9)
    quantiles = forecast.quantiles(levels)
    assert (forecast.cdf(quantiles) >= np.array(levels) - 1e-9).all()
    assert (forecast.cdf(quantiles - 1e-6) < levels).all()


@pytest.mark.parametrize(
    "given", [stats.norm([0, np.inf]), stats.norm(0, [1, np.inf]), stats.poisson([1, np.inf]), stats.norm([0, 1e200])]
)
def test_an_infinite_centre_or_spread_is_refused(given):
    with pytest.raises(deccal.InputError, match="row 1"):
        deccal.Parametric(given)


def test_a_huge_poisson_is_all_but_normal():
    means, levels = np.array([3, 1e11, 1e14]), [1e-3, 0.1, 0.5, 0.9]
    forecast = deccal.Parametric(stats.poisson(means))
    scores = (forecast.quantiles(levels) - means[:, None]) / np.sqrt(means[:, None])
    np.testing.assert_allclose(scores[1:], [stats.norm.ppf(levels)] * 2, atol=1e-3)
    promised = forecast.decisions(deccal.loss("newsvendor", under=1, over=1))[1]
    np.testing.assert_allclose(promised[1:], np.sqrt(2 * means[1:] / np.pi), rtol=1e-3)


@pytest.mark.parametrize(
    "make", [stats.poisson, lambda mean: stats.nbinom(5, 5 / (5 + mean)), lambda mean: stats.geom(1 / mean)]
)
def test_a_row_is_the_same_alone_and_in_any_batch(make):
    means, loss = np.array([1e6, 1.2, 200, 7, 3e4, 20]), deccal.loss("newsvendor", under=4, over=1, actions="0:100:1")
    together = deccal.Parametric(make(means)).expected_loss(loss)
    alone = [deccal.Parametric(make(mean)).expected_loss(loss)[0] for mean in means]
    np.testing.assert_allclose(together, alone, rtol=1e-12)


@pytest.mark.parametrize("given", [stats.cauchy([0, 1]), stats.pareto([0.8, 1]), stats.t([1, 0.5]), stats.levy([0, 1])])
def test_an_infinite_mean_is_not_made_finite_in_silence(given):
    forecast = deccal.Parametric(given)
    with pytest.warns(deccal.DeccalWarning, match="infinite or undefined mean in 2 rows"):
        forecast.decisions(deccal.loss("newsvendor", under=4, over=1))
    with pytest.warns(deccal.DeccalWarning, match="infinite or undefined mean in 2 rows"):
        assert not np.isfinite(forecast.mean()).any()


@pytest.mark.filterwarnings("error")
def test_a_finite_expected_loss_draws_no_warning():
    waiting = deccal.Parametric(stats.cauchy([0.0])).expected_loss(deccal.loss("threshold", at=1, miss=1))[0, 0]
    assert waiting == pytest.approx(0.25, abs=0.01)
    assert deccal.Parametric(stats.t([2.0])).decide(deccal.loss("newsvendor", under=1, over=1)) == pytest.approx(0)
