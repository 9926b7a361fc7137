"""Faults that average out across series: learn how each differs from the rest, and bet on that in other rows.

The bets are on events whose chance was stated, so a series of small numbers counts as much as one of large.
"""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, Indices, State
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.data.keys import Keys
from deccal.data.rows import Rows
from deccal.evaluation.auditing.events import Events, Excess
from deccal.evaluation.evidence.split import Halves
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.report.findings import LEVEL, SeriesCheck, SeriesFinding

_SIZES = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6])  # of a series' fault, in standard deviations of one row
_EM_STEPS = 100
_NAMED = 20


def check_series(rows: Rows[Batch], view: Callable[[Batch], Batch], sample: Batch, events: Events) -> SeriesCheck:
    """Three sums over the rows: for the names, the stakes and the winnings. `view` picks a block's forecast."""
    keys = sorted(rows.fold(lambda block: set(cast(Keys, block.series)), lambda sets: set().union(*sets)) or ())
    halves = Halves.of(sample)
    places = {key: place for place, key in enumerate(keys)}

    def codes_of(batch: Batch) -> Indices:
        return np.array([places[key] for key in cast(Keys, batch.series).tolist()], np.intp)

    def tally(block: Batch) -> tuple[Keyed, Array]:
        """Each series' sums, over all rows and over those learnt from; and the excesses' second moments."""
        batch = view(block)
        promised, excess = events.of(batch)
        weights = batch.weights[:, None]
        middle = (excess.low + excess.high) / 2
        by_event = weights * np.c_[np.broadcast_to(promised, middle.shape), excess.low, excess.high]
        figures = np.c_[np.ones(len(batch)), weights, weights**2, by_event]
        both = np.stack([figures, figures * halves.learnt(batch)[:, None]], axis=1)
        return Keyed.of([codes_of(batch)], both), (middle * weights).T @ middle

    def joined(parts: Sequence[tuple[Keyed, Array]]) -> tuple[Keyed, Array]:
        return Keyed.join([each for each, _ in parts]), np.sum([each for _, each in parts], axis=0)

    by_series, moments = cast(tuple[Keyed, Array], rows.fold(tally, joined))
    whole, learnt = map(_Means.of, by_series.sums.swapaxes(0, 1))
    moments = moments / by_series.sums[:, 0, 1].sum()
    deviations = np.sqrt(np.diag(moments).clip(min=1e-12))
    stakes = _likely_faults(learnt, deviations)
    variances = ((stakes @ moments) * stakes).sum(axis=1)
    later = sample.take(halves.tested(sample))
    buckets = Buckets.over(later.time if len(later) else None)

    def winnings(block: Batch) -> State:
        block = block.take(halves.tested(block))
        if not len(block):
            return {}
        batch = view(block)
        codes = codes_of(batch)
        won = events.of(batch)[1].won(stakes[codes])
        chance = np.array([batch.weights.sum(), batch.weights**2 @ variances[codes], learnt.rows[codes].sum()])
        return {**buckets.sums(batch, won, "won"), "chance": chance}

    sums = rows.total(winnings)
    p_value = _p_value(sums) if len(keys) > 1 and sums else None
    return SeriesCheck(len(keys), p_value, _worst(whole, deviations, keys, events))


def _p_value(sums: State) -> float | None:
    """Of the winnings on the tested rows. None if no series was both learnt from and tested."""
    weight, variance, learnt_rows = sums["chance"]
    if not learnt_rows:
        return None
    won = estimates(sums, "won")[0]
    # A rare event may not come at all where the stakes are, and then the winnings understate the noise.
    return evolve(won, error=max(won.error, float(np.sqrt(variance) / weight))).p_value if won.freedom else None


@frozen(eq=False)
class _Means:
    """Of each series."""

    rows: Array  # (series,)
    shares: Array  # (series,): of the weight
    effective: Array  # (series, 1): the rows of equal weight that would tell as much
    promised: Array  # (series, events)
    excess: Excess

    @classmethod
    def of(cls, sums: Array) -> "_Means":
        weight = sums[:, 1:2]
        squared = sums[:, 2:3].clip(min=1e-300)
        promised, low, high = np.hsplit(sums[:, 3:] / weight.clip(min=1e-300), 3)
        return cls(sums[:, 0], weight[:, 0] / (weight.sum() or 1), weight**2 / squared, promised, Excess(low, high))

    @property
    def common(self) -> Array:
        """What all series share, such as a shock at one time: (events,)."""
        return Excess(self.shares @ self.excess.low, self.shares @ self.excess.high).least()


def _likely_faults(means: _Means, deviations: Array) -> Array:
    """Stakes, (series, events), in proportion to each series' likely excess over the common one.

    How often faults of each size occur is fitted to all series by EM, so that a few gross faults among
    thousands of sound series get the stakes, and so do slight faults in them all.
    """
    sizes = np.r_[0, _SIZES, -_SIZES]
    seen = Excess(means.excess.low - means.common, means.excess.high - means.common).least() / deviations
    stakes = np.zeros_like(seen)
    for event, column in enumerate(seen.T):
        misfit = means.effective * (column[:, None] - sizes) ** 2 / 2
        likelihood = np.exp(misfit.min(axis=1, keepdims=True) - misfit) + 1e-200
        prior = np.ones(len(sizes))
        for _ in range(_EM_STEPS):
            prior = prior * (1 / (likelihood @ prior) @ likelihood)
        stakes[:, event] = likelihood @ (prior * sizes) / (likelihood @ prior)
    return np.asarray(stakes / deviations)


def _worst(means: _Means, deviations: Array, keys: Sequence[str], events: Events) -> tuple[SeriesFinding, ...]:
    """By standard errors, counting only what is off both from the promise and from the other series."""
    from scipy.special import ndtri

    low = means.excess.low
    high = means.excess.high
    common = means.common
    scores = Excess(low - common.clip(min=0), high - common.clip(max=0)).least() / deviations * np.sqrt(means.effective)
    found = []
    by_chance = -ndtri(LEVEL / 2 / scores.size)
    for place in np.argsort(-np.abs(scores).max(axis=1), kind="stable")[:_NAMED]:
        event = int(np.abs(scores[place]).argmax())
        too_often = bool(scores[place, event] > 0)
        promised = float(means.promised[place, event])
        happened = float(np.clip(promised + (low if too_often else high)[place, event], 0, 1))
        words = events.words(event, too_often)
        stands_out = bool(abs(scores[place, event]) > by_chance)
        found.append(SeriesFinding(keys[place], int(means.rows[place]), words, promised, happened, stands_out))
    return tuple(found)
