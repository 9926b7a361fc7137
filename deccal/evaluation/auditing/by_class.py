"""Diagnostics for a forecast that gives each class a probability."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, State
from deccal.core.kinds.classes import RARE
from deccal.core.kinds.ordered import at_or_above
from deccal.data.batch import Batch
from deccal.deciding import actions as deciding
from deccal.deciding.losses import Loss
from deccal.evaluation.auditing.events import ClassEvents
from deccal.evaluation.auditing.ratios import COST_RATIOS, RatioLosses
from deccal.evaluation.class_events import cuts_of, each_class, from_class
from deccal.forecasts.inner import atoms_of, outlooks
from deccal.report.findings import Reliability

_BINS = 10
_LOWEST_EDGE = 4  # times below a rare event's rate
_HIGHEST_EDGE = 0.6
_CURVES = 5  # beside that of the likeliest class
_DIGITS = 12  # forecasts that differ by rounding alone share a cell


@frozen(eq=False)
class ByClass:
    """`Diagnostics` of the commonest classes and of the likeliest one, or of cuts along the classes' order."""

    curves: ClassEvents
    """The events that get a reliability curve."""
    edges: Array
    """The inner edges of each curve's bins: (curves, bins − 1)."""
    acted_on: int
    """The place among them of the event that `ratio_losses` decides on."""
    levels: Array
    """Its costs of a miss: (ratios,)."""
    is_ordered: bool

    is_discrete: ClassVar[bool] = True

    @classmethod
    def of(cls, sample: Batch) -> Self:
        domain = sample.forecast.domain
        curves = _curves(sample)
        rates = np.average(curves.said_and_hit(sample)[0], axis=0, weights=sample.weights)
        acted_on = np.abs(rates - 0.5).argmin() if domain.is_ordered else len(rates) - 1
        edges = np.array([edges_for(rate) for rate in rates])
        return cls(curves, edges, int(acted_on), _levels(rates[acted_on]), domain.is_ordered)

    @property
    def feature_names(self) -> tuple[str, str]:
        return (
            ("median class", "mean place in the order")
            if self.is_ordered
            else ("likeliest class", "highest probability")
        )

    @property
    def decision(self) -> str:
        if self.curves.has_likeliest:
            return "acting on the likeliest class"
        return f"acting on the class {self.curves.events[self.acted_on].name}"

    def features(self, batch: Batch, unit: Array) -> tuple[Array, Array]:
        weights = atoms_of(batch.forecast).weights
        if self.is_ordered:
            above = at_or_above(weights).round(_DIGITS)
            return (above > 0.5).sum(axis=1).astype(np.float64), above.sum(axis=1).round(_DIGITS)
        return weights.argmax(axis=1).astype(np.float64), weights.max(axis=1).round(_DIGITS)

    def events(self, levels: Array | None, unit: Array) -> ClassEvents:
        return self.curves

    def reliability_sums(self, batch: Batch) -> State:
        return curve_sums(*self.curves.said_and_hit(batch), self.edges, batch.weights)

    def reliability(self, sums: State) -> tuple[Reliability, ...]:
        titles = [*(event.name for event in self.curves.events), "likeliest class"]
        return curves_of(titles, sums)

    def ratio_losses(self, batch: Batch) -> RatioLosses:
        said, hit = (each[:, [self.acted_on]] for each in self.curves.said_and_hit(batch))
        return event_losses(said, hit, self.levels)

    def loss_variances(self, loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
        return own_variances(loss, batch, chosen, promised)


def curve_sums(all_said: Array, all_hit: Array, all_edges: Array, weights: Array) -> State:
    """The weight, and the weighted promised and observed frequency: (curves, 3, bins)."""
    sums = []
    for said, hit, edges in zip(all_said.T, all_hit.T, all_edges, strict=True):
        bins = np.searchsorted(edges, said, side="right")
        sums.append([np.bincount(bins, weights * each, _BINS) for each in (1, said, hit)])
    return {"reliability": np.array(sums)}


def curves_of(titles: Sequence[str], sums: State) -> tuple[Reliability, ...]:
    curves = []
    for title, table in zip(titles, sums["reliability"], strict=False):
        weight, said, hit = table[:, table[0] > 0]
        columns = (said / weight, hit / weight, weight / weight.sum())
        curves.append(Reliability(title, *(tuple(column.tolist()) for column in columns)))
    return tuple(curves)


def event_losses(said: Array, hit: Array, miss: Array = COST_RATIOS) -> RatioLosses:
    """Of someone who acts on an event or waits, and pays for a false alarm or a miss."""
    false_alarm = 1 - miss
    acts = false_alarm * (1 - said) < miss * said
    return RatioLosses(
        promised=np.where(acts, false_alarm * (1 - said), miss * said),
        realised=np.where(acts, false_alarm * (1 - hit), miss * hit),
        variances=np.where(acts, false_alarm, miss) ** 2 * (said * (1 - said)).clip(min=0),
        levels=miss,
    )


def own_variances(loss: Loss, batch: Batch, chosen: Array, promised: Array) -> Array:
    """The forecast's own. A rare class may not occur at all, and then realised losses understate the noise."""
    squared = evolve(loss, function=lambda y, **per_row: np.square(np.asarray(loss.function(y, **per_row), float)))
    second_moments = np.empty((len(batch), len(loss.actions)))
    for rows, outlook in outlooks(batch.forecast):
        second_moments[rows] = deciding.expected_losses(outlook, squared.take(rows))
    of_chosen = second_moments[np.arange(len(batch)), chosen.astype(np.intp)]
    return np.asarray(np.maximum(of_chosen - promised**2, 0))


def _curves(sample: Batch) -> ClassEvents:
    domain = sample.forecast.domain
    count = len(domain.classes)
    if domain.is_ordered:
        return ClassEvents([from_class(domain, code) for code in cuts_of(domain, _CURVES + 1)], has_likeliest=False)
    if count == 2:
        is_first_rare = sample.forecast.probabilities()[:, 0].mean() < RARE
        return ClassEvents(each_class(domain, [0 if is_first_rare else 1]), has_likeliest=False)
    counts = np.bincount(sample.outcomes[:, 0].astype(np.intp), sample.weights, count)
    return ClassEvents(each_class(domain, sorted(np.argsort(-counts, kind="stable")[:_CURVES])), has_likeliest=True)


def _levels(rate: float) -> Array:
    """No one with the usual costs would act on a rare event, so its misses cost more, by the odds against it."""
    if not 0 < rate < RARE:
        return COST_RATIOS
    odds = COST_RATIOS / (1 - COST_RATIOS) * float(f"{(1 - rate) / rate:.1g}")
    return np.asarray(odds / (1 + odds))


def edges_for(rate: float) -> Array:
    """Even bins; but a rare event's forecasts would all fall in the first, so its bins grow by a constant ratio."""
    if not 0 < rate < RARE:
        return np.arange(1, _BINS) / _BINS
    return np.geomspace(rate / _LOWEST_EDGE, _HIGHEST_EDGE, _BINS - 1)
