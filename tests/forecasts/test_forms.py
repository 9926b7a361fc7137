import numpy as np
import pytest
import scipy.stats
from scipy.spatial.distance import cdist

import deccal
from deccal.core.atoms import Atoms
from deccal.core.kinds import KINDS


def hinge(orders, under=1.0, over=1.0):
    orders = np.asarray(orders, float)
    return deccal.Loss(orders, lambda y: np.maximum(under * (y[:, None] - orders), over * (orders - y[:, None])))


def test_samples_read_as_their_empirical_distribution(rng):
    values, levels = rng.normal(size=(20, 7)), [0, 0.1, 0.5, 4 / 7, 0.99, 1]
    forecast = deccal.Samples(values)
    np.testing.assert_array_equal(forecast.quantiles(levels), np.quantile(values, levels, 1, method="inverted_cdf").T)
    np.testing.assert_allclose(forecast.mean(), values.mean(axis=1))
    np.testing.assert_allclose(forecast.cdf(0.2), (values <= 0.2).mean(axis=1))
    np.testing.assert_allclose(forecast.cdf([0, 1]), (values[:, :, None] <= [0, 1]).mean(axis=1))
    np.testing.assert_allclose(forecast.cdf(values[:, 0]), (values <= values[:, :1]).mean(axis=1))
    np.testing.assert_allclose(forecast.expected_loss(hinge([0, 1])), np.abs(values[..., None] - [0, 1]).mean(axis=1))


def test_vectors_have_quantiles_and_a_distribution_function_per_dimension(rng):
    values = rng.normal(size=(5, 9, 2)) * [1, 100]
    forecast = deccal.Samples(values)
    np.testing.assert_array_equal(forecast.quantiles([0.5])[:, 0], np.median(values, axis=1))
    np.testing.assert_allclose(forecast.cdf([0, 50]), (values <= [0, 50]).mean(axis=1))
    drawn = forecast.sample(4)
    assert all((draw == members).all(axis=1).any() for row, members in zip(drawn, values, strict=True) for draw in row)
    largest = deccal.Loss(["only"], lambda y: y.max(axis=1, keepdims=True))
    np.testing.assert_allclose(forecast.expected_loss(largest)[:, 0], values.max(axis=2).mean(axis=1))


def test_missing_members_are_skipped_and_missing_rows_keep_their_place():
    forecast = deccal.Samples([[1, np.nan, 3], [np.nan] * 3, [4, 4, None]])
    np.testing.assert_array_equal(forecast.mean(), [2, np.nan, 4])
    np.testing.assert_array_equal(forecast.decide(hinge([1, 4])), [1, np.nan, 4])
    named = deccal.Loss(["low", "high"], lambda y: np.abs(y[:, None] - [1, 4]))
    assert forecast.decide(named).tolist() == ["low", None, "high"]


def test_a_lognormal_keeps_its_far_tail():
    sigma, order = 1.0, scipy.stats.lognorm(1.0).ppf(0.99)
    mean = np.exp(sigma**2 / 2)
    short = mean * scipy.stats.norm.cdf(sigma - np.log(order) / sigma) - order * 0.01
    promised = deccal.Parametric(scipy.stats.lognorm([sigma])).expected_loss(hinge([order], under=99))
    assert promised[0, 0] == pytest.approx(99 * short + (order - mean + short), rel=0.005)


def test_a_discrete_distribution_uses_its_own_mass_function():
    law, counts = scipy.stats.poisson(np.array([0.5, 30.0])), np.arange(200)
    exact = law.pmf(counts[:, None]).T @ np.abs(counts - 2.0)
    forecast = deccal.Parametric(law)
    np.testing.assert_allclose(forecast.expected_loss(hinge([2]))[:, 0], exact, rtol=1e-6)
    assert forecast.quantiles([0])[0, 0] == 0


def test_quantiles_of_a_normal_give_that_normal_between_the_levels_and_exponential_tails_beyond():
    law, levels = scipy.stats.norm(3, 2), [0.9, 0.1, 0.35000000000000003, 0.5]
    forecast = deccal.Quantiles([law.ppf(levels)], levels)
    np.testing.assert_allclose(forecast.quantiles([0.1, 0.2, 0.35, 0.8])[0], law.ppf([0.1, 0.2, 0.35, 0.8]))
    assert forecast.cdf(4)[0] == pytest.approx(law.cdf(4))
    steps = np.diff(forecast.quantiles([0.9, 0.98, 0.996])[0])
    np.testing.assert_allclose(steps, law.ppf(0.9) - law.ppf(0.5))


def test_levels_0_and_1_are_bounds():
    forecast = deccal.Quantiles([[0, 5, 10]], [0, 0.5, 1])
    np.testing.assert_allclose(forecast.quantiles([0, 0.25, 1])[0], [0, 2.5, 10])
    np.testing.assert_allclose(forecast.cdf([-1, 2.5, 11])[0], [0, 0.25, 1])


def test_crossing_quantiles_are_sorted_with_a_count():
    with pytest.warns(deccal.DeccalWarning, match="1 row of 2"):
        forecast = deccal.Quantiles([[1, 2], [5, 3]], [0.25, 0.75])
    np.testing.assert_array_equal(forecast.quantiles([0.25, 0.75]), [[1, 2], [3, 5]])


def test_classes_are_drawn_by_label_with_their_probabilities():
    forecast = deccal.Probabilities([[0.2, 0.8, 0.0]], classes=["cat", "dog", "eel"])
    drawn = forecast.sample(5000, seed=1)
    assert forecast.classes == ("cat", "dog", "eel")
    assert np.mean(drawn == "cat") == pytest.approx(0.2, abs=0.02)
    assert "eel" not in drawn
    np.testing.assert_array_equal(drawn, forecast.sample(5000, seed=1))


def test_one_column_is_the_second_class_and_logits_are_softmaxed():
    np.testing.assert_allclose(deccal.Probabilities([0.3]).probabilities(), [[0.7, 0.3]])
    np.testing.assert_allclose(deccal.Probabilities.from_logits([np.log(3)]).probabilities(), [[0.25, 0.75]])
    np.testing.assert_allclose(
        deccal.Probabilities.from_logits([[1000, 1000, -np.inf]]).probabilities(), [[0.5, 0.5, 0]]
    )
    np.testing.assert_allclose(deccal.Probabilities([[0.33, 0.33, 0.33]]).probabilities(), [[1 / 3] * 3])


@pytest.mark.parametrize("rows", [2, -1, slice(1, 4), [4, 0], np.arange(5) % 2 == 0, []])
def test_rows_can_be_picked(rows):
    means = np.arange(5.0)
    for forecast in (deccal.Point(means), deccal.Parametric(scipy.stats.norm(means, scale=1))):
        np.testing.assert_allclose(forecast[rows].mean(), np.atleast_1d(means[rows]))


def test_ties_go_to_the_first_action():
    assert deccal.Samples([[0, 1]]).decide(hinge([0.7, 0.1, 0.4]))[0] == 0.7


def test_crps_and_the_energy_score_equal_their_pairwise_forms(rng):
    weights = rng.dirichlet(np.ones(30), 40)
    for kind, dimensions, tolerance in (("number", 1, 1e-12), ("vector", 2, 0.01), ("vector", 3, 0.03)):
        values, outcomes = rng.normal(size=(40, 30, dimensions)), rng.normal(size=(40, dimensions))
        pairwise = [
            w @ cdist(x, [y])[:, 0] - w @ cdist(x, x) @ w / 2 for x, w, y in zip(values, weights, outcomes, strict=True)
        ]
        ours = KINDS[kind].score(Atoms.plain(kind, values, weights), outcomes, np.ones(dimensions))
        assert ours.mean() == pytest.approx(np.mean(pairwise), rel=tolerance)
