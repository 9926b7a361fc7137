"""Warnings of rows that are unlike any that their fit saw."""

from typing import cast

import numpy as np

from deccal.base.arrays import Array, first
from deccal.base.errors import BY, NAMES, ROW, ROWS, TOTAL, warn
from deccal.data.keys import Keys
from deccal.forecasts.forecast import Forecast
from deccal.forecasts.inner import means_of
from deccal.models.repair import RowFits

_REACH_SLACK = 0.05  # of the calibration range: a new extreme is bound to come up now and then


def warn_of_strangers(raw: Forecast, repair: RowFits, by: Keys | None) -> None:
    present = ~raw.missing
    if by is not None and (pooled := (repair.which == 0) & present).any():
        message = f"The pooled fit serves {ROWS} whose value of {BY} has no fit of its own: {NAMES}."
        warn(message, code="pooled-fit", role="by", count=int(pooled.sum()), names=tuple(dict.fromkeys(by[pooled])))
    for column in repair.fits[0].extra.categorical:
        if new := column.unseen(repair.context[column.name][present]):
            message = (
                f"The context column {column.name!r} has a category that calibration never saw in {ROWS}, "
                f"where it has no effect: {NAMES}."
            )
            warn(message, code="new-category", role="context", count=len(new), names=tuple(dict.fromkeys(new)))
    if repair.order is None and len(raw):
        _warn_beyond_reach(means_of(raw), repair)


def _warn_beyond_reach(means: Array, repair: RowFits) -> None:
    low, high = np.array([cast(Array, fit.reach) for fit in repair.fits])[repair.which].swapaxes(0, 1)
    slack = _REACH_SLACK * (high - low) + 1e-9 * np.abs(high)
    lowest = np.where(low >= 0, np.maximum(low - slack, 0), low - slack)  # a first negative one is news
    if (outside := ((means < lowest) | (means > high + slack)).any(axis=1)).any():
        fit = repair.fits[repair.which[row := first(outside)]]
        clipped = fit.started and fit.support and (means[row] < fit.support.lower).any()
        kept = " Results are still cut off at the outcomes' lower bound; outcome.lower sets it." if clipped else ""
        ranges = ", ".join(f"{a:.6g} to {b:.6g}" for a, b in zip(low[row][:4], high[row][:4], strict=True))
        message = (
            f"The forecast fell outside the calibration range ({ranges}) in {ROWS} of {TOTAL}, first in {ROW}. "
            f"The model extrapolates there; calibrate on such rows when you can.{kept}"
        )
        warn(message, row, code="beyond-range", role="forecast", count=int(outside.sum()), total=len(means))
