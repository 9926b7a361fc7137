"""Losses stated through `deccal.loss`, against closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import deccal
from deccal_builtins.feature_maps.exponential import Exponential
from deccal_builtins.feature_maps.minimum import Min
from deccal_builtins.loss_families import CobbDouglas, PiecewiseLinear
from family_worlds import misleading, space_on

DRAWS = np.random.default_rng(0).gamma(2, 10, (5, 101))
CHANCES = deccal.Probabilities([[0.9, 0.1], [0.75, 0.25], [0.45, 0.55]], classes=["well", "ill"])


def test_newsvendor_orders_the_critical_quantile_of_each_row():
    under = np.array([0.5, 1, 2, 4, 9])
    orders = deccal.Samples(DRAWS).decide(deccal.loss("newsvendor", under=under, over=1))
    truth = [np.quantile(row, u / (u + 1), method="inverted_cdf") for row, u in zip(DRAWS, under, strict=True)]
    np.testing.assert_allclose(orders, truth)


def test_newsvendor_expects_the_normal_loss_function():
    forecast, orders = deccal.Parametric(stats.norm([100.0], [10.0])), np.array([90.0, 100, 110])
    z = (orders - 100) / 10
    short = 10 * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    expected = forecast.expected_loss(deccal.loss("newsvendor", under=4, actions="90:110:10"))
    np.testing.assert_allclose(expected[0], 4 * short + (short + orders - 100), rtol=0.01)


def test_threshold_acts_above_the_cost_ratio_of_each_row():
    assert CHANCES.decide(deccal.loss("threshold", at="ill", miss=4)).tolist() == ["wait", "act", "act"]
    by_row = deccal.loss("threshold", at="ill", miss=[20, 2, 0.5], false_alarm=1)
    assert CHANCES.decide(by_row).tolist() == ["act", "wait", "wait"]
    np.testing.assert_allclose(CHANCES.expected_loss(by_row), [[2, 0.9], [0.5, 0.75], [0.275, 0.45]])


def test_threshold_on_numbers_counts_outcomes_strictly_above():
    loss = deccal.loss("threshold", at=2, miss=8, false_alarm=2)
    np.testing.assert_allclose(deccal.Samples([[1.0, 2, 2, 3]]).expected_loss(loss), [[2, 1.5]])


@pytest.mark.parametrize(("below", "above", "turn"), [(1, -1, 0.5), (0.3, 2, 0.25), (-2, 0, 0.9)])
def test_example_f1_has_the_norm_of_its_formula(below, above, turn):
    space = space_on(np.linspace(0, 1, 21), Min(unit=1))
    (loss,) = space.coefficients(PiecewiseLinear(below, above, turn).only())
    assert loss[:-1] @ loss[:-1] == pytest.approx(below**2 * turn + above**2 * (1 - turn))
    assert loss[-1] == pytest.approx(0, abs=1e-12)


def test_piecewise_linear_prices_tariffs():
    tariffs = deccal.loss("piecewise-linear", below=(1, 0), above=(1, 2), turn=20, fixed=(0, 12))
    truth = np.c_[DRAWS.mean(axis=1), 12 + 2 * np.maximum(DRAWS - 20, 0).mean(axis=1)]
    np.testing.assert_allclose(deccal.Samples(DRAWS).expected_loss(tariffs), truth)
    assert deccal.Point([5.0, 18, 60]).decide(tariffs).tolist() == [0, 1, 0]


def test_drawn_piecewise_linear_members_keep_what_is_stated():
    members = PiecewiseLinear(above=0.5, turn=3).members(space_on(np.arange(8)), np.random.default_rng(0))
    slopes = np.array([np.diff(member.function(np.arange(-2.0, 9)), axis=0) for member in members])
    np.testing.assert_allclose(slopes[:, 5:], 0.5)
    assert np.ptp(slopes[:, :5], axis=1).max() < 1e-12
    assert slopes[:, 0].std() > 0.1


def test_cobb_douglas_is_the_product_of_powers_of_the_goods():
    goods = np.random.default_rng(0).uniform(1, 5, (4, 30, 2))
    shares = np.array([[0.3, 0.7], [0.9, 0.1]])
    truth = np.array([0, 0.1]) - (goods[:, :, None] ** shares).prod(axis=-1).mean(axis=1)
    for stated in (shares, (0.3, 0.7, 0.9, 0.1)):
        loss = deccal.loss("cobb-douglas", shares=stated, fixed=(0, 0.1))
        np.testing.assert_allclose(deccal.Samples(np.log(goods)).expected_loss(loss), truth)


def test_example_f2_lies_in_the_exponential_kernel_with_norm_at_most_root_e():
    points = np.random.default_rng(0).uniform(-0.7, 0.7, (200, 2))
    space = space_on(points, Exponential())
    for member in CobbDouglas(scale=1, fixed=0).members(space, np.random.default_rng(0)):
        loss = space.coefficients(member)
        np.testing.assert_allclose(
            space.embed(points) @ loss[:, :-1].T + loss[:, -1], member.function(points), atol=1e-4
        )
        assert np.linalg.norm(loss[:, :-1], axis=1).max() <= np.sqrt(np.e)


def test_cost_matrix_matches_classes_by_label():
    costs = {"treat": {"ill": 1, "well": 2}, "wait": {"ill": 10, "well": 0}}
    truth = [[1.9, 1], [1.75, 2.5], [1.45, 5.5]]
    for table in (costs, pd.DataFrame(costs), pd.DataFrame(costs).T):
        np.testing.assert_allclose(CHANCES.expected_loss(deccal.loss("cost-matrix", costs=table)), truth)
    unsure = deccal.loss("cost-matrix", costs=costs, abstain=1.5)
    assert CHANCES.decide(unsure).tolist() == ["wait", "abstain", "treat"]


def test_cost_matrix_abstains_when_no_class_is_likely_enough():
    assert CHANCES.decide(deccal.loss("cost-matrix", abstain=0.3)).tolist() == ["well", "well", "abstain"]


@pytest.mark.parametrize(
    ("kind", "name", "options", "words"),
    [
        ("number", "newsvendor", {"under": np.inf}, "`under` must be finite and not negative, not inf"),
        ("number", "threshold", {"miss": -1}, "`miss` must be finite and not negative"),
        ("number", "threshold", {"at": "high"}, "must be a finite number"),
        ("number", "piecewise-linear", {"below": (1, 2), "turn": (1, 2, 3)}, "different numbers of actions"),
        ("number", "piecewise-linear", {"turn": np.inf}, "finite numbers"),
        ("number", "piecewise-linear", {"turn": 1}, "a decision needs one"),
        ("vector", "piecewise-linear", {"below": 1, "above": 2, "turn": 0}, "needs a forecast of numbers"),
        ("vector", "cobb-douglas", {"shares": (0.3, 0.3)}, "sum to 1"),
        ("vector", "cobb-douglas", {"shares": (0.3, 0.3, 0.4)}, "2 shares for each action"),
        ("vector", "cobb-douglas", {"shares": (0.3, 0.7), "scale": 1e-3}, "Set `scale`"),
        ("vector", "convex", {}, "it takes numbers"),
        ("class", "cost-matrix", {"costs": "costs.csv"}, "--loss costs.csv"),
        ("class", "cost-matrix", {"costs": {"go": {"a": 1}}}, "one column for each class"),
    ],
)
def test_bad_options_are_refused(kind, name, options, words):
    with pytest.raises(deccal.DeccalError, match=words):
        misleading(kind, n=20)[0].decide(deccal.loss(name, **options))


@pytest.mark.parametrize("classes", [["fraud", "ok"], ["ok", "fraud"], [-1, 1], [1, 2], ["no", "maybe"]])
def test_threshold_asks_which_of_two_named_classes_is_the_event(classes):
    with pytest.raises(deccal.InputError, match="`at`"):
        deccal.Probabilities([[0.01, 0.99]], classes).decide(deccal.loss("threshold", miss=10, false_alarm=1))


@pytest.mark.parametrize("classes", [(0, 1), (0.0, 1.0), ("0", "1"), (False, True), ("FALSE", "TRUE"), ("No", "Yes")])
@pytest.mark.parametrize("step", [1, -1])
def test_threshold_acts_on_a_yes_in_either_column(classes, step):
    forecast = deccal.Probabilities(np.array([[0.99, 0.01], [0.8, 0.2]])[:, ::step], classes[::step])
    assert forecast.decide(deccal.loss("threshold", miss=10, false_alarm=1)).tolist() == ["wait", "act"]
