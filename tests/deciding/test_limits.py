"""What any loss can be subject to, and the solvers that choose for it."""

import numpy as np
import pandas as pd
import pytest
from attrs import evolve

import deccal
from deccal.protocols import Continuum

RNG = np.random.default_rng(0)
DRAWS = RNG.gamma(2, RNG.uniform(2, 15, (40, 1)), (40, 50)).round(1)
DEMAND = deccal.Samples(DRAWS)


def newsvendor():
    return deccal.loss("newsvendor", under=4, over=1)


def worst_tenth(losses):
    return np.sort(losses, axis=-1)[..., -5:].mean(axis=-1)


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


def test_an_unknown_limit_is_refused_as_any_keyword_is():
    with pytest.raises(TypeError, match="no limit named 'servce'"):
        newsvendor().subject_to(servce=0.9)


def test_a_name_tells_the_limits_in_one_order():
    loss = newsvendor().subject_to(price=2, budget=[5, 5], service=0.9, risk=None)
    assert loss.name == "newsvendor with service 0.9 and budget by row"
    assert newsvendor().subject_to(risk="CVaR: .9").name == "newsvendor with risk cvar:0.9"


def test_a_loss_may_bring_its_own_solver():
    class TenOrForty:
        def candidates(self, outlook, loss, /):
            return np.tile([10.0, 40.0], (len(outlook), 1))

        def choose(self, outlook, loss, scores, /):
            return np.where(np.isin(loss.actions, [10, 40]), scores, np.inf).argmin(axis=1)

    wanted = DEMAND.decisions(deccal.loss("newsvendor", under=4, over=1, actions=(10, 40)))
    for loss in (newsvendor(), deccal.loss("newsvendor", under=4, over=1, actions="0:50")):
        np.testing.assert_allclose(DEMAND.decisions(evolve(DEMAND.resolve(loss), solver=TenOrForty())), wanted)
