"""From each row's decisions to what they came to."""

import numpy as np
from attrs import evolve, frozen

from deccal.auditing.events import sums_by
from deccal.base.arrays import Array
from deccal.data.cases import Cases
from deccal.deciding.losses import Loss
from deccal.deciding.plan import stocked
from deccal.deciding.realised import realised
from deccal.evidence.uncertainty import estimate
from deccal.monitoring.times import written
from deccal.report.backtest_findings import Against, Period, SeriesResult, Service
from deccal.report.findings import Change
from deccal.values import inputs

_PERIODS = 60


@frozen(eq=False)
class Side:
    """One way of deciding, on the scored rows."""

    chosen: Array  # (n,): numbers on a continuum, and else positions
    realised: Array  # (n,)

    @classmethod
    def of(cls, cases: Cases, loss: Loss, chosen: Array) -> "Side":
        return cls(chosen, realised(cases.forecast.domain, loss.take(cases.row), cases.outcomes, chosen))


def mean(cases: Cases, figure: Array) -> float:
    return float(np.average(figure, weights=cases.weights))


def change_of(cases: Cases, difference: Array) -> Change:
    """A mean, with an interval that allows for dependence in time and within groups."""
    found = estimate(evolve(cases, weights=cases.weights / cases.weights.mean()), difference)
    return Change(found.value, found.interval)


def against_of(cases: Cases, loss: Loss, name: str, ours: Side, theirs: Side) -> Against:
    change, base = change_of(cases, ours.realised - theirs.realised), mean(cases, theirs.realised)

    def times(factor: float) -> Change:
        return Change(change.value * factor, (change.interval[0] * factor, change.interval[1] * factor))

    share = times(1 / abs(base)) if base else None
    return Against(name, base, change, times(float(cases.weights.sum())), share, service_of(cases, loss, theirs))


def service_of(cases: Cases, loss: Loss, side: Side) -> Service | None:
    """If actions are amounts, which are then read as orders for the outcome's total."""
    if not cases.kind.has_size or any(isinstance(each, str | bool) for each in loss.actions):
        return None
    orders = side.chosen if loss.continuum else np.array(loss.actions, np.float64)[side.chosen.astype(np.intp)]
    demand, stock = cases.outcomes.sum(axis=1), stocked(loss.take(cases.row), side.chosen)
    is_demand = demand.min() >= 0 and demand.any()
    fill_rate = mean(cases, stock.clip(0, demand)) / mean(cases, demand) if is_demand else None
    return Service(mean(cases, (demand <= stock).astype(np.float64)), fill_rate, mean(cases, orders))


def periods_of(cases: Cases, style: str, promised: Array, ours: Side, theirs: Side) -> tuple[Period, ...]:
    """Runs of equally many times."""
    assert cases.time is not None
    times, place = np.unique(cases.time, return_inverse=True)
    length = -(-len(times) // _PERIODS)
    if cases.dated and length > 1 and np.median(np.diff(times)) == 86_400:
        length = -(-length // 7) * 7  # whole weeks, lest the days of the week show as a saw
    figures = np.c_[np.ones(len(cases)), promised, ours.realised, theirs.realised] * cases.weights[:, None]
    sums, counts = sums_by(place // length, len(times[::length]), figures), np.bincount(place // length)
    return tuple(
        Period(written(float(time), style) if cases.dated else float(time), rows, weight, *(x / weight for x in rest))
        for time, rows, (weight, *rest) in zip(times[::length], counts.tolist(), sums.tolist(), strict=True)
    )


def series_of(cases: Cases, promised: Array, ours: Side, theirs: Side) -> tuple[SeriesResult, ...]:
    """From the one that gains most in total to the one that loses most."""
    if (labels := cases.by if cases.series is None else cases.series) is None:
        return ()
    codes, keys, _ = inputs.categories(labels, "series")
    figures = np.c_[np.ones(len(cases)), promised, ours.realised, theirs.realised] * cases.weights[:, None]
    sums, counts = sums_by(codes[codes >= 0], len(keys), figures[codes >= 0]), np.bincount(codes[codes >= 0])
    found = [
        SeriesResult(key, rows, said / weight, own / weight, other / weight, own - other)
        for key, rows, (weight, said, own, other) in zip(keys, counts.tolist(), sums.tolist(), strict=True)
    ]
    return tuple(sorted(found, key=lambda each: each.total_change))
