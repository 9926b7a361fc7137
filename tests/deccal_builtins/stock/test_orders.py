"""Terms of an order, targets and risk, against brute force and closed forms."""

import pickle

import numpy as np
import pytest
from attrs import frozen
from scipy import stats

import deccal
from deccal.protocols import Continuum, Stock

RNG = np.random.default_rng(0)
DRAWS = RNG.gamma(2, RNG.uniform(2, 15, (40, 1)), (40, 50)).round(1)
DEMAND = deccal.Samples(DRAWS)
ON_HAND, MINIMUM, SETUP = (RNG.uniform(*ends, 40).round(1) for ends in ((-5, 40), (0, 30), (0, 25)))
GRID = np.arange(2000) / 10


def newsvendor(**options):
    return deccal.loss("newsvendor", **{"under": 4, "over": 1, **options})


def costs(orders, on_hand=0.0, setup=0.0, **_):
    """(rows, orders, draws)."""
    short = DRAWS[:, None] - orders[..., None] - np.reshape(on_hand, (-1, 1, 1))
    return np.maximum(4 * short, -short) + np.reshape(setup, (-1, 1, 1)) * (orders[..., None] > 0)


def is_allowed(orders, minimum=0.0, pack=0.1, **_):
    packs = orders / np.reshape(pack, (-1, 1))
    return np.isclose(packs, packs.round()) & ((orders == 0) | (orders >= np.reshape(minimum, (-1, 1)) - 1e-9))


def worst_tenth(losses):
    return np.sort(losses, axis=-1)[..., -5:].mean(axis=-1)


TERMS = [
    {"on_hand": ON_HAND},
    {"minimum": MINIMUM},
    {"setup": 12.0},
    {"pack": 6.0},
    {"on_hand": ON_HAND, "minimum": MINIMUM, "setup": SETUP},
    {"on_hand": ON_HAND, "minimum": MINIMUM, "setup": SETUP, "pack": RNG.choice([0.5, 4, 12], 40)},
]


@pytest.mark.parametrize("terms", TERMS)
def test_an_order_is_the_best_that_its_terms_allow(terms):
    orders, promised = DEMAND.decisions(newsvendor(**terms))
    least = np.where(is_allowed(GRID, **terms), costs(GRID, **terms).mean(axis=2), np.inf).min(axis=1)
    assert is_allowed(orders[:, None], **terms).all() and (orders >= 0).all()
    np.testing.assert_allclose(promised, least)
    np.testing.assert_allclose(promised, costs(orders[:, None], **terms).mean(axis=2)[:, 0])


def test_listed_orders_keep_to_the_terms():
    terms = TERMS[4]
    listed = DEMAND.decisions(newsvendor(actions="0:198:6", **terms))
    np.testing.assert_allclose(listed, DEMAND.decisions(newsvendor(pack=6, **terms)))


@pytest.mark.parametrize("terms", [{}, *TERMS])
def test_the_order_of_least_risk(terms):
    plan = DEMAND.plan(newsvendor(**terms).subject_to(risk="cvar:0.9"))
    # The best order lies a fifth of the way between two draws. The risk of an order that is placed is convex in
    # it, so the finest search is needed only near the answer.
    near = plan["action"][:, None] + np.arange(-50, 51) / 50
    tried = np.c_[near.clip(0), np.tile(GRID[::5], (len(DRAWS), 1))]
    risks = np.where(is_allowed(tried, **{"pack": 0.02, **terms}), worst_tenth(costs(tried, **terms)), np.inf)
    own = costs(plan["action"][:, None], **terms)[:, 0]
    np.testing.assert_allclose(plan["cvar"], risks.min(axis=1))
    np.testing.assert_allclose(plan["cvar"], worst_tenth(own))
    np.testing.assert_allclose(plan["expected_loss"], own.mean(axis=1))


@pytest.mark.parametrize("terms", [{"pack": 0.1}, TERMS[5], {"actions": "0:199:0.1"}])
@pytest.mark.parametrize("targets", [{"service": 0.9}, {"fill_rate": 0.97}, {"service": 0.62, "fill_rate": 0.8}])
def test_a_target_gets_the_least_order_that_meets_it(terms, targets):
    short = DRAWS[:, None] - GRID[:, None] - np.reshape(terms.get("on_hand", 0), (-1, 1, 1))
    meets = (short <= 1e-9).mean(axis=2) >= targets.get("service", 0)
    meets &= short.clip(0).mean(axis=2) <= (1 - targets.get("fill_rate", -9)) * DRAWS.mean(axis=1)[:, None] + 1e-9
    least = GRID[(meets & is_allowed(GRID, **terms)).argmax(axis=1)]
    np.testing.assert_allclose(DEMAND.decide(newsvendor(**terms).subject_to(**targets)), least)


def test_targets_and_explanations_of_a_normal_forecast():
    normal, service = deccal.Parametric(stats.norm([100, 100], 20)), np.array([0.5, 0.95])
    plan, z = normal.plan(deccal.loss("newsvendor").subject_to(service=service), explain=True), stats.norm.ppf(service)
    shortage = 20 * (stats.norm.pdf(z) - z * stats.norm.sf(z))
    np.testing.assert_allclose([plan["action"], plan["p_short"]], [100 + 20 * z, 1 - service])
    np.testing.assert_allclose(plan["expected_shortage"], shortage, rtol=0.01)
    np.testing.assert_allclose(plan["expected_leftover"], shortage + 20 * z, rtol=0.01)
    np.testing.assert_allclose(plan["expected_loss"], plan["expected_shortage"] + plan["expected_leftover"])
    filled = normal.decide(newsvendor().subject_to(fill_rate=1 - shortage / 100))
    np.testing.assert_allclose(filled, plan["action"], atol=0.1)


def test_explanations_count_the_stock_on_hand():
    plan = DEMAND.plan(newsvendor(on_hand=ON_HAND), explain=True)
    short = DRAWS - (plan["action"] + ON_HAND)[:, None]
    np.testing.assert_allclose(plan["p_short"], (short > 1e-9).mean(axis=1), atol=1e-12)
    np.testing.assert_allclose(plan["expected_shortage"], short.clip(0).mean(axis=1), atol=1e-9)
    np.testing.assert_allclose(plan["expected_leftover"], (-short).clip(0).mean(axis=1))


def test_a_row_that_lacks_a_target_is_left_empty_and_limits_survive_pickle():
    loss = pickle.loads(pickle.dumps(newsvendor().subject_to(service=[0.9, np.nan, 0.5])))
    assert np.isnan(DEMAND[:3].decide(loss)).tolist() == [False, True, False]


def test_a_target_beyond_the_listed_orders_names_its_row():
    forecast = deccal.Point([np.nan, 3, 50])
    with pytest.raises(deccal.InputError, match=r"row 2.*largest is 10") as caught:
        forecast.decide(newsvendor(actions="0:10").subject_to(service=0.9))
    assert caught.value.code == "limit-not-met"


def test_only_orders_have_a_service():
    with pytest.raises(deccal.InputError, match="not amounts"):
        DEMAND.decide(deccal.loss("threshold", at=5, miss=2).subject_to(service=0.9))
    with pytest.raises(deccal.InputError, match="not a demand"):
        deccal.Probabilities([[0.5, 0.5]]).plan(deccal.loss("threshold", miss=2), explain=True)


@pytest.mark.parametrize("option", ["under", "pack", "on_hand", "minimum", "setup"])
def test_an_infinite_option_names_its_row(option):
    with pytest.raises(deccal.ConfigError, match=f"{option}.*row 1") as caught:
        newsvendor(**{option: [1, np.inf, 2]})
    assert caught.value.row == 1


@pytest.mark.parametrize("limits", [{}, {"service": 0.9}, {"fill_rate": 0.9}, {"budget": 300}, {"risk": "cvar:0.9"}])
def test_a_third_partys_stock_needs_no_registered_newsvendor(limits):
    def cost(demand, order, _):
        short = demand - order - 5
        return np.maximum(4 * short, -short)

    @frozen
    class Shop:
        def only(self):
            continuum = Continuum(lambda _: 0.8, cost, lambda _: 6.0)
            return deccal.Loss([0], np.atleast_2d, continuum=continuum, stock=lambda _: Stock(4, 1, on_hand=5))

        def members(self, space, rng, /):
            return [self.only()]

    registry = deccal.Registry(installed=False)
    registry.loss_families.add("shop", Shop)
    theirs = DEMAND.plan(deccal.loss("shop", registry=registry).subject_to(**limits), explain=True)
    np.testing.assert_equal(theirs, DEMAND.plan(newsvendor(on_hand=5, pack=6).subject_to(**limits), explain=True))


@pytest.mark.parametrize("limits", [{"service": 0.9}, {"fill_rate": 0.9}, {"budget": 300}])
def test_a_plain_loss_of_listed_amounts_takes_limits(limits):
    orders = np.arange(0, 200, 6)
    plain = deccal.Loss(orders, lambda y: np.maximum(4 * (y[:, None] - orders), orders - y[:, None]))
    wanted = DEMAND.plan(newsvendor(actions=orders).subject_to(**limits), explain=True)
    plan = DEMAND.plan(plain.subject_to(**limits), explain=True)
    if "budget" in limits:  # a plain loss does not say what it would stock between its listed orders
        split = ("from_safety_stock", "from_rounding_or_limits")
        np.testing.assert_allclose(sum(map(plan.pop, split)), sum(map(wanted.pop, split)), atol=1e-9)
    np.testing.assert_equal(plan, wanted)
