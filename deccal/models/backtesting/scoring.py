"""From each row's decisions to sums, and from those to what they came to."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Self, cast

import numpy as np
from attrs import evolve, frozen

from deccal.core.arrays import Array, State, added, summed_by
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.data.keys import Keys, hashed
from deccal.deciding.losses import Loss
from deccal.deciding.realised import realised
from deccal.evaluation.evidence.uncertainty import Buckets, estimates
from deccal.evaluation.monitoring.times import written
from deccal.models.backtesting.comparing import compared
from deccal.models.backtesting.deciding import Choices, Decider
from deccal.models.backtesting.equal_service import equal_service, scaled_sums
from deccal.models.backtesting.rival import labels_of
from deccal.models.backtesting.service import (
    MODEL,
    RIVAL,
    SERVED,
    Served,
    asked_by,
    interval_of,
    service_of,
    targets_of,
)
from deccal.report.backtest_findings import (
    ActionResult,
    Against,
    EqualService,
    Measure,
    Period,
    SeriesResult,
    Service,
    Target,
)
from deccal.report.findings import Change, Interval

_PERIODS = 60  # at most, in a report
_ACTIONS = 20  # likewise
_DAY = 86_400  # seconds
_COUNT, _WEIGHT = range(2)  # the first columns of the sums
_LOSSES = slice(2, 5)  # promised, realised and the rival's
_SERVICE = slice(5, None)  # `Served.figures`, if actions are amounts
_UNKNOWN = Change(math.nan, (math.nan, math.nan))
_AMOUNTS = {1: "more than the rival", -1: "less than the rival"}


@frozen(eq=False)
class Scores:
    """Of the units that have both decisions and an outcome. Without costs, every loss is NaN."""

    by_time: Keyed
    """The number of units, their weight, and the weighted sums of their losses and their service."""
    by_series: Keyed
    """Likewise."""
    by_actions: Keyed
    """Likewise, by both sides' actions; or for amounts by the sign of their difference, twice."""
    sums: Mapping[str, State]
    """What the intervals need, by subject."""
    measures: tuple[Measure, ...]
    """The kinds of service that were asked for."""

    @classmethod
    def of(cls, units: Batch, decider: Decider, choices: Choices, buckets: Buckets) -> tuple[Self, Array]:
        """With each side's realised losses, (2, n)."""
        losses = decider.losses_of(units, choices.carried)
        chosen = np.array([choices.action, choices.rival_action])
        weights = units.weights
        sums: dict[str, State] = {"weights": {"squares": np.asarray(weights @ weights)}}
        figures = np.full((len(units), 3), np.nan)
        costs = np.full(chosen.shape, np.nan)
        if decider.has_costs:
            domain = units.forecast.domain
            costs = np.array([realised(domain, losses[side], units.outcomes, chosen[side]) for side in (MODEL, RIVAL)])
            figures = np.column_stack([choices.promised, *costs])
            sums["excess"] = buckets.sums(units, costs[MODEL] - choices.promised, "excess")
            sums["costs"] = buckets.sums(units, costs.T, "costs")
            sums["negative"] = {"costs": np.asarray(np.sum(costs < 0), np.float64)}

        actions = list(chosen)
        if units.kind.has_size and not any(isinstance(each, str | bool) for each in decider.loss.actions):
            served = Served.of(units.outcomes.sum(axis=1), losses, chosen)
            service = served.figures()
            figures = np.c_[figures, service]
            actions = [np.sign(served.stocks[MODEL] - served.stocks[RIVAL])] * 2
            if served.asked:
                sums[SERVED] = buckets.sums(units, service, SERVED)
                sums["scaled"] = scaled_sums(units, served, buckets, is_whole=not np.any(decider.points % 1))

        figures = np.column_stack([np.ones(len(units)), weights, weights[:, None] * figures])
        labels = labels_of(units)
        if labels is None:
            labels = np.full(len(units), None)
        by_time = Keyed.of([cast(Array, units.time)], figures)
        by_series = Keyed.of([hashed(labels)], figures, labels=labels)
        return cls(by_time, by_series, Keyed.of(actions, figures), sums, tuple(asked_by(decider.loss))), costs

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Keyed.join([part.by_time for part in parts]),
            Keyed.join([part.by_series for part in parts]),
            Keyed.join([part.by_actions for part in parts]),
            {subject: reduce(added, (part.sums[subject] for part in parts)) for subject in parts[0].sums},
            parts[0].measures,
        )

    @property
    def rows(self) -> int:
        return int(self._totals[_COUNT])

    @property
    def means(self) -> list[float]:
        """The promised, realised and rival's loss."""
        return _mean_losses(self._totals)

    @property
    def promise_interval(self) -> Interval:
        """Of realised minus promised loss. Like the others, it allows for dependence in time and within groups."""
        return estimates(self.sums["excess"], "excess")[0].interval if self._has_costs else _UNKNOWN.interval

    @property
    def _totals(self) -> list[float]:
        return cast(list[float], self.by_time.sums.sum(axis=0).tolist())

    @property
    def _has_costs(self) -> bool:
        return "costs" in self.sums

    def against(self, name: str) -> Against:
        """The comparison with the rival."""
        change = _UNKNOWN
        relative = None
        if self._has_costs:
            change, relative = compared(self.sums["costs"], "costs", bool(self.sums["negative"]["costs"]))
        weight = self._totals[_WEIGHT]
        total = Change(change.value * weight, (change.interval[0] * weight, change.interval[1] * weight))
        return Against(name, self.means[-1], change, total, relative, self.service(RIVAL))

    def service(self, side: int) -> Service | None:
        """If actions are amounts, which are then read as orders for the outcome's total."""
        totals = self._totals[_SERVICE]
        return service_of(totals, side) if totals else None

    def targets(self) -> tuple[Target, ...]:
        """Each kind of service that was asked for, with its interval."""
        effective_rows = self._totals[_WEIGHT] ** 2 / float(self.sums["weights"]["squares"])
        targets = self._targets(self._totals)
        return tuple(evolve(each, interval=interval_of(each, self.sums[SERVED], effective_rows)) for each in targets)

    def equal_service(self) -> EqualService | None:
        targets = self._targets(self._totals)
        return equal_service(self.sums["scaled"], targets) if 0 < len(targets) == len(self.measures) else None

    def periods(self, dated: bool, style: str) -> tuple[Period, ...]:
        """Runs of equally many times."""
        times = self.by_time.keys[0]
        length = math.ceil(len(times) / _PERIODS)
        if dated and length > 1 and np.median(np.diff(times)) == _DAY:
            length = math.ceil(length / 7) * 7  # whole weeks, lest the days of the week show as a saw
        sums = summed_by(np.arange(len(times)) // length, self.by_time.sums, len(times[::length]))
        found = []
        for time, own in zip(times[::length].tolist(), sums.tolist(), strict=True):
            promised, ours, theirs = _mean_losses(own)
            shown = written(time, style) if dated else time
            found.append(Period(shown, int(own[_COUNT]), own[_WEIGHT], promised, ours, theirs, self._targets(own)))
        return tuple(found)

    def series(self) -> tuple[SeriesResult, ...]:
        """From the one that gains most in total to the one that loses most. Without costs, from the best served."""
        found = []
        for key, own in zip(cast(Keys, self.by_series.labels), self.by_series.sums.tolist(), strict=True):
            if key is not None:
                promised, ours, theirs = _mean_losses(own)
                change = _total_change(own)
                found.append(SeriesResult(key, int(own[_COUNT]), promised, ours, theirs, change, self._targets(own)))

        def rank(each: SeriesResult) -> tuple[float, str]:
            shortfall = each.targets[0].shortfall if each.targets else 0.0
            return each.total_change if self._has_costs else shortfall, each.name

        return tuple(sorted(found, key=rank))

    def actions(self, loss: Loss) -> tuple[ActionResult, ...]:
        """The ways in which the sides differed that mattered most, from the largest gain to the largest loss."""
        if not self._has_costs:
            return ()
        has_amounts = bool(self._totals[_SERVICE])
        found = []
        keys = np.column_stack(self.by_actions.keys).astype(np.intp).tolist()
        for (ours, theirs), own in zip(keys, self.by_actions.sums.tolist(), strict=True):
            if has_amounts and ours:
                found.append(ActionResult(_AMOUNTS[ours], int(own[_COUNT]), _total_change(own)))
            elif ours != theirs:
                name = f"{loss.actions[ours]} in place of {loss.actions[theirs]}"
                found.append(ActionResult(name, int(own[_COUNT]), _total_change(own)))
        largest = sorted(found, key=lambda each: -abs(each.total_change))[:_ACTIONS]
        return tuple(sorted(largest, key=lambda each: each.total_change))

    def _targets(self, sums: Sequence[float]) -> tuple[Target, ...]:
        return targets_of(sums[_SERVICE], self.measures)


def _mean_losses(sums: Sequence[float]) -> list[float]:
    return [each / sums[_WEIGHT] for each in sums[_LOSSES]]


def _total_change(sums: Sequence[float]) -> float:
    _, ours, theirs = sums[_LOSSES]
    return ours - theirs
