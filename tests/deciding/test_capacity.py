"""At most so many rows get an action."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment

import deccal

TRIAGE = deccal.Loss.from_matrix({"pass": {0: 0, 1: 50}, "review": {0: 2, 1: 2}, "block": {0: 20, 1: 0}})


def decided(costs, **limits):
    """The plan of rows whose expected losses are `costs`, (n, actions)."""
    parameters = {f"c{place}": column for place, column in enumerate(costs.T)}
    loss = deccal.Loss(range(costs.shape[1]), lambda y, **own: np.column_stack(list(own.values())), parameters)
    return deccal.Point(np.zeros(len(costs))).plan(loss.subject_to(**limits))


def least_by_brute_force(costs, capacity):
    choices = np.array(list(itertools.product(range(costs.shape[1]), repeat=len(costs))))
    kept = np.all([(choices == action).sum(axis=1) <= most for action, most in capacity.items()], axis=0)
    return costs[np.arange(len(costs)), choices[kept]].sum(axis=1).min(initial=np.inf)


@pytest.mark.parametrize("capped", [1, 2, 3, 4])
@pytest.mark.parametrize("ties", [False, True])
def test_the_plan_and_its_shadow_prices_are_those_of_brute_force(capped, ties):
    rng = np.random.default_rng(capped)
    for _ in range(15):
        costs = rng.integers(0, 4, (5, 4)) * 1.0 if ties else rng.normal(size=(5, 4)) + 2 * rng.normal(size=4)
        capacity = dict(zip(rng.permutation(4)[:capped].tolist(), rng.integers(0, 4, capped).tolist(), strict=True))
        least = least_by_brute_force(costs, capacity)
        if np.isinf(least):
            with pytest.raises(deccal.InputError, match="leave some of its group's 5 rows with no action"):
                decided(costs, capacity=capacity)
            continue
        plan = decided(costs, capacity=capacity)
        np.testing.assert_allclose(plan["expected_loss"], costs[np.arange(5), plan["action"]])
        assert plan["expected_loss"].sum() == pytest.approx(least)
        for action, most in capacity.items():
            assert np.sum(plan["action"] == action) <= most
            gain = least - least_by_brute_force(costs, {**capacity, action: most + 1})
            np.testing.assert_allclose(plan[f"shadow_price_{action}"], gain, atol=1e-12)


def test_each_group_gets_the_optimum_of_an_assignment_solver():
    rng = np.random.default_rng(0)
    costs = rng.gamma(2, 1, (900, 1)) * [5, 1, 1.1, 1.2, 2] + rng.normal(size=(900, 5))
    day = rng.integers(0, 3, 900)
    plan = decided(costs, capacity={1: 20 + 30 * day, 2: 40, 3: 5, 4: 100}, per=day)
    for each in range(3):
        places = costs[day == each].repeat([400, 20 + 30 * each, 40, 5, 100], axis=1)
        assert plan["expected_loss"][day == each].sum() == pytest.approx(places[linear_sum_assignment(places)].sum())


def test_the_riskiest_case_is_not_reviewed_if_blocking_it_costs_little():
    cases = deccal.Probabilities([0.99, 0.3, 0.1, 0.01])
    assert cases.decide(TRIAGE).tolist() == ["block", "review", "review", "pass"]
    assert cases.decide(TRIAGE.subject_to(capacity={"review": 1})).tolist() == ["block", "review", "pass", "pass"]


def test_equal_rows_are_served_in_order_and_those_that_lack_something_take_no_place():
    cases = deccal.Probabilities([np.nan, 0.2, 0.2, 0.2, 0.2])
    loss = TRIAGE.subject_to(capacity={"review": 2}, per=["a", None, "a", "a", "a"])
    assert cases.decide(loss).tolist() == [None, None, "review", "review", "pass"]
    assert cases[:1].decide(TRIAGE.subject_to(capacity={"review": 2})).tolist() == [None]


def test_a_capacity_that_does_not_bind_changes_nothing_even_on_ties():
    costs = np.random.default_rng(0).integers(0, 2, (50, 4)) * 1.0
    assert (decided(costs, capacity={2: 50, 0: 50})["action"] == costs.argmin(axis=1)).all()


def test_listed_orders_keep_to_their_target():
    demand = deccal.Samples([[10, 10, 10, 30], [20, 30, 30, 30], [10, 10, 10, 30]])
    seller = deccal.loss("newsvendor", under=9, over=1, actions=(0, 10, 20, 30))
    assert demand.decide(seller.subject_to(capacity={30: 1, 20: 0}, service=0.7)).tolist() == [10, 30, 10]
    with pytest.raises(deccal.InputError, match="cannot be kept"):
        demand.decide(seller.subject_to(capacity={30: 0}, service=0.7))


def test_an_audit_scores_the_capped_actions():
    rng = np.random.default_rng(0)
    cases = deccal.Probabilities(rng.uniform(0, 0.3, 300))
    fraud = (rng.random(300) < 0.15).astype(int)
    loss = TRIAGE.subject_to(capacity={"review": 10})
    costs = [
        {"pass": 50 * y, "review": 2, "block": 20 - 20 * y}[a] for a, y in zip(cases.decide(loss), fraud, strict=True)
    ]
    (found,) = deccal.audit(cases, fraud, losses=[loss]).losses
    assert (found.name, found.realised) == ("costs with capacity review=10", pytest.approx(np.mean(costs)))


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"capacity": 200}, "as in {'review': 200}"),
        ({"capacity": {}}, "one or more actions"),
        ({"capacity": {"reveiw": 1}}, "Did you mean 'review'"),
        ({"capacity": {"review": 1, " review": 2}}, "twice"),
        ({"capacity": {"review": -1}}, "capacity of review must be a whole number from 0, not -1"),
        ({"capacity": {"review": 0.1}}, "whole number"),
        ({"capacity": {"review": np.nan}}, "not nan"),
        ({"capacity": {"review": [1, 2]}}, "is 2 in row 1, and 1 in another"),
        ({"capacity": {"review": pd.Series([1, 1], index=[1, 0])}}, "indexes"),
        ({"capacity": {"review": 1}, "budget": 3}, "not both"),
        ({"capacity": {"review": 1}, "risk": "cvar:0.9"}, "Leave one out"),
    ],
)
def test_refusals(limits, words):
    with pytest.raises(deccal.InputError, match=words):
        deccal.Probabilities(pd.Series([0.1, 0.2])).decide(TRIAGE.subject_to(**limits))


def test_a_continuum_has_no_action_to_cap():
    with pytest.raises(deccal.InputError, match="List the actions"):
        deccal.Point([1.0]).decide(deccal.loss("newsvendor", under=4).subject_to(capacity={1: 1}))
