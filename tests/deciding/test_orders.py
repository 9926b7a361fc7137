"""Terms of an order, targets and risk, against brute force and closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from attrs import evolve
from scipy import stats

import deccal
from deccal.protocols import Continuum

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
    fine = np.arange(6000) / 50  # the best order lies a fifth of the way between two draws
    risks = np.where(is_allowed(fine, **{"pack": 0.02, **terms}), worst_tenth(costs(fine, **terms)), np.inf)
    own = costs(plan["action"][:, None], **terms)[:, 0]
    np.testing.assert_allclose(plan["cvar"], risks.min(axis=1))
    np.testing.assert_allclose(plan["cvar"], worst_tenth(own))
    np.testing.assert_allclose(plan["expected_loss"], own.mean(axis=1))


def test_risk_with_any_list_of_actions():
    staff, wage = np.arange(1, 8), RNG.uniform(5, 50, 40)

    def overtime(y, wage):
        return wage[:, None] * staff + np.maximum(y[:, None] - 10 * staff, 0) ** 2

    loss = deccal.Loss(staff, overtime, {"wage": wage})
    risks = np.array([worst_tenth(overtime(row, np.full(50, pay)).T) for row, pay in zip(DRAWS, wage, strict=True)])
    assert (DEMAND.decide(loss.subject_to(risk="cvar:0.9")) == staff[risks.argmin(axis=1)]).all()
    assert (DEMAND.decide(loss.subject_to(risk="cvar:0")) == DEMAND.decide(loss)).all()


def test_risk_on_classes_splits_a_class_at_the_level():
    patients = deccal.Probabilities([[0.99, 0.01], [0.95, 0.05]], classes=["well", "ill"])
    triage = deccal.Loss.from_matrix({"treat": {"ill": 1, "well": 2}, "wait": {"ill": 10, "well": 0}})
    plan = patients.plan(triage.subject_to(risk="cvar:0.9"))
    assert plan["action"].tolist() == ["wait", "treat"]
    np.testing.assert_allclose([plan["cvar"], plan["expected_loss"]], [[1, 2], [0.1, 1.95]])


def test_risk_on_a_continuum_that_says_nothing_of_stock():
    pinball = Continuum(lambda _: 0.8, lambda y, order, _: np.maximum(4 * (y - order), order - y))
    loss = deccal.Loss([0], lambda y: 4 * y[:, None], continuum=pinball).subject_to(risk="cvar:0.9")
    np.testing.assert_allclose(DEMAND.plan(loss)["cvar"], DEMAND.plan(newsvendor().subject_to(risk="cvar:0.9"))["cvar"])
    with pytest.raises(deccal.InputError, match="list its actions"):
        DEMAND.decide(evolve(loss, limits=newsvendor().subject_to(budget=5).limits))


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


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"service": 95}, "Write 95% as 0.95"),
        ({"fill_rate": [0.5, 1]}, "not 1 in row 1"),
        ({"service": np.nan}, "not nan"),
        ({"budget": -1}, "0 or more"),
        ({"price": 2}, "Give the budget too"),
        ({"per": [1, 2]}, "Give the budget too"),
        ({"risk": "cvar:1"}, "below 1"),
        ({"risk": "var:0.9"}, "Write cvar:0.9"),
        ({"risk": "cvar:0.9", "budget": 3}, "Leave one out"),
        ({"service": [0.5, 0.5, 0.5]}, "3 rows"),
        ({"service": pd.Series([0.5, 0.6], index=[1, 0])}, "indexes"),
    ],
)
def test_limits_that_make_no_sense_are_refused(limits, words):
    with pytest.raises(deccal.InputError, match=words):
        deccal.Point(pd.Series([1.0, 2])).decide(newsvendor().subject_to(**limits))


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
