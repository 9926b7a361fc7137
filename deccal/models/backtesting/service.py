"""Actions read as orders: the service that each side reached, beside the service that was asked for."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from attrs import frozen
from numpy.typing import ArrayLike

from deccal.core.arrays import Array, State
from deccal.deciding.losses import Loss, as_amounts
from deccal.deciding.plan import stocked
from deccal.evaluation.auditing.decisions import suffices
from deccal.evaluation.evidence.uncertainty import estimates
from deccal.models.backtesting.comparing import combination
from deccal.report.backtest_findings import Measure, Service, Target
from deccal.report.findings import Interval

MODEL, RIVAL = range(2)
"""The sides."""
MEASURES: Mapping[str, Measure] = {"service": "service_level", "fill_rate": "fill_rate"}
"""What each limit asks for."""
SERVED = "served"
"""The name of `Served.figures` in buckets."""

_NORMAL_QUANTILE = 1.96
# The columns of `Served.figures`. A measure is the ratio of two sums: what was served, over its base.
_NEGATIVE = 0
_BASE = {"service_level": 1, "fill_rate": 2}
_ASKED = {"service_level": 3, "fill_rate": 4}
_REACHED = {"service_level": (5, 9), "fill_rate": (6, 10)}  # by side
_ORDER = (7, 11)
_STOCK = (8, 12)


@frozen(eq=False)
class Served:
    """How both sides' orders met the demand of n units."""

    demand: Array  # (n,)
    orders: Array  # (2, n)
    stocks: Array  # (2, n): the orders and what was on hand
    asked: Mapping[Measure, Array]  # () or (n,)

    @classmethod
    def of(cls, demand: Array, losses: Sequence[Loss], chosen: Array) -> Self:
        """From each side's loss and its actions, (2, n), as numbers on a continuum and else as positions."""
        loss = losses[MODEL]
        stocks = np.array([stocked(*side) for side in zip(losses, chosen, strict=True)])
        return cls(demand, as_amounts(loss, chosen), stocks, asked_by(loss))

    def figures(self) -> Array:
        """Columns whose weighted sums give `service_of` and `targets_of`: (n, 13)."""
        wanted = self.demand.clip(0)
        columns: list[ArrayLike] = [
            self.demand < 0,
            1,
            wanted,
            self.asked.get("service_level", 0),
            wanted * self.asked.get("fill_rate", 0),
        ]
        for order, stock in zip(self.orders, self.stocks, strict=True):
            columns += [suffices(stock, self.demand), stock.clip(0, wanted), order, stock]
        return np.column_stack(np.broadcast_arrays(*columns))


def asked_by(loss: Loss) -> dict[Measure, Array]:
    """The loss's targets, each () or (n,)."""
    return {measure: loss.limits.values[name] for name, measure in MEASURES.items() if name in loss.limits.values}


def service_of(totals: Sequence[float], side: int) -> Service:
    """From the weighted sums of `Served.figures`."""
    weight = totals[_BASE["service_level"]]
    demand = totals[_BASE["fill_rate"]]
    return Service(
        service_level=totals[_REACHED["service_level"][side]] / weight,
        fill_rate=totals[_REACHED["fill_rate"][side]] / demand if demand and not totals[_NEGATIVE] else None,
        mean_order=totals[_ORDER[side]] / weight,
        mean_stock=totals[_STOCK[side]] / weight,
    )


def targets_of(totals: Sequence[float], measures: Sequence[Measure]) -> tuple[Target, ...]:
    """Likewise. Where there was no demand, there is no fill rate."""
    found = []
    for measure in measures:
        base = totals[_BASE[measure]]
        asked = totals[_ASKED[measure]]
        ours, theirs = (totals[column] for column in _REACHED[measure])
        if base:
            found.append(Target(measure, asked / base, ours / base, theirs / base, asked - ours))
    return tuple(found)


def interval_of(target: Target, sums: State, effective_rows: float) -> Interval:
    """Of the service that the model reached, at 95%, from `Served.figures` in buckets."""
    means = estimates(sums, SERVED)
    base = _BASE[target.measure]
    coefficients = np.zeros(len(means))
    coefficients[[_REACHED[target.measure][MODEL], base]] = [1, -target.reached]
    margin = combination(sums, SERVED, coefficients / means[base].value).margin(0.975)
    if target.measure == "service_level":  # a few rows may all be covered, which shows no spread and proves little
        margin = max(margin, _NORMAL_QUANTILE * (target.asked * (1 - target.asked) / effective_rows) ** 0.5)
    return max(target.reached - margin, 0.0), min(target.reached + margin, 1.0)
