"""The stock that each side needs for the same service.

More stock always gives more service, so neither can be compared alone. All of a side's stocks are therefore multiplied
by one factor, with hindsight, until it just reaches the target.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from attrs import frozen

from deccal.core.arrays import Array, State, added, spans
from deccal.data.batch import Batch
from deccal.data.rows import BLOCK_ROWS
from deccal.evaluation.auditing.decisions import suffices
from deccal.evaluation.evidence.uncertainty import Buckets
from deccal.models.backtesting.comparing import combination
from deccal.models.backtesting.service import MODEL, RIVAL, Served
from deccal.report.backtest_findings import EqualService, Target
from deccal.report.findings import Change

_FACTORS = np.r_[0, np.exp(0.02 * np.sinh(np.arange(-70, 61) / 12))]  # up to 4.4, and closest around 1
_NAME = "scaled"
_FIRST_CURVE = 2  # the figures are both sides' stocks; and then, for each measure, its base and both sides' curves
_MEASURE_WIDTH = 1 + 2 * len(_FACTORS)


def scaled_sums(units: Batch, served: Served, buckets: Buckets, is_whole: bool) -> State:
    """What each side would have served at each factor, in buckets.

    If the demand `is_whole`, a stock of 2.3 counts as 3 three times in ten, and else as 2. Otherwise the slightest cut
    would lose every row whose stock was just enough.
    """

    def sums(rows: slice) -> State:
        demand = served.demand[rows, None].clip(0)
        stocks = served.stocks[:, rows, None].clip(0)
        scaled = stocks * _FACTORS  # (2, n, factors)
        columns = [*stocks]
        for measure in served.asked:
            if measure == "fill_rate":
                columns += [demand, *np.minimum(scaled, demand)]
            else:
                columns += [
                    np.ones_like(demand),
                    *((scaled - demand + 1).clip(0, 1) if is_whole else suffices(scaled, demand).astype(np.float64)),
                ]
        return buckets.cell_sums(units.take(rows), np.hstack(columns), np.zeros(len(demand), np.intp), 1, _NAME)

    return reduce(added, map(sums, spans(len(units), BLOCK_ROWS)))


def equal_service(sums: State, targets: Sequence[Target]) -> EqualService | None:
    """From `scaled_sums`, with a target for each of its measures. None if a side needs no stock."""
    totals = next(iter(sums.values())).sum(axis=1)
    means = totals[1:] / totals[0]
    levels = {}
    needs: tuple[list[_Need], list[_Need]] = ([], [])
    for number, target in enumerate(targets):
        curves = [_Curve.of(means, _FIRST_CURVE + number * _MEASURE_WIDTH, side) for side in (MODEL, RIVAL)]
        level = target.asked
        if any(curve.service[-1] < level for curve in curves):  # as when a side often stocks nothing
            level = min(float(np.interp(1, _FACTORS, curve.service)) for curve in curves)
        levels[target.measure] = level
        for own, curve in zip(needs, curves, strict=True):
            own.append(curve.need(level, sums))

    ours, theirs = (max(each, key=lambda need: need.stock) for each in needs)
    if not ours.stock or not theirs.stock:
        return None
    margin = combination(sums, _NAME, ours.gradient / ours.stock - theirs.gradient / theirs.stock).margin(0.975)
    ratio = ours.stock / theirs.stock
    with np.errstate(over="ignore"):
        low, high = (ratio * np.exp([-margin, margin]) - 1).tolist()
    return EqualService(levels, ours.stock, theirs.stock, ours.factor, Change(ratio - 1, (low, high)))


@frozen(eq=False)
class _Need:
    """What one side needs for a level of service."""

    factor: float
    stock: float
    gradient: Array
    """Of the stock, in the means of the figures."""


@frozen(eq=False)
class _Curve:
    """One side's service at each of the factors."""

    means: Array  # of all figures
    side: int
    base: int  # the figure that the service is a share of
    columns: slice  # those of what was served
    service: Array

    @classmethod
    def of(cls, means: Array, base: int, side: int) -> "_Curve":
        start = base + 1 + side * len(_FACTORS)
        columns = slice(start, start + len(_FACTORS))
        return cls(means, side, base, columns, np.maximum.accumulate(means[columns] / means[base]))

    def need(self, level: float, sums: State) -> _Need:
        """The factor's error is that of the service, over the curve's slope, as for a quantile."""
        weights = self._weights(level)
        factor = float(weights @ _FACTORS)
        service = np.zeros(len(self.means))  # its gradient, at a fixed factor
        service[self.columns] = weights / self.means[self.base]
        service[self.base] = -level / self.means[self.base]
        reach = 2 * combination(sums, _NAME, service).error
        low, high = np.clip([level - reach, level + reach], self.service[0], self.service[-1]).tolist()
        factor_per_service = (self._weights(high) - self._weights(low)) @ _FACTORS / (high - low) if high > low else 0
        stock = float(self.means[self.side])
        gradient = -stock * factor_per_service * service
        gradient[self.side] = factor
        return _Need(factor, factor * stock, gradient)

    def _weights(self, level: float) -> Array:
        """Those that interpolate between the factors at which the service first reaches `level`: (factors,)."""
        weights = np.zeros(len(_FACTORS))
        above = int(np.searchsorted(self.service, level))
        if not above:
            weights[0] = 1
            return weights
        share = (level - self.service[above - 1]) / (self.service[above] - self.service[above - 1])
        weights[above - 1 : above + 1] = [1 - share, share]
        return weights
