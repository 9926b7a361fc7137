import numpy as np
import pytest
from attrs import evolve

from deccal.protocols import Sample
from deccal_builtins.auditors import Exact, Gradient, Milp
from deccal_builtins.auditors.within import Objective, residual_of
from deccal_builtins.decision_rules.best_response import BestResponse
from deccal_builtins.decision_rules.quantal import Quantal
from deccal_builtins.loss_families import Ball, Bounded, Convex, Linear, Lipschitz, Monotone, Newsvendor
from family_worlds import class_sample, class_space, number_sample, true_gap

CONVEX = [each(actions=3) for each in (Ball, Linear, Lipschitz, Monotone, Convex, Bounded)]
ANGLES = np.linspace(0, 2 * np.pi, 721)


def named(value):
    return type(value).__name__


@pytest.mark.parametrize("family", CONVEX, ids=named)
def test_the_gradient_equals_finite_differences(family):
    (sample, space), rng, rule = number_sample(), np.random.default_rng(0), Quantal(7.0)
    policy = rng.normal(size=(2, 3, space.dimension))
    objective = Objective(sample.predicted, residual_of(sample), space, family)
    _, slope = objective.gap_and_slope(policy, rule, rule)
    for direction in rng.normal(size=(4, *policy.shape)):
        up, down = (objective.gap_and_slope(policy + h * direction, rule, rule)[0] for h in (1e-6, -1e-6))
        np.testing.assert_allclose((slope * direction).sum(axis=(1, 2)), (up - down) / 2e-6, rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("rule", [Quantal(10.0), BestResponse()], ids=named)
@pytest.mark.parametrize("auditor", [Gradient(scaled=False), Exact(scaled=False)], ids=named)
def test_unscaled_searches_stay_in_the_class_of_the_paper(auditor, rule):
    sample, space = number_sample(extra=2)
    witness = auditor.search(sample, space, Ball(0.5, 3), rule, np.random.default_rng(0))
    assert not witness.policy[:, space.dimension :].any()
    assert np.linalg.norm(np.r_[witness.policy[:, : space.dimension], witness.loss], axis=1).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("rule", [Quantal(), BestResponse()], ids=named)
@pytest.mark.parametrize("auditor", [Gradient(), Gradient(scaled=False), Exact(), Milp()], ids=repr)
@pytest.mark.parametrize("family", CONVEX, ids=named)
def test_a_witness_has_the_gap_that_it_claims_with_a_loss_of_the_family(family, auditor, rule):
    sample, space = number_sample(extra=1)
    witness = auditor.search(sample, space, family, rule, np.random.default_rng(0))
    assert witness.gap == pytest.approx(true_gap(witness, sample, rule))
    overall = sample.errors(np.ones((200, 1)))[0]
    bias = max(family.worst(each, space) @ each for each in (overall, -overall))
    if (type(family), auditor, rule) == (Linear, Gradient(scaled=False), BestResponse()):
        assert witness.gap == pytest.approx(bias)  # with no fixed costs, the least slope wins on every row
    else:
        assert witness.gap > 1.5 * bias
    assert witness.bound is None or witness.bound >= witness.gap
    np.testing.assert_allclose(family.project(witness.loss, space), witness.loss, atol=1e-6)


@pytest.mark.parametrize("beta", [3.0, 10.0, 100.0])
def test_the_search_nears_a_sweep_of_the_class_of_the_paper(beta):
    """With two classes and two actions, the rule depends on r(0) − r(1) alone: a disc of radius 2."""
    rng = np.random.default_rng(0)
    chance = rng.random(300)
    sample = class_sample(np.c_[1 - chance, chance], (rng.random(300) < 0.3 + 0.3 * chance).astype(int))
    disc = np.concatenate([r * np.c_[np.cos(ANGLES), np.sin(ANGLES)] for r in (0.5, 1, 1.5, 2)])
    first = (1 - np.tanh(beta * sample.predicted @ disc.T / 2)) / 2
    best = sum(np.linalg.norm(sample.errors(k), axis=1) for k in (first, 1 - first)).max()
    found = Gradient(scaled=False).search(sample, class_space(2), Ball(actions=2), Quantal(beta), rng)
    assert 0.98 * best <= found.gap <= 1.001 * best


def test_a_scaled_search_in_a_family_finds_an_error_that_only_an_extra_column_shows():
    (sample, space), rng = number_sample(400), np.random.default_rng(0)
    high = sample.observed.sum(axis=1) > np.median(sample.observed.sum(axis=1))
    flat = np.tile(np.average(sample.observed, axis=0, weights=sample.weights), (400, 1))
    sample = evolve(sample, predicted=flat, extra=np.c_[rng.normal(size=400), high])
    family, errors = Lipschitz(actions=2), sample.errors(np.c_[high, ~high])
    found = Gradient().search(sample, space, family, Quantal(), rng)
    assert found.gap >= 0.95 * (family.worst(errors, space) * errors).sum()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("auditor", [Gradient(), Gradient(scaled=False), Exact(), Milp()], ids=repr)
def test_a_planted_gap_is_witnessed_to_at_least_half(auditor, seed):
    """Definition 4.1. Errors of length ε point one way or the other, by which of two classes is likelier."""
    rng, epsilon = np.random.default_rng(seed), 0.1
    forecasts = 0.1 + 0.6 * rng.dirichlet(np.ones(4), 100)
    forecasts = np.r_[forecasts, forecasts[:, [1, 0, 2, 3]]]  # so that the errors cancel overall
    side = np.sign(forecasts[:, :1] - forecasts[:, 1:2])
    truth = forecasts + epsilon * side * np.array([0, 0, 1, -1]) / np.sqrt(2)
    rows = rng.integers(200, size=3000)
    classes = (rng.random((3000, 1)) > truth[rows].cumsum(axis=1)[:, :-1]).sum(axis=1)
    rule = Quantal(100.0)
    witness = auditor.search(class_sample(forecasts[rows], classes), class_space(4), Ball(actions=2), rule, rng)
    population = Sample(forecasts, truth, np.zeros((200, 0)), np.ones(200))
    assert epsilon / 2 <= true_gap(witness, population, rule) <= epsilon + 1e-12


@pytest.mark.parametrize("auditor", [Gradient(), Gradient(scaled=False), Exact(), Milp()], ids=repr)
@pytest.mark.parametrize("actions", [1, 3])
def test_one_forecast_for_all_rows_has_the_gap_of_its_mean_error(auditor, actions):
    sample = class_sample(np.tile([0.2, 0.3, 0.5], (4, 1)), [0, 0, 1, 2])
    witness = auditor.search(sample, class_space(3), Ball(actions=actions), Quantal(), np.random.default_rng(0))
    assert witness.gap == pytest.approx(np.linalg.norm([0.3, -0.05, -0.25]))


def test_too_many_actions_for_the_rows_are_refused():
    sample, space = number_sample(20_000)
    with pytest.raises(ValueError, match="rows times actions is more than the limit"):
        Gradient().search(sample, space, Newsvendor(4, 1, "0:9999"), Quantal(), np.random.default_rng(0))


def test_best_response_does_not_choose_by_the_last_bit():
    expected = np.array([[0.1 + 0.2, 0.3, 1.0], [0.3 + 1e-9, 0.3, 1.0]])
    assert BestResponse().choose(expected).tolist() == [[1, 0, 0], [0, 1, 0]]
