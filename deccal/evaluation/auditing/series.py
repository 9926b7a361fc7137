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
from deccal.evaluation.auditing.events import ClassEvents, Events, Excess, QuantileEvents, evenly_chosen
from deccal.evaluation.evidence.split import Halves
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.report.findings import LEVEL, SeriesCheck, SeriesFinding

_LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_SIZES = np.array([0.05, 0.1, 0.2, 0.4, 0.8, 1.6])  # of a series' fault, in standard deviations of one row
_STEPS = 100
_NAMED = 20


def events_for(sample: Batch, curves: Sequence[int], levels: Array | None, unit: Array) -> Events:
    """`levels` are those of a forecast that says no more than its quantiles."""
    if not sample.kind.has_size:
        return ClassEvents(curves, sample.forecast.domain.classes)
    if levels is None:
        return QuantileEvents(_LEVELS, sample.names[: len(curves)], None)
    return QuantileEvents(evenly_chosen(levels, len(_LEVELS)), sample.names, unit)


def check_series(rows: Rows[Batch], view: Callable[[Batch], Batch], sample: Batch, events: Events) -> SeriesCheck:
    """Three sums over the rows: for the names, the stakes and the winnings. `view` picks a block's forecast."""
    keys = sorted(rows.fold(lambda block: set(cast(Keys, block.series)), lambda sets: set().union(*sets)) or ())
    halves, places = Halves.of(sample), {key: place for place, key in enumerate(keys)}

    def codes_of(cases: Batch) -> Indices:
        return np.array([places[key] for key in cast(Keys, cases.series).tolist()], np.intp)

    def tally(block: Batch) -> tuple[Keyed, Array]:
        promised, excess = events.of(cases := view(block))
        weights, codes, middle = cases.weights[:, None], codes_of(cases), (excess.low + excess.high) / 2
        promised = np.broadcast_to(promised, middle.shape)
        figures = np.c_[np.ones(len(cases)), weights, weights**2, weights * promised, weights * excess.low]
        figures, learnt = np.c_[figures, weights * excess.high], halves.learnt(cases)
        return Keyed.of([codes], np.stack([figures, figures * learnt[:, None]], axis=1)), (middle * weights).T @ middle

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
        if not len(block := block.take(halves.tested(block))):
            return {}
        codes = codes_of(cases := view(block))
        won = events.of(cases)[1].won(stakes[codes])
        chance = np.array([cases.weights.sum(), cases.weights**2 @ variances[codes], learnt.rows[codes].sum()])
        return {**buckets.sums(cases, won, "won"), "chance": chance}

    sums, p_value = rows.total(winnings), None
    if len(keys) > 1 and sums and sums["chance"][2] and (won := estimates(sums, "won")[0]).freedom:
        # A rare event may not come at all where the stakes are, and then the winnings understate the noise.
        weight, chance, _ = sums["chance"]
        p_value = evolve(won, error=max(won.error, float(np.sqrt(chance) / weight))).p_value
    return SeriesCheck(len(keys), p_value, _worst(whole, deviations, keys, events))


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
        weight, squared = sums[:, 1:2], sums[:, 2:3].clip(min=1e-300)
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
        likelihood, prior = np.exp(misfit.min(axis=1, keepdims=True) - misfit) + 1e-200, np.ones(len(sizes))
        for _ in range(_STEPS):
            prior = prior * (1 / (likelihood @ prior) @ likelihood)
        stakes[:, event] = likelihood @ (prior * sizes) / (likelihood @ prior)
    return np.asarray(stakes / deviations)


def _worst(means: _Means, deviations: Array, keys: Sequence[str], events: Events) -> tuple[SeriesFinding, ...]:
    """By standard errors, counting only what is off both from the promise and from the other series."""
    from scipy.special import ndtri

    low, high, common = means.excess.low, means.excess.high, means.common
    scores = Excess(low - common.clip(min=0), high - common.clip(max=0)).least() / deviations * np.sqrt(means.effective)
    found, by_chance = [], -ndtri(LEVEL / 2 / scores.size)
    for place in np.argsort(-np.abs(scores).max(axis=1), kind="stable")[:_NAMED]:
        event = int(np.abs(scores[place]).argmax())
        too_often, promised = bool(scores[place, event] > 0), float(means.promised[place, event])
        happened = float(np.clip(promised + (low if too_often else high)[place, event], 0, 1))
        words, stands_out = events.words(event, too_often), bool(abs(scores[place, event]) > by_chance)
        found.append(SeriesFinding(keys[place], int(means.rows[place]), words, promised, happened, stands_out))
    return tuple(found)
