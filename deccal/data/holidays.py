"""Days that a series lacks although its weekly pattern has them."""

import numpy as np

from deccal.core.arrays import Array, Indices
from deccal.data.clocks import DAY, as_dates

_FEWEST_YEARS = 2
_MOST_HOLIDAYS = 40


def day_of_year(time: Array) -> Indices:
    """1225 for Christmas Day."""
    month = as_dates(time, "M")
    day = (as_dates(time, "D") - month.astype("M8[D]")).astype(np.intp)
    return np.asarray((month.astype(np.intp) % 12 + 1) * 100 + day + 1)


def yearly_holidays(times: Array) -> tuple[int, ...]:
    """The days of the year that these rising times never have, though they passed them twice on a usual weekday."""
    had = np.unique(times // DAY)
    days = np.arange(had[0], had[-1] + 1)
    weekday = (days % 7).astype(np.intp)
    is_had = np.isin(days, had)
    is_usual = (2 * np.bincount(weekday, is_had) > np.bincount(weekday))[weekday]
    dates = day_of_year(days * DAY)
    lacked, years = np.unique(dates[is_usual & ~is_had], return_counts=True)
    found = np.setdiff1d(lacked[years >= _FEWEST_YEARS], dates[is_had])
    return tuple(found.tolist()) if len(found) <= _MOST_HOLIDAYS else ()
