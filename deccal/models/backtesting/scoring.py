"""From each row's decisions to sums, and from those to what they came to."""

from collections.abc import Sequence
from functools import reduce
from typing import Self, cast

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, State, added, summed_by
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.data.keys import Keys, hashed
from deccal.deciding.losses import Loss
from deccal.deciding.plan import stocked
from deccal.deciding.realised import realised
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.rival import labels_of
from deccal.report.backtest_findings import Against, Period, SeriesResult, Service
from deccal.report.findings import Change

_PERIODS = 60


@frozen(eq=False)
class Scores:
    """Of the stakes that have both decisions and an outcome."""

    by_time: Keyed
    """The number of stakes, their weight, and the weighted sums of the promised, realised and rival's loss."""
    by_series: Keyed
    sums: State

    @classmethod
    def of(cls, stakes: Batch, loss: Loss, made: Array, buckets: Buckets) -> tuple[Self, Array]:
        """With each side's realised losses, (2, n). `made` is the action, its promise and the rival's action."""
        sides, weights, labels = made[[0, 2]], stakes.weights, labels_of(stakes)
        costs = np.array([realised(stakes.forecast.domain, loss, stakes.outcomes, each) for each in sides])
        figures = np.column_stack([np.ones(len(stakes)), weights, *(weights * [made[1], *costs])])
        sums = dict(buckets.sums(stakes, (costs[0] - [made[1], costs[1]]).T, "excess"))
        if stakes.kind.has_size and not any(isinstance(each, str | bool) for each in loss.actions):
            demand = stakes.outcomes.sum(axis=1)
            sums["demand"] = np.array([weights @ demand, np.sum(demand < 0)])
            sums["service"] = np.array([_served(loss, demand, each) @ weights for each in sides])
        labels = np.full(len(stakes), None) if labels is None else labels
        by_series = Keyed.of([hashed(labels)], figures, labels=labels)
        return cls(Keyed.of([cast(Array, stakes.time)], figures), by_series, sums), costs

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        by_time, by_series = (Keyed.join([getattr(each, name) for each in parts]) for name in ("by_time", "by_series"))
        return cls(by_time, by_series, reduce(added, (each.sums for each in parts)))

    @property
    def rows(self) -> int:
        return int(self.by_time.sums[:, 0].sum())

    @property
    def means(self) -> list[float]:
        """The promised, realised and rival's loss."""
        return [float(each / self._weight) for each in self.by_time.sums[:, 2:].sum(axis=0)]

    @property
    def changes(self) -> list[Change]:
        """From the promise and from the rival, with intervals that allow for dependence in time and within groups."""
        return [Change(each.value, each.interval) for each in estimates(self.sums, "excess")]

    @property
    def _weight(self) -> float:
        return float(self.by_time.sums[:, 1].sum())

    def against(self, name: str) -> Against:
        change, base = self.changes[1], self.means[2]

        def times(factor: float) -> Change:
            return Change(change.value * factor, (change.interval[0] * factor, change.interval[1] * factor))

        return Against(name, base, change, times(self._weight), times(1 / abs(base)) if base else None, self.service(1))

    def service(self, side: int) -> Service | None:
        """If actions are amounts, which are then read as orders for the outcome's total."""
        if "service" not in self.sums:
            return None
        (demand, negative), (covered, met, orders) = self.sums["demand"].tolist(), self.sums["service"][side].tolist()
        return Service(covered / self._weight, met / demand if demand and not negative else None, orders / self._weight)

    def periods(self, dated: bool, style: str) -> tuple[Period, ...]:
        """Runs of equally many times."""
        length = -(-len(times := self.by_time.keys[0]) // _PERIODS)
        if dated and length > 1 and np.median(np.diff(times)) == 86_400:
            length = -(-length // 7) * 7  # whole weeks, lest the days of the week show as a saw
        sums = summed_by(np.arange(len(times)) // length, self.by_time.sums, len(times[::length]))
        return tuple(
            Period(written(time, style) if dated else time, int(rows), weight, *(each / weight for each in rest))
            for time, (rows, weight, *rest) in zip(times[::length].tolist(), sums.tolist(), strict=True)
        )

    def series(self) -> tuple[SeriesResult, ...]:
        """From the one that gains most in total to the one that loses most."""
        pairs = zip(cast(Keys, self.by_series.labels), self.by_series.sums.tolist(), strict=True)
        found = [
            SeriesResult(key, int(rows), said / weight, own / weight, other / weight, own - other)
            for key, (rows, weight, said, own, other) in pairs
            if key is not None
        ]
        return tuple(sorted(found, key=lambda each: (each.total_change, each.name)))


def _served(loss: Loss, demand: Array, chosen: Array) -> Array:
    """Whether the demand was covered, how much of it was met, and the order: (3, n)."""
    orders, stock = (
        chosen if loss.continuum else np.array(loss.actions, float)[chosen.astype(np.intp)],
        stocked(loss, chosen),
    )
    return np.array([demand <= stock, stock.clip(0, demand), orders])
