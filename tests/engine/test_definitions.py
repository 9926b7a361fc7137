"""`deccal.theory` against hand calculations and the paper's examples."""

import itertools

import numpy as np
import pytest

import deccal
from deccal import theory

ORDERS = np.linspace(-3, 4, 15)


def newsvendor(under, over=1):
    return deccal.loss("newsvendor", under=under, over=over, actions=ORDERS.tolist())


def narrow(n=600, seed=0):
    rng = np.random.default_rng(seed)
    signal = rng.normal(size=n)
    return deccal.Samples(signal[:, None] + 0.4 * rng.normal(size=(n, 6))), signal + 0.5 + rng.normal(size=n)


def linear_loss(slopes):
    return deccal.Loss(range(len(slopes)), lambda y: y @ np.transpose(slopes))


def test_the_gap_of_a_pair_by_hand():
    forecast, outcomes = deccal.Probabilities([[0.8, 0.2], [0.3, 0.7]]), [1, 0]
    errors = deccal.Loss.from_matrix([[0, 1], [1, 0]], ["no", "yes"], [0, 1])
    wary = deccal.Loss.from_matrix([[0, 9], [1, 0]], ["no", "yes"], [0, 1])
    assert theory.gap(forecast, outcomes, errors) == pytest.approx((0.8 + 0.7) / 2)
    assert theory.gap(forecast, outcomes, errors, weights=[3, 1]) == pytest.approx((3 * 0.8 + 0.7) / 4)
    assert theory.gap(forecast, outcomes, errors, wary) == pytest.approx(abs(-0.8 + 0.7) / 2)
    assert theory.gap(forecast, outcomes, wary, errors) == pytest.approx((9 * 0.8 + 0.7) / 2)
    soft = (0.8 * np.tanh(2 * 0.6 / 2) + 0.7 * np.tanh(2 * 0.4 / 2)) / 2
    assert theory.gap(forecast, outcomes, errors, beta=2) == pytest.approx(soft)


def test_the_gap_is_a_weighted_calibration_error():
    """Lemma 4.1 and Section 5.1.1: from losses at outcomes, and from inner products, it is one number."""
    (forecast, outcomes), beta, weights = narrow(), 4, np.linspace(1, 3, 600)
    space = theory.fit_space(forecast, outcomes, config={"feature_map": "laplace"})
    loss, follows = np.random.default_rng(0).normal(size=(2, 3, space.dimension))

    def weight(predicted):
        odds = np.exp(-beta * predicted @ follows.T)
        return odds / odds.sum(axis=1, keepdims=True) @ loss

    direct = theory.gap(forecast, outcomes, space.loss(loss), space.loss(follows), beta=beta, weights=weights)
    assert direct > 0.01
    sample = theory.coordinates(space, forecast, outcomes, weights=weights)
    assert theory.weighted_error(sample, weight) == pytest.approx(direct)


@pytest.mark.parametrize("d", [2, 7, 30])
def test_lemma_i3s_distribution_has_gap_epsilon(d):
    epsilon, signs = 0.2, np.resize([1, -1, -1], d)
    forecast, first = deccal.Point(np.eye(d) / 2), np.eye(d)[0]
    outcomes = np.eye(d) / 2 + epsilon * signs[:, None] * first
    loss, follows = linear_loss([first, -first]), linear_loss([-signs / np.sqrt(d), signs / np.sqrt(d)])
    assert theory.gap(forecast, outcomes, loss, follows) == pytest.approx(epsilon)
    # A smooth rule cannot shatter: its gap fades with d.
    assert theory.gap(forecast, outcomes, loss, follows, beta=3) == pytest.approx(epsilon * np.tanh(3 / (2 * d**0.5)))


def test_no_rule_finds_more_than_epsilon_there_or_anything_in_its_calibrated_twin():
    """Lemma I.1's formula, over every way to split the forecasts."""
    d, epsilon = 6, 0.2
    points, noise = np.eye(d) / 2, epsilon * np.resize([1, -1, -1], d)[:, None] * np.eye(d)[0]
    forecast = deccal.Point(np.r_[points, points])
    for other, largest in ((noise, epsilon), (-noise, 0)):
        outcomes = np.r_[points + noise, points + other]
        space = theory.fit_space(forecast, outcomes, config={"feature_map": {"name": "linear", "scaled": False}})
        sample = theory.coordinates(space, forecast, outcomes)
        splits = (np.eye(2)[list(split * 2)] for split in itertools.product([0, 1], repeat=d))
        gaps = [np.linalg.norm(sample.errors(choices), axis=1).sum() for choices in splits]
        assert max(gaps) == pytest.approx(largest, abs=1e-12)


@pytest.mark.parametrize("taste", [(1, 0), (0.5, 0.5), (0.2, 0.3, 0.5)])
def test_example_f2_has_norm_at_most_root_e(taste):
    taste, rng = np.array(taste, float), np.random.default_rng(0)
    points = rng.normal(size=(1500, len(taste)))
    points *= rng.uniform(size=(1500, 1)) ** 0.3 / np.linalg.norm(points, axis=1, keepdims=True)
    config = {"feature_map": {"name": "exponential", "scaled": False}}
    space = theory.fit_space(deccal.Point(points[:1000]), points[:1000], config=config)
    found = theory.approximation(space, deccal.Loss(["consume"], lambda y: np.exp(y @ taste)[:, None]), points[1000:])
    assert found.error < 1e-5
    assert found.norm <= np.sqrt(np.e) == space.radius
    # ‖φ(α)‖² = exp‖α‖², of which the constant term, 1, goes to the intercept.
    assert found.norm**2 == pytest.approx(np.exp(taste @ taste) - 1, rel=1e-4)


def test_approximation_of_a_kink_and_of_a_jump():
    def on_grid(count, loss, outcomes=None):
        grid = np.linspace(0, 1, count + 1)
        space = theory.fit_space(deccal.Point(grid), grid, config={"feature_map": {"unit": 1.0}})
        return theory.approximation(space, deccal.Loss(["only"], lambda y: loss(y)[:, None]), outcomes)

    kink = on_grid(10, lambda y: np.abs(y - 0.55))
    assert (kink.dimension, kink.norm, kink.error) == pytest.approx((10, np.sqrt(0.9), 0.05))
    for count in (10, 100):  # a finer grid raises a jump's norm and never lowers its error
        jump = on_grid(count, lambda y: 1.0 * (y > 0.5001))
        assert (jump.norm, jump.error) == pytest.approx((np.sqrt(count), 0.5))
    assert on_grid(10, lambda y: y, [0.3, np.nan, 3]).error == pytest.approx(2)


def test_approximation_for_classes_and_for_a_family():
    space = theory.fit_space(deccal.Probabilities([[0.5, 0.5]], ["dry", "wet"]), ["wet"])
    found = theory.approximation(space, deccal.loss("threshold"), ["dry", "wet"])
    assert (found.dimension, found.norm, found.error) == pytest.approx((2, 0.9 / np.sqrt(2), 0))


@pytest.mark.filterwarnings("ignore:The feature map")
@pytest.mark.parametrize("kernel", ["linear", "polynomial", "min"])
def test_lemma_2_1_bounds_the_true_loss(kernel):
    (forecast, outcomes), loss, radius = narrow(), newsvendor(4), 2.0
    model = deccal.calibrate(forecast, outcomes, config={"preset": "zhao", "feature_map": kernel})
    calibrated, space = model.predict(forecast), theory.space_of(model)
    choices = np.eye(len(ORDERS))[calibrated.expected_loss(loss).argmin(axis=1)]
    on_ball = radius * np.linalg.norm(theory.coordinates(space, calibrated, outcomes).errors(choices), axis=1).sum()
    found, true = theory.approximation(space, loss, outcomes), theory.gap(calibrated, outcomes, loss)
    assert 0 < true <= found.gap_bound(on_ball, radius=radius)
    assert found.gap_bound(on_ball, radius=radius) == pytest.approx(found.norm * on_ball / 2 + found.error)


@pytest.mark.parametrize("beta", [None, 0.5, 20])
def test_type_regret_keeps_within_its_bound(beta):
    (forecast, outcomes), losses = narrow(), [newsvendor(under) for under in (1, 3, 9, 40)]
    found = theory.type_regret(forecast, outcomes, losses, beta=beta)
    largest = max(theory.gap(forecast, outcomes, a, b, beta=beta) for a in losses for b in losses)
    assert found.gap == pytest.approx(largest)
    assert found.bound == pytest.approx(2 * largest + ((np.log(15) + 1) / beta if beta else 0))
    assert 0.1 < found.regret <= found.bound


def test_type_regret_by_hand_and_after_calibration():
    (forecast, outcomes), (new, new_outcomes), unders = narrow(), narrow(3000, seed=1), (1, 3, 9)
    losses = [newsvendor(under) for under in unders]
    short = np.array([new_outcomes - new.decide(loss) for loss in losses])
    realised = np.array([np.maximum(under * short, -short).mean(axis=1) for under in unders])
    before = theory.type_regret(new, new_outcomes, losses)
    assert np.allclose(before.realised, realised)
    assert before.regret == pytest.approx(max(row[own] - row.min() for own, row in enumerate(realised)))
    with pytest.warns(deccal.DeccalWarning, match="calibration range"):
        calibrated = deccal.calibrate(forecast[:200], outcomes[:200], config={"rounds": {"max": 0}}).predict(new)
    after = theory.type_regret(calibrated, new_outcomes, losses)
    assert after.regret < before.regret / 5
    assert after.bound < before.bound / 5


def test_a_family_stands_for_its_members():
    assert len(theory.type_regret(*narrow(50), deccal.loss("newsvendor")).names) == 6


def test_refusals():
    forecast, outcomes = narrow(200)
    space, loss = theory.fit_space(forecast, outcomes), newsvendor(4)
    sample = theory.coordinates(space, forecast, outcomes)
    framed = {"start": {"name": "local", "frame": "shift"}, "rounds": {"stop": "gap", "epsilon": 10}}
    for call, words in [
        (lambda: theory.gap(forecast, outcomes, loss, deccal.loss("threshold", at=0, miss=1)), "different actions"),
        (lambda: theory.gap(forecast, outcomes, loss, beta=0), "beta"),
        (lambda: theory.gap(forecast, np.r_[np.nan, outcomes[1:]], loss), "Row 0"),
        (lambda: theory.type_regret(forecast, outcomes, []), "at least one"),
        (lambda: theory.weighted_error(sample, lambda p: p[:, 0]), "shape"),
        (lambda: theory.coordinates(space, deccal.Point(np.ones((3, 2))), np.ones((3, 2))), "vectors of 2"),
        (lambda: theory.approximation(space, newsvendor(np.ones(200))), "by row"),
        (lambda: theory.approximation(forecast, loss), "not a space"),
        (lambda: theory.approximation(space, loss).gap_bound(-1), "at least 0"),
        (lambda: theory.space_of(deccal.calibrate(forecast, outcomes, config={"rounds": {"max": 0}})), "no rounds"),
        (lambda: theory.space_of(deccal.calibrate(forecast, outcomes, config=framed)), "shift and scale"),
    ]:
        with pytest.raises(deccal.InputError, match=words):
            call()
