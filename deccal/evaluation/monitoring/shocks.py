"""A period in which most outcomes fell where their forecasts gave no chance at all.

Bets take a few periods to win, and a tracker mends a forecast in as few, so a model would hide such a shock from its
own monitor. If the forecasts were true it could not happen, so to raise an alarm on it adds no false one.
"""

from collections.abc import Sequence
from typing import cast

import numpy as np

from deccal.core.arrays import Array
from deccal.core.atoms import Atoms
from deccal.core.distribution import quantiles
from deccal.data.batch import Batch
from deccal.data.keyed import Keyed
from deccal.evaluation.monitoring.cells import Cells, series_of
from deccal.evaluation.monitoring.state import Alarm, Gauge
from deccal.report.formats import percent

_FEWEST_ROWS = 10
_MOST = 0.5
_LEVELS = np.array([[0.002, 0.5, 0.998]])
_NAMED = 5
_SIDES = (("above", "too low"), ("below", "too high"))


def far_out(batch: Batch, issued: Atoms, axes: int) -> Keyed:
    """The outcomes that are beyond every atom, and twice as far from the median as the 99.8% quantile.

    By time, side of one of the first `axes`, and series: their weight, and the least share of the way that the
    quantile reached.
    """
    values = issued.outcomes()
    found = [(np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0))]
    for axis in range(axes):
        own = np.broadcast_to(values[..., axis], issued.weights.shape)
        seen = batch.outcomes[:, axis]
        for side, (sign, ends) in enumerate([(1, own.max(axis=1)), (-1, own.min(axis=1))], 2 * axis):
            rows = np.flatnonzero(sign * (seen - ends) > 0)
            if len(rows):
                marks = quantiles(own[rows], issued.weights[rows], _LEVELS)
                excess = sign * (seen[rows] - marks[:, 1])
                reach = sign * (marks[:, 1 + sign] - marks[:, 1])
                far = excess > 2 * reach
                found.append((rows[far], np.full(far.sum(), side), reach[far] / excess[far]))
    rows, sides, reached = map(np.concatenate, zip(*found, strict=True))
    some = batch.take(rows)
    return Keyed.of(
        [cast(Array, some.time), sides, series_of(some)], some.weights[:, None], reached[:, None], some.series
    )


def first_shock(cells: Cells, far: Keyed, names: Sequence[str]) -> Alarm | None:
    """`far` is of the same whole periods as `cells`."""
    if not len(far):
        return None
    periods = Keyed.of([cells.time], np.c_[cells.rows, cells.mass])
    sides = Keyed.of(far.keys[:2], far.sums)
    rows, mass = periods.sums[np.searchsorted(periods.keys[0], sides.keys[0])].T
    shares = sides.sums[:, 0] / mass
    for place in np.flatnonzero((shares >= _MOST) & (rows >= _FEWEST_ROWS))[:1]:
        time, side = (each[place] for each in sides.keys)
        where, direction = _SIDES[side % 2]
        fault = (
            f"In that period, the forecast was {direction}: {names[side // 2]} was far {where} all that it allowed in "
            f"{percent(shares[place])} of rows. That misleads every decision maker."
        )
        own = far.take((far.keys[0] == time) & (far.keys[1] == side))
        series = () if own.labels is None else tuple(own.labels[np.argsort(own.least[:, 0], kind="stable")[:_NAMED]])
        gauge = Gauge(
            "frequency", f"{names[side // 2]} was far {where} all that was allowed for", 0, float(shares[place]), 1
        )
        return Alarm(float(time), fault, None, direction, series, float(time), gauge)
    return None
