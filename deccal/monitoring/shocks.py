"""A period in which most outcomes fell where their forecasts gave no chance at all.

Bets take a few periods to win, and a tracker mends a forecast in as few, so a model would hide such a shock from its
own monitor. If the forecasts were true it could not happen, so to raise an alarm on it adds no false one.
"""

from collections.abc import Sequence

import numpy as np

from deccal.auditing.events import sums_by
from deccal.data.cases import Cases
from deccal.monitoring.state import Alarm
from deccal.report.formats import percent
from deccal.values.atoms import Atoms
from deccal.values.distribution import quantiles

_FEWEST_ROWS, _MOST = 10, 0.5
_LEVELS = np.array([[0.002, 0.5, 0.998]])
_NAMED = 5


def first_shock(cases: Cases, issued: Atoms, names: Sequence[str]) -> Alarm | None:
    """An outcome is far out if it is beyond every atom, and twice as far from the median as the 99.8% quantile."""
    assert cases.time is not None
    times, period, rows = np.unique(cases.time, return_inverse=True, return_counts=True)
    mass, values, found = np.bincount(period, cases.weights), issued.outcomes(), []
    for axis, name in enumerate(names if cases.kind.has_size else ()):
        own, seen = values[..., axis], cases.outcomes[:, axis]
        for sign, ends, side, direction in ((1, own.max(1), "above", "too low"), (-1, own.min(1), "below", "too high")):
            far = sign * (seen - ends) > 0
            if not np.any(np.bincount(period, cases.weights * far) >= _MOST * mass):
                continue
            marks = quantiles(own, issued.weights, _LEVELS)
            excess, reach = sign * (seen - marks[:, 1]), sign * (marks[:, 1 + sign] - marks[:, 1])
            far &= excess > 2 * reach
            shares = sums_by(period, len(times), (cases.weights * far)[:, None])[:, 0] / mass
            for place in np.flatnonzero((shares >= _MOST) & (rows >= _FEWEST_ROWS))[:1]:
                fault = (
                    f"In that period, the forecast was {direction}: {name} was far {side} all that it allowed in "
                    f"{percent(shares[place])} of rows. That misleads every decision maker."
                )
                worst = np.flatnonzero(far & (period == place))
                worst = worst[np.argsort(reach[worst] / excess[worst], kind="stable")]
                series = () if cases.series is None else tuple(dict.fromkeys(cases.series[worst].tolist()))
                found.append(Alarm(float(times[place]), fault, None, direction, series[:_NAMED]))
    return min(found, key=lambda each: each.time, default=None)
