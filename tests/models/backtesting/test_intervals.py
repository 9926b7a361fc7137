"""A backtest's intervals, on simulated decisions whose true losses and service are known."""

import numpy as np
import pytest
from scipy import optimize, signal, stats

import deccal
from deccal.data.reading import read_batch
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.models.backtesting.comparing import compared
from deccal.models.backtesting.deciding import Choices, Decider
from deccal.models.backtesting.scoring import Scores

PERIODS = 40
RUNS = 300


def rows_at(time, outcomes=None):
    outcomes = np.zeros(len(time)) if outcomes is None else outcomes
    return read_batch(deccal.Point(np.zeros(len(time))), outcomes, time=time)


def comparison(ours, theirs):
    """Of each period's losses."""
    time = np.arange(len(ours), dtype=float)
    losses = np.c_[ours, theirs]
    return compared(Buckets.over(time).sums(rows_at(time), losses, "costs"), "costs", (losses < 0).any())


def shocks(rng, correlation):
    """Standard normal, (runs, periods)."""
    noise = rng.normal(size=(RUNS, 2 * PERIODS))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[:, PERIODS:]


def lognormal(rng, mean, sigma, correlation=0.0):
    return mean * np.exp(sigma * shocks(rng, correlation) - sigma**2 / 2)


def noisy_rival(rng):
    return lognormal(rng, 1, 0.2), lognormal(rng, 10, 1), 1, 10


def noisy_model(rng):
    return lognormal(rng, 3, 0.8), lognormal(rng, 1, 0.2), 3, 1


def shared_lasting_shocks(rng):
    shared = lognormal(rng, 1, 0.7, 0.5)
    return shared * lognormal(rng, 4, 0.3, 0.5), shared * lognormal(rng, 5, 0.3), 4, 5


def rare_events(rng):
    events = rng.poisson(0.6, (RUNS, PERIODS))
    return rng.binomial(events, 0.5) + rng.poisson(0.1, events.shape), events, 0.4, 0.6


def profits(rng):
    shared = 3 * shocks(rng, 0)
    return shared + shocks(rng, 0) - 8, shared + 2 * shocks(rng, 0) - 5, -8, -5


@pytest.mark.slow
@pytest.mark.parametrize("world", [noisy_rival, noisy_model, shared_lasting_shocks, rare_events, profits])
def test_the_intervals_of_the_change_cover_the_truth(world):
    ours, theirs, our_mean, their_mean = world(np.random.default_rng(0))
    found = [comparison(*run) for run in zip(ours, theirs, strict=True)]
    changes, shares = np.array([[each.interval for each in pair] for pair in found]).swapaxes(0, 1)
    change = our_mean - their_mean
    for ends, truth in ((changes, change), (shares, change / abs(their_mean))):
        assert 0.9 <= np.mean((ends[:, 0] <= truth) & (truth <= ends[:, 1])) <= 0.985
    assert (np.sign(changes) == np.sign(shares)).all()
    assert shares.min() >= -1 or world is profits


@pytest.mark.parametrize("theirs", [np.r_[500, np.full(19, 2)], np.repeat([1.2, 30], 10)], ids=["disaster", "shift"])
def test_a_large_saving_is_clear_though_the_rivals_losses_are_uneven(theirs):
    noise = np.random.default_rng(0).gamma(25, 1 / 25, (2, 20))
    change, share = comparison(noise[0], theirs * noise[1])
    assert -1 < share.interval[0] < share.value < share.interval[1] < 0
    assert change.interval[1] < 0


@pytest.mark.parametrize("ours", [0, 1])
def test_one_lucky_period_is_no_clear_saving(ours):
    change, share = comparison(np.full(20, ours), np.r_[np.full(9, ours), 9, np.full(10, ours)])
    assert change.interval[1] > 0
    assert -1 <= share.interval[0] <= share.value < 0 < share.interval[1]


def test_degenerate_losses():
    assert comparison([1], [2])[1].interval == (-1, np.inf)
    assert comparison([1, 2, 3], [0, 0, 0])[1] is None
    assert comparison([1, 2, 3], [1, 2, 3])[1].interval == pytest.approx((0, 0), abs=1e-12)
    assert comparison([-3, -1, -2], [1, -1.5, 0])[1].interval == (-np.inf, np.inf)


def scored(demand, ours, theirs, time, **target):
    units = rows_at(time, demand)
    decider = Decider.of(deccal.loss("newsvendor").subject_to(**target), units, demand[:50, None], None, False)
    choices = Choices(ours, np.zeros(len(ours)), theirs, np.zeros((2, len(ours))))
    return Scores.of(units, decider, choices, Buckets.over(time))[0]


def lognormal_service(measure, stock, sigma):
    """Of a demand whose median is 1."""
    place = np.log(stock) / sigma
    if measure == "service":
        return stats.norm.cdf(place)
    return stats.norm.cdf(place - sigma) + stock * stats.norm.sf(place) / np.exp(sigma**2 / 2)


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["service", "fill_rate"])
def test_the_intervals_of_service_and_stock_cover_the_truth(measure):
    """The model knows each row's level, and the rival stocks the same for all."""
    rng = np.random.default_rng(0)
    time = np.arange(PERIODS, dtype=float).repeat(10)

    def needed(sigma):
        return optimize.brentq(lambda stock: lognormal_service(measure, stock, sigma) - 0.9, 0.1, 9)

    own = np.hypot(0.3, 0.15)
    change = needed(own) * np.exp(0.4**2 / 2) / needed(np.hypot(own, 0.4)) - 1
    covered = []
    for _ in range(150):
        level = rng.lognormal(0, 0.4, len(time))
        demand = level * rng.lognormal(0, 0.3, len(time)) * rng.lognormal(0, 0.15, PERIODS).repeat(10)
        scores = scored(demand, needed(own) * level, np.ones(len(time)), time, **{measure: 0.9})
        low, high = scores.targets()[0].interval
        least, most = scores.equal_service().relative_change.interval
        covered.append([low <= 0.9 <= high, least <= change <= most])
    assert (np.abs(np.mean(covered, axis=0) - 0.945) < 0.05).all(), np.mean(covered, axis=0)


def test_whole_units_are_mixed_to_reach_a_level_between_two_stocks():
    demand = np.tile([0.0] * 7 + [1, 1, 2], 10)
    equal = scored(demand, np.ones(100), np.full(100, 2.0), np.arange(100.0) // 10, service=0.8).equal_service()
    assert (equal.stock, equal.against_stock) == pytest.approx((0.5, 0.5))  # none gives 70%, and one 90%


def test_a_level_that_one_side_cannot_reach_gives_way_to_the_one_that_it_did():
    demand = np.full(100, 2.5)
    theirs = np.tile([5.0, 0], 50)
    equal = scored(demand, demand, theirs, np.arange(100.0) // 10, fill_rate=0.9).equal_service()
    assert equal.levels == {"fill_rate": pytest.approx(0.5)}
    assert (equal.stock, equal.against_stock) == pytest.approx((1.25, 1.25), rel=0.06)
