"""From each row's decisions to sums, and from those to what they came to."""

import math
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
from deccal.models.backtesting.deciding import Choices
from deccal.models.backtesting.rival import labels_of
from deccal.report.backtest_findings import Against, Period, SeriesResult, Service
from deccal.report.findings import Change

_PERIODS = 60  # at most, in a report
_DAY = 86_400  # seconds
_COUNT, _WEIGHT = range(2)  # the first columns of the sums; the losses follow
_LOSSES = slice(2, None)
MODEL, RIVAL = range(2)
"""The sides."""


@frozen(eq=False)
class Scores:
    """Of the units that have both decisions and an outcome."""

    by_time: Keyed
    """The number of units, their weight, and the weighted sums of the promised, realised and rival's loss."""
    by_series: Keyed
    """Likewise."""
    sums: State
    """What the intervals and the service levels need."""

    @classmethod
    def of(cls, units: Batch, loss: Loss, choices: Choices, buckets: Buckets) -> tuple[Self, Array]:
        """With each side's realised losses, (2, n)."""
        sides = (choices.action, choices.rival_action)
        weights = units.weights
        costs = np.array([realised(units.forecast.domain, loss, units.outcomes, actions) for actions in sides])
        losses = np.array([choices.promised, costs[MODEL], costs[RIVAL]])
        figures = np.column_stack([np.ones(len(units)), weights, *(weights * losses)])
        excess = costs[MODEL] - np.array([choices.promised, costs[RIVAL]])
        sums = dict(buckets.sums(units, excess.T, "excess"))
        if units.kind.has_size and not any(isinstance(each, str | bool) for each in loss.actions):
            demand = units.outcomes.sum(axis=1)
            sums["demand"] = np.array([weights @ demand, np.sum(demand < 0)])
            sums["service"] = np.array([_served(loss, demand, each) @ weights for each in sides])
        labels = labels_of(units)
        if labels is None:
            labels = np.full(len(units), None)
        by_series = Keyed.of([hashed(labels)], figures, labels=labels)
        return cls(Keyed.of([cast(Array, units.time)], figures), by_series, sums), costs

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        by_time = Keyed.join([part.by_time for part in parts])
        by_series = Keyed.join([part.by_series for part in parts])
        return cls(by_time, by_series, reduce(added, (each.sums for each in parts)))

    @property
    def rows(self) -> int:
        return int(self.by_time.sums[:, _COUNT].sum())

    @property
    def means(self) -> list[float]:
        """The promised, realised and rival's loss."""
        return [float(each / self._weight) for each in self.by_time.sums[:, _LOSSES].sum(axis=0)]

    @property
    def changes(self) -> list[Change]:
        """From the promise and from the rival, with intervals that allow for dependence in time and within groups."""
        return [Change(each.value, each.interval) for each in estimates(self.sums, "excess")]

    @property
    def _weight(self) -> float:
        return float(self.by_time.sums[:, _WEIGHT].sum())

    def against(self, name: str) -> Against:
        """The comparison with the rival."""
        _, change = self.changes
        _, _, rival_loss = self.means

        def scaled(factor: float) -> Change:
            return Change(change.value * factor, (change.interval[0] * factor, change.interval[1] * factor))

        relative = scaled(1 / abs(rival_loss)) if rival_loss else None
        return Against(name, rival_loss, change, scaled(self._weight), relative, self.service(RIVAL))

    def service(self, side: int) -> Service | None:
        """If actions are amounts, which are then read as orders for the outcome's total."""
        if "service" not in self.sums:
            return None
        demand, negative = self.sums["demand"].tolist()
        covered, met, orders = self.sums["service"][side].tolist()
        fill_rate = met / demand if demand and not negative else None
        return Service(covered / self._weight, fill_rate, orders / self._weight)

    def periods(self, dated: bool, style: str) -> tuple[Period, ...]:
        """Runs of equally many times."""
        times = self.by_time.keys[0]
        length = math.ceil(len(times) / _PERIODS)
        if dated and length > 1 and np.median(np.diff(times)) == _DAY:
            length = math.ceil(length / 7) * 7  # whole weeks, lest the days of the week show as a saw
        sums = summed_by(np.arange(len(times)) // length, self.by_time.sums, len(times[::length]))
        return tuple(
            Period(written(time, style) if dated else time, int(rows), weight, *(each / weight for each in rest))
            for time, (rows, weight, *rest) in zip(times[::length].tolist(), sums.tolist(), strict=True)
        )

    def series(self) -> tuple[SeriesResult, ...]:
        """From the one that gains most in total to the one that loses most."""
        pairs = zip(cast(Keys, self.by_series.labels), self.by_series.sums.tolist(), strict=True)
        found = [
            SeriesResult(key, int(rows), promised / weight, own / weight, rival / weight, own - rival)
            for key, (rows, weight, promised, own, rival) in pairs
            if key is not None
        ]
        return tuple(sorted(found, key=lambda each: (each.total_change, each.name)))


def _served(loss: Loss, demand: Array, chosen: Array) -> Array:
    """Whether the demand was covered, how much of it was met, and the order: (3, n)."""
    orders = chosen if loss.continuum else np.array(loss.actions, float)[chosen.astype(np.intp)]
    stock = stocked(loss, chosen)
    return np.array([demand <= stock, stock.clip(0, demand), orders])
